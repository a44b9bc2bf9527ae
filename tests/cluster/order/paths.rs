//! Versions that waiting cannot make legal.

use serde_json::json;

use super::{await_condition, declare};
use crate::harness::{assert_mentions, shared};
use crate::shop::{Fault, Shop, deployment};

#[test]
fn a_skipped_waypoint_is_denied_and_the_next_legal_version_named() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1)]);
    let versions = json!({"waypoints": [{"before": "2.0", "reach": "1.5.16"}]});
    declare(&shop, json!({"versions": versions, "whenEarly": "Hold"}));
    let assert_denied =
        || assert_mentions(&shop.set("index", "2.0.0").denied(), &["1.0.0", "2.0.0", "1.5.16", "[upgrade-path]"]);
    assert_denied();

    // The waypoint must run; asking for it is not enough.
    shop.inject(Fault::Unready, "index", "1.5.16");
    shop.set("index", "1.5.16").ok();
    shop.await_journal("start index 1.5.16");
    assert_denied();

    shop.lift(Fault::Unready, "index", "1.5.16");
    shop.await_complete("index", "1.5.16");
    await_condition(&ns, "Ready");
    shop.set("index", "2.0.0").ok().silent();
}

#[test]
fn a_long_step_and_a_listed_pair_are_denied_unless_overridden() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1)]);
    let versions = json!({"maxStep": "Minor", "denied": [{"from": "1.0.0", "to": "1.0.3"}]});
    declare(&shop, json!({"versions": versions}));

    assert_mentions(&shop.set("index", "1.2.0").denied(), &["1.1", "[upgrade-path]"]);
    assert_mentions(&shop.set("index", "1.0.3").denied(), &["1.0.0", "1.0.3", "[upgrade-path]"]);
    shop.set("index", "1.1.0").arg("--dry-run=server").ok().silent();

    ns.kubectl("annotate deployment/shop-index rollguard.dev/override=1.2.0").ok();
    assert_mentions(&shop.set("index", "1.3.0").denied(), &["[upgrade-path]"]);
    let output = shop.set("index", "1.2.0").ok();
    assert_mentions(&output.warnings().concat(), &["override", "1.2.0"]);
}

#[test]
fn a_new_major_is_denied_and_a_floating_tag_is_warned_of() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1)]);
    declare(&shop, json!({"versions": {"stayWithin": "Major"}}));

    assert_mentions(&shop.set("index", "2.0.0").denied(), &["leaves the series 1", "[upgrade-path]"]);
    shop.set("index", "1.5.16").arg("--dry-run=server").ok().silent();
    let output = shop.set("index", "stable").arg("--dry-run=server").ok();
    assert_mentions(&output.warnings().concat(), &["cannot be checked", "stayWithin"]);
}
