//! `recreate-workloads`.

use std::thread;

use super::{
    Edition, FIRST, assert_ends_as, assert_rolled_once, await_running, claims, installed, node, rollback, uids,
};
use crate::client::Client;
use crate::harness::{Helm, assert_mentions, eventually};
use crate::shop::{daemon_set, deployment, stateful_set};

fn selectors_change_their_value_and_go_back(client: Client, helm: Helm) {
    let Some(ns) = node() else { return };
    let shop =
        installed(&ns, client, vec![stateful_set("store", 2), deployment("gateway", 2), daemon_set("agent")], FIRST);
    let volumes = uids(&claims(&ns));
    let next = Edition { tier: "new", ..FIRST };

    next.upgrade_and_wait(&shop, helm).ok();

    assert_ends_as(&shop, next);
    [("store", 2), ("gateway", 2), ("agent", 1)].iter().for_each(|(name, pods)| assert_rolled_once(&shop, name, *pods));
    next.send(&shop, client).ok().silent();

    rollback(&ns, helm, 1).ok();
    assert_ends_as(&shop, FIRST);
    assert_eq!(uids(&claims(&ns)), volumes);
}

#[test]
fn helm_3_changes_the_value_of_selectors() {
    selectors_change_their_value_and_go_back(Client::Helm3, Helm::V3);
}

#[test]
fn helm_4_changes_the_value_of_selectors() {
    selectors_change_their_value_and_go_back(Client::Helm4, Helm::V4);
}

#[test]
fn a_policy_restarts_no_pod_and_a_service_name_restarts_each_once() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 2)], first);

    let ordered = Edition { patch: "spec: {podManagementPolicy: OrderedReady}", ..first };
    assert_mentions(&ordered.send(&shop, Client::Apply).ok().warning("recreate-workloads"), &["no pod restarts"]);
    assert_ends_as(&shop, ordered);
    assert_eq!(shop.journal(), [""; 0]);

    let renamed = Edition { patch: "spec: {podManagementPolicy: OrderedReady, serviceName: headless}", ..first };
    assert_mentions(&renamed.send(&shop, Client::Apply).ok().warning("recreate-workloads"), &["its pods restart"]);
    eventually("the new DNS names", || shop.pods().iter().all(|pod| pod["spec"]["subdomain"] == "headless"));
    assert_ends_as(&shop, renamed);
    assert_rolled_once(&shop, "store", 2);
}

#[test]
fn a_claim_is_added_one_pod_at_a_time_and_a_rollback_keeps_its_volumes() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Helm4, vec![stateful_set("store", 2)], first);
    let next = Edition { version: "2.0.0", ..FIRST };

    thread::scope(|scope| {
        let (ns, chart) = (&ns, crate::chart::Chart::of(&next.manifests(&shop)));
        let upgrade =
            scope.spawn(move || ns.helm(Helm::V4, "upgrade --wait").args(chart.release(crate::client::RELEASE)).ok());
        await_running(&shop, "2.0.0");
        assert_mentions(&upgrade.join().unwrap().warning("recreate-workloads"), &["lowest first", "starts empty"]);
    });

    assert_ends_as(&shop, next);
    assert_rolled_once(&shop, "store", 2);
    let volumes = uids(&claims(&ns));
    assert_eq!(volumes.len(), 2);
    assert_mentions(&rollback(&ns, Helm::V4, 1).ok().warning("recreate-workloads"), &["data-shop-store-* stay"]);
    assert_ends_as(&shop, first);
    assert_eq!(uids(&claims(&ns)), volumes);
}
