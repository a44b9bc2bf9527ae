//! `init --live`, whose draft must apply as it is.

use serde_json::json;

use crate::harness::{eventually, shared};

fn workload(kind: &str, release: &str, component: &str) -> String {
    let labels = json!({"app": "shop", "release": release, "component": component});
    let container = json!({"name": "main", "image": "registry.example/shop:1.0.0"});
    let object = json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"name": format!("{release}-{component}"), "annotations": {"meta.helm.sh/release-name": release}},
        "spec": {
            "replicas": 0, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    format!("{object}\n")
}

#[test]
fn the_draft_for_one_live_release_applies_and_finds_its_members() {
    let Some(ns) = shared::control_plane() else { return };
    // Unquoted, kubectl would read `on` as a boolean and `1` as a number.
    let workloads = [("Deployment", "eu", "1"), ("StatefulSet", "eu", "on"), ("Deployment", "us", "beta")];
    ns.apply(&workloads.map(|(kind, release, component)| workload(kind, release, component)).concat()).ok();
    ns.rollguard("init --live").fails(&["--release eu or --release us"]);

    let draft = ns.rollguard("init --live --release eu").ok().stdout;
    ns.cluster.kubectl("apply -f -").stdin(&draft).ok().silent();
    eventually("the members in the order's status", || {
        let order = ns.fetch("/apis/rollguard.dev/v1alpha1", "upgradeorders/shop-eu");
        let member = |stage: usize| &order["status"]["instances"][0]["stages"][stage]["members"][0]["name"];
        member(0) == "eu-on" && member(1) == "eu-1"
    });
}
