//! The two chart upgrades that fail without rollguard.

use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{Helm, Namespace, Rollguard, Setup, eventually, repo_path, shared};

fn ledger(values: &str) -> [String; 3] {
    ["ledger".into(), repo_path("tests/charts/ledger"), format!("--set={values}")]
}

fn install(ns: &Namespace, client: Client) {
    client.installer().send(ns, &ledger("revision=one")).ok();
    // Helm's replace does not survive a race with the controller's first write.
    eventually("the StatefulSet's status", || ns.get("statefulset/ledger")["status"]["observedGeneration"] == 1);
}

fn allocations(service: &Value) -> Value {
    let spec = &service["spec"];
    json!([spec["clusterIP"], spec["ports"][0]["nodePort"], spec["ports"][1]["nodePort"]])
}

#[test]
fn helm_force_keeps_the_address_and_node_ports_on_an_old_server() {
    let Some(cluster) = Setup::control_plane().version("1.20.3").start() else { return };
    let ns = cluster.namespace();
    install(&ns, Client::Helm3);
    let before = ns.get("service/ledger");
    let upgrade = || ns.helm(Helm::V3, "upgrade --force").args(ledger("revision=two"));
    upgrade().fails(&["primary clusterIP can not be unset"]);

    let _rollguard = Rollguard::on(&cluster).start();
    let output = upgrade().ok();

    assert!(!output.stderr.contains("Service/ledger"), "{output}");
    let after = ns.get("service/ledger");
    assert_eq!(after["metadata"]["labels"]["revision"], "two");
    assert_eq!(allocations(&after), allocations(&before));
}

fn a_changed_claim_label_passes(client: Client) {
    let Some(ns) = shared::control_plane() else { return };
    let upgrade = ledger("revision=two,claimLabel=ledger-2.0.0");

    let alone = ns.cluster.unguarded_namespace();
    install(&alone, client);
    client.send(&alone, &upgrade).fails(&["updates to statefulset spec"]);

    install(&ns, client);
    let output = client.send(&ns, &upgrade).ok();
    assert!(output.stderr.contains("[claim-metadata]"), "{output}");
    let after = ns.get("statefulset/ledger");
    let spec = &after["spec"];
    assert_eq!(spec["template"]["metadata"]["labels"]["revision"], "two");
    assert_eq!(spec["volumeClaimTemplates"][0]["metadata"]["labels"]["chart"], "ledger-1.0.0");
    assert_eq!(after["metadata"]["annotations"]["rollguard.dev/repaired"], "claim-metadata");

    client.send(&ns, &upgrade).ok();
    let again = ns.get("statefulset/ledger");
    assert_eq!(again["metadata"]["generation"], after["metadata"]["generation"]);
    assert_eq!(again["metadata"]["annotations"], after["metadata"]["annotations"]);
}

#[test]
fn a_changed_claim_label_passes_with_helm_3() {
    a_changed_claim_label_passes(Client::Helm3);
}

#[test]
fn a_changed_claim_label_passes_with_helm_4() {
    a_changed_claim_label_passes(Client::Helm4);
}

#[test]
fn a_changed_claim_label_passes_with_apply() {
    a_changed_claim_label_passes(Client::Apply);
}

#[test]
fn a_changed_claim_label_passes_with_server_side_apply() {
    a_changed_claim_label_passes(Client::ServerSideApply);
}

#[test]
fn a_changed_claim_label_passes_with_replace() {
    a_changed_claim_label_passes(Client::Replace);
}

#[test]
fn helms_server_dry_run_never_reaches_a_webhook() {
    let Some(ns) = shared::control_plane() else { return };
    install(&ns, Client::Helm3);

    let dry_run = ns.helm(Helm::V3, "upgrade --dry-run=server").args(ledger("claimLabel=ledger-2.0.0")).ok();

    assert!(dry_run.stdout.contains("ledger-2.0.0") && !dry_run.stderr.contains("[claim-metadata]"), "{dry_run}");
}
