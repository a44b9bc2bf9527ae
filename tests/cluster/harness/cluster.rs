//! etcd, an API server and a controller manager, with or without a node.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::sandbox::{Daemon, Sandbox, free_port};
use super::tools::{self, Tools};
use super::{Cmd, Helm, credentials, repo_path};

/// A cluster to start.
#[derive(Default)]
#[must_use]
pub(crate) struct Setup {
    node: bool,
    version: Option<String>,
    assets: Option<PathBuf>,
    dual_stack: bool,
    mutating_policies: bool,
}

impl Setup {
    /// No pod runs and no root is needed. The environment may choose the release.
    pub(crate) fn control_plane() -> Self {
        let version = env::var("ROLLGUARD_TEST_KUBERNETES").ok();
        let assets = env::var_os("KUBEBUILDER_ASSETS").filter(|_| version.is_none());
        let assets = assets.map(|folder| std::path::absolute(folder).unwrap());
        Self { version, assets, ..Self::default() }
    }

    /// Pods run, on the pinned release, in a network namespace of the cluster's own.
    pub(crate) fn node() -> Self {
        Self { node: true, ..Self::default() }
    }

    /// Exactly this release, which `scripts/tools` must install.
    pub(crate) fn version(self, version: &str) -> Self {
        Self { version: Some(version.into()), assets: None, ..self }
    }

    pub(crate) fn dual_stack(self) -> Self {
        Self { dual_stack: true, ..self }
    }

    /// Serves MutatingAdmissionPolicy, which is a beta in 1.34. A policy can stand in for another mutating webhook.
    pub(crate) fn mutating_policies(self) -> Self {
        Self { mutating_policies: true, ..self }
    }

    /// Starts the cluster, without rollguard. `None` if this machine cannot run it.
    pub(crate) fn start(self) -> Option<Cluster> {
        let tier = if self.node { "node" } else { "control-plane" };
        let tools = self.find_tools().map_err(|why| tools::skip(tier, &why)).ok()?;
        let sandbox = Sandbox::new(self.node);
        let (api_port, etcd_port) = (free_port(), free_port());
        let cluster = Cluster(Arc::new(Parts {
            ca_bundle: credentials::write(&sandbox, api_port),
            setup: self,
            tools,
            api_port,
            etcd_port,
            api_server: Mutex::default(),
            daemons: Mutex::default(),
            sandbox,
        }));
        cluster.start_etcd();
        cluster.start_api_server();
        if cluster.has_node() {
            cluster.start_node();
        }
        cluster.start_controller_manager();
        Some(cluster)
    }

    fn find_tools(&self) -> Result<Tools, String> {
        if self.node {
            let check = Cmd::new(repo_path("scripts/node")).arg("check").run();
            if !check.succeeded() {
                return Err(check.stderr);
            }
        }
        Tools::find(self.version.as_deref(), self.assets.as_deref())
    }
}

/// A running cluster. It goes away with its last clone.
#[derive(Clone)]
pub(crate) struct Cluster(Arc<Parts>);

struct Parts {
    setup: Setup,
    tools: Tools,
    ca_bundle: String,
    api_port: u16,
    etcd_port: u16,
    api_server: Mutex<Option<Daemon>>,
    daemons: Mutex<Vec<Daemon>>,
    sandbox: Sandbox,
}

impl Cluster {
    /// Any program, in the cluster's network and folder, with `KUBECONFIG` set.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        let home = self.dir().join("home");
        let mut command = self.0.sandbox.command(program);
        for name in ["HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command = command.env(name, &home);
        }
        // Kubernetes' programs spend much of their time collecting garbage, and cores are scarcer than memory.
        command.env("GOGC", "300").env("KUBECONFIG", self.dir().join("kubeconfig"))
    }

    /// kubectl with `args`, split at white space.
    pub(crate) fn kubectl(&self, args: &str) -> Cmd {
        self.command(&self.0.tools.kubectl).words(args)
    }

    pub(crate) fn helm(&self, helm: Helm, args: &str) -> Cmd {
        let program = match helm {
            Helm::V3 => &self.0.tools.helm3,
            Helm::V4 => &self.0.tools.helm4,
        };
        self.command(program).words(args)
    }

    /// Runs each backquoted kubectl command in a message, as a user would who pastes it into bash.
    #[track_caller]
    pub(crate) fn run_commands(&self, message: &str) {
        for line in message.split('`').skip(1).step_by(2).filter(|quoted| quoted.starts_with("kubectl ")) {
            let script = format!("kubectl() {{ \"$KUBECTL\" \"$@\"; }}; {line}");
            self.command("bash").env("KUBECTL", &self.0.tools.kubectl).args(["-c", &script]).ok();
        }
    }

    /// rollguard's command line.
    pub(crate) fn rollguard(&self, args: &str) -> Cmd {
        self.command(env!("CARGO_BIN_EXE_rollguard")).words(args)
    }

    /// The body at `url`, if the answer is a success. With a node, pods and Services can be reached too.
    pub(crate) fn http_get(&self, url: &str) -> Option<String> {
        let curl = self.command("curl").words("--silent --fail --max-time 10");
        let output = curl.arg(url).run();
        output.succeeded().then_some(output.stdout)
    }

    /// A GET of the API server's `path`, as its administrator.
    pub(super) fn api_get(&self, path: &str) -> Cmd {
        let curl = self.command("curl").words("--silent --show-error --fail --max-time 60 --config curl.conf");
        curl.arg(format!("https://127.0.0.1:{}{path}", self.0.api_port))
    }

    /// The cluster's scratch folder, which also holds every server's log.
    pub(crate) fn dir(&self) -> &Path {
        &self.0.sandbox.dir
    }

    /// The API server's minor version: 34 for 1.34.
    pub(crate) fn minor_version(&self) -> u32 {
        let version = self.api_get("/version").json();
        let minor = version["gitVersion"].as_str().unwrap().split('.').nth(1);
        minor.unwrap().parse().unwrap()
    }

    /// Suspends the API server: it still accepts connections, and never answers.
    pub(crate) fn freeze_api_server(&self) {
        self.0.api_server.lock().unwrap().as_ref().unwrap().freeze();
    }

    /// Kills the API server with SIGKILL.
    pub(crate) fn stop_api_server(&self) {
        self.0.api_server.lock().unwrap().take();
    }

    /// Kills the API server if it runs, and starts it again on the same data.
    pub(crate) fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server();
    }

    pub(crate) fn has_node(&self) -> bool {
        self.0.setup.node
    }

    pub(super) fn sandbox(&self) -> &Sandbox {
        &self.0.sandbox
    }

    pub(super) fn api_port(&self) -> u16 {
        self.0.api_port
    }

    pub(super) fn ca_bundle(&self) -> &str {
        &self.0.ca_bundle
    }

    pub(super) fn keep(&self, name: &str, command: Cmd, ready: impl FnMut() -> bool) {
        let mut daemon = self.0.sandbox.daemon(name, command);
        daemon.await_ready(ready);
        self.0.daemons.lock().unwrap().push(daemon);
    }

    fn start_etcd(&self) {
        let url = format!("http://127.0.0.1:{}", self.0.etcd_port);
        let etcd = self.command(&self.0.tools.etcd).words(&format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {url} --advertise-client-urls {url}
             --listen-peer-urls http://127.0.0.1:{}",
            free_port()
        ));
        self.keep("etcd", etcd, || self.http_get(&format!("{url}/health")).is_some());
    }

    fn start_api_server(&self) {
        let Parts { setup, tools, api_port, etcd_port, .. } = &*self.0;
        let ipv6 = if setup.dual_stack { ",fd00:10:96::/112" } else { "" };
        let address = if setup.node {
            "--advertise-address 10.77.0.1 --kubelet-preferred-address-types InternalIP"
        } else {
            "--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none"
        };
        let features = if setup.mutating_policies {
            "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true"
        } else {
            ""
        };
        let command = self.command(&tools.api_server).words(&format!(
            "{address} {features} --secure-port {api_port} --etcd-servers http://127.0.0.1:{etcd_port}
             --service-cluster-ip-range 10.96.0.0/16{ipv6} --allow-privileged --enable-priority-and-fairness=false
             --tls-cert-file tls.crt --tls-private-key-file tls.key --client-ca-file ca.crt
             --token-auth-file tokens.csv --authorization-mode RBAC
             --service-account-issuer https://kubernetes.default.svc
             --service-account-key-file service-account.pub
             --service-account-signing-key-file service-account.key"
        ));
        let mut daemon = self.0.sandbox.daemon("api-server", command);
        daemon.await_ready(|| self.api_get("/readyz").run().succeeded());
        *self.0.api_server.lock().unwrap() = Some(daemon);
    }

    fn start_controller_manager(&self) {
        let mut command = self.command(&self.0.tools.controller_manager).words(
            "--kubeconfig kubeconfig --leader-elect=false --secure-port 0 --root-ca-file ca.crt
             --service-account-private-key-file service-account.key --use-service-account-credentials
             --flex-volume-plugin-dir volume-plugins --kube-api-qps 200 --kube-api-burst 400",
        );
        // Old releases also open a fixed plain-HTTP port.
        if self.0.setup.version.is_some() && self.minor_version() < 22 {
            command = command.arg("--port=0");
        }
        self.keep("controller-manager", command, || {
            self.api_get("/api/v1/namespaces/default/serviceaccounts/default").run().succeeded()
        });
    }

    fn start_node(&self) {
        let programs = &self.0.tools.kubernetes;
        let scheduler = self.command(programs.join("kube-scheduler"));
        let scheduler = scheduler.words("--kubeconfig kubeconfig --leader-elect=false --secure-port 0");
        self.keep("scheduler", scheduler, || true);

        let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
        let node = self.command(repo_path("scripts/node")).arg("run");
        self.keep("node", node.env("PATH", path), || {
            let ready = self.kubectl("wait --for=condition=Ready node/node --timeout=10s");
            ready.run().succeeded()
        });
        self.load_standard_images();
    }
}
