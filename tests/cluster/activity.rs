//! The Events that rules leave, and `audit --activity`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Namespace, Rollguard, Setup, assert_mentions, eventually};
use crate::serving::{another_selector, deployment};

/// Each row of the report, as `outcome rule name count`.
fn activity(ns: &Namespace) -> Vec<String> {
    let report = ns.rollguard("audit --activity --output json").json();
    let row = |row: &Value| {
        ["outcome", "rule", "name", "count"].map(|field| row[field].to_string()).join(" ").replace('"', "")
    };
    report["activity"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_trial_and_its_pilot_each_leave_an_answer() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let (trial, pilot) = (cluster.namespace(), cluster.namespace());
    let config = cluster.dir().join("policy.yaml");
    fs::write(&config, format!("{{mode: warn, namespaces: {{{}: enforce}}}}", pilot.name)).unwrap();
    let mut rollguard = Rollguard::on(&cluster).flags(&format!("--config {}", config.display())).start();
    let asking = |name| deployment(name, json!({"rollguard.dev/readiness": "tcp:8080"}), json!({}));
    assert_mentions(&trial.rollguard("audit --activity").ok().stdout, &["No rule has left an Event", "an hour"]);

    for ns in [&trial, &pilot] {
        ns.apply(&asking("dry")).arg("--dry-run=server").ok().warning("readiness-probe");
        ns.apply(&asking("api")).ok().warning("readiness-probe");
        ns.apply(&deployment("web", json!({}), json!({}))).ok().silent();
    }
    for _ in 0..5 {
        trial.patch("deployment/web", another_selector()).fails(&["would have denied"]);
        pilot.patch("deployment/web", another_selector()).denied();
    }
    eventually("the trial's Events", || {
        activity(&trial) == ["would_deny selector web 5", "would_repair readiness-probe api 1"]
    });
    eventually("the pilot's Events", || {
        activity(&pilot) == ["denied selector web 5", "repaired readiness-probe api 1"]
    });
    assert_eq!(pilot.list("events -l rollguard.dev/rule").len(), 2);
    assert_mentions(&trial.kubectl("describe deployments").ok().stdout, &["WouldRepair", "WouldDeny", "[selector]"]);
    let text = cluster.rollguard("audit -A --activity").ok().stdout;
    assert_mentions(
        &text,
        &["selector would have denied 5 writes to 1 object", "rules would have denied 5 writes, denied 5 writes"],
    );
    let sarif = pilot.rollguard("audit --activity --output sarif").json();
    assert_eq!(sarif["runs"][0]["results"][0]["level"], "error");
    let namespace = format!("object_namespace=\"{}\"", trial.name);
    assert_eq!(rollguard.metric("rollguard_namespace_findings_total", &[&namespace]), 6.0);

    let label =
        |ns: &Namespace| cluster.kubectl(&format!("label namespace {} rollguard.dev/mode=enforce", ns.name)).ok();
    assert_mentions(
        &label(&trial).warning("annotations"),
        &["cannot raise", &format!("policy.namespaces.{}", trial.name)],
    );
    label(&pilot).silent();

    // An Event that has expired is written anew, and a replica that leaves sends what it still has.
    pilot.kubectl("delete events -l rollguard.dev/rule").ok();
    pilot.patch("deployment/web", another_selector()).denied();
    rollguard.stop(0);
    assert_eq!(activity(&pilot), ["denied selector web 1"]);
}
