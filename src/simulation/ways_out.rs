//! The steps for re-creating a StatefulSet, for updates that no case in `tests/cases` combines.

use super::sim::Sim;
use super::{app, with};

const RELABELLED: &str = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}}";

fn claim(name: &str, size: &str) -> String {
    format!("{{metadata: {{name: {name}}}, spec: {{resources: {{requests: {{storage: {size}}}}}}}}}")
}

/// The denial of `update`, a part of a spec, for a StatefulSet with three pods, the claim `data` and `live`.
fn denial(live: &str, update: &str) -> String {
    let spec = format!("spec: {{replicas: 3, serviceName: a, volumeClaimTemplates: [{}]}}", claim("data", "1Gi"));
    let mut sim = Sim::new();
    sim.put(with(with(app("StatefulSet", "{}"), &spec), &format!("spec: {{{live}}}")));
    let mut new = with(sim.get("app"), &format!("spec: {{{update}}}"));
    // A merge would keep the live selector's labels beside the requested ones.
    let update = super::yaml(&format!("{{{update}}}"));
    for pointer in ["/selector", "/template/metadata/labels"] {
        if let Some(value) = update.pointer(pointer) {
            *new["spec"].pointer_mut(pointer).unwrap() = value.clone();
        }
    }
    sim.send(new).denial.unwrap()
}

fn commands(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).filter(|command| !command.contains("rollguard.dev/skip")).collect()
}

#[test]
fn every_rule_gives_the_same_steps_for_one_update() {
    let update = format!("{RELABELLED}, serviceName: b, volumeClaimTemplates: [{}]", claim("data", "2Gi"));
    let steps = [
        r#"kubectl patch pvc data-app-{5..7} -n zoo -p '{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}'"#,
        "kubectl delete statefulset app -n zoo --cascade=orphan",
        "kubectl label pod app-{5..7} -n zoo --overwrite app=a",
        "kubectl rollout restart statefulset app -n zoo",
    ];
    assert_eq!(commands(&denial("ordinals: {start: 5}", &update)), steps.repeat(3));
}

#[test]
fn pods_that_would_not_roll_are_deleted_and_absent_pods_need_no_step() {
    let orphan = "kubectl delete statefulset app -n zoo --cascade=orphan";
    let on_delete = denial("updateStrategy: {type: OnDelete}", "serviceName: b");
    assert_eq!(commands(&on_delete), [orphan, "kubectl delete pod app-0 -n zoo"]);
    assert_eq!(commands(&denial("replicas: 0", RELABELLED)), [orphan]);
}

#[test]
fn a_renamed_claim_gets_no_command_that_would_leave_its_data_behind() {
    let text = denial("", &format!("{RELABELLED}, volumeClaimTemplates: [{}]", claim("store", "1Gi")));
    assert_eq!(commands(&text), ["rollguard explain claim-spec"; 2]);
    assert!(text.contains("leave the data in the PVCs data-app-*"), "{text}");
}

#[test]
fn a_manifest_that_cannot_be_created_is_corrected_before_the_delete() {
    for (update, cure) in [
        ("selector: {}", "first give the manifest a selector"),
        ("updateStrategy: {type: OnDelete, rollingUpdate: {partition: 0}}", "first remove rollingUpdate"),
    ] {
        let text = denial("", &format!("podManagementPolicy: Parallel, {update}"));
        assert!(text.split_once("kubectl delete").unwrap().0.contains(cure), "{text}");
    }
}

#[test]
fn a_command_is_given_whole_or_not_at_all() {
    for length in (1..600).step_by(13) {
        let labels = format!("{{app: {}}}", "a".repeat(length));
        let text =
            denial("", &format!("selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}}}}}"));
        assert!(text.contains("; or keep the live selector and its pod labels. "), "{text}");
    }
}
