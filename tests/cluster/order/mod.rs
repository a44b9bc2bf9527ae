//! Upgrade orders that deny or warn. This file has what the hold tests share with them.

mod never_blocked;
mod outage;
mod paths;
mod scope;
mod spec;
mod stages;
mod stalls;

use serde_json::{Value, json};

use crate::harness::{Namespace, Output, eventually, eventually_some};
use crate::shop::Shop;

/// An order named `shop`, with a stage for each of `components`; `spec` adds or replaces fields.
pub(crate) fn manifest(components: &[&str], spec: Value) -> Value {
    let stages: Vec<_> = components.iter().map(|name| json!({"components": [name]})).collect();
    let mut order = json!({
        "apiVersion": "rollguard.dev/v1alpha1", "kind": "UpgradeOrder", "metadata": {"name": "shop"},
        "spec": {"selector": {"matchLabels": {"app.kubernetes.io/name": "shop"}}, "stages": stages},
    });
    json_patch::merge(&mut order, &json!({"spec": spec}));
    order
}

/// Orders the shop's components as they are listed, and waits until rollguard guards them.
pub(crate) fn declare(shop: &Shop, spec: Value) {
    shop.ns.apply(&manifest(&shop.names(), spec).to_string()).ok();
    await_guarded(shop);
    await_condition(shop.ns, "Ready");
}

pub(crate) fn await_guarded(shop: &Shop) {
    let labelled = |workload: &Value| workload["metadata"]["labels"]["rollguard.dev/ordered"] == "true";
    eventually("the members' label", || shop.workloads().iter().all(labelled));
}

/// A condition of the order `shop`, if its status is of the current generation.
pub(crate) fn condition(ns: &Namespace, kind: &str) -> Option<Value> {
    let order = ns.fetch("/apis/rollguard.dev/v1alpha1", "upgradeorders/shop");
    let current = order["status"]["observedGeneration"] == order["metadata"]["generation"];
    let conditions = order["status"]["conditions"].as_array().filter(|_| current)?;
    conditions.iter().find(|condition| condition["type"] == kind).cloned()
}

#[track_caller]
pub(crate) fn await_condition(ns: &Namespace, kind: &str) {
    eventually(kind, || condition(ns, kind).is_some_and(|condition| condition["status"] == "True"));
}

/// Waits until the order is stalled for `reason`, and returns the message.
#[track_caller]
pub(crate) fn await_stall(ns: &Namespace, reason: &str) -> String {
    eventually_some(&format!("a stall for {reason}"), || {
        let stalled = condition(ns, "Stalled")?;
        let message = stalled["message"].as_str()?.into();
        (stalled["status"] == "True" && stalled["reason"] == reason).then_some(message)
    })
}

/// Waits until the status of the order `shop` says `text` anywhere.
#[track_caller]
pub(crate) fn await_status(ns: &Namespace, text: &str) {
    eventually(&format!("the order to say {text:?}"), || {
        ns.fetch("/apis/rollguard.dev/v1alpha1", "upgradeorders/shop")["status"].to_string().contains(text)
    });
}

/// Changes `whenEarly` of the order `shop`, and waits until the controller has acted on the new spec.
#[track_caller]
pub(crate) fn set_when_early(ns: &Namespace, when_early: &str) -> Output {
    let patch = json!({"spec": {"whenEarly": when_early}});
    let output = ns.patch("upgradeorder/shop", patch).words("--type merge").ok();
    eventually("the order's new status", || condition(ns, "Ready").is_some());
    output
}
