//! What `check` foretells of the API server's own refusals, and of Services that go empty.

use serde_json::json;

use super::{among, example, read, upgrade};

fn case(name: &str) -> String {
    read(&format!("tests/cases/refusals/{name}.yaml"))
}

#[test]
fn every_refused_update_is_denied_and_no_other() {
    let refused = upgrade(&case("old"), &case("refused"));
    let summary = &refused.json()["summary"];
    let objects = case("refused").matches("\nkind: ").count();
    assert_eq!(
        (refused.code, &summary["denied"], &summary["checked"]),
        (1, &json!(objects), &json!(objects)),
        "{}",
        refused.stdout
    );
    for same in ["old", "admitted"] {
        let admitted = upgrade(&case("old"), &case(same));
        assert_eq!((admitted.code, admitted.findings()), (0, vec![]), "{}", admitted.stdout);
    }
}

#[test]
fn no_value_of_a_secret_is_printed() {
    let secret = |value| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, immutable: true, stringData: {{key: {value}}}}}"
        )
    };
    for format in ["text", "json", "sarif"] {
        let files = [("old.yaml", &*secret("otter")), ("new.yaml", &secret("walrus"))];
        let run = among(&files, &format!("check --old old.yaml new.yaml --output {format}"));
        assert!(run.code == 1 && run.stdout.contains("but key does"), "{}", run.stdout);
        assert!(
            ["otter", "walrus", "b3R0ZXI", "d2FscnVz"].iter().all(|value| !run.stdout.contains(value)),
            "{}",
            run.stdout
        );
    }
}

fn job(annotations: &str, spec: &str, command: &str) -> String {
    let pod = format!("{{restartPolicy: Never, containers: [{{name: main, image: 'a:1', command: [{command}]}}]}}");
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: j, annotations: {{{annotations}}}}}, spec: {{{spec} template: {{spec: {pod}}}}}}}"
    )
}

#[test]
fn a_job_that_is_gone_by_then_is_not_denied() {
    for (annotations, spec, outcome) in [
        ("", "", &["denied job-template j"][..]),
        ("helm.sh/hook: post-upgrade", "", &[]),
        ("argocd.argoproj.io/hook: Sync", "", &[]),
        ("", "ttlSecondsAfterFinished: 60,", &["warned job-template j"]),
        ("kustomize.toolkit.fluxcd.io/force: enabled", "", &["warned job-template j"]),
    ] {
        assert_eq!(
            upgrade(&job(annotations, spec, "a"), &job(annotations, spec, "b")).findings(),
            outcome,
            "{annotations}{spec}"
        );
    }
}

#[test]
fn a_denial_names_a_hook_that_may_delete_the_object_first() {
    let (old, new) = example("selector");
    let policy = "helm.sh/hook-delete-policy: hook-succeeded";
    for (hook, command, is_named) in [
        ("pre-upgrade", "kubectl, delete", true),
        ("pre-upgrade", "migrate", false),
        ("post-upgrade", "kubectl, delete", false),
    ] {
        let run = upgrade(&old, &format!("{new}---\n{}", job(&format!("helm.sh/hook: {hook}, {policy}"), "", command)));
        assert_eq!(
            (run.code, run.stdout.contains("the pre-upgrade hook Job/j may delete it first")),
            (1, is_named),
            "{hook}"
        );
    }
}

#[test]
fn a_removed_api_version_is_an_error_only_on_the_new_side() {
    let (current, _) = example("selector");
    let removed = current.replace("apps/v1", "extensions/v1beta1");
    let unselected = removed.replace("  selector:\n    matchLabels:\n      app: shop\n", "");
    assert_ne!(unselected, removed);
    for old in [&removed, &unselected] {
        let run = upgrade(old, &current);
        assert_eq!((run.code, run.findings(), &run.json()["summary"]["updated"]), (0, vec![], &json!(2)));
    }
    upgrade(&current, &removed).could_not_check("Deployment needs `apiVersion: apps/v1`");
    upgrade(&current.replace("apps/v1", "apps/v2"), &current).could_not_check("Deployment needs `apiVersion: apps/v1`");
}

#[test]
fn a_class_that_the_cluster_may_have_chosen_is_a_warning() {
    let case = read("tests/cases/rules/volume-claim.yaml");
    let (stated, _) = case.split_once("---\n").unwrap();
    let omitted = stated.replace("  storageClassName: slow\n", "");
    assert_eq!(upgrade(&omitted, stated).findings(), ["warned unknown-allocation uploads"]);
    assert_eq!(upgrade(stated, &omitted).findings(), ["denied volume-claim uploads"]);
    assert_eq!(upgrade(&omitted, &omitted.replace("1Gi", "2Gi")).findings(), [""; 0]);
}

#[test]
fn a_service_that_goes_empty_is_foretold_unless_the_running_pods_get_its_labels() {
    let (old, renamed) = example("renamed-selector");
    assert_eq!(upgrade(&old, &renamed).findings(), ["repaired selector shop"]);

    let selecting = old.replacen("    app: shop\n", "    app: shop\n    tier: web\n", 1);
    let typo = upgrade(&old, &selecting);
    assert_eq!(typo.findings(), ["warned service-endpoints shop"]);
    assert!(typo.stdout.contains("no workload's pods match"), "{}", typo.stdout);
    let gap = upgrade(&old, &selecting.replace("      labels:\n", "      labels:\n        tier: web\n"));
    assert!(gap.stdout.contains("no endpoints until a new pod of Deployment/shop is Ready"), "{}", gap.stdout);
}
