//! A chart that renames the labels in its selectors, those of its Services included.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::{Client, RELEASE};
use crate::harness::{
    BUSYBOX_IMAGE, Helm, Namespace, Rollguard, Setup, eventually, eventually_some, repo_path, shared,
};

const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
const OLD: &str = "app";
const NEW: &str = "app.kubernetes.io/name";
/// The node has no such image, so its pods never become Ready, and the old ones stay.
const MISSING_IMAGE: &str = "registry.example/missing:2";

/// A workload of each of these `kinds` and its Service, both named for the kind, selected by the label `key`.
fn release(kinds: &[&str], key: &str, image: &str) -> String {
    let objects = kinds.iter().flat_map(|kind| {
        let name = kind.to_lowercase();
        let labels = json!({key: name});
        let pod = json!({"terminationGracePeriodSeconds": 1, "containers": [{"name": "main", "image": image}]});
        let metadata = json!({"labels": labels, "annotations": {"rollguard.dev/readiness": "off"}});
        let mut spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": metadata, "spec": pod}});
        match *kind {
            "StatefulSet" => (spec["replicas"], spec["serviceName"]) = (json!(2), json!(name)),
            "DaemonSet" => spec["updateStrategy"] = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
            _ => {}
        }
        let service = json!({"selector": labels, "ports": [{"port": 80}]});
        [
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": service}),
            json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}),
        ]
    });
    objects.map(|object| format!("---\n# An object.\n{object}\n")).collect()
}

fn workloads(ns: &Namespace) -> Vec<Value> {
    eventually_some("the controllers to see the workloads", || {
        let all = ns.list("deployments,statefulsets,daemonsets");
        all.iter().all(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"]).then_some(all)
    })
}

#[track_caller]
fn assert_pods_get(ns: &Namespace, keys: &[&str], image: &str) {
    for workload in workloads(ns) {
        let (name, spec) = (&workload["metadata"]["name"], &workload["spec"]);
        let labels: Value = keys.iter().map(|key| (*key, name.clone())).collect();
        assert_eq!(spec["selector"]["matchLabels"], json!({OLD: name}));
        assert_eq!(spec["template"]["metadata"]["labels"], labels, "{name}");
        assert_eq!(spec["template"]["spec"]["containers"][0]["image"], image, "{name}");
        let record = &workload["metadata"]["annotations"]["rollguard.dev/selector-labels"];
        assert_eq!(record.is_string(), keys.contains(&NEW), "{name}");
    }
}

fn it_lasts(client: Client) {
    let Some(ns) = shared::control_plane() else { return };
    let send = |key, image| client.send_manifests(&ns, &release(&KINDS, key, image)).ok();
    client.installer().send_manifests(&ns, &release(&KINDS, OLD, "otter:1")).ok();
    workloads(&ns);

    assert_eq!(send(NEW, "otter:2").stderr.matches("[selector]").count(), KINDS.len());
    assert_pods_get(&ns, &[OLD, NEW], "otter:2");
    send(NEW, "otter:3");
    assert_pods_get(&ns, &[OLD, NEW], "otter:3");
    let specs = || Vec::from_iter(workloads(&ns).into_iter().map(|mut workload| workload["spec"].take()));
    let upgraded = specs();
    send(NEW, "otter:3");
    assert_eq!(specs(), upgraded);

    let rollback = match client {
        Client::Helm3 => ns.helm(Helm::V3, &format!("rollback {RELEASE} 1")).ok(),
        Client::Helm4 => ns.helm(Helm::V4, &format!("rollback {RELEASE} 1")).ok(),
        _ => send(OLD, "otter:1"),
    };
    assert!(!rollback.stderr.contains("[selector]"), "{rollback}");
    assert_pods_get(&ns, &[OLD], "otter:1");

    send(NEW, "otter:4");
    workloads(&ns);
    for name in KINDS.map(str::to_lowercase) {
        ns.kubectl(&format!("rollout undo {name}/{name}")).ok().warning("selector");
    }
    assert_pods_get(&ns, &[OLD, NEW], "otter:1");
    assert_eq!(relying(&ns), KINDS.len());
}

#[test]
fn it_lasts_with_helm_3() {
    it_lasts(Client::Helm3);
}

#[test]
fn it_lasts_with_helm_4() {
    it_lasts(Client::Helm4);
}

#[test]
fn it_lasts_with_apply() {
    it_lasts(Client::Apply);
}

#[test]
fn it_lasts_with_server_side_apply() {
    it_lasts(Client::ServerSideApply);
}

#[test]
fn it_lasts_with_replace() {
    it_lasts(Client::Replace);
}

#[test]
fn a_rollback_restores_the_template_though_the_failed_chart_added_a_service() {
    for (client, helm) in [(Client::Helm3, Helm::V3), (Client::Helm4, Helm::V4)] {
        let Some(ns) = shared::control_plane() else { return };
        client.send_manifests(&ns, &release(&KINDS, OLD, "otter:1")).ok();
        let spec = json!({"selector": {NEW: "deployment"}, "ports": [{"port": 81}]});
        let metrics = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}, "spec": spec});
        client.send_manifests(&ns, &format!("{}---\n# One more.\n{metrics}", release(&KINDS, NEW, "otter:2"))).ok();

        ns.helm(helm, &format!("rollback {RELEASE} 1")).ok();

        assert_pods_get(&ns, &[OLD], "otter:1");
        assert_eq!(relying(&ns), 0);
    }
}

#[test]
fn a_move_to_server_side_apply_needs_force_once() {
    let Some(ns) = shared::control_plane() else { return };
    let renamed = release(&KINDS, NEW, "otter:2");
    ns.apply(&release(&KINDS, OLD, "otter:1")).ok();
    ns.apply(&renamed).ok();
    let server_side = || ns.apply(&renamed).arg("--server-side");
    server_side().fails(&["conflict", ".spec.selector"]);
    server_side().arg("--force-conflicts").ok();
    server_side().ok();
    assert_pods_get(&ns, &[OLD, NEW], "otter:2");
}

fn relying(ns: &Namespace) -> usize {
    ns.rollguard("audit --relying --output json").run().json()["findings"].as_array().unwrap().len()
}

/// The uids of the Ready pods behind a Service.
fn endpoints(ns: &Namespace, service: &str) -> Vec<Value> {
    let slices = ns.fetch(
        "/apis/discovery.k8s.io/v1",
        &format!("endpointslices?labelSelector=kubernetes.io/service-name={service}"),
    );
    let all = slices["items"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|slice| slice["endpoints"].as_array().into_iter().flatten());
    all.filter(|endpoint| endpoint["conditions"]["ready"] == true)
        .map(|endpoint| endpoint["targetRef"]["uid"].clone())
        .collect()
}

#[test]
fn the_running_pods_stay_behind_their_services() {
    let Some(ns) = shared::node() else { return };
    Client::Helm3.send_manifests(&ns, &release(&KINDS, OLD, BUSYBOX_IMAGE)).ok();
    let names = KINDS.map(str::to_lowercase);
    names.iter().for_each(|name| drop(ns.kubectl(&format!("rollout status {name}/{name}")).ok()));
    let running: Vec<_> = ns.list("pods").into_iter().map(|mut pod| pod["metadata"]["uid"].take()).collect();

    let upgrade = Client::Helm3.send_manifests(&ns, &release(&KINDS, NEW, MISSING_IMAGE)).ok();

    assert_eq!(upgrade.stderr.matches("[service-endpoints]").count(), KINDS.len(), "{upgrade}");
    for name in names {
        eventually("an old pod with the new label, behind its Service", || {
            let labelled = ns.list(&format!("pods -l {NEW}={name}"));
            let is_labelled = |uid: &Value| labelled.iter().any(|pod| pod["metadata"]["uid"] == *uid);
            endpoints(&ns, &name).iter().any(|uid| running.contains(uid) && is_labelled(uid))
        });
    }
}

#[test]
fn without_permission_to_label_pods_it_upgrades_and_says_what_that_costs() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let render = "template rollguard --namespace default --set leaderLabels=false --show-only templates/rbac.yaml";
    let roles = cluster.helm(Helm::V4, render).arg(repo_path("charts/rollguard")).ok().stdout;
    cluster.kubectl("apply -f -").stdin(&roles).ok();
    let user = "system:serviceaccount:default:rollguard";
    eventually("the permissions", || {
        cluster.kubectl(&format!("auth can-i watch daemonsets -A --as {user}")).run().succeeded()
    });
    let rollguard = Rollguard::on(&cluster).user(user).flags("--leader-labels=false").start();
    let ns = cluster.namespace();
    Client::Helm4.send_manifests(&ns, &release(&KINDS, OLD, "otter:1")).ok();

    let upgrade = Client::Helm4.send_manifests(&ns, &release(&KINDS, NEW, "otter:2")).ok();

    assert_eq!(upgrade.stderr.matches("since rollguard may not patch pods").count(), KINDS.len(), "{upgrade}");
    assert_pods_get(&ns, &[OLD, NEW], "otter:2");
    assert_eq!(rollguard.metric("rollguard_controller_errors_total", &[]), 0.0);
}

/// Prints for how long a Service has no Ready endpoint, as a watch of its Endpoints shows.
#[test]
#[ignore = "a measurement"]
fn endpoints_gap() {
    for client in [Client::Helm3, Client::Helm4, Client::Apply] {
        let mut gaps: Vec<_> = (0..10).map_while(|_| Some(gap(&shared::node()?, client))).collect();
        gaps.sort();
        println!("{client:?}: {gaps:.0?}");
    }
}

fn gap(ns: &Namespace, client: Client) -> Duration {
    client.send_manifests(ns, &release(&KINDS[..1], OLD, BUSYBOX_IMAGE)).ok();
    eventually("an endpoint", || !endpoints(ns, "deployment").is_empty());
    let watch = ns
        .kubectl("get endpoints/deployment --watch --output")
        .arg(r#"jsonpath=({.subsets[*].addresses[*].ip}){"\n"}"#)
        .spawn();
    eventually("the watch", || !watch.stdout().is_empty());
    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| {
            client.send_manifests(ns, &release(&KINDS[..1], NEW, MISSING_IMAGE)).ok();
            eventually("the label", || {
                ns.list(&format!("pods -l {NEW} --field-selector status.phase=Running")).len() == 1
            });
        });
        let (mut empty, mut last) = (Duration::ZERO, Instant::now());
        let is_empty = || watch.stdout().ends_with("()\n");
        while !upgrade.is_finished() || is_empty() {
            std::thread::sleep(Duration::from_millis(1));
            let passed = std::mem::replace(&mut last, Instant::now()).elapsed();
            empty += if is_empty() { passed } else { Duration::ZERO };
        }
        empty
    })
}
