//! Upgrades that stop, and how rollguard says so.

use serde_json::{Value, json};

use super::{await_condition, await_stall, condition, declare};
use crate::harness::{Namespace, assert_mentions, eventually, shared};
use crate::shop::{Fault, Shop, deployment, stateful_set};

fn partition(at: u32) -> Value {
    json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": at}}}})
}

fn stalled_metric(ns: &Namespace, labels: &[&str]) -> f64 {
    let scope = format!("order_namespace=\"{}\"", ns.name);
    shared::rollguard(ns).metric("rollguard_upgrade_stalled", &[labels, &[&scope]].concat())
}

fn await_warning_event(ns: &Namespace, text: &str) {
    eventually(&format!("a Warning Event about {text}"), || {
        let events = ns.list("events --field-selector type=Warning,involvedObject.kind=UpgradeOrder");
        events.iter().any(|event| event["message"].as_str().unwrap().contains(text))
    });
}

#[test]
fn a_partition_that_nobody_lowers_is_reported_and_blocks_the_next_stage() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 5), deployment("index", 1)]);
    declare(&shop, json!({"stallAfter": "3s"}));
    shop.patch("store", partition(2)).ok();
    shop.set("store", "2.0.0").ok();
    shop.await_pods("store", &["1.0.0", "1.0.0", "2.0.0", "2.0.0", "2.0.0"]);

    assert_mentions(&await_stall(&ns, "Partition"), &["partition 2", "shop-store-0", "shop-store-1"]);
    await_warning_event(&ns, "partition 2");
    eventually("the metric", || stalled_metric(&ns, &["reason=\"Partition\"", "partition=\"2\"", "shop-store"]) == 1.0);
    assert_mentions(&shop.set("index", "2.0.0").denied(), &["shop-store", "3/5", "partition"]);
    assert_eq!(shop.get("store")["spec"]["updateStrategy"]["rollingUpdate"]["partition"], 2);

    shop.patch("store", partition(0)).ok();
    shop.roll("index", "2.0.0");
    await_condition(&ns, "Ready");
    assert_ne!(condition(&ns, "Stalled").unwrap_or_default()["status"], "True");
    eventually("the metric to clear", || stalled_metric(&ns, &[]) == 0.0);
}

#[test]
fn a_failing_pod_is_told_from_a_partition() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 2), deployment("index", 1)]);
    declare(&shop, json!({"stallAfter": "3s"}));
    shop.inject(Fault::Crash, "store", "2.0.0");
    shop.patch("store", partition(1)).ok();
    shop.set("store", "2.0.0").ok();

    assert_mentions(&await_stall(&ns, "PodFailing"), &["shop-store-1"]);
    await_warning_event(&ns, "shop-store-1");
    eventually("the metric", || stalled_metric(&ns, &["reason=\"PodFailing\""]) == 1.0);
}

#[test]
fn a_users_pause_is_reported_and_left_alone() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1), deployment("gateway", 1)]);
    declare(&shop, json!({"stallAfter": "3s"}));
    ns.kubectl("rollout pause deployment/shop-index").ok();
    shop.set("index", "2.0.0").ok();

    assert_mentions(&await_stall(&ns, "Paused"), &["shop-index"]);
    assert_mentions(&shop.set("gateway", "2.0.0").denied(), &["shop-index", "paused"]);
    assert_eq!(shop.get("index")["spec"]["paused"], true);
}
