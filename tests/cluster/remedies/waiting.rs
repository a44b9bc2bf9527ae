//! Clients that wait for a remedy.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Edition, FIRST, assert_ends_as, await_blocked, installed, journals, node, refuse};
use crate::chart::Chart;
use crate::client::{Client, RELEASE};
use crate::harness::{Helm, Setup, eventually};
use crate::shop::{Shop, daemon_set, deployment, stateful_set};

#[test]
fn helm_returns_only_when_the_requested_pods_run() {
    let Some(ns) = node() else { return };
    let mut store = stateful_set("store", 2);
    // Without a partition, a status says least.
    store["spec"] = json!({"updateStrategy": {"type": "RollingUpdate"}});
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Helm3, vec![store], first);
    for (helm, version, tier) in [(Helm::V3, "2.0.0", "new"), (Helm::V4, "3.0.0", "newer")] {
        Edition { version, tier, ..first }.upgrade_and_wait(&shop, helm).ok();
        assert!(shop.all_run(version), "{helm:?}: {:#?}", shop.journal());
    }
}

fn a_blocked_remedy_fails_an_atomic_upgrade_which_then_goes_back(client: Client, helm: Helm, flag: &str) {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, client, vec![deployment("gateway", 1)], first);
    refuse(&ns, Some("trial"));
    let chart = Chart::of(&Edition { tier: "new", ..first }.manifests(&shop));

    let upgrade = ns.helm(helm, &format!("upgrade {flag} --timeout 15s")).args(chart.release(RELEASE)).spawn();

    await_blocked(&ns, "not now");
    upgrade.finish().fails(&["has been rolled back"]);
    assert_ends_as(&shop, first);
    assert_eq!(shop.journal(), [""; 0]);
}

#[test]
fn helm_3_is_not_told_of_success_while_a_remedy_is_blocked() {
    a_blocked_remedy_fails_an_atomic_upgrade_which_then_goes_back(Client::Helm3, Helm::V3, "--atomic");
}

#[test]
fn helm_4_is_not_told_of_success_while_a_remedy_is_blocked() {
    a_blocked_remedy_fails_an_atomic_upgrade_which_then_goes_back(Client::Helm4, Helm::V4, "--rollback-on-failure");
}

/// `docs/remedies.md` has the result.
#[test]
#[ignore = "a measurement"]
fn how_often_helm_3_looks_while_the_workload_is_away() {
    let Some((cluster, _rollguard)) = super::start(Setup::control_plane()) else { return };
    for component in [stateful_set("store", 0), deployment("gateway", 0), daemon_set("agent")] {
        let ns = cluster.namespace();
        let shop = Shop::new(&ns, "shop", Client::Helm3, vec![component]);
        FIRST.send(&shop, Client::Helm3).ok();
        let fails = |round: &usize| {
            let edition = Edition { tier: ["new", "old"][round % 2], ..FIRST };
            let chart = Chart::of(&edition.manifests(&shop));
            let output = ns.helm(Helm::V3, "upgrade --wait").args(chart.release(RELEASE)).run();
            assert!(output.succeeded() || output.stderr.contains("not found"), "{output}");
            eventually("its end", || journals(&ns).is_empty() && shop.is_observed());
            !output.succeeded()
        };
        println!("{}: {} of 50 upgrades failed", shop.components[0]["kind"], (0..50).filter(fails).count());
    }
}

/// `docs/remedies.md` has the result.
#[test]
#[ignore = "a measurement"]
fn how_long_the_workload_is_away() {
    let Some((cluster, _rollguard)) = super::start(Setup::control_plane()) else { return };
    let ns = cluster.namespace();
    let shop = Shop::new(&ns, "shop", Client::Apply, vec![stateful_set("store", 1)]);
    let first = Edition { size: None, ..FIRST };
    first.send(&shop, Client::Apply).ok();
    let watch = ns.kubectl("get statefulsets --watch --output-watch-events").spawn();
    let seen = |event: &str, count: usize| {
        let start = Instant::now();
        while watch.stdout().matches(event).count() < count {
            assert!(start.elapsed().as_secs() < 60, "{}", watch.stdout());
            std::thread::sleep(Duration::from_millis(1));
        }
        Instant::now()
    };
    seen("ADDED", 1);
    let mut gaps = Vec::from_iter((1..=20).map(|round| {
        let manifests = Edition { tier: ["old", "new"][round % 2], ..first }.manifests(&shop);
        let apply = ns.apply(&manifests).spawn();
        let deleted = seen("DELETED", round);
        let gap = seen("ADDED", round + 1) - deleted;
        apply.finish().ok();
        eventually("its new managers", || journals(&ns).iter().all(|it| it["spec"]["phase"] == "Finishing"));
        gap
    }));
    gaps.sort();
    println!("median {:?}, longest {:?}", gaps[10], gaps[19]);
}
