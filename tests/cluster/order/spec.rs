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
    ] {
        ns.apply(&manifest(&["store", "index"], spec).to_string()).fails(&[field]);
        assert!(!ns.exists("upgradeorder/shop"));
    }
}

#[test]
fn an_order_that_matches_nothing_says_so() {
    let Some(ns) = shared::control_plane() else { return };
    ns.apply(&manifest(&["store", "index"], json!({})).to_string()).ok();

    let ready = eventually_some("a status", || condition(&ns, "Ready"));

    assert_eq!([&ready["status"], &ready["reason"]], ["False", "NoMembers"]);
    assert_mentions(ready["message"].as_str().unwrap(), &["no workload"]);
}
