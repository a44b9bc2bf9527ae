//! The remedies. `server.rs` adds finalizers, preconditions and dependents to the simulated API server, `controllers.rs`
//! the garbage collector and the workloads' own controllers, and `driver.rs` takes the real steps one request at a time.
//! The other files are the tests.

mod admission;
mod controllers;
mod crashes;
mod driver;
mod later_writes;
mod members;
mod server;
mod steps;
mod stored;

use serde_json::{Value, json};

use self::driver::Driver;
use self::server::Server;
use super::{Sim, app, container, with};
use crate::api::journal::RemedyJournal;
use crate::api::names;
use crate::policy::Policy;

pub const ALL_ON: &str = "remedies: [grow-volumes, recreate-workloads, recreate-jobs, replace-stuck-pods]";

fn claim(name: &str, size: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"resources": {"requests": {"storage": size}}}})
}

/// A workload named "app" with two pods, whose selector has the label `tier`.
fn workload(kind: &str, tier: &str) -> Value {
    let labels = format!("{{app: app, tier: {tier}}}");
    let spec = format!("spec: {{selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}}}}}}}");
    let workload = with(app(kind, "{}"), &spec);
    if kind == "DaemonSet" { workload } else { with(workload, "spec: {replicas: 2}") }
}

/// A StatefulSet that owns its PVCs.
fn set(tier: &str, claims: &[(&str, &str)]) -> Value {
    let policy = "spec: {serviceName: app, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}";
    let mut set = with(workload("StatefulSet", tier), policy);
    if !claims.is_empty() {
        set["spec"]["volumeClaimTemplates"] = claims.iter().map(|(name, size)| claim(name, size)).collect();
        container(&mut set)["volumeMounts"] =
            claims.iter().map(|(name, _)| json!({"name": name, "mountPath": name})).collect();
    }
    set
}

fn job(tag: &str) -> Value {
    let mut job = with(app("Job", "{}"), "{apiVersion: batch/v1, spec: {selector: null, ttlSecondsAfterFinished: 0}}");
    container(&mut job)["image"] = format!("zoo/app:{tag}").into();
    job
}

fn at_version(mut workload: Value, tag: &str) -> Value {
    container(&mut workload)["image"] = format!("zoo/app:{tag}").into();
    workload
}

/// An update for each thing that a remedy can do, with a third manifest for a second update.
fn scenarios() -> Vec<(&'static str, [Value; 3])> {
    let tiers = |kind| ["old", "new", "newer"].map(|tier| workload(kind, tier));
    let sized = |size| set("old", &[("data", size)]);
    vec![
        ("growth", ["1Gi", "2Gi", "3Gi"].map(sized)),
        ("Deployment", tiers("Deployment")),
        ("DaemonSet", tiers("DaemonSet")),
        ("selector", ["old", "new", "newer"].map(|tier| set(tier, &[("data", "1Gi")]))),
        ("serviceName", ["app", "b", "c"].map(|name| with(sized("1Gi"), &format!("spec: {{serviceName: {name}}}")))),
        ("claim", [set("old", &[]), sized("1Gi"), at_version(set("new", &[("data", "1Gi")]), "2.0")]),
        ("Job", ["1.0", "2.0", "3.0"].map(job)),
    ]
}

/// A server with every remedy on, where `manifest` runs.
fn running(manifest: &Value) -> Server {
    let mut server = Server::new(Policy::parse(ALL_ON).unwrap());
    server.apply(manifest).passes();
    (0..4).for_each(|_| server.tick());
    server
}

/// What is stored when the policy drops a remedy after it has taken an update, with the manifests and the journal.
pub fn turned_off_midway() -> (Sim, [Value; 2], RemedyJournal) {
    let [old, new] = ["old", "new"].map(|tier| set(tier, &[]));
    let mut server = running(&old);
    server.apply(&new);
    server.sim.policy = Policy::default();
    server.settle();
    let mut journal = server.stored_journal().unwrap();
    journal.metadata.namespace = Some(super::sim::NAMESPACE.into());
    (server.sim, [old, new], journal)
}

impl Server {
    /// Lets one driver and the cluster's controllers work until nothing is left to do, or the remedy is stuck.
    fn settle(&mut self) {
        let mut driver = Driver::default();
        for _ in 0..40 {
            driver.step(self);
            if self.journal.is_none() && self.sim.cluster.under_remedy().is_empty() {
                break;
            }
            self.tick();
        }
        (0..4).for_each(|_| self.tick());
    }

    fn annotation(&self, key: &str) -> Value {
        self.workload().unwrap()["metadata"]["annotations"][key].take()
    }

    /// Asserts that the workload and its pods are as `manifest` asks, and that the remedy has left nothing behind.
    #[track_caller]
    fn assert_is(&self, manifest: &Value, context: &str) {
        let mut stored = self.workload().unwrap_or_else(|| panic!("{context}: the workload is missing"));
        let (meta, mut wanted) = (stored["metadata"].take(), manifest["spec"].clone());
        assert!(self.journal.is_none(), "{context}: {:#?}", self.journal);
        assert!(
            meta["deletionTimestamp"].is_null() && meta["finalizers"].as_array().is_none_or(Vec::is_empty),
            "{context}: {meta}"
        );
        assert!(
            [names::REMEDY, names::RECREATED_FROM].iter().all(|key| meta["annotations"][key].is_null()),
            "{context}: {meta}"
        );
        assert!(
            meta["managedFields"].as_array().unwrap().iter().all(|it| it["manager"] != "rollguard"),
            "{context}: {meta}"
        );
        assert!(stored["kind"] != "Job" || meta["labels"][names::UPGRADING].is_null(), "{context}: {meta}");
        assert_eq!(self.lost_claims, [""; 0], "{context}");
        self.assert_pods_follow(&stored["spec"], context);
        // A volume that has grown keeps its size, and a restart leaves its stamp.
        if meta["annotations"][names::GROWN].is_string() && wanted["volumeClaimTemplates"][0] == claim("data", "1Gi") {
            wanted["volumeClaimTemplates"] = stored["spec"]["volumeClaimTemplates"].clone();
        }
        let rest = "{template: {metadata: {annotations: null}}}";
        let mut spec = with(stored["spec"].take(), rest);
        if [json!({"type": "RollingUpdate"}), json!({})].contains(&spec["updateStrategy"]) {
            spec = with(spec, "updateStrategy: null");
        }
        if spec["template"]["spec"]["volumes"] == json!([]) {
            spec = with(spec, "template: {spec: {volumes: null}}");
        }
        assert_eq!(spec, wanted, "{context}");
    }
}
