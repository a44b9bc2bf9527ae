//! What kubectl's own habits make of a repair or a denial.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Namespace, assert_mentions, eventually_some, repo_path, shared};

/// A case's object as created, and its update.
fn case(name: &str) -> (String, String) {
    let text = fs::read_to_string(repo_path(&format!("tests/cases/immutable/{name}.yaml"))).unwrap();
    let (created, update) = text.split_once("\n---\n").unwrap();
    (created.into(), update.into())
}

#[test]
fn a_denied_apply_force_leaves_the_object_intact_until_the_rule_is_skipped() {
    let Some(ns) = shared::control_plane() else { return };
    let (created, update) = case("sts-vct-grow");
    let create = |ns: &Namespace| ns.apply(&created).words("-o json").json();
    let uid = |object: &Value| object["metadata"]["uid"].clone();

    // The API server's own 422 makes kubectl delete the object and create it again.
    let alone = ns.cluster.unguarded_namespace();
    let before = create(&alone);
    let after = alone.apply(&update).words("--force -o json").json();
    assert_ne!(uid(&after), uid(&before));

    let before = create(&ns);
    let denial = ns.apply(&update).arg("--force").denied();
    assert_mentions(&denial, &["[claim-spec]"]);
    let after = ns.get("statefulset/sts-vct-grow");
    assert_eq!((uid(&after), &after["spec"]), (uid(&before), &before["spec"]));

    ns.cluster.run_commands(denial.split_once("To let a forced apply").unwrap().1);
    assert_ne!(uid(&ns.apply(&update).words("--force -o json").json()), uid(&before));
}

#[test]
fn a_program_that_re_creates_on_a_422_gets_one() {
    let Some(guarded) = shared::control_plane() else { return };
    for metadata in [
        json!({"ownerReferences": [{"apiVersion": "v1", "kind": "Namespace", "name": guarded.name, "controller": true}]}),
        json!({"annotations": {"kustomize.toolkit.fluxcd.io/force": "enabled"}}),
        json!({"annotations": {"argocd.argoproj.io/sync-options": "Force=true,Replace=true"}}),
    ] {
        let ns = guarded.cluster.namespace();
        let mut patch = json!({"metadata": metadata});
        if let Some(owner) = patch.pointer_mut("/metadata/ownerReferences/0") {
            owner["uid"] = guarded.get(&format!("namespace/{}", guarded.name))["metadata"]["uid"].take();
        }
        // Without that metadata, the first would be denied and the second repaired.
        for name in ["sts-vct-grow", "sts-vct-label-added"] {
            let (created, update) = case(name);
            ns.apply(&created).ok();
            ns.patch(&format!("statefulset/{name}"), patch.clone()).ok();
            let refusal = ns.apply(&update).fails(&["is invalid", "Forbidden"]).silent();
            assert!(!refusal.stderr.contains("admission webhook"), "{refusal}");
        }
    }
}

#[test]
fn a_server_dry_run_shows_the_repair_and_stores_nothing() {
    let Some(ns) = shared::control_plane() else { return };
    let (created, update) = case("sts-vct-label-added");
    let before = ns.apply(&created).words("-o json").json();

    let dry = ns.apply(&update).words("--dry-run=server -o json").ok();
    assert_eq!(ns.get("statefulset/sts-vct-label-added")["metadata"]["annotations"], before["metadata"]["annotations"]);

    let real = ns.apply(&update).words("-o json").ok();
    assert_eq!(dry.warning("claim-metadata"), real.warning("claim-metadata"));
    assert_eq!(dry.json()["spec"], real.json()["spec"]);
}

#[test]
fn a_switch_to_recreate_passes_with_every_kind_of_patch() {
    let Some(ns) = shared::control_plane() else { return };
    let (created, update) = case("dep-recreate");
    let strategy = |ns: &Namespace| ns.get("deployment/dep-recreate")["spec"]["strategy"].clone();

    let alone = ns.cluster.unguarded_namespace();
    alone.kubectl("create -f -").stdin(&created).ok();
    let merge = |ns: &Namespace| {
        let patch = json!({"spec": {"strategy": {"type": "Recreate"}}});
        ns.patch("deployment/dep-recreate", patch).arg("--type=merge")
    };
    merge(&alone).fails(&["spec.strategy.rollingUpdate: Forbidden"]);

    ns.kubectl("create -f -").stdin(&created).ok();
    merge(&ns).ok().warning("strategy-leftover");
    assert_eq!(strategy(&ns), json!({"type": "Recreate"}));

    ns.kubectl("delete deployment/dep-recreate").ok();
    ns.apply(&created).arg("--server-side").ok();
    ns.apply(&update).arg("--server-side").ok();
    assert_eq!(strategy(&ns), json!({"type": "Recreate"}));
}

#[test]
fn replicas_that_fall_to_one_under_an_autoscaler_get_a_warning() {
    let Some(ns) = shared::control_plane() else { return };
    let (created, update) = case("dep-replicas-dropped");
    ns.kubectl("create -f -").stdin(&created).ok();
    ns.kubectl("autoscale deployment/dep-replicas-dropped --max 5").ok();

    let warning = eventually_some("rollguard to see the autoscaler", || {
        ns.kubectl("scale deployment/dep-replicas-dropped --replicas 3").ok();
        let output = ns.replace(&update).ok();
        assert_eq!(output.json()["spec"]["replicas"], 1);
        (!output.warnings().is_empty()).then(|| output.warning("replicas-reset"))
    });
    assert_mentions(&warning, &["replicas", "3"]);

    ns.cluster.run_commands(&warning);
    assert_eq!(ns.get("deployment/dep-replicas-dropped")["spec"]["replicas"], 3);
}
