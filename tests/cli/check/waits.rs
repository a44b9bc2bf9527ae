//! What `check` says of `clientsWait` and `trigger: Template`.

use serde_json::{Value, json};

use super::{Run, among, upgrade};

const WAIT: &str = "whenEarly: Hold, clientsWait: true";

/// An order of `members`, each a kind, a name and annotations, with one stage for each.
fn release(spec: &str, members: &[(&str, &str, Value)], tag: &str, setting: &str) -> String {
    let stages = json!(Vec::from_iter(members.iter().map(|(_, name, _)| json!({"components": [name]}))));
    let mut manifests = format!(
        "{{apiVersion: rollguard.dev/v1alpha1, kind: UpgradeOrder, metadata: {{name: shop}}, \
         spec: {{selector: {{matchLabels: {{app: shop}}}}, componentLabel: part, stages: {stages}, {spec}}}}}"
    );
    for (kind, name, annotations) in members {
        let labels = json!({"app": "shop", "part": name});
        let container = json!({"name": "main", "image": format!("zoo/shop:{tag}"), "args": [setting]});
        let (api_version, name) =
            if *kind == "Job" { ("batch/v1", format!("{name}-{tag}")) } else { ("apps/v1", name.to_string()) };
        let workload = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "spec": {
                "selector": (*kind != "Job").then(|| json!({"matchLabels": labels})),
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        });
        manifests += &format!("\n---\n{workload}");
    }
    manifests
}

fn deadlocks(spec: &str, members: &[(&str, &str, Value)]) -> Vec<String> {
    let report = upgrade(&release(spec, members, "1.0", ""), &release(spec, members, "2.0", "")).json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == "wait-deadlock");
    findings.map(|finding| format!("{}: {}", finding["name"].as_str().unwrap(), finding["message"])).collect()
}

#[track_caller]
fn assert_one(found: &[String], parts: &[&str]) {
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{found:#?}");
}

#[test]
fn a_hook_that_runs_last_must_not_be_a_stage_before_a_member() {
    let web = || ("Deployment", "web", json!({}));
    for hook in [json!({"helm.sh/hook": "post-install,post-upgrade"}), json!({"argocd.argoproj.io/hook": "PostSync"})] {
        let schema = || ("Job", "schema", hook.clone());
        assert_one(&deadlocks(WAIT, &[schema(), web()]), &["schema-2.0: ", "Deployment/web is held for this hook"]);
        assert_eq!(deadlocks(WAIT, &[web(), schema()]), [""; 0]);
        assert_eq!(deadlocks("whenEarly: Hold", &[schema(), web()]), [""; 0]);
    }
    for hook in [json!({"helm.sh/hook": "pre-upgrade,post-upgrade"}), json!({})] {
        assert_eq!(deadlocks(WAIT, &[("Job", "schema", hook), web()]), [""; 0]);
    }
}

#[test]
fn members_of_different_stages_must_share_a_sync_wave() {
    let wave = |kind, name, wave: &str| (kind, name, json!({"argocd.argoproj.io/sync-wave": wave}));
    let web = || ("Deployment", "web", json!({}));
    assert_one(&deadlocks(WAIT, &[wave("StatefulSet", "db", "1"), web()]), &["web: ", "an upgrade", "StatefulSet/db"]);
    assert_one(&deadlocks(WAIT, &[wave("DaemonSet", "db", "-1"), web()]), &["db: ", "a rollback", "Deployment/web"]);
    let hook =
        |phase| ("Job", "schema", json!({"argocd.argoproj.io/hook": phase, "argocd.argoproj.io/sync-wave": "1"}));
    assert_one(&deadlocks(WAIT, &[hook("Sync"), web()]), &["web: ", "an upgrade", "Job/schema"]);
    assert_eq!(deadlocks(WAIT, &[hook("PreSync"), web()]), [""; 0]);
    assert_eq!(deadlocks(WAIT, &[wave("StatefulSet", "db", "0"), web()]), [""; 0]);
    assert_eq!(deadlocks(WAIT, &[wave("Job", "schema", "-1"), web()]), [""; 0]);
}

#[test]
fn the_rollout_shows_restarts_under_the_trigger_template() {
    let members = [("StatefulSet", "db", json!({})), ("DaemonSet", "agent", json!({}))];
    let check = |spec: &str, setting: &str| -> Run {
        let [old, new] = ["", setting].map(|setting| release(spec, &members, "1.0", setting));
        among(&[("old.yaml", &old), ("new.yaml", &new)], "check --old old.yaml new.yaml")
    };
    let shown = check("whenEarly: Hold, trigger: Template", "-v").stdout;
    let rows = "stage 1  StatefulSet/db   restarts on 1.0  starts at once\n  \
                stage 2  DaemonSet/agent  restarts on 1.0  held until its turn\n";
    assert!(shown.contains(rows), "{shown}");
    for (spec, setting) in [("whenEarly: Hold, trigger: Template", ""), ("whenEarly: Hold", "-v")] {
        assert!(check(spec, setting).stdout.starts_with("Checked 3 objects"));
    }
}
