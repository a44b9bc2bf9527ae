//! What an order must let through while an earlier stage is stuck.

use serde_json::json;

use super::{await_guarded, declare};
use crate::client::Client;
use crate::harness::{assert_mentions, eventually, shared};
use crate::shop::{Fault, Shop, deployment, stateful_set};

#[test]
fn work_that_starts_no_version_passes_in_silence() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1), deployment("gateway", 1)]);
    let other = Shop::new(&ns, "other", Client::Apply, shop.components.clone()).installed();
    declare(&shop, json!({}));
    await_guarded(&other);
    shop.inject(Fault::Crash, "index", "2.0.0");
    shop.set("index", "2.0.0").ok();
    shop.await_journal("start index 2.0.0");
    assert_mentions(&shop.set("gateway", "2.0.0").denied(), &["shop-index"]);

    ns.kubectl("scale deployment/shop-gateway --replicas 2").ok().silent();
    shop.patch("gateway", json!({"spec": {"replicas": 1}})).ok().silent();
    ns.kubectl("rollout restart deployment/shop-gateway").ok().silent();
    ns.kubectl("set env deployment/shop-gateway LOG=debug").ok().silent();
    ns.kubectl("label deployment/shop-gateway team=web").ok().silent();
    shop.await_journal("end gateway 1.0.0");

    // Another instance under the same order goes its own way.
    other.roll("index", "3.0.0");
    other.set_in_turn("gateway", "3.0.0").silent();

    // A create is never early.
    ns.kubectl("delete deployment/shop-gateway").ok();
    shop.upgrade("2.0.0").ok();
    shop.await_complete("gateway", "2.0.0");
}

#[test]
fn a_failing_stage_can_be_fixed_forward_or_taken_back() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1), deployment("gateway", 1)]);
    declare(&shop, json!({"versions": {"downgrade": "Deny"}}));
    shop.inject(Fault::Crash, "index", "2.0.0");

    shop.set("index", "2.0.0").ok();
    shop.await_journal("start index 2.0.0");
    let undo = ns.kubectl("rollout undo deployment/shop-index").ok();
    assert_mentions(&undo.warning("upgrade-path"), &["1.0.0"]);
    shop.await_complete("index", "1.0.0");

    shop.forget_journal();
    shop.set("index", "2.0.0").ok();
    shop.await_journal("start index 2.0.0");
    shop.set("index", "2.0.1").ok().silent();
    shop.await_complete("index", "2.0.1");

    // Once a newer pod has served, going back is a downgrade.
    eventually("rollguard to see it", || !shop.set("index", "1.0.0").arg("--dry-run=server").run().succeeded());
    assert_mentions(&shop.set("index", "1.0.0").denied(), &["2.0.1", "1.0.0", "[upgrade-path]"]);
}

#[test]
fn a_stage_whose_new_version_broke_the_next_one_can_be_rolled_back() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), deployment("index", 1)]);
    declare(&shop, json!({}));
    shop.roll("store", "2.0.0");
    shop.inject(Fault::Unready, "index", "1.0.0");
    ns.kubectl("delete pod -l app.kubernetes.io/component=index").ok();
    shop.await_journal("start index 1.0.0");

    shop.set("store", "1.0.0").ok();

    shop.await_complete("store", "1.0.0");
}

#[test]
fn a_downgrade_runs_in_reverse() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), deployment("index", 1)]);
    declare(&shop, json!({}));

    assert_mentions(&shop.set("store", "0.9.0").denied(), &["shop-index", "[upgrade-order]"]);
    shop.set("index", "0.9.0").ok();
    shop.roll("store", "0.9.0");

    shop.assert_rolled(&["index", "store"]);
}
