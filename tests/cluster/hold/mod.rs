//! `whenEarly: Hold`: one upgrade of every component, rolled out in order.

mod latency;
mod midflight;
mod releasing;
mod rollout;
mod tampering;
mod waiting;

use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::Namespace;
use crate::order::{await_condition, declare};
use crate::shop::{Fault, Shop, deployment, stateful_set};

const HELD_PARTITION: i32 = i32::MAX;

/// A running shop under an order that holds.
fn holding(ns: &Namespace, client: Client, components: Vec<Value>) -> Shop<'_> {
    let shop = Shop::new(ns, "shop", client, components).installed();
    declare(&shop, json!({"whenEarly": "Hold"}));
    shop
}

fn three_components() -> Vec<Value> {
    vec![deployment("index", 1), stateful_set("queue", 1), deployment("gateway", 1)]
}

/// Sends 2.0.0, whose first stage stays unready until that fault is lifted.
fn start_upgrade(shop: &Shop) {
    let first = shop.names()[0];
    shop.inject(Fault::Unready, first, "2.0.0");
    shop.upgrade("2.0.0").ok();
    shop.await_journal(&format!("start {first} 2.0.0"));
    assert_eq!(shop.held(), shop.names()[1..]);
}

/// Waits until every component runs `version`, and asserts that no trace of a hold is left.
#[track_caller]
pub(crate) fn assert_finishes(shop: &Shop, version: &str) {
    shop.await_all(version);
    await_condition(shop.ns, "Ready");
    for workload in shop.workloads() {
        let (annotations, spec) = (&workload["metadata"]["annotations"], &workload["spec"]);
        assert!(
            annotations["rollguard.dev/held"].is_null() && annotations["rollguard.dev/release"].is_null(),
            "{workload}"
        );
        assert!(spec["paused"].is_null() && partition(&workload).as_i64().unwrap_or(0) == 0, "{workload}");
    }
}

fn partition(workload: &Value) -> &Value {
    &workload["spec"]["updateStrategy"]["rollingUpdate"]["partition"]
}
