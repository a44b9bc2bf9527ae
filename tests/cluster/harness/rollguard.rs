//! `rollguard serve` as local processes that a cluster calls.

use std::fs;

use serde_json::Value;

use super::registration::{Route, misdirect, register, unregister};
use super::sandbox::{Daemon, free_port};
use super::{Cluster, Helm, ROLLGUARD_IMAGE, Relay, eventually, eventually_some, repo_path};

const REMEDIES: &str = "grow-volumes,recreate-workloads,recreate-jobs,replace-stuck-pods";

/// A rollguard to start.
#[must_use]
pub(crate) struct Plan {
    cluster: Cluster,
    replicas: usize,
    route: Route,
    flags: String,
    kubeconfig: String,
}

impl Plan {
    pub(crate) fn replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    /// Registers the webhooks by URL, not by Service.
    pub(crate) fn by_url(self) -> Self {
        Self { route: Route::Url, ..self }
    }

    /// More flags for `serve`, split at white space.
    pub(crate) fn flags(self, flags: &str) -> Self {
        Self { flags: format!("{} {flags}", self.flags), ..self }
    }

    /// Calls the API server as `user`, whose permissions the test grants, instead of as its administrator.
    pub(crate) fn user(self, user: &str) -> Self {
        self.edit_kubeconfig(user, |config| config["users"][0]["user"]["as"] = user.into())
    }

    /// Turns every remedy on, and calls the API server with no more than the chart then grants.
    pub(crate) fn with_remedies(self) -> Self {
        let (cluster, user) = (&self.cluster, "system:serviceaccount:default:rollguard");
        let render =
            format!("template rollguard -n default -s templates/rbac.yaml --set policy.remedies={{{REMEDIES}}}");
        let roles = cluster.helm(Helm::V4, &render).arg(repo_path("charts/rollguard")).ok().stdout;
        cluster.kubectl("apply -f -").stdin(&roles).ok();
        cluster.sandbox().write("remedies.yaml", &format!("remedies: [{REMEDIES}]"));
        self.user(user).flags("--config remedies.yaml")
    }

    /// Calls the API server through `relay`. The API server still calls rollguard directly.
    pub(crate) fn through(self, relay: &Relay) -> Self {
        let server = format!("https://127.0.0.1:{}", relay.port);
        self.edit_kubeconfig(&relay.port.to_string(), |config| {
            config["clusters"][0]["cluster"]["server"] = server.into()
        })
    }

    fn edit_kubeconfig(self, suffix: &str, edit: impl FnOnce(&mut Value)) -> Self {
        let mut config =
            self.cluster.kubectl("config view --raw --output json --kubeconfig").arg(&self.kubeconfig).json();
        edit(&mut config);
        let kubeconfig = format!("{}-{suffix}", self.kubeconfig);
        self.cluster.sandbox().write(&kubeconfig, &config.to_string());
        Self { kubeconfig, ..self }
    }

    /// Installs the CRDs, starts the replicas, and returns once the API server calls both webhooks.
    pub(crate) fn start(self) -> Rollguard {
        let cluster = &self.cluster;
        let crds = cluster.rollguard("crds").ok().stdout;
        cluster.kubectl("apply -f -").stdin(&crds).ok();
        eventually("the CRDs", || cluster.kubectl("get upgradeorders,clusterupgradeorders").run().succeeded());

        let new_replica = |_| Replica { port: free_port(), admin_port: free_port(), process: None };
        let replicas = (0..self.replicas).map(new_replica).collect();
        let mut rollguard = Rollguard { replicas, routed: None, plan: self };
        rollguard.revive();
        rollguard
    }
}

/// Running replicas. Dropping it kills them and leaves the webhooks registered.
pub(crate) struct Rollguard {
    replicas: Vec<Replica>,
    /// The replica that the API server calls.
    routed: Option<usize>,
    plan: Plan,
}

struct Replica {
    port: u16,
    admin_port: u16,
    process: Option<Daemon>,
}

impl Rollguard {
    /// One replica, registered by Service, unless the plan is changed.
    pub(crate) fn on(cluster: &Cluster) -> Plan {
        Plan {
            cluster: cluster.clone(),
            replicas: 1,
            route: Route::Service,
            flags: String::new(),
            kubeconfig: "kubeconfig".into(),
        }
    }

    /// Kills a replica with SIGKILL. As a Service would, the API server moves on to a living one.
    pub(crate) fn kill(&mut self, replica: usize) {
        self.replicas[replica].process = None;
        self.route();
    }

    /// Shuts a replica down with SIGTERM.
    pub(crate) fn stop(&mut self, replica: usize) {
        self.replicas[replica].process.take().unwrap().stop();
        self.route();
    }

    /// Removes the webhook configurations, as an uninstall does. `revive` puts them back.
    pub(crate) fn unregister(&mut self) {
        unregister(&self.plan.cluster);
        self.routed = None;
    }

    /// Makes the API server's calls to `/mutate` fail, while `/validate` still answers. `revive` ends that.
    pub(crate) fn lose_mutations(&mut self) {
        let replica = self.routed.take().expect("a registered replica");
        misdirect(&self.plan.cluster, "mutate.rollguard.dev", self.plan.route, self.replicas[replica].port);
        eventually("a lost call to /mutate", || !self.is_called(replica, "mutate", SERVICE));
    }

    /// Makes the API server refuse the status writes that it would send to rollguard. `revive` ends that.
    pub(crate) fn lose_statuses(&mut self) {
        let replica = self.routed.take().expect("a registered replica");
        misdirect(&self.plan.cluster, "status.rollguard.dev", self.plan.route, self.replicas[replica].port);
    }

    /// Starts every replica that is not running, and waits until it is ready.
    pub(crate) fn revive(&mut self) {
        let Plan { cluster, flags, kubeconfig, .. } = &self.plan;
        for replica in self.replicas.iter_mut().filter(|replica| replica.process.is_none()) {
            let Replica { port, admin_port, .. } = *replica;
            let serve = cluster.rollguard(&format!(
                "serve --kubeconfig {kubeconfig} --tls-cert tls.crt --tls-key tls.key --probe-image {ROLLGUARD_IMAGE}
                 --listen 127.0.0.1:{port} --admin-listen 127.0.0.1:{admin_port} {flags}"
            ));
            let mut process = cluster.sandbox().daemon("rollguard", serve);
            let readyz = format!("http://127.0.0.1:{admin_port}/readyz");
            process.await_ready(|| cluster.http_get(&readyz).is_some());
            replica.process = Some(process);
        }
        self.route();
    }

    /// The replica that runs the controller, once one does.
    pub(crate) fn leader(&self) -> usize {
        eventually_some("a leader", || {
            self.living().find(|&replica| self.replica_metric(replica, "rollguard_leader", &[]) == 1.0)
        })
    }

    /// The sum, over living replicas, of the samples of `name` that mention all `labels`, such as `rule="selector"`.
    pub(crate) fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        self.living().map(|replica| self.replica_metric(replica, name, labels)).sum()
    }

    pub(crate) fn is_ready(&self, replica: usize) -> bool {
        let url = format!("http://127.0.0.1:{}/readyz", self.replicas[replica].admin_port);
        self.plan.cluster.http_get(&url).is_some()
    }

    /// What a replica serves at `/metrics`.
    pub(crate) fn scrape(&self, replica: usize) -> String {
        let url = format!("http://127.0.0.1:{}/metrics", self.replicas[replica].admin_port);
        self.plan.cluster.http_get(&url).expect("/metrics answers")
    }

    pub(crate) fn resident_kib(&self, replica: usize) -> u64 {
        self.replicas[replica].process.as_ref().unwrap().resident_kib()
    }

    /// What all replicas have logged.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.plan.cluster.dir().join("rollguard.log")).unwrap()
    }

    fn living(&self) -> impl Iterator<Item = usize> {
        (0..self.replicas.len()).filter(|&replica| self.replicas[replica].process.is_some())
    }

    fn replica_metric(&self, replica: usize, name: &str, labels: &[&str]) -> f64 {
        let text = self.scrape(replica);
        let samples = text.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| series.split('{').next() == Some(name))
            .filter(|(series, _)| labels.iter().all(|label| series.contains(label)))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }

    fn route(&mut self) {
        let Some(replica) = self.living().next() else { return };
        if self.routed.is_some_and(|routed| self.replicas[routed].process.is_some()) {
            return;
        }
        self.routed = Some(replica);
        register(&self.plan.cluster, self.plan.route, self.replicas[replica].port);

        // A registration takes effect some time after it is stored.
        for (webhook, canary) in [("mutate", SERVICE), ("validate", ORDER)] {
            eventually(&format!("a call to /{webhook}"), || self.is_called(replica, webhook, canary));
        }
    }

    /// Whether a replica answers a review at `/WEBHOOK` during a dry run of creating `canary`.
    fn is_called(&self, replica: usize, webhook: &str, canary: &str) -> bool {
        let label = format!("webhook=\"{webhook}\"");
        let reviews = || self.replica_metric(replica, "rollguard_reviews_total", &[&label]);
        let before = reviews();
        self.plan.cluster.kubectl("create --dry-run=server -f -").stdin(canary).run();
        reviews() > before
    }
}

const SERVICE: &str = "
apiVersion: v1
kind: Service
metadata: {name: canary}
spec: {clusterIP: None}
";

const ORDER: &str = "
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata: {name: canary}
spec:
  selector: {matchLabels: {app: canary}}
  stages: [{components: [first]}, {components: [second]}]
";
