//! One test's corner of a cluster.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use serde_json::{Value, json};

use super::command::SHOW_STATUS;
use super::registration::UNGUARDED_LABEL;
use super::sandbox::tail;
use super::{Cluster, Cmd, Helm, Output, eventually, eventually_some};

/// A fresh namespace. Dropping it deletes its workloads, after printing its state if the test has failed.
pub(crate) struct Namespace {
    pub(crate) cluster: Cluster,
    pub(crate) name: String,
}

impl Cluster {
    pub(crate) fn namespace(&self) -> Namespace {
        self.labelled_namespace(json!({}))
    }

    /// A namespace for which the API server does not call rollguard: the world without it.
    pub(crate) fn unguarded_namespace(&self) -> Namespace {
        self.labelled_namespace(json!({UNGUARDED_LABEL: "true"}))
    }

    pub(crate) fn labelled_namespace(&self, labels: Value) -> Namespace {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let name = format!("test-{}", CREATED.fetch_add(1, Ordering::Relaxed));
        let metadata = json!({"name": name, "labels": labels});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        self.kubectl("create -f -").stdin(&namespace.to_string()).ok();
        let ns = Namespace { cluster: self.clone(), name };
        if self.has_node() {
            eventually("the service account", || ns.exists("serviceaccount/default"));
        }
        ns
    }
}

impl Namespace {
    /// kubectl in this namespace, with `args` split at white space.
    pub(crate) fn kubectl(&self, args: &str) -> Cmd {
        self.cluster.kubectl(&format!("-n {} {args}", self.name))
    }

    pub(crate) fn helm(&self, helm: Helm, args: &str) -> Cmd {
        self.cluster.helm(helm, args).args(["-n", &self.name])
    }

    /// rollguard's command line, for a command that takes `-n`.
    pub(crate) fn rollguard(&self, args: &str) -> Cmd {
        self.cluster.rollguard(args).args(["-n", &self.name])
    }

    /// `kubectl apply` of YAML or JSON.
    pub(crate) fn apply(&self, manifest: &str) -> Cmd {
        self.kubectl("apply -f -").stdin(manifest)
    }

    /// Runs `kubectl replace`, which prints the stored object. A race with a controller's write is retried.
    pub(crate) fn replace(&self, manifest: &str) -> Output {
        eventually_some("a replace without a conflict", || {
            let replace = self.kubectl("replace --validate=false -o json -f -");
            let output = replace.arg(SHOW_STATUS).stdin(manifest).run();
            (!output.is_conflict()).then_some(output)
        })
    }

    /// A strategic merge patch of a built-in `KIND/NAME`.
    pub(crate) fn patch(&self, object: &str, patch: Value) -> Cmd {
        self.kubectl(&format!("patch {object} -p")).arg(patch.to_string())
    }

    /// The object `KIND/NAME`, or a list for anything else that `kubectl get` takes.
    #[track_caller]
    pub(crate) fn get(&self, what: &str) -> Value {
        self.kubectl(&format!("get {what} -o json")).json()
    }

    /// What the API server has at `GROUP/namespaces/NAME/PATH`. For polling: it costs far less than kubectl.
    #[track_caller]
    pub(crate) fn fetch(&self, group: &str, path: &str) -> Value {
        self.cluster.api_get(&format!("{group}/namespaces/{}/{path}", self.name)).json()
    }

    /// The items of a list, such as `pods -l app=web`.
    #[track_caller]
    pub(crate) fn list(&self, what: &str) -> Vec<Value> {
        self.get(what)["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn exists(&self, object: &str) -> bool {
        let found = self.kubectl(&format!("get {object} --ignore-not-found -o name"));
        !found.ok().stdout.is_empty()
    }

    /// Plays the storage driver: makes a volume for the claim, and waits until Kubernetes has bound the two.
    pub(crate) fn bind_claim(&self, name: &str) {
        let folder = self.cluster.dir().join(format!("{}-{name}", self.name));
        let claim = self.get(&format!("pvc/{name}"));
        let (uid, spec) = (&claim["metadata"]["uid"], &claim["spec"]);
        let class = claim["metadata"]["annotations"].get("volume.beta.kubernetes.io/storage-class");
        let volume = json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": format!("pv-{}", uid.as_str().unwrap())},
            "spec": {
                "capacity": spec["resources"]["requests"], "accessModes": spec["accessModes"],
                "storageClassName": class.unwrap_or(&spec["storageClassName"]), "hostPath": {"path": folder, "type": "DirectoryOrCreate"},
                "claimRef": {"namespace": self.name, "name": name, "uid": uid},
            },
        });
        self.cluster.kubectl("create -f -").stdin(&volume.to_string()).ok();
        // Without a change to the claim, the binder looks at it only every 15 seconds.
        self.kubectl(&format!("annotate pvc/{name} test.rollguard.dev/volume=made")).ok();
        let path = format!("persistentvolumeclaims/{name}");
        eventually("the claim's binding", || self.fetch("/api/v1", &path)["status"]["phase"] == "Bound");
    }

    /// Lets rollguard arrive in an unguarded namespace.
    pub(crate) fn guard(&self) {
        let unlabel = format!("label namespace {} {UNGUARDED_LABEL}-", self.name);
        self.cluster.kubectl(&unlabel).ok();
        let labels = json!({"app.kubernetes.io/version": "1.0.0"});
        let pod = json!({"containers": [{"name": "main", "image": "registry.example/canary:1"}]});
        let canary = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "canary"},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        });
        eventually("the API server to call rollguard", || {
            let create = self.kubectl("create --dry-run=server -f -");
            create.stdin(&canary.to_string()).ok().stderr.contains("[version-labels]")
        });
    }

    fn print_state(&self) {
        for args in [
            "get daemonsets,deployments,statefulsets,jobs,pods -o wide",
            "get upgradeorders -o yaml",
            "get remedyjournals,persistentvolumeclaims",
            "get events --field-selector type=Warning",
        ] {
            eprintln!("--- {}: kubectl {args}\n{}", self.name, self.kubectl(args).run().stdout);
        }
        let log = tail(&self.cluster.dir().join("rollguard.log"));
        eprintln!("--- the end of rollguard's log\n{log}");
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_state();
        }
        // Deleting the namespace itself would list every kind there is, again and again until its pods are gone.
        self.kubectl("delete daemonsets,deployments,statefulsets,jobs,pods,services --all --wait=false").run();
    }
}
