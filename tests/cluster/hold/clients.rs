//! `clientsWait` as Helm meets it, with no hook, judged from the pods' journal.

use serde_json::Value;

use super::{assert_finishes, awaited_spec, try_status_write};
use crate::client::Client;
use crate::harness::{Helm, Namespace, Rollguard, Running, Setup, eventually, shared};
use crate::order::{await_condition, declare};
use crate::shop::{Fault, Shop, deployment, three_kinds};

/// Helm sends these in the order of their names.
fn deployments() -> Vec<Value> {
    vec![deployment("worker", 1), deployment("index", 1), deployment("gateway", 1)]
}

fn awaited(ns: &Namespace, helm: Helm, components: Vec<Value>) -> Shop<'_> {
    let client = if matches!(helm, Helm::V3) { Client::Helm3 } else { Client::Helm4 };
    let shop = Shop::new(ns, "shop", client, components).installed();
    declare(&shop, awaited_spec(&shop));
    shop
}

fn upgrade(shop: &Shop, helm: Helm, flags: &str) -> Running {
    shop.ns.helm(helm, &format!("upgrade {flags}")).args(shop.chart("2.0.0")).spawn()
}

/// The timeout must be long enough to reach the last stage, since it is what fails the upgrade.
fn atomic(helm: Helm, timeout: &str) -> String {
    format!("{} --timeout {timeout}", if matches!(helm, Helm::V3) { "--atomic" } else { "--rollback-on-failure" })
}

#[track_caller]
fn assert_returns_at_the_end(shop: &Shop, upgrade: Running) {
    let output = upgrade.finish().ok();
    assert!(shop.all_run("2.0.0"), "{output}\n{:#?}", shop.journal());
    assert!(!output.stderr.contains("returns early"), "{output}");
    shop.assert_rolled(&shop.names());
    assert_finishes(shop, "2.0.0");
}

#[track_caller]
fn assert_rolls_back(shop: &Shop, upgrade: Running) {
    let output = upgrade.finish().fails(&["has been rolled back"]);
    let (journal, names) = (shop.journal(), shop.names());
    assert!(shop.all_run("1.0.0"), "{output}\n{journal:#?}");
    let ends: Vec<_> = journal.iter().filter_map(|line| line.strip_prefix("end ")?.strip_suffix(" 2.0.0")).collect();
    assert!(ends.iter().eq(names.iter().rev()), "{journal:#?}");
    assert_finishes(shop, "1.0.0");
}

fn waits_for_the_last_stage(helm: Helm, components: Vec<Value>) {
    let Some(ns) = shared::node() else { return };
    let shop = awaited(&ns, helm, components);
    assert_returns_at_the_end(&shop, upgrade(&shop, helm, "--wait"));
}

#[test]
fn helm_3_waits_for_a_chart_of_deployments() {
    waits_for_the_last_stage(Helm::V3, deployments());
}

#[test]
fn helm_4_waits_for_a_chart_of_deployments() {
    waits_for_the_last_stage(Helm::V4, deployments());
}

#[test]
fn helm_3_waits_for_all_three_kinds() {
    waits_for_the_last_stage(Helm::V3, three_kinds());
}

#[test]
fn helm_4_waits_for_all_three_kinds() {
    waits_for_the_last_stage(Helm::V4, three_kinds());
}

#[test]
fn an_atomic_upgrade_with_a_broken_last_stage_ends_on_the_old_version() {
    let Some(first) = shared::node() else { return };
    let second = first.cluster.namespace();
    let releases = [(&first, Helm::V3, deployments()), (&second, Helm::V4, three_kinds())];
    let releases = releases.map(|(ns, helm, components)| (awaited(ns, helm, components), helm));
    let upgrades = releases.each_ref().map(|(shop, helm)| {
        shop.inject(Fault::Unready, shop.names()[2], "2.0.0");
        (shop, upgrade(shop, *helm, &atomic(*helm, "75s")))
    });
    upgrades.into_iter().for_each(|(shop, upgrade)| assert_rolls_back(shop, upgrade));
}

#[test]
fn a_status_that_an_outage_has_refused_is_asked_for_again() {
    let Some(cluster) = Setup::node().start() else { return };
    let mut rollguard = Rollguard::on(&cluster).start();
    let ns = cluster.namespace();
    let shop = awaited(&ns, Helm::V4, three_kinds());
    shop.inject(Fault::Unready, "store", "2.0.0");
    let upgrade = upgrade(&shop, Helm::V4, "--wait");
    shop.await_journal("start store 2.0.0");

    // Only the status webhook goes away, so that the test sees the controller's answer while it lasts.
    rollguard.lose_statuses();
    eventually("a refusal", || try_status_write(&shop, "store").stderr.contains("status.rollguard.dev"));
    shop.lift(Fault::Unready, "store", "2.0.0");
    eventually("a nudge", || shop.get("store")["metadata"]["labels"]["rollguard.dev/nudged"].is_string());
    assert_eq!(shop.held(), ["gateway", "agent"]);
    rollguard.revive();

    assert_returns_at_the_end(&shop, upgrade);
}

#[test]
fn helm_tells_the_truth_when_the_leader_is_killed_at_every_stage() {
    let Some(cluster) = Setup::node().start() else { return };
    let mut rollguard = Rollguard::on(&cluster).replicas(2).start();
    let mut kill_leader = |meanwhile: &dyn Fn()| {
        rollguard.kill(rollguard.leader());
        meanwhile();
        rollguard.revive();
    };
    let namespaces = [(); 4].map(|()| cluster.namespace());
    let clients =
        [(Helm::V3, deployments()), (Helm::V4, three_kinds()), (Helm::V3, three_kinds()), (Helm::V4, deployments())];
    let shops: Vec<_> =
        namespaces.iter().zip(&clients).map(|(ns, (helm, all))| awaited(ns, *helm, all.clone())).collect();
    let (sound, broken) = shops.split_at(2);
    // A pod that lingers keeps each stage of the rollback open until the leader has been killed in it.
    for shop in broken {
        shop.names().iter().for_each(|name| shop.inject(Fault::Linger, name, "2.0.0"));
    }
    let upgrades = shops.iter().zip(&clients).enumerate().map(|(index, (shop, (helm, _)))| {
        shop.names().iter().for_each(|name| shop.inject(Fault::Unready, name, "2.0.0"));
        upgrade(shop, *helm, &if index < sound.len() { "--wait".into() } else { atomic(*helm, "120s") })
    });
    let mut upgrades: Vec<_> = upgrades.collect();

    for stage in 0..3 {
        shops.iter().for_each(|shop| shop.await_journal(&format!("start {} 2.0.0", shop.names()[stage])));
        assert!(upgrades.iter_mut().all(|upgrade| !upgrade.has_ended()), "a client returned in stage {stage}");
        let cured = if stage < 2 { &shops[..] } else { sound };
        kill_leader(&|| cured.iter().for_each(|shop| shop.lift(Fault::Unready, shop.names()[stage], "2.0.0")));
    }
    sound.iter().for_each(|shop| await_condition(shop.ns, "Ready"));
    kill_leader(&|| {});
    let failing = upgrades.split_off(sound.len());
    sound.iter().zip(upgrades).for_each(|(shop, upgrade)| assert_returns_at_the_end(shop, upgrade));

    for stage in (0..3).rev() {
        eventually("the rollback's next stage", || {
            let is_sent =
                |workload: &Value| workload["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == "1.0.0";
            broken.iter().all(|shop| shop.workloads().iter().all(is_sent) && shop.held() == shop.names()[..stage])
        });
        kill_leader(&|| broken.iter().for_each(|shop| shop.lift(Fault::Linger, shop.names()[stage], "2.0.0")));
    }
    broken.iter().zip(failing).for_each(|(shop, upgrade)| assert_rolls_back(shop, upgrade));
}
