//! rollguard as the API server's callee.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Rollguard, Setup, eventually, shared};

pub(crate) fn deployment(name: &str, annotations: Value, container: Value) -> String {
    let labels = json!({"app": name});
    let mut main = json!({"name": "main", "image": "registry.example/web:1"});
    json_patch::merge(&mut main, &container);
    let template = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"containers": [main]}});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
    });
    deployment.to_string()
}

pub(crate) fn another_selector() -> Value {
    let labels = json!({"app": "other"});
    json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}})
}

#[test]
fn a_new_deployment_gets_its_readiness_probe() {
    let Some(ns) = shared::control_plane() else { return };
    let probe = |manifest: String| {
        let created = ns.apply(&manifest).words("-o json").json();
        created["spec"]["template"]["spec"]["containers"][0]["readinessProbe"].clone()
    };

    let asked = probe(deployment("asked", json!({"rollguard.dev/readiness": "http:8080/ready"}), json!({})));
    assert_eq!(asked["httpGet"], json!({"path": "/ready", "port": 8080, "scheme": "HTTP"}));

    let liveness = json!({"livenessProbe": {"tcpSocket": {"port": 8081}}});
    assert_eq!(probe(deployment("live", json!({}), liveness))["tcpSocket"]["port"], 8081);

    assert_eq!(probe(deployment("bare", json!({}), json!({}))), Value::Null);
}

#[test]
fn an_object_with_no_name_yet_is_patched() {
    let Some(ns) = shared::control_plane() else { return };
    let manifest = deployment("web", json!({"rollguard.dev/readiness": "tcp:8080"}), json!({}));
    let manifest = manifest.replace(r#""name":"web""#, r#""generateName":"web-""#);

    let created = ns.kubectl("create -o json -f -").stdin(&manifest).json();

    assert_eq!(created["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["tcpSocket"]["port"], 8080);
}

#[test]
fn a_review_of_six_megabytes_is_answered() {
    let Some(ns) = shared::control_plane() else { return };
    // Go writes each `<` as six bytes, and an update's review holds the object twice.
    let large = json!({"args": ["<".repeat(500_000)]});
    ns.kubectl("create -f -").stdin(&deployment("large", json!({}), large)).ok();

    let update = ns.patch("deployment/large", another_selector());

    assert!(update.denied().ends_with("[selector]"));
}

#[test]
fn the_namespace_label_and_the_skip_annotation_relax_a_rule() {
    let Some(ns) = shared::control_plane() else { return };
    let warn_only = ns.cluster.labelled_namespace(json!({"rollguard.dev/mode": "warn"}));
    let manifest = deployment("web", json!({"rollguard.dev/readiness": "tcp:8080"}), json!({}));
    let has_probe = |object: Value| object["spec"]["template"]["spec"]["containers"][0]["readinessProbe"].is_object();

    eventually("rollguard to see the label", || {
        let output = warn_only.apply(&manifest).words("--dry-run=server -o json").ok();
        output.stderr.contains("[readiness-probe]") && !has_probe(output.json())
    });

    let mistyped = ns.cluster.labelled_namespace(json!({"rollguard.dev/mode": "warning"}));
    eventually("rollguard to point out the label", || {
        let output = mistyped.apply(&manifest).words("--dry-run=server -o json").ok();
        output.stderr.contains("rollguard.dev/mode=warning has no effect") && has_probe(output.json())
    });

    let mut skipping: Value = serde_json::from_str(&manifest).unwrap();
    skipping["metadata"]["annotations"] = json!({"rollguard.dev/skip": "readiness-probe"});
    assert!(!has_probe(ns.apply(&skipping.to_string()).words("-o json").json()));
}

#[test]
fn a_changed_config_takes_effect_while_serving_and_the_log_keeps_no_env_value() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let configure = |text: &str| {
        fs::write(cluster.dir().join("next.yaml"), text).unwrap();
        fs::rename(cluster.dir().join("next.yaml"), cluster.dir().join("config.yaml")).unwrap();
    };
    configure("mode: warn");
    let rollguard = Rollguard::on(&cluster).flags("--config config.yaml").start();
    let ns = cluster.namespace();
    let env = json!({"env": [{"name": "PASSWORD", "value": "not-for-the-log"}]});
    ns.apply(&deployment("web", json!({}), env)).ok();
    let update = || ns.patch("deployment/web", another_selector());
    update().fails(&["[selector]", "field is immutable"]);

    configure("mode: enforce");
    eventually("the new mode", || update().run().stderr.contains("denied the request"));

    configure("mode: [");
    eventually("the bad config to be noticed", || rollguard.metric("rollguard_config_valid", &[]) == 0.0);
    assert!(update().denied().ends_with("[selector]"));

    for outcome in ["would_deny", "denied"] {
        assert!(rollguard.metric("rollguard_findings_total", &["\"selector\"", &format!("\"{outcome}\"")]) >= 1.0);
    }
    let log = rollguard.log();
    assert!(log.contains("selector") && !log.contains("not-for-the-log"), "{log}");
}
