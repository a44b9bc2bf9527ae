//! Orders that cannot work.

use serde_json::json;

use super::{condition, manifest};
use crate::harness::{assert_mentions, eventually_some, shared};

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
