//! `rollguard suspend` and `rollguard resume`.

use serde_json::json;

use super::{assert_finishes, holding, start_upgrade, three_components, without_pods};
use crate::client::Client;
use crate::harness::{assert_mentions, eventually, shared};
use crate::order::{await_status, condition, declare, set_when_early};
use crate::shop::{Fault, Shop};

#[test]
fn under_hold_what_rolls_finishes_and_the_rest_waits_with_no_stall() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    start_upgrade(&shop);

    assert_mentions(&ns.rollguard("suspend shop").ok().stdout, &["UpgradeOrder/shop is suspended", "rollguard resume"]);
    shop.lift(Fault::Unready, "index", "2.0.0");
    await_status(&ns, "the order is suspended; StatefulSet/shop-queue is held");
    let set_stall_after =
        |after| ns.patch("upgradeorder/shop", json!({"spec": {"stallAfter": after}})).words("--type merge");
    set_stall_after("1s").ok();

    let waited = ns.rollguard("wait shop --timeout 5s").fails(&["timed out", "the order is suspended"]);
    assert_eq!(waited.code, Some(1));
    assert_eq!(ns.rollguard("status shop -o json").json()["orders"][0]["suspended"], true);
    let states = ["Suspended", "Stalled"].map(|kind| condition(&ns, kind).unwrap()["status"].take());
    assert_eq!(states, ["True", "False"]);
    shop.assert_rolled(&["index"]);

    set_stall_after("10m").ok();
    assert_eq!(ns.rollguard("resume shop").ok().stdout, "UpgradeOrder/shop is resumed\n");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&shop.names());
    assert_eq!(condition(&ns, "Suspended"), None);
}

#[test]
fn under_deny_even_the_first_stage_is_refused_until_it_is_resumed() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, three_components()[..1].into());
    declare(&shop, json!({}));
    ns.rollguard("suspend upgradeorder/shop").ok();

    let denial = shop.set("index", "2.0.0").denied();
    assert_mentions(&denial, &["the order is suspended", &format!("`rollguard resume shop -n {}`", ns.name)]);
    assert_mentions(&ns.rollguard("wait shop").ok().stdout, &["the order is suspended"]);
    assert_eq!(shop.journal(), [""; 0]);

    ns.rollguard("resume shop").ok();
    shop.set("index", "2.0.0").ok();
    eventually("the new version", || shop.all_run("2.0.0"));
}

#[test]
fn the_commands_say_when_they_stop_nothing() {
    let Some(ns) = shared::control_plane() else { return };
    without_pods(&ns, "Hold", 0);
    assert_eq!(ns.rollguard("suspend shpo").fails(&["no order shpo"]).code, Some(2));
    assert_eq!(ns.rollguard("resume shop").ok().stdout, "UpgradeOrder/shop was not suspended\n");
    set_when_early(&ns, "Warn");
    assert_mentions(&ns.rollguard("suspend shop").ok().stderr, &["a new version still starts"]);
}
