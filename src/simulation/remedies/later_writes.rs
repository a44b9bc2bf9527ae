//! The writes that arrive while a remedy is pending. `crashes.rs` sends whole manifests at every point.

use super::{Driver, at_version, job, running, scenarios, set, workload};
use crate::api::names;
use crate::simulation::{container, with};

#[test]
fn a_change_of_single_fields_leaves_the_request_and_comes_along() {
    let mut server = running(&set("old", &[]));
    server.apply(&set("new", &[]));
    server.patch("kubectl-scale", "spec: {minReadySeconds: 7}").passes();
    server.write("kubectl-set", at_version(server.workload().unwrap(), "2.0")).passes();
    server.patch("kubectl-patch", "spec: {serviceName: other}").warns("scheduled");
    let mut edited = server.workload().unwrap();
    edited["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = edited.to_string().into();
    server.write("kubectl-edit", edited).passes();
    assert_eq!(server.workload().unwrap()["spec"]["updateStrategy"]["rollingUpdate"]["partition"], i32::MAX);
    server.settle();
    server.assert_is(
        &with(at_version(set("new", &[]), "2.0"), "spec: {minReadySeconds: 7, serviceName: other}"),
        "patched",
    );
}

#[test]
fn removing_the_annotation_withdraws_it_but_an_undo_does_not() {
    let removal = "metadata: {annotations: {rollguard.dev/remedy: null}}";
    let mut server = running(&set("old", &[]));
    server.apply(&set("new", &[]));
    server.patch("kubectl-rollout", removal).passes();
    assert!(server.annotation(names::REMEDY).is_string());
    server.patch("kubectl-annotate", removal).passes();
    server.settle();
    server.assert_is(&set("old", &[]), "withdrawn");

    let with_claim = at_version(set("old", &[("data", "1Gi")]), "2.0");
    server.apply(&with_claim);
    server.apply(&at_version(with_claim.clone(), "3.0"));
    server.patch("kubectl-annotate", removal).passes();
    server.settle();
    server.assert_is(&set("old", &[]), "a claim withdrawn");

    server.apply(&with_claim);
    let mut driver = Driver::default();
    (server.sim.loses_mutate, driver.intent) = (true, Some(crate::remedy::Intent::Withdraw));
    (0..3).for_each(|_| driver.step(&mut server));
    server.assert_is(&set("old", &[]), "a claim withdrawn with no webhook");
}

#[test]
fn a_second_patch_does_not_bring_back_what_the_first_removed() {
    let renamed = |tier| {
        let labels = format!("{{app: null, name: app, tier: {tier}}}");
        format!("spec: {{selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}}}}}}}")
    };
    let mut server = running(&workload("Deployment", "old"));
    server.patch("helm", &renamed("new")).warns("scheduled");
    server.patch("helm", &renamed("newer").replace("app: null, ", "")).warns("scheduled");
    server.settle();
    server.assert_is(&with(workload("Deployment", "old"), &renamed("newer")), "renamed twice");

    let mut first = job("1.0");
    container(&mut first)["env"] = serde_json::json!([{"name": "DROPPED"}, {"name": "KEPT"}]);
    let mut last = at_version(first.clone(), "3.0");
    container(&mut last)["env"] = serde_json::json!([{"name": "KEPT"}]);
    let mut server = running(&first);
    server.apply(&at_version(last.clone(), "2.0"));
    server.apply(&at_version(first, "3.0"));
    server.settle();
    server.assert_is(&last, "Job");
}

#[test]
fn a_rollback_that_the_webhook_has_missed_wins_too() {
    let written_at = |time| {
        format!(
            "metadata: {{managedFields: [{{manager: helm, operation: Update, time: '2030-01-01T00:00:0{time}Z'}}]}}"
        )
    };
    let mut server = running(&set("old", &[]));
    server.apply(&with(set("new", &[]), &written_at(1)));
    server.sim.loses_mutate = true;
    server.apply(&with(set("old", &[]), &written_at(2)));
    server.sim.loses_mutate = false;
    server.patch("kubectl-label", "metadata: {labels: {a: b}}").passes();
    server.settle();
    server.assert_is(&set("old", &[]), "missed");
}

#[test]
fn a_replace_of_the_deleted_workload_keeps_its_finalizer() {
    let (mut server, mut driver) = (running(&set("old", &[("data", "1Gi")])), Driver::default());
    server.apply(&set("new", &[("data", "1Gi")]));
    while server.workload().unwrap()["metadata"]["deletionTimestamp"].is_null() {
        server.tick();
        driver.step(&mut server);
    }
    let patch = server.write("helm", set("newer", &[("data", "1Gi")])).patch;
    assert!(
        patch.iter().any(|it| it["path"] == "/metadata/finalizers" && it["value"][0] == names::REMEDY),
        "{patch:#?}"
    );
}

#[test]
fn a_write_that_passes_as_the_last_finalizer_goes_is_not_lost() {
    for (name, [old, new, last]) in scenarios() {
        let mut server = running(&old);
        server.apply(&new);
        server.overtaker = Some(last.clone());
        server.settle();
        assert_eq!(server.overtaker, None);
        server.assert_is(&last, name);
    }
}

#[test]
fn an_export_from_the_time_of_a_request_brings_no_brake_back() {
    let (mut server, larger) = (running(&set("old", &[("data", "1Gi")])), set("old", &[("data", "2Gi")]));
    server.apply(&larger);
    let export = with(server.workload().unwrap(), "metadata: {uid: null, managedFields: null, labels: null}");
    server.settle();
    server.apply(&with(export, "metadata: {resourceVersion: null}")).warns("its volumes have grown");
    server.assert_is(&larger, "export");
}
