//! A release of `tests/charts/shop`, the application that the order and hold tests upgrade.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{BUSYBOX_IMAGE, Cmd, Helm, Namespace, Output, eventually, eventually_some, repo_path};

pub(crate) fn deployment(name: &str, replicas: u32) -> Value {
    json!({"name": name, "kind": "Deployment", "replicas": replicas})
}

pub(crate) fn stateful_set(name: &str, replicas: u32) -> Value {
    json!({"name": name, "kind": "StatefulSet", "replicas": replicas})
}

/// The test cluster has one node, and so it has one pod.
pub(crate) fn daemon_set(name: &str) -> Value {
    json!({"name": name, "kind": "DaemonSet", "replicas": 1})
}

/// One of each kind, in the reverse of the order in which Helm sends them.
pub(crate) fn three_kinds() -> Vec<Value> {
    vec![stateful_set("store", 1), deployment("gateway", 1), daemon_set("agent")]
}

/// Helm and kubectl both send these in another order than the one that they must roll in.
pub(crate) fn five_components() -> Vec<Value> {
    vec![
        stateful_set("store", 2),
        deployment("index", 2),
        stateful_set("queue", 1),
        deployment("worker", 1),
        deployment("gateway", 1),
    ]
}

/// What a component's pods of one version can be told to do.
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    /// Start, but do not become Ready.
    Unready,
    /// Exit at once.
    Crash,
    /// Keep running after SIGTERM.
    Linger,
}

pub(crate) struct Shop<'a> {
    pub(crate) ns: &'a Namespace,
    pub(crate) release: &'static str,
    pub(crate) components: Vec<Value>,
    client: Client,
    pub(crate) shared: PathBuf,
    tags: RefCell<BTreeSet<String>>,
}

impl<'a> Shop<'a> {
    /// Installs version 1.0.0 with kubectl, as the release `shop`, and waits until it runs.
    pub(crate) fn install(ns: &'a Namespace, components: Vec<Value>) -> Self {
        Self::new(ns, "shop", Client::ServerSideApply, components).installed()
    }

    pub(crate) fn new(ns: &'a Namespace, release: &'static str, client: Client, components: Vec<Value>) -> Self {
        let shared = ns.cluster.dir().join(format!("{}-{release}", ns.name));
        fs::create_dir(&shared).unwrap();
        Self { ns, release, components, client, shared, tags: RefCell::default() }
    }

    pub(crate) fn installed(self) -> Self {
        self.client.installer().send(self.ns, &self.chart("1.0.0")).ok();
        self.await_all("1.0.0");
        self.forget_journal();
        self
    }

    /// Sends every component at once.
    pub(crate) fn upgrade(&self, version: &str) -> Output {
        self.client.send(self.ns, &self.chart(version))
    }

    /// Helm's arguments for this release at `version`.
    pub(crate) fn chart(&self, version: &str) -> Vec<String> {
        for component in &self.components {
            self.image(component["version"].as_str().unwrap_or(version));
        }
        let values = json!({"repository": self.repository(), "version": version, "components": self.components, "shared": self.shared});
        let file = self.shared.join("values.json");
        fs::write(&file, values.to_string()).unwrap();
        vec![self.release.into(), repo_path("tests/charts/shop"), format!("--values={}", file.display())]
    }

    /// The workloads that the chart renders at `version`, in the order of `components`.
    pub(crate) fn manifests(&self, version: &str) -> Vec<Value> {
        let rendered = self.ns.helm(Helm::V4, "template").args(self.chart(version)).ok().stdout;
        let workloads: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
        self.names().into_iter().map(|name| of_component(&workloads, name).next().unwrap().clone()).collect()
    }

    /// Changes one component's version.
    pub(crate) fn set(&self, component: &str, version: &str) -> Cmd {
        let env = json!([{"name": "VERSION", "value": version}]);
        let pod = json!({"containers": [{"name": "main", "image": self.image(version), "env": env}]});
        self.patch(component, json!({"spec": {"template": {"spec": pod}}}))
    }

    /// Changes one component's version, once rollguard has seen that its turn has come.
    #[track_caller]
    pub(crate) fn set_in_turn(&self, component: &str, version: &str) -> Output {
        eventually_some(&format!("{component}'s turn for {version}"), || {
            let output = self.set(component, version).run();
            (!output.stderr.contains("[upgrade-order]")).then(|| output.ok())
        })
    }

    /// Moves one component and waits until it runs `version`.
    #[track_caller]
    pub(crate) fn roll(&self, component: &str, version: &str) {
        self.set_in_turn(component, version);
        self.await_complete(component, version);
    }

    pub(crate) fn patch(&self, component: &str, patch: Value) -> Cmd {
        self.ns.patch(&self.object(component), patch)
    }

    pub(crate) fn get(&self, component: &str) -> Value {
        self.ns.get(&self.object(component))
    }

    /// The component's `KIND/NAME`.
    pub(crate) fn object(&self, component: &str) -> String {
        let kind = self.component(component)["kind"].as_str().unwrap();
        format!("{}/{}-{component}", kind.to_lowercase(), self.release)
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.components.iter().map(|component| component["name"].as_str().unwrap()).collect()
    }

    pub(crate) fn workloads(&self) -> Vec<Value> {
        let kinds = BTreeSet::from_iter(self.components.iter().map(|component| component["kind"].as_str().unwrap()));
        kinds.iter().flat_map(|kind| self.list("/apis/apps/v1", &format!("{}s", kind.to_lowercase()))).collect()
    }

    /// The components that carry a hold.
    pub(crate) fn held(&self) -> Vec<&str> {
        let workloads = self.workloads();
        let is_held = |name: &&str| {
            of_component(&workloads, name).any(|it| it["metadata"]["annotations"]["rollguard.dev/held"].is_string())
        };
        self.names().into_iter().filter(is_held).collect()
    }

    /// Whether every member's status is for its spec, with nothing left that would keep a client waiting.
    pub(crate) fn is_observed(&self) -> bool {
        self.workloads().iter().all(|workload| {
            let meta = &workload["metadata"];
            workload["status"]["observedGeneration"] == meta["generation"]
                && ["upgrading", "nudged"].iter().all(|key| meta["labels"][format!("rollguard.dev/{key}")].is_null())
                && meta["annotations"]["rollguard.dev/observed-generation"].is_null()
        })
    }

    /// Waits until the component has exactly these pods, all Ready, by version.
    #[track_caller]
    pub(crate) fn await_pods(&self, component: &str, versions: &[&str]) {
        eventually(&format!("{component} to run {versions:?}"), || runs(&self.pods(), component, versions));
    }

    #[track_caller]
    pub(crate) fn await_complete(&self, component: &str, version: &str) {
        self.await_pods(component, &vec![version; self.replicas(component)]);
    }

    #[track_caller]
    pub(crate) fn await_all(&self, version: &str) {
        eventually(&format!("every component to run {version}"), || self.all_run(version));
    }

    /// Whether every component has only Ready pods of `version`, or of its own.
    pub(crate) fn all_run(&self, version: &str) -> bool {
        let pods = self.pods();
        self.names().into_iter().all(|name| {
            let version = self.component(name)["version"].as_str().unwrap_or(version);
            runs(&pods, name, &vec![version; self.replicas(name)])
        })
    }

    pub(crate) fn inject(&self, fault: Fault, component: &str, version: &str) {
        fs::write(self.fault_file(fault, component, version), "").unwrap();
    }

    pub(crate) fn lift(&self, fault: Fault, component: &str, version: &str) {
        fs::remove_file(self.fault_file(fault, component, version)).unwrap();
    }

    /// What the pods have written since the install: `start`, `ready` or `end`, their component and their version.
    pub(crate) fn journal(&self) -> Vec<String> {
        let text = fs::read_to_string(self.shared.join("journal")).unwrap();
        text.lines().map(String::from).collect()
    }

    pub(crate) fn forget_journal(&self) {
        fs::write(self.shared.join("journal"), "").unwrap();
    }

    #[track_caller]
    pub(crate) fn await_journal(&self, line: &str) {
        eventually(line, || self.journal().iter().any(|written| written == line));
    }

    /// Asserts that all of one component's pods started, became ready and ended before any of the next one's did.
    #[track_caller]
    pub(crate) fn assert_rolled(&self, order: &[&str]) {
        let journal = self.journal();
        let mut turns: Vec<_> = journal.iter().map(|line| line.split(' ').nth(1).unwrap()).collect();
        turns.dedup();
        assert_eq!(turns, order, "{journal:#?}");
    }

    /// The image for `version`. Each release has its own repository, so tests never move each other's tags.
    pub(crate) fn image(&self, version: &str) -> String {
        let image = format!("{}:{version}", self.repository());
        if self.ns.cluster.has_node() && self.tags.borrow_mut().insert(version.into()) {
            self.ns.cluster.alias_image(BUSYBOX_IMAGE, [&image]);
        }
        image
    }

    fn repository(&self) -> String {
        format!("registry.example/{}/{}", self.ns.name, self.release)
    }

    fn component(&self, name: &str) -> &Value {
        self.components.iter().find(|component| component["name"] == name).unwrap()
    }

    fn replicas(&self, component: &str) -> usize {
        self.component(component)["replicas"].as_u64().unwrap() as usize
    }

    pub(crate) fn pods(&self) -> Vec<Value> {
        self.list("/api/v1", "pods")
    }

    fn list(&self, group: &str, resource: &str) -> Vec<Value> {
        let path = format!("{resource}?labelSelector=app.kubernetes.io/instance={}", self.release);
        self.ns.fetch(group, &path)["items"].as_array().unwrap().clone()
    }

    fn fault_file(&self, fault: Fault, component: &str, version: &str) -> PathBuf {
        let fault = match fault {
            Fault::Unready => "unready",
            Fault::Crash => "crash",
            Fault::Linger => "linger",
        };
        self.shared.join(format!("{fault}-{component}-{version}"))
    }
}

fn of_component<'a>(objects: &'a [Value], name: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["metadata"]["labels"]["app.kubernetes.io/component"] == name)
}

fn runs(pods: &[Value], component: &str, versions: &[&str]) -> bool {
    let mut running: Vec<_> = of_component(pods, component)
        .map(|pod| {
            let serves = pod["status"]["containerStatuses"][0]["ready"] == true
                && pod["metadata"]["deletionTimestamp"].is_null();
            pod["spec"]["containers"][0]["env"][0]["value"].as_str().filter(|_| serves)
        })
        .collect();
    running.sort();
    running.into_iter().eq(versions.iter().copied().map(Some))
}
