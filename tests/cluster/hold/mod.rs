//! `whenEarly: Hold`: one upgrade of every component, rolled out in order.

mod clients;
mod daemon_sets;
mod departures;
mod held_back;
mod latency;
mod midflight;
mod releasing;
mod rollout;
mod suspension;
mod tampering;
mod templates;
mod waiting;

use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{Namespace, Output, eventually, eventually_some};
use crate::order::{await_condition, await_guarded, declare, manifest};
use crate::shop::{Fault, Shop, deployment, stateful_set};

const HELD_PARTITION: i32 = i32::MAX;

/// A running shop under an order that holds.
fn holding(ns: &Namespace, client: Client, components: Vec<Value>) -> Shop<'_> {
    let shop = Shop::new(ns, "shop", client, components).installed();
    declare(&shop, json!({"whenEarly": "Hold"}));
    shop
}

/// The spec of an order whose clients wait. Between its stages, all is at rest for longer than Helm 3 takes to look again.
pub(crate) fn awaited_spec(shop: &Shop) -> Value {
    let mut stages: Vec<_> = shop.names().iter().map(|name| json!({"components": [name], "soak": "3s"})).collect();
    stages.last_mut().unwrap()["soak"] = "0s".into();
    json!({"whenEarly": "Hold", "clientsWait": true, "settle": "2s", "stages": stages})
}

/// A guarded shop of the Deployments `index` and `gateway` on a control plane. No pod runs there, so `index` is complete
/// only while it wants none.
pub(crate) fn without_pods<'a>(ns: &'a Namespace, when_early: &str, index_replicas: u32) -> Shop<'a> {
    let shop =
        Shop::new(ns, "shop", Client::Apply, vec![deployment("index", index_replicas), deployment("gateway", 1)]);
    shop.upgrade("1.0.0").ok();
    ns.apply(&manifest(&shop.names(), json!({"whenEarly": when_early})).to_string()).ok();
    await_guarded(&shop);
    shop
}

/// A dry run of `patch` with a `force:` token that is valid for the stored object.
pub(crate) fn try_forced(ns: &Namespace, object: &str, mut patch: Value) -> Output {
    // A controller may write the status in between. The precondition turns that stale token into a conflict.
    eventually_some("a patch without a conflict", || {
        let version = ns.get(object)["metadata"]["resourceVersion"].take();
        patch["metadata"]["annotations"]["rollguard.dev/release"] =
            format!("force:{}", version.as_str().unwrap()).into();
        patch["metadata"]["resourceVersion"] = version;
        let output = ns.patch(object, patch.clone()).arg("--dry-run=server").run();
        (!output.is_conflict()).then_some(output)
    })
}

/// A dry run of writing a StatefulSet's status.
fn try_status_write(shop: &Shop, component: &str) -> Output {
    let path = format!("/apis/apps/v1/namespaces/{}/statefulsets/shop-{component}/status?dryRun=All", shop.ns.name);
    shop.ns.cluster.kubectl(&format!("replace --raw {path} -f -")).stdin(&shop.get(component).to_string()).run()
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

/// Waits until every component runs `version`, and asserts that no trace of a hold or a wait is left.
#[track_caller]
pub(crate) fn assert_finishes(shop: &Shop, version: &str) {
    shop.await_all(version);
    await_condition(shop.ns, "Ready");
    eventually("the end of any wait", || shop.is_observed());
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
