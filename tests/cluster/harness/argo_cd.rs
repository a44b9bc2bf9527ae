//! A real Argo CD: its application controller, its repository server and Redis, as processes beside a cluster.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Cluster, Cmd, Namespace, Running, eventually, tools};

const HOME: &str = "argocd";
const REDIS: &str = "127.0.0.1:6379";

pub(crate) struct ArgoCd(Namespace);

impl ArgoCd {
    /// Starts it on a cluster with a node, whose own network has its fixed ports free. `None` if it is not installed.
    pub(crate) fn start(cluster: &Cluster) -> Option<Self> {
        assert!(cluster.has_node());
        let programs = tools::folder("argocd");
        if !programs.join("argocd").exists() {
            tools::skip("Argo CD", "argocd is missing: scripts/tools install argocd");
            return None;
        }
        let home = Namespace { cluster: cluster.clone(), name: HOME.into() };
        cluster.kubectl(&format!("create namespace {HOME}")).ok();
        for kind in ["Application", "AppProject"] {
            home.apply(&definition(kind).to_string()).ok();
        }
        eventually("Argo CD's CRDs", || home.kubectl("get applications,appprojects").run().succeeded());
        home.apply(SETTINGS).ok();

        let redis = cluster.command(programs.join("redis-server")).args(["--bind", "127.0.0.1", "--save", ""]);
        cluster.keep("redis", redis, || cluster.command(programs.join("redis-cli")).arg("ping").run().succeeded());
        // It takes every socket in its folder for a plugin.
        let scratch = cluster.dir().join(HOME);
        fs::create_dir(&scratch).unwrap();
        // One program is every component, and this variable says which.
        let component = |name: &str| {
            let command = cluster.command(programs.join("argocd")).env("ARGOCD_BINARY_NAME", name);
            let command = command.env("ARGOCD_FAKE_IN_CLUSTER", "true").env("ARGOCD_GPG_ENABLED", "false");
            command.env("TMPDIR", &scratch).env("ARGOCD_PLUGINSOCKFILEPATH", &scratch).args(["--redis", REDIS])
        };
        let repositories = component("argocd-repo-server").words("--address 127.0.0.1 --disable-tls");
        cluster
            .keep("argocd-repo-server", repositories, || cluster.http_get("http://127.0.0.1:8084/healthz").is_some());
        let controller = component("argocd-application-controller")
            .words(&format!("-n {HOME} --repo-server 127.0.0.1:8081 --repo-server-plaintext"));
        cluster.keep("argocd-controller", controller, || cluster.http_get("http://127.0.0.1:8082/healthz").is_some());
        Some(Self(home))
    }

    /// An Application that syncs a new Git repository of `manifests` into `ns`, with pruning and self-heal.
    pub(crate) fn application(&self, ns: &Namespace, server_side: bool, manifests: &str) -> Application<'_> {
        let repository = self.0.cluster.dir().join(format!("{}-repository", ns.name));
        fs::create_dir(&repository).unwrap();
        let application = Application { home: &self.0, name: ns.name.clone(), repository };
        application.git("init").ok();
        application.commit(manifests);
        let url = format!("file://{}", application.repository.display());
        let manifest = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": ns.name},
            "spec": {
                "project": "default",
                "source": {"repoURL": url, "path": ".", "targetRevision": "HEAD"},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": ns.name},
                "syncPolicy": {
                    "automated": {"prune": true, "selfHeal": true},
                    "syncOptions": [format!("ServerSideApply={server_side}")],
                },
            },
        });
        self.0.apply(&manifest.to_string()).ok();
        application
    }

    /// Adds these keys to `argocd-cm`.
    pub(crate) fn configure(&self, data: Value) {
        self.0.patch("configmap/argocd-cm", json!({"data": data})).ok();
    }

    /// The application controller's log.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.0.cluster.dir().join("argocd-controller.log")).unwrap()
    }
}

pub(crate) struct Application<'a> {
    home: &'a Namespace,
    name: String,
    repository: PathBuf,
}

impl Application<'_> {
    /// Commits `manifests`, and has Argo CD look at them now.
    pub(crate) fn push(&self, manifests: &str) {
        self.commit(manifests);
        self.annotate("argocd.argoproj.io/refresh=hard");
    }

    /// What `argocd app sync` does, once no other sync is under way.
    pub(crate) fn sync(&self) {
        let options = self.get()["spec"]["syncPolicy"]["syncOptions"].take();
        let patch = json!([
            {"op": "test", "path": "/operation", "value": null},
            {"op": "add", "path": "/operation", "value": {"sync": {"syncOptions": options}}},
        ]);
        let start = || self.home.patch(&format!("application/{}", self.name), patch.clone()).words("--type json");
        eventually("a sync to begin", || start().run().succeeded());
    }

    /// What `argocd app terminate-op` does.
    pub(crate) fn terminate_sync(&self) {
        let patch = json!({"status": {"operationState": {"phase": "Terminating"}}});
        self.home.patch(&format!("application/{}", self.name), patch).words("--type merge").ok();
    }

    pub(crate) fn annotate(&self, annotation: &str) {
        self.home.kubectl(&format!("annotate --overwrite application/{}", self.name)).arg(annotation).ok();
    }

    pub(crate) fn revision(&self) -> String {
        self.git("rev-parse HEAD").ok().stdout.trim().into()
    }

    pub(crate) fn status(&self) -> Value {
        self.get()["status"].take()
    }

    fn get(&self) -> Value {
        self.home.fetch("/apis/argoproj.io/v1alpha1", &format!("applications/{}", self.name))
    }

    /// Waits until the last commit has been synced, and the Application is in these states.
    #[track_caller]
    pub(crate) fn await_state(&self, sync: &str, health: &str) {
        let revision = self.revision();
        let mut said = String::new();
        eventually(&format!("{} to be {sync} and {health}; its states are printed above", self.name), || {
            let status = self.status();
            let (operation, now) =
                (&status["operationState"], [&status["sync"]["status"], &status["health"]["status"]]);
            let state = format!("{}: {} {} {}", self.name, json!(now), operation["message"], status["conditions"]);
            if state != said {
                eprintln!("{state}");
                said = state;
            }
            now == [sync, health]
                && [&status["sync"]["revision"], &operation["syncResult"]["revision"]] == [&revision; 2]
                && operation["phase"] == "Succeeded"
        });
    }

    /// Waits until self-heal has sent the last commit again, and the Application is OutOfSync even so.
    #[track_caller]
    pub(crate) fn await_lasting_drift(&self) {
        let heals = || self.status()["operationState"]["operation"]["sync"]["autoHealAttemptsCount"].as_u64();
        eventually("self-heal", || heals() >= Some(1));
        self.await_state("OutOfSync", "Healthy");
    }

    /// Prints the revision, the sync status and the health at every change of the Application.
    pub(crate) fn watch(&self) -> Running {
        let line = r#"jsonpath={.status.sync.revision} {.status.sync.status} {.status.health.status}{"\n"}"#;
        let watch = self.home.kubectl(&format!("get application/{} --watch -o", self.name)).arg(line).spawn();
        eventually("the watch to begin", || !watch.stdout().is_empty());
        watch
    }

    fn commit(&self, manifests: &str) {
        fs::write(self.repository.join("all.yaml"), manifests).unwrap();
        self.git("add .").ok();
        self.git("-c user.name=test -c user.email=test@example.invalid commit -m change").ok();
    }

    fn git(&self, args: &str) -> Cmd {
        self.home.cluster.command("git").arg("-C").arg(&self.repository).words(args)
    }
}

/// Argo CD's own CRDs do not come with its program. Ones that accept anything serve as well.
fn definition(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.argoproj.io")},
        "spec": {
            "group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

const SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: unused}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceRepos: ['*']
  destinations: [{server: '*', namespace: '*'}]
";
