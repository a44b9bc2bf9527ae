//! An injected readiness probe through the life of a workload, and workloads that must be left alone.

use serde_json::{Value, json};

use super::{
    operator::{DEPLOYMENT, LEASE, Operator},
    pods::{await_probe_failure, await_rollout, exec, name},
    web::{WEB, assert_resending_changes_nothing, readiness, release, send, template, web, with},
};
use crate::harness::{Helm, Namespace, ROLLGUARD_IMAGE, eventually, shared};

#[test]
fn the_arrival_of_rollguard_restarts_no_workload() {
    let Some(guarded) = shared::node() else {
        return;
    };
    let ns = guarded.cluster.unguarded_namespace();
    send(&ns, "apply", &web(8080));
    await_rollout(&ns, WEB);
    let (before, pod) = (template(&ns, WEB), name(&ns.list("pods")[0]));

    ns.guard();
    for change in [
        "annotate deployment/web example.com/note=any",
        "label deployment/web tier=any",
        "scale deployment/web --replicas 2",
    ] {
        ns.kubectl(change).ok().silent();
        assert_eq!(template(&ns, WEB), before, "after {change}");
    }
    await_rollout(&ns, WEB);
    assert!(ns.exists(&format!("pod/{pod}")));
    assert_resending_changes_nothing(&ns, WEB, &web(8080));
    assert_eq!(ns.list("replicasets").len(), 1);
}

#[test]
fn nor_does_it_restart_one_that_was_annotated_in_advance() {
    let Some(guarded) = shared::control_plane() else {
        return;
    };
    let ns = guarded.cluster.unguarded_namespace();
    let manifest = Operator::annotated(LEASE).manifest();
    send(&ns, "apply", &manifest);
    let before = template(&ns, DEPLOYMENT);

    ns.guard();
    let annotate = "annotate deployment/operator example.com/note=any";
    ns.kubectl(annotate).ok();
    assert_eq!(template(&ns, DEPLOYMENT), before);
    assert_resending_changes_nothing(&ns, DEPLOYMENT, &manifest);
}

#[test]
fn a_newer_rollguard_keeps_the_probe_image_that_an_older_one_injected() {
    let Some(guarded) = shared::control_plane() else {
        return;
    };
    let manifest = Operator::annotated(LEASE).manifest();
    let dry_run = guarded.kubectl("create --dry-run=server -o json -f -");
    let mut injected = dry_run.stdin(&manifest).json();
    injected["metadata"] = json!({"name": "operator"});
    let older = injected.to_string();
    assert!(older.contains(ROLLGUARD_IMAGE), "{older}");

    let ns = guarded.cluster.unguarded_namespace();
    let older = older.replace(ROLLGUARD_IMAGE, "registry.example/rollguard:older");
    send(&ns, "create", &older);
    ns.guard();
    assert_resending_changes_nothing(&ns, DEPLOYMENT, &manifest);
}

#[test]
fn an_injected_probe_survives_replace_and_undo_and_follows_its_port() {
    let Some(ns) = shared::node() else { return };
    send(&ns, "apply", &web(8080));
    assert_eq!(readiness(&ns)["tcpSocket"]["port"], 8080);
    let first = template(&ns, WEB);
    assert_resending_changes_nothing(&ns, WEB, &web(8080));
    await_rollout(&ns, WEB);

    send(&ns, "replace", &web(8000));
    assert_eq!(readiness(&ns)["tcpSocket"]["port"], 8000);
    await_rollout(&ns, WEB);

    ns.kubectl("rollout undo deployment/web").ok();
    assert_eq!(template(&ns, WEB), first);
    await_rollout(&ns, WEB);
    assert_eq!(ns.list("replicasets").len(), 2);
}

#[test]
fn an_injected_probe_keeps_a_pod_that_does_not_listen_from_replacing_one_that_does() {
    let Some(ns) = shared::node() else { return };
    send(&ns, "apply", &web(8080));
    await_rollout(&ns, WEB);
    let serving = name(&ns.list("pods")[0]);

    let deaf = with(web(8080), "command", json!(["sh", "-c", "sleep 999999"]));
    send(&ns, "apply", &deaf);
    await_probe_failure(&ns, &["Readiness", ":8080", "connection refused"]);
    let page = exec(&ns, &serving, "wget -qO- http://127.0.0.1:8080/").ok();
    assert_eq!(page.stdout, "ok\n");
}

#[test]
fn the_diff_of_an_unchanged_manifest_is_empty() {
    let Some(guarded) = shared::control_plane() else {
        return;
    };
    // An older kubectl diffs managedFields too, whose time a server-side apply moves.
    let sides = if guarded.cluster.minor_version() < 26 { &[""][..] } else { &["", "--server-side"] };
    for manifest in [web(8080).to_string(), Operator::plain(LEASE).manifest(), Operator::annotated(LEASE).manifest()] {
        for side in sides {
            let ns = guarded.cluster.namespace();
            ns.kubectl("create serviceaccount operator").ok();
            send(&ns, &format!("apply {side}"), &manifest);
            // The controller's first writes would show up as a difference.
            eventually("the Deployment to settle", || ns.list("deployments")[0]["status"]["updatedReplicas"] == 1);
            let diff = ns.kubectl(&format!("diff {side} -f -")).stdin(&manifest);
            assert_eq!(diff.ok().stdout, "");
        }
    }
}

#[test]
fn a_manifest_with_empty_annotations_restarts_nothing() {
    let Some(ns) = shared::control_plane() else { return };
    let mut manifest = web(8080);
    manifest["spec"]["template"]["metadata"]["annotations"] = Value::Null;
    release(Helm::V3, &ns, &manifest);
    let first = template(&ns, WEB);
    release(Helm::V3, &ns, &manifest);
    assert_eq!(template(&ns, WEB), first);
    assert_resending_changes_nothing(&ns, WEB, &manifest);
}

#[test]
fn the_users_own_probe_can_be_undone_and_applied_again() {
    let Some(guarded) = shared::control_plane() else { return };
    let own = with(web(8080), "readinessProbe", json!({"httpGet": {"port": 8080}}));
    for verb in ["apply", "apply --server-side --force-conflicts"] {
        let ns = guarded.cluster.namespace();
        let await_revisions = |count| eventually("the revision", || ns.list("replicasets").len() == count);
        send(&ns, verb, &web(8080));
        let first = template(&ns, WEB);
        await_revisions(1);
        send(&ns, verb, &own);
        await_revisions(2);
        ns.kubectl("rollout undo deployment/web").ok();
        assert_eq!(template(&ns, WEB), first, "{verb}");
        send(&ns, verb, &own);
        assert_eq!(readiness(&ns)["tcpSocket"], Value::Null, "{verb}");
    }
}

fn gives_way(send: impl Fn(&Namespace, &Value)) {
    let Some(ns) = shared::node() else { return };
    send(&ns, &web(8080));
    assert_eq!(readiness(&ns)["tcpSocket"]["port"], 8080);

    let own = json!({"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 2});
    send(&ns, &with(web(8080), "readinessProbe", own));
    let own_with_defaults = json!({
        "httpGet": {"path": "/", "port": 8080, "scheme": "HTTP"},
        "periodSeconds": 2, "timeoutSeconds": 1, "successThreshold": 1, "failureThreshold": 3,
    });
    assert_eq!(readiness(&ns), own_with_defaults);
    let annotations = &template(&ns, WEB)["metadata"]["annotations"];
    assert_eq!(annotations["rollguard.dev/injected-readiness"], Value::Null);
    await_rollout(&ns, WEB);
}

#[test]
fn it_gives_way_to_the_users_probe_under_client_side_apply() {
    gives_way(|ns, workload| send(ns, "apply", workload));
}

#[test]
fn it_gives_way_to_the_users_probe_under_server_side_apply() {
    gives_way(|ns, workload| send(ns, "apply --server-side", workload));
}

#[test]
fn it_gives_way_to_the_users_probe_under_helm_3() {
    gives_way(|ns, workload| drop(release(Helm::V3, ns, workload)));
}

#[test]
fn it_gives_way_to_the_users_probe_under_helm_4() {
    gives_way(|ns, workload| drop(release(Helm::V4, ns, workload)));
}

#[test]
fn a_search_cluster_with_its_own_exec_probe_is_untouched_and_unwarned() {
    let Some(ns) = shared::node() else { return };
    let unguarded = ns.cluster.unguarded_namespace();
    let manifest = include_str!("search.yaml");
    for manifest in [manifest, &manifest.replace("-Xmx1g", "-Xmx2g")] {
        let [with_rollguard, without] = [&ns, &unguarded].map(|ns| {
            ns.apply(manifest).ok().silent();
            ns.get("statefulset/search-master")["spec"].take()
        });
        assert_eq!(with_rollguard, without);
    }
    await_rollout(&ns, "statefulset/search-master");
}
