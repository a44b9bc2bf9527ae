//! Controllers and clients that re-create an object when the API server refuses to change it, or that look for drift.

use serde_json::{Value, json};

use super::sim::Answer;
use super::{Sim, annotated, app, service, with, yaml};
use crate::policy::Policy;

const OWNED: &str = "metadata: {ownerReferences: [{kind: Prometheus, name: main, controller: true}]}";
const FLUX: &str = "metadata: {annotations: {kustomize.toolkit.fluxcd.io/force: Enabled}}";
const DENIED: &str = "spec: {serviceName: other, podManagementPolicy: Parallel}";

fn set(marks: &str) -> Value {
    with(with(app("StatefulSet", "{}"), "spec: {serviceName: app}"), marks)
}

fn update(policy: &str, marks: &str, change: &str) -> Answer {
    let mut sim = Sim::new();
    sim.policy = Policy::parse(policy).unwrap();
    sim.put(set(marks));
    sim.merge("app", change)
}

#[test]
fn an_owned_or_forced_object_is_neither_denied_nor_repaired() {
    for marks in [
        OWNED,
        FLUX,
        "metadata: {labels: {kustomize.toolkit.fluxcd.io/force: enabled}}",
        "metadata: {annotations: {argocd.argoproj.io/sync-options: 'Replace=true, Force=true'}}",
    ] {
        for (change, hints) in [(DENIED, 2), ("spec: {serviceName: null}", 0)] {
            let answer = update("", marks, change);
            answer.passes();
            assert_eq!((answer.patch.len(), answer.hints.len()), (0, hints), "{marks}: {answer:#?}");
        }
    }
}

#[test]
fn nothing_less_makes_rollguard_stand_aside() {
    for marks in [
        "metadata: {ownerReferences: [{kind: Application, name: shop}]}",
        "metadata: {annotations: {kustomize.toolkit.fluxcd.io/force: disabled}}",
        "metadata: {annotations: {argocd.argoproj.io/sync-options: 'Replace=true,Force=false'}}",
    ] {
        update("", marks, DENIED).is_denied("[service-name]");
    }
}

#[test]
fn an_owned_service_keeps_its_address() {
    let mut sim = Sim::new();
    sim.put(with(with(service("[]"), OWNED), "spec: {clusterIP: 10.96.0.9}"));
    let answer = sim.send(with(service("[]"), OWNED));
    answer.passes();
    assert_eq!(answer.patch, [json!({"op": "add", "path": "/spec/clusterIP", "value": "10.96.0.9"})]);
}

#[test]
fn a_denial_names_the_annotation_that_lets_it_through() {
    let skip = "pod-management-policy,selector,service-name";
    let command = format!(
        "re-create it, first run `kubectl annotate --overwrite statefulset app -n zoo rollguard.dev/skip={skip}`"
    );
    update("", "metadata: {annotations: {rollguard.dev/skip: selector}}", DENIED).is_denied(&command);
    update("", &format!("metadata: {{annotations: {{rollguard.dev/skip: '{skip}'}}}}"), DENIED).passes();
    update("", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}", DENIED)
        .is_denied("also deletes its PVCs");
}

#[test]
fn a_locked_rule_yields_only_to_an_owner() {
    let locked = "rules: {service-name: {locked: true}}";
    update(locked, FLUX, DENIED).is_denied("The policy locks service-name, so rollguard.dev/skip cannot");
    update(locked, OWNED, DENIED).passes();
}

#[test]
fn a_lost_load_balancer_is_not_told_if_the_manifest_is_known_to_state_its_type() {
    let applied =
        |manifest: &str| json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": manifest}});
    let patched = || yaml("creationTimestamp: '2026-01-01T00:00:00Z'");
    let managed =
        |managers: &str| with(patched(), &format!("managedFields: [{{operation: Apply, fieldsV1: {{}}}}, {managers}]"));
    for (metadata, is_told) in [
        (json!({}), true),
        (patched(), false),
        (applied(r#"{"spec":{"type":"ClusterIP"}}"#), false),
        (applied(r#"{"spec":{}}"#), true),
        (managed(""), true),
        (managed("{operation: Apply, fieldsV1: {f:spec: {f:type: {}}}}"), false),
        (managed("{operation: Update, fieldsV1: {f:spec: {f:type: {}}}}"), false),
    ] {
        let (mut sim, mut sent) = (Sim::new(), with(service("[]"), "spec: {type: ClusterIP}"));
        sim.put(with(service("[]"), "spec: {type: LoadBalancer}"));
        json_patch::merge(&mut sent["metadata"], &metadata);
        assert_eq!(sim.send(sent).warnings.len(), usize::from(is_told), "{metadata}");
    }
}

#[test]
fn only_argo_cd_is_told_how_to_accept_a_repair_that_recurs() {
    const SETTING: &str = "argocd.argoproj.io/compare-options: ServerSideDiff=true,IncludeMutationWebhook=true";
    let claims = |tier: &str| {
        let claims =
            format!("spec: {{volumeClaimTemplates: [{{metadata: {{name: data, labels: {{tier: {tier}}}}}}}]}}");
        with(app("StatefulSet", "{}"), &claims)
    };
    let wrapped = annotated(app("Deployment", "readinessProbe: {httpGet: {port: 80}}"), "leader-lock", "lease/op");
    let added = annotated(app("Deployment", "{}"), "readiness", "tcp:80");
    for (manifests, drifts) in
        [([claims("a"), claims("b")], true), ([wrapped.clone(), wrapped], true), ([added.clone(), added], false)]
    {
        for manager in ["argocd-controller", "helm"] {
            let mut sim = Sim::new();
            sim.field_manager = manager;
            let [_, answer] = manifests.clone().map(|manifest| sim.send(manifest));
            let told = answer.warnings.iter().filter(|warning| warning.contains(SETTING)).count();
            assert_eq!(told, usize::from(drifts && manager != "helm"), "{answer:#?}");
        }
    }
}
