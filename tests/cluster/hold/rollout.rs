//! One upgrade from start to end, judged from the pods' journal.

use serde_json::json;

use super::{assert_finishes, holding, start_upgrade, three_components};
use crate::client::Client;
use crate::harness::{Rollguard, Setup, shared};
use crate::order::{await_status, declare};
use crate::shop::{Fault, Shop, deployment, five_components, stateful_set};

/// One StatefulSet states `partition: 0` and the other leaves it out. Sending it again must change nothing.
fn rolls_in_order(client: Client) {
    let Some(ns) = shared::node() else { return };
    let mut components = five_components();
    components[2]["spec"] = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}});
    let shop = holding(&ns, client, components);

    start_upgrade(&shop);
    shop.upgrade("2.0.0").ok();
    assert_eq!(shop.held(), ["index", "queue", "worker", "gateway"]);
    shop.lift(Fault::Unready, "store", "2.0.0");

    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["store", "index", "queue", "worker", "gateway"]);

    // A release must leave no field owned by rollguard, or a server-side apply would now conflict.
    let specs = || shop.workloads().iter().map(|workload| workload["spec"].clone()).collect::<Vec<_>>();
    let before = specs();
    shop.upgrade("2.0.0").ok();
    assert_eq!(specs(), before);
}

#[test]
fn five_components_roll_in_order_with_helm_3() {
    rolls_in_order(Client::Helm3);
}

#[test]
fn five_components_roll_in_order_with_helm_4() {
    rolls_in_order(Client::Helm4);
}

#[test]
fn five_components_roll_in_order_with_server_side_apply() {
    rolls_in_order(Client::ServerSideApply);
}

#[test]
fn the_order_holds_when_the_leader_is_killed_at_every_stage() {
    let Some(cluster) = Setup::node().start() else { return };
    let mut rollguard = Rollguard::on(&cluster).replicas(2).start();
    let ns = cluster.namespace();
    let shop = holding(&ns, Client::Helm4, five_components());
    let names = shop.names();
    for name in &names {
        shop.inject(Fault::Unready, name, "2.0.0");
    }
    shop.upgrade("2.0.0").ok();

    for name in &names {
        shop.await_journal(&format!("start {name} 2.0.0"));
        rollguard.kill(rollguard.leader());
        shop.lift(Fault::Unready, name, "2.0.0");
        rollguard.revive();
    }

    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&names);
}

#[test]
fn a_scale_up_or_a_lost_pod_comes_up_on_the_old_version() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    start_upgrade(&shop);

    ns.kubectl("scale statefulset/shop-queue deployment/shop-gateway --replicas 2").ok();
    ns.kubectl("delete pod -l").arg("app.kubernetes.io/component in (queue, gateway)").ok();

    shop.await_pods("queue", &["1.0.0", "1.0.0"]);
    shop.await_pods("gateway", &["1.0.0", "1.0.0"]);
    let journal = shop.journal();
    let mut new_pods = journal.iter().filter(|line| line.ends_with("2.0.0"));
    assert!(new_pods.all(|line| line.contains("index")), "{journal:#?}");
}

#[test]
fn a_completed_upgrade_is_rolled_back_in_reverse() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm3, three_components());

    shop.upgrade("0.9.0").ok();

    assert_finishes(&shop, "0.9.0");
    // A downgrade waits only for the newer pods to be gone, not for the older ones to be ready.
    let journal = shop.journal();
    let at = |line: &str| journal.iter().position(|written| written == line).unwrap();
    assert!(at("end gateway 1.0.0") < at("end queue 1.0.0"), "{journal:#?}");
    assert!(at("end queue 1.0.0") < at("start index 0.9.0"), "{journal:#?}");
}

#[test]
fn independent_components_of_one_release_roll_in_order() {
    let Some(ns) = shared::node() else { return };
    let mut components = three_components();
    // Helm sends the first stage last.
    components.swap(0, 1);
    let mut shop = Shop::new(&ns, "shop", Client::Helm4, components).installed();
    declare(&shop, json!({"whenEarly": "Hold", "versions": {"coupling": "Independent"}}));
    shop.components[0]["version"] = "1.0.1".into();
    shop.components[1]["version"] = "7.0.0".into();

    shop.upgrade("3.2.0").ok();

    assert_finishes(&shop, "3.2.0");
    shop.assert_rolled(&["queue", "index", "gateway"]);
}

#[test]
fn the_next_stage_waits_for_min_ready_seconds() {
    let Some(ns) = shared::node() else { return };
    let mut shop = holding(&ns, Client::Apply, vec![stateful_set("store", 1), deployment("gateway", 1)]);
    shop.components[0]["spec"] = json!({"minReadySeconds": 3600});

    shop.upgrade("2.0.0").ok();

    shop.await_complete("store", "2.0.0");
    await_status(&ns, "1/1 ready, 0 of them for minReadySeconds");
    assert_eq!(shop.held(), ["gateway"]);
    shop.patch("store", json!({"spec": {"minReadySeconds": 1}})).ok();
    assert_finishes(&shop, "2.0.0");
}
