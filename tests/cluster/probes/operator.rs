//! An operator whose readiness waits for leadership. `operator.sh` plays it.

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Mutex};

use serde_json::{Value, json};

use crate::harness::{Cluster, Cmd, Namespace, add_busybox, eventually_some, repo_path};

pub(super) const DEPLOYMENT: &str = "deployment/operator";
pub(super) const LEASE: &str = "lease/operator-lock";
pub(super) const CONFIG_MAP: &str = "configmap/operator-lock";

/// A manifest, built up step by step.
#[derive(Clone)]
pub(super) struct Operator(Value);

impl Operator {
    /// As its authors ship it, with no word of rollguard.
    pub(super) fn plain(lock: &str) -> Self {
        Self(serde_saphyr::from_str(include_str!("operator.yaml")).unwrap()).env("LOCK", lock)
    }

    pub(super) fn annotated(lock: &str) -> Self {
        let mut operator = Self::plain(lock);
        operator.0["spec"]["template"]["metadata"]["annotations"] = json!({"rollguard.dev/leader-lock": lock});
        operator
    }

    pub(super) fn replicas(mut self, replicas: usize) -> Self {
        self.0["spec"]["replicas"] = replicas.into();
        self
    }

    pub(super) fn stateful(mut self) -> Self {
        self.0["kind"] = "StatefulSet".into();
        self.0["spec"]["serviceName"] = "operator".into();
        self
    }

    pub(super) fn version(mut self, tag: u8) -> Self {
        self.container()["image"] = image(tag).into();
        self
    }

    pub(super) fn env(mut self, name: &str, value: &str) -> Self {
        let env = self.container()["env"].as_array_mut().unwrap();
        env.push(json!({"name": name, "value": value}));
        self
    }

    /// With a readiness probe over HTTP, on a named port.
    pub(super) fn probed_over_http(mut self) -> Self {
        self.container()["ports"] = json!([{"name": "health", "containerPort": 8081}]);
        let probe = json!({"exec": null, "httpGet": {"path": "/operator-sdk-ready", "port": "health"}});
        json_patch::merge(&mut self.container()["readinessProbe"], &probe);
        self.env("HEALTH_PORT", "8081")
    }

    pub(super) fn pod_field(mut self, field: &str, value: Value) -> Self {
        self.0["spec"]["template"]["spec"][field] = value;
        self
    }

    pub(super) fn manifest(&self) -> String {
        self.0.to_string()
    }

    /// The first apply, after the image, the service account and its role.
    #[track_caller]
    pub(super) fn install(&self, ns: &Namespace) {
        load_image(&ns.cluster);
        let account = format!("--serviceaccount {}:operator", ns.name);
        for args in [
            "create serviceaccount operator",
            "create role operator --verb get,create,patch --resource leases,configmaps",
            &format!("create rolebinding operator --role operator {account}"),
        ] {
            ns.kubectl(args).ok();
        }
        self.apply(ns).ok();
    }

    pub(super) fn apply(&self, ns: &Namespace) -> Cmd {
        ns.apply(&self.manifest())
    }

    fn container(&mut self) -> &mut Value {
        &mut self.0["spec"]["template"]["spec"]["containers"][0]
    }
}

pub(super) fn image(tag: u8) -> String {
    format!("registry.example/operator:{tag}")
}

/// The pod that `lock` names, once it names one.
#[track_caller]
pub(super) fn leader(ns: &Namespace, lock: &str) -> String {
    let path = "jsonpath={.spec.holderIdentity}{.metadata.ownerReferences[0].name}";
    eventually_some("a leader", || {
        let get = ns.kubectl(&format!("get {lock} --ignore-not-found -o {path}"));
        let identity = get.ok().stdout;
        let pod = identity.split('_').next().filter(|pod| !pod.is_empty());
        pod.map(str::to_owned)
    })
}

/// busybox cannot speak the API server's TLS, so the image borrows this machine's curl.
fn load_image(cluster: &Cluster) {
    static LOADED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut loaded = LOADED.lock().unwrap();
    if !loaded.insert(cluster.dir().to_owned()) {
        return;
    }
    cluster.load_image(&image(1), &["/operator.sh"], |root| {
        add_busybox(root);
        let script = repo_path("tests/cluster/probes/operator.sh");
        fs::copy(script, root.join("operator.sh")).unwrap();
        let libraries = Cmd::new("ldd").arg("/usr/bin/curl").ok().stdout;
        let files = libraries.split_whitespace().chain(["/usr/bin/curl"]);
        for file in files.filter_map(|word| word.strip_prefix('/')) {
            let copy = root.join(file);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(format!("/{file}"), copy).unwrap();
        }
    });
    cluster.alias_image(&image(1), [image(2)]);
}
