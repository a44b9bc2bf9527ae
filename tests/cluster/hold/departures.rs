//! Members that are deleted and created again.

use super::{assert_finishes, holding, start_upgrade, three_components};
use crate::client::Client;
use crate::harness::{eventually, shared};
use crate::order::await_status;
use crate::shop::{Fault, deployment, stateful_set};

#[test]
fn a_stage_that_is_deleted_with_its_pods_left_running_still_goes_first() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Apply, vec![stateful_set("store", 1), deployment("gateway", 1)]);
    shop.set("gateway", "2.0.0").ok();

    ns.kubectl("delete statefulset/shop-store --cascade=orphan").ok();
    await_status(&ns, "StatefulSet/shop-store (stage 1) was deleted");
    shop.upgrade("2.0.0").ok();

    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["store", "gateway"]);
}

#[test]
fn members_that_are_created_again_over_their_orphans_are_held_with_those_pods_untouched() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::ServerSideApply, three_components());
    let later_pods = || {
        let pods = ns.list("pods -l app.kubernetes.io/component!=index");
        let running = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        Vec::from_iter(running.map(|pod| pod["metadata"]["uid"].clone()))
    };
    let orphans = later_pods();

    ns.kubectl("delete statefulset/shop-queue deployment/shop-gateway --cascade=orphan").ok();
    start_upgrade(&shop);

    for name in ["queue", "gateway"] {
        eventually(&format!("{name} to adopt its pod"), || shop.get(name)["status"]["readyReplicas"] == 1);
    }
    assert_eq!(later_pods(), orphans);
    shop.lift(Fault::Unready, "index", "2.0.0");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["index", "queue", "gateway"]);
}

#[test]
fn a_forced_replace_of_the_first_stage_does_not_release_the_second() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Apply, vec![stateful_set("store", 1), deployment("gateway", 1)]);
    shop.set("gateway", "2.0.0").ok();
    shop.inject(Fault::Unready, "store", "2.0.0");

    ns.kubectl("replace --force -f -").stdin(&shop.manifests("2.0.0")[0].to_string()).ok();

    shop.await_journal("start store 2.0.0");
    assert_eq!(shop.held(), ["gateway"]);
    shop.lift(Fault::Unready, "store", "2.0.0");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["store", "gateway"]);
}
