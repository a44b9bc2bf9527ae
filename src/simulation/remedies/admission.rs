//! Which updates a remedy takes, and what their senders are told.

use serde_json::Value;

use super::{ALL_ON, Server, at_version, job, running, scenarios, set, workload};
use crate::api::names;
use crate::policy::Policy;
use crate::simulation::with;

fn under(policy: &str, manifest: &Value) -> Server {
    let mut server = running(manifest);
    server.sim.policy = Policy::parse(policy).unwrap();
    server
}

#[test]
fn each_warning_says_what_will_happen_and_whether_pods_restart() {
    let warnings = scenarios().into_iter().map(|(_, [old, new, _])| running(&old).apply(&new).warnings.join("\n"));
    insta::assert_snapshot!(warnings.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_remedy_that_is_off_is_named_by_the_refusal() {
    let names = ["grow-volumes"].into_iter().chain(["recreate-workloads"; 5]).chain(["recreate-jobs"]);
    for ((_, [old, new, _]), name) in scenarios().into_iter().zip(names) {
        let answer = under("", &old).apply(&new);
        let said = answer.warnings.join("") + &answer.denial.unwrap();
        assert!(said.contains(&format!("by adding the remedy {name} to its policy")), "{said}");
    }
    let mut server = under("remedies: [grow-volumes]", &set("old", &[("data", "1Gi")]));
    server.apply(&set("new", &[("data", "2Gi")])).is_denied("the remedy recreate-workloads to");
}

#[test]
fn an_unknown_remedy_is_a_bad_config() {
    let error = Policy::parse("remedies: [grow-volume]").unwrap_err();
    assert!(error.contains("grow-volumes"), "{error}");
}

#[test]
fn modes_and_the_skip_annotation_apply() {
    let (old, new) = (workload("Deployment", "old"), workload("Deployment", "new"));
    let answer = under(&format!("{ALL_ON}\nmode: warn"), &old).apply(&new);
    assert!(
        answer.patch.is_empty() && answer.warnings.len() == 1 && answer.warnings[0].contains("would have scheduled"),
        "{answer:#?}"
    );
    under(&format!("{ALL_ON}\nrules: {{recreate-workloads: warn}}"), &old).apply(&new).is_denied("[selector]");
    let skipping = |rule| with(new.clone(), &format!("metadata: {{annotations: {{rollguard.dev/skip: {rule}}}}}"));
    running(&old).apply(&skipping("recreate-workloads")).is_denied("[selector]");
    running(&old).apply(&skipping("selector")).is_denied("422");
}

#[test]
fn what_cannot_be_shown_to_be_safe_stays_denied() {
    let (data, larger) = (set("old", &[("data", "1Gi")]), set("old", &[("data", "2Gi")]));
    let both = |pair: [Value; 2], patch| pair.map(|manifest| with(manifest, patch));
    let mut other_class = larger.clone();
    other_class["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] = "fast".into();
    let policy = "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}";
    let scaled =
        with(with(larger.clone(), policy), "metadata: {managedFields: [{manager: kubectl, subresource: scale}]}");
    let many = Vec::from_iter((0..33).map(|number| format!("claim-{number}")));
    let deployments = ["old", "new"].map(|tier| workload("Deployment", tier));
    for ([old, new], cause) in [
        (
            both([data.clone(), larger.clone()], "metadata: {finalizers: [a.example/b]}"),
            "since it has the finalizer a.example/b",
        ),
        (
            both([data.clone(), larger.clone()], "metadata: {ownerReferences: [{kind: App, name: a}]}"),
            "since it belongs to App/a",
        ),
        (
            both(
                [data.clone(), larger.clone()],
                "metadata: {ownerReferences: [{kind: App, name: a, controller: true}]}",
            ),
            "422",
        ),
        (
            both(
                [data.clone(), at_version(larger.clone(), "2.0")],
                "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}",
            ),
            "below partition 1",
        ),
        (
            both([set("old", &[]), data.clone()], "spec: {updateStrategy: {type: OnDelete}}"),
            "its strategy leaves to you",
        ),
        (both(deployments.clone(), "spec: {strategy: {type: Recreate}}"), "under the strategy Recreate"),
        (
            [deployments[0].clone(), with(deployments[1].clone(), "spec: {selector: {matchLabels: {tier: typo}}}")],
            "does not match the requested pod labels",
        ),
        (
            [set("old", &[]), set("old", &Vec::from_iter(many.iter().map(|name| (&**name, "1Gi"))))],
            "more than 32 claims",
        ),
        ([data.clone(), scaled], "scaled apart from its manifest"),
        ([data.clone(), set("old", &[("renamed", "1Gi")])], "move the volumes"),
        ([data.clone(), other_class], "storageClassName cannot change"),
        ([larger, data], "cannot shrink"),
        (
            [
                job("1.0"),
                with(
                    job("2.0"),
                    &format!("spec: {{template: {{metadata: {{annotations: {{a: {}}}}}}}}}", "x".repeat(250_000)),
                ),
            ],
            "422",
        ),
    ] {
        let mut server = running(&old);
        server.apply(&new).is_denied(cause);
        assert!(server.annotation(names::REMEDY).is_null(), "{cause}");
    }
}

#[test]
fn a_suspended_job_and_a_new_claim_in_mid_rollout_stay_refused() {
    let mut server = Server::new(Policy::parse(ALL_ON).unwrap());
    server.apply(&with(job("1.0"), "spec: {suspend: true}")).passes();
    let answer = server.apply(&job("2.0"));
    assert!(answer.denial.is_some() && answer.warnings[0].contains("the Job is suspended"), "{answer:#?}");

    let mut server = running(&set("old", &[]));
    server.sim.run("app", &["0.9", "1.0"]);
    server.apply(&set("old", &[("data", "1Gi")])).is_denied("would come back without the new volume");
}

#[test]
fn each_kind_and_strategy_is_stopped_in_a_way_that_raises_its_generation() {
    let own = "spec: {updateStrategy: {type: OnDelete}}";
    let (mut rolling, mut on_delete) = (running(&set("old", &[])), running(&with(set("old", &[]), own)));
    let mut half_rolled = running(&set("old", &[]));
    half_rolled.sim.run("app", &["0.9", "1.0"]);
    let parallel = with(set("old", &[]), "spec: {podManagementPolicy: Parallel}");
    for (server, manifest, pointer, expected) in [
        (&mut rolling, parallel.clone(), "/updateStrategy/rollingUpdate/partition", Value::from(i32::MAX)),
        (&mut half_rolled, parallel.clone(), "/updateStrategy/type", "OnDelete".into()),
        (&mut on_delete, with(parallel, own), "/minReadySeconds", 1.into()),
    ] {
        server.apply(&manifest).warns("no pod restarts");
        server.patch("kubectl-label", "metadata: {labels: {a: b}}").passes();
        let stored = server.workload().unwrap();
        assert_eq!((stored["spec"].pointer(pointer), &stored["metadata"]["generation"]), (Some(&expected), &2.into()));
    }
    on_delete.settle();
    assert!(on_delete.journal.is_none() && on_delete.workload().unwrap()["spec"]["minReadySeconds"].is_null());
}

#[test]
fn pods_that_on_delete_has_left_behind_are_said_to_restart() {
    let own = |size, name| with(set("old", &[("data", size)]), &format!("spec: {{updateStrategy: {{type: {name}}}}}"));
    let mut server = running(&own("1Gi", "OnDelete"));
    server.sim.run("app", &["0.9", "0.9"]);
    server.apply(&own("2Gi", "RollingUpdate")).warns("its pods restart");
}

#[test]
fn argo_cd_may_replace_only_a_job_that_has_ended() {
    let mut server = Server::new(Policy::parse(ALL_ON).unwrap());
    server.apply(&job("1.0")).passes();
    let answer = server.write("argocd-controller", at_version(server.workload().unwrap(), "2.0"));
    assert!(answer.denial.is_some() && answer.warnings[0].contains("sync again once it has ended"), "{answer:#?}");
    server.tick();
    server.write("argocd-controller", at_version(server.workload().unwrap(), "2.0")).warns("deletes it now");
}

/// The workload with these labels in its selector and on its pods.
fn selecting(workload: Value, labels: &str) -> Value {
    with(
        workload,
        &format!("spec: {{selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}}}}}}}"),
    )
}

#[test]
fn a_repair_that_lasts_is_preferred_unless_the_workload_is_re_created_anyway() {
    let old = set("old", &[("data", "1Gi")]);
    let renamed = |set| selecting(set, "{app: null, name: app}");
    running(&old).apply(&renamed(old.clone())).warns("kept spec.selector");
    running(&old).apply(&renamed(set("old", &[("data", "2Gi")]))).warns_of(&["kept spec.selector", "[grow-volumes]"]);

    let (mut server, new) = (running(&old), with(renamed(old.clone()), "spec: {serviceName: other}"));
    server.apply(&new).warns("re-creation with spec.selector");
    server.settle();
    server.assert_is(&new, "renamed");
    assert!(server.annotation(names::REPAIRED).is_null());

    let versioned = selecting(old.clone(), "{chart: app-1.0.0}");
    let mut server = Server::new(Policy::parse(ALL_ON).unwrap());
    server.apply(&versioned);
    server.apply(&old).warns("[recreate-workloads]");
}

#[test]
fn only_a_manifest_shows_that_a_kept_version_label_has_left_its_selector() {
    let mut server = Server::new(Policy::parse(ALL_ON).unwrap());
    server.apply(&selecting(set("old", &[]), "{chart: app-1.0.0}"));
    let relabel = "spec: {template: {metadata: {labels: {chart: app-2.0.0}}}}";
    server.patch("kubectl-patch", relabel).is_denied("does not match the requested pod labels");
    server.patch("helm", relabel).warns("spec.selector {app=app, tier=old} in place of");
}

#[test]
fn a_grown_claim_keeps_its_size_through_a_replace_and_with_the_remedy_off() {
    let (small, large) = (set("old", &[("data", "1Gi")]), set("old", &[("data", "2Gi")]));
    let mut server = running(&small);
    server.apply(&large).warns("no pod restarts");
    server.settle();
    server.sim.policy = Policy::default();
    server.write("kubectl-replace", large).passes();
    server.write("helm", small).warns("storage 2Gi (sent 1Gi); its volumes have grown");
}

#[test]
fn a_record_that_a_user_makes_up_is_dropped_and_one_in_a_backup_is_applied() {
    let (old, new) = (set("old", &[]), set("new", &[("data", "1Gi")]));
    let mut server = running(&old);
    server.apply(&new);
    let backup = server.workload().unwrap();

    let mut other = running(&old);
    let mut forged = other.workload().unwrap();
    forged["metadata"]["annotations"] = backup["metadata"]["annotations"].clone();
    other.write("kubectl-edit", forged).passes();
    assert!(other.annotation(names::REMEDY).is_null());

    let mut restored = Server::new(Policy::default());
    restored.apply(&with(backup, "metadata: {labels: null}")).passes();
    restored.settle();
    restored.assert_is(&new, "restored");
}
