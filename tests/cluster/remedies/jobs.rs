//! `recreate-jobs`.

use std::fs;

use serde_json::{Value, json};

use super::{journals, node, rollback};
use crate::client::Client;
use crate::harness::{BUSYBOX_IMAGE, Helm, Namespace, assert_mentions, eventually};

/// A Job that notes its `run` and then waits for the file `go`.
fn job(ns: &Namespace, run: &str) -> String {
    let script = format!("echo {run} >>/shared/runs; until [ -e /shared/go ]; do sleep 0.2; done");
    let container = json!({"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], "volumeMounts": [{"name": "shared", "mountPath": "/shared"}]});
    let volume = json!({"name": "shared", "hostPath": {"path": ns.cluster.dir().join(&ns.name)}});
    let pod = json!({"restartPolicy": "Never", "containers": [container], "volumes": [volume]});
    let spec = json!({"ttlSecondsAfterFinished": if run == "first" { 0 } else { 600 }, "template": {"spec": pod}});
    crate::chart::documents([
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": spec}),
    ])
}

fn a_job_is_replaced_once_it_has_ended_unless_that_is_rolled_back(client: Client, helm: Helm) {
    let Some(ns) = node() else { return };
    let shared = ns.cluster.dir().join(&ns.name);
    fs::create_dir(&shared).unwrap();
    let runs = || fs::read_to_string(shared.join("runs")).unwrap_or_default();
    let has_succeeded = |job: &Value| job["status"]["succeeded"] == 1;
    client.send_manifests(&ns, &job(&ns, "first")).ok();
    eventually("the first run", || runs() == "first\n");

    assert_mentions(
        &client.send_manifests(&ns, &job(&ns, "undone")).ok().warning("recreate-jobs"),
        &["once it has ended"],
    );
    eventually("its wait", || {
        journals(&ns).iter().any(|it| it["spec"]["message"].to_string().contains("the old Job has yet to end"))
    });
    rollback(&ns, helm, 1).ok();
    eventually("its withdrawal", || journals(&ns).is_empty());
    assert_eq!(ns.get("job/migrate")["spec"]["ttlSecondsAfterFinished"], 0);

    client.send_manifests(&ns, &job(&ns, "second")).ok();
    fs::write(shared.join("go"), "").unwrap();
    eventually("the second run", || {
        runs() == "first\nsecond\n" && journals(&ns).is_empty() && has_succeeded(&ns.get("job/migrate"))
    });
    assert_eq!(ns.get("job/migrate")["spec"]["ttlSecondsAfterFinished"], 600);
    client.send_manifests(&ns, &job(&ns, "second")).ok().silent();

    assert_mentions(&client.send_manifests(&ns, &job(&ns, "third")).ok().warning("recreate-jobs"), &["deletes it now"]);
    eventually("the third run", || runs() == "first\nsecond\nthird\n" && journals(&ns).is_empty());
    ns.helm(helm, "uninstall rendered").ok();
    assert!(!ns.exists("job/migrate"));
}

#[test]
fn helm_3_replaces_a_job() {
    a_job_is_replaced_once_it_has_ended_unless_that_is_rolled_back(Client::Helm3, Helm::V3);
}

#[test]
fn helm_4_replaces_a_job() {
    a_job_is_replaced_once_it_has_ended_unless_that_is_rolled_back(Client::Helm4, Helm::V4);
}
