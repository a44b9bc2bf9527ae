//! Orders that cannot work.

use serde_json::json;

use super::{condition, manifest};
use crate::harness::{assert_mentions, eventually, eventually_some, shared};

#[test]
fn a_bad_order_is_refused_with_the_field_named() {
    let Some(ns) = shared::control_plane() else { return };
    let twice = json!([{"components": ["store"]}, {"components": ["store"]}]);
    for (spec, field) in [
        (json!({"stages": twice}), "spec.stages[1].components"),
        (json!({"stages": []}), "spec.stages"),
        (json!({"stages": [{"components": []}]}), "spec.stages[0].components"),
        (json!({"stages": [{"components": ["store"], "soak": "soon"}]}), "spec.stages[0].soak"),
        (json!({"stallAfter": "10"}), "spec.stallAfter"),
        (json!({"whenEarly": "Queue"}), "spec.whenEarly"),
        (json!({"versions": {"waypoints": [{"before": "next", "reach": "1.5"}]}}), "spec.versions.waypoints[0].before"),
        (json!({"selector": {"matchLabels": null}}), "spec.selector"),
        (json!({"stages": [{"components": Vec::from_iter((0..5001).map(|n| format!("c{n}")))}]}), "5001 components"),
    ] {
        ns.apply(&manifest(&["store", "index"], spec).to_string()).fails(&[field]);
        assert!(!ns.exists("upgradeorder/shop"));
    }
}

#[test]
fn control_characters_reach_neither_the_status_nor_its_json() {
    const HOSTILE: &str = "\u{1b}[2J\u{7f}\u{9b}\u{200f}\u{202e}";
    let Some(ns) = shared::control_plane() else { return };
    let labels = json!({"app.kubernetes.io/name": "shop", "app.kubernetes.io/component": "store"});
    let template = json!({
        "metadata": {"labels": labels, "annotations": {"rollguard.dev/version": format!("1.0-{HOSTILE}")}},
        "spec": {"containers": [{"name": "main", "image": "registry.example/shop:1"}]},
    });
    let store = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "store", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });
    let escape = |c: char| if c < '\u{7f}' { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) };
    ns.apply(&store.to_string().chars().map(escape).collect::<String>()).ok();
    ns.apply(&manifest(&["store", "index"], json!({})).to_string()).ok();

    let stored = eventually_some("a status", || {
        let order = ns.fetch("/apis/rollguard.dev/v1alpha1", "upgradeorders/shop");
        order["status"]["instances"].get(0).cloned()
    });
    let printed = ns.rollguard("status --output json").json()["orders"][0]["instances"][0].take();

    let version = r"1.0-\u{1b}[2J\u{7f}\u{9b}\u{200f}\u{202e}";
    for instance in [stored, printed] {
        assert_eq!(instance["stages"][0]["members"][0]["version"], version);
        assert_mentions(instance["message"].as_str().unwrap(), &[version]);
    }
}

#[test]
fn an_order_that_matches_nothing_says_so() {
    let Some(ns) = shared::control_plane() else { return };
    ns.apply(&manifest(&["store", "index"], json!({})).to_string()).ok();

    let ready = eventually_some("a status", || condition(&ns, "Ready"));

    assert_eq!([&ready["status"], &ready["reason"]], ["True", "NoMembers"]);
    assert_mentions(ready["message"].as_str().unwrap(), &["no workload"]);
}

#[test]
fn a_typo_is_loud_when_applied_in_the_status_and_in_an_audit() {
    let Some(ns) = shared::control_plane() else { return };
    let member = |component: &str| {
        let labels = json!({"app.kubernetes.io/name": "shop", "app.kubernetes.io/component": component});
        let pod = json!({"containers": [{"name": "main", "image": "registry.example/shop:1"}]});
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": component},
            "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        })
    };
    let right = manifest(&["store", "index"], json!({}));
    // The cache has no time to show these workloads before their order arrives.
    let together = json!({"apiVersion": "v1", "kind": "List", "items": [member("store"), member("index"), right]});
    ns.apply(&together.to_string()).ok().silent();

    let told = "the nearest is index, on Deployment/index";
    let warning = ns.apply(&manifest(&["store", "indx"], json!({})).to_string()).ok().warning("order-mismatch");
    assert_mentions(&warning, &[told]);
    let mismatch = eventually_some("the condition", || condition(&ns, "Mismatch"));
    assert_mentions(&mismatch.to_string(), &["UnknownComponent", told]);
    assert_mentions(&ns.kubectl("get upgradeorders").ok().stdout, &["UnknownComponent"]);
    assert_mentions(&ns.rollguard("status").ok().stdout, &[told]);
    let result = ns.rollguard("audit --output sarif").run().json()["runs"][0]["results"][0].take();
    assert_eq!(result["ruleId"], "order-mismatch");
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        format!("{}/UpgradeOrder/shop", ns.name)
    );

    let mut cluster_wide =
        manifest(&["store", "index", "nothing-has-this"], json!({"selector": {"matchLabels": {"only": ns.name}}}));
    cluster_wide["kind"] = "ClusterUpgradeOrder".into();
    let alone = ns.rollguard("check --live --fail-on-warning -").stdin(&cluster_wide.to_string()).run();
    assert_mentions(&alone.stdout, &["ClusterUpgradeOrder/shop: spec.selector matches no workload"]);

    let unknown = manifest(&["store", "index"], json!({"whenearly": "Hold"})).to_string();
    assert_mentions(&ns.apply(&unknown).arg("--validate=false").ok().warning("order-mismatch"), &["spec.whenEarly"]);
    ns.apply(&right.to_string()).ok().silent();
    eventually("the condition to go", || condition(&ns, "Ready").is_some() && condition(&ns, "Mismatch").is_none());
}
