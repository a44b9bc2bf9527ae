//! Which workloads an order reaches.

use serde_json::json;

use super::{await_guarded, declare, manifest};
use crate::client::Client;
use crate::harness::{Namespace, assert_mentions, eventually, shared};
use crate::shop::{Shop, deployment, stateful_set};

/// A shop whose pods never run, so its first stage is never complete.
fn stuck_shop(ns: &Namespace) -> Shop<'_> {
    let shop = Shop::new(ns, "shop", Client::Apply, vec![stateful_set("store", 1), deployment("index", 1)]);
    shop.upgrade("1.0.0").ok();
    shop
}

#[test]
fn a_cluster_order_reaches_the_namespaces_that_it_selects() {
    let Some(outside) = shared::control_plane() else { return };
    let cluster = &outside.cluster;
    let tenant = json!({"tenant-of": outside.name});
    let tenants = [(); 2].map(|()| cluster.labelled_namespace(tenant.clone()));
    let shops = tenants.each_ref().map(stuck_shop);
    let unselected = stuck_shop(&outside);

    let mut order = manifest(&["store", "index"], json!({"namespaceSelector": {"matchLabels": tenant}}));
    order["kind"] = "ClusterUpgradeOrder".into();
    cluster.kubectl("apply -f -").stdin(&order.to_string()).ok();

    for shop in &shops {
        await_guarded(shop);
        assert_mentions(&shop.set("index", "2.0.0").denied(), &["shop-store", "[upgrade-order]"]);
    }
    unselected.set("index", "2.0.0").ok().silent();
    eventually("both instances in the status", || {
        let status = outside.get("clusterupgradeorder/shop")["status"].to_string();
        tenants.iter().all(|ns| status.contains(&format!("\"{}\"", ns.name)))
    });

    cluster.kubectl("delete clusterupgradeorder/shop").ok();
    eventually("the label to go", || shops[0].get("index")["metadata"]["labels"]["rollguard.dev/ordered"].is_null());
    shops[0].set("index", "2.0.0").ok().silent();
}

#[test]
fn a_member_cannot_leave_its_order_by_dropping_the_label() {
    let Some(ns) = shared::control_plane() else { return };
    let shop = stuck_shop(&ns);
    ns.apply(&manifest(&shop.names(), json!({})).to_string()).ok();
    await_guarded(&shop);

    // A replace sends none of rollguard's labels.
    Client::Replace.send(&ns, &shop.chart("1.0.0")).ok().silent();
    let index = shop.get("index");
    assert_eq!(index["metadata"]["labels"]["rollguard.dev/ordered"], "true");
    assert!(index["spec"]["template"]["metadata"]["labels"]["rollguard.dev/ordered"].is_null());

    let denial = Client::Replace.send(&ns, &shop.chart("2.0.0")).denied();
    assert_mentions(&denial, &["Deployment/shop-index: ", "[upgrade-order]"]);
}

#[test]
fn a_workload_under_two_orders_must_satisfy_both() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), stateful_set("queue", 1), deployment("gateway", 1)]);
    let mut second = manifest(&["queue", "gateway"], json!({}));
    second["metadata"]["name"] = "queue-first".into();
    ns.apply(&second.to_string()).ok();
    declare(&shop, json!({"stages": [{"components": ["store"]}, {"components": ["gateway"]}]}));

    shop.roll("store", "2.0.0");
    assert_mentions(&shop.set("gateway", "2.0.0").denied(), &["shop-queue"]);
    shop.set("queue", "2.0.0").ok();
    shop.set_in_turn("gateway", "2.0.0");
    assert!(shop.journal().contains(&"ready queue 2.0.0".into()));
}
