//! A web server with no readiness probe, and the ways to send it.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{BUSYBOX_IMAGE, Helm, Namespace, Output};

pub(super) const WEB: &str = "deployment/web";

/// A server with no readiness probe, whose liveness probe shows which port it serves on.
pub(super) fn web(port: u16) -> Value {
    let container = json!({
        "name": "web", "image": BUSYBOX_IMAGE,
        "command": ["sh", "-c", format!("echo ok >/tmp/index.html; exec httpd -f -h /tmp -p {port}")],
        "livenessProbe": {"tcpSocket": {"port": port}},
    });
    let labels = json!({"app": "web"});
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [container]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

pub(super) fn with(mut workload: Value, field: &str, value: Value) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0][field] = value;
    workload
}

pub(super) fn template(ns: &Namespace, workload: &str) -> Value {
    ns.get(workload)["spec"]["template"].take()
}

pub(super) fn readiness(ns: &Namespace) -> Value {
    template(ns, WEB)["spec"]["containers"][0]["readinessProbe"].take()
}

#[track_caller]
pub(super) fn send(ns: &Namespace, verb: &str, manifest: &impl ToString) {
    let kubectl = ns.kubectl(&format!("{verb} -f -"));
    kubectl.stdin(&manifest.to_string()).ok();
}

/// Sends an unchanged manifest in every way there is. The pod template must stay as it is.
#[track_caller]
pub(super) fn assert_resending_changes_nothing(ns: &Namespace, workload: &str, manifest: &impl ToString) {
    let before = template(ns, workload);
    for verb in ["apply", "replace", "apply --server-side --force-conflicts"] {
        send(ns, verb, manifest);
        assert_eq!(template(ns, workload), before, "after {verb}");
    }
}

pub(super) fn release(helm: Helm, ns: &Namespace, workload: &Value) -> Output {
    let chart = tempfile::tempdir().unwrap();
    let write = |file, text: &str| fs::write(chart.path().join(file), text).unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    write("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    write("templates/web.yaml", &workload.to_string());
    let upgrade = ns.helm(helm, "upgrade --install web");
    upgrade.arg(chart.path()).ok()
}

/// A Service for the server's pods.
pub(super) fn service(port: Value) -> Value {
    let spec = json!({"selector": {"app": "web"}, "ports": [port]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
}

/// The server with nothing but its declared `port` to show what it serves.
pub(super) fn declaring(port: u16) -> Value {
    with(with(web(port), "livenessProbe", Value::Null), "ports", json!([{"containerPort": port}]))
}

pub(super) fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)}).to_string()
}
