//! rollguard or the API server going away. Each test needs a cluster of its own, so each tells a longer story.

use serde_json::json;

use super::{await_condition, await_guarded, await_stall, declare, manifest};
use crate::client::Client;
use crate::harness::{Rollguard, Setup, assert_mentions, eventually};
use crate::shop::{Fault, Shop, deployment, stateful_set};

#[test]
fn with_rollguard_down_only_ordered_upgrades_wait_and_a_broken_order_is_reported_later() {
    let Some(cluster) = Setup::node().start() else { return };
    let mut rollguard = Rollguard::on(&cluster).start();
    let (ns, held_ns) = (cluster.namespace(), cluster.namespace());
    let components = vec![deployment("index", 1), deployment("gateway", 1), stateful_set("queue", 1)];
    let shop = Shop::install(&ns, components.clone());
    declare(&shop, json!({"stallAfter": "3s"}));
    let held = Shop::install(&held_ns, components);
    declare(&held, json!({"whenEarly": "Hold"}));
    held.inject(Fault::Unready, "index", "2.0.0");
    held.upgrade("2.0.0").ok();
    assert_eq!(held.held(), ["gateway", "queue"]);

    rollguard.kill(0);

    ns.kubectl("create service clusterip web --tcp 80").ok();
    ns.kubectl("create deployment web --image registry.example/web:1 --replicas 0").ok();
    ns.kubectl("set image deployment/web web=registry.example/web:2").ok();
    ns.kubectl("rollout restart deployment/shop-gateway").ok();
    shop.set("gateway", "2.0.0").fails(&["failed calling webhook"]);
    // A replace drops the member label, and the next write would then pass unseen.
    Client::Replace.send(&ns, &shop.chart("1.0.0")).fails(&["failed calling webhook"]);
    shop.patch("gateway", json!({"metadata": {"labels": {"team": "web"}}})).ok();
    await_guarded(&shop);
    held_ns.kubectl("rollout resume deployment/shop-gateway").fails(&["failed calling webhook"]);

    held_ns.rollguard("release --all").ok();
    assert_eq!(held.held(), [""; 0]);
    held.await_complete("gateway", "2.0.0");
    held.await_complete("queue", "2.0.0");

    rollguard.unregister();
    eventually("the registration to go", || shop.set("gateway", "2.0.0").run().succeeded());
    shop.await_complete("gateway", "2.0.0");
    rollguard.revive();

    assert_mentions(&await_stall(&ns, "OutOfOrder"), &["shop-gateway", "shop-index"]);
    shop.roll("index", "2.0.0");
    shop.roll("queue", "2.0.0");
    await_condition(&ns, "Ready");
}

#[test]
fn the_cache_survives_an_api_server_restart_and_a_bad_stored_order() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let rollguard = Rollguard::on(&cluster).start();
    let ns = cluster.namespace();
    let shop = Shop::new(&ns, "shop", Client::Apply, vec![stateful_set("store", 1), deployment("index", 1)]);
    shop.upgrade("1.0.0").ok();
    let elsewhere = cluster.unguarded_namespace();
    elsewhere.apply(&manifest(&["store", "store"], json!({})).to_string()).ok();

    cluster.restart_api_server();

    // Only a cache that watches again can know this order.
    ns.apply(&manifest(&shop.names(), json!({})).to_string()).ok();
    await_guarded(&shop);
    // Until the last watch is back, the denial names that one instead.
    eventually("a denial that names the blocker", || shop.set("index", "2.0.0").denied().contains("shop-store"));
    assert_mentions(&shop.set("index", "2.0.0").denied(), &["shop-store", "[upgrade-order]"]);
    assert_eq!(rollguard.leader(), 0);
    eventually("the bad order's status", || {
        elsewhere.get("upgradeorder/shop")["status"].to_string().contains("spec.stages[1]")
    });
}

#[test]
fn a_change_that_the_cache_has_missed_still_keeps_the_next_stage_waiting() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let grant = |role: &str| {
        cluster.kubectl(&format!("create clusterrolebinding lagging-{role} --clusterrole {role} --user lagging")).ok();
    };
    cluster.kubectl("create clusterrole get-only --verb get --resource *.*").ok();
    cluster.kubectl("create clusterrole watch-only --verb list,watch --resource *.*").ok();
    grant("cluster-admin");
    grant("get-only");
    eventually("the permissions", || cluster.kubectl("auth can-i watch deployments --as lagging").run().succeeded());
    let _rollguard = Rollguard::on(&cluster).user("lagging").start();
    let ns = cluster.namespace();
    // No pod runs here, so index is complete only while it wants none.
    let shop = Shop::new(&ns, "shop", Client::Apply, vec![deployment("index", 0), deployment("gateway", 1)]);
    shop.upgrade("1.0.0").ok();
    ns.apply(&manifest(&shop.names(), json!({"versions": {"coupling": "Independent"}})).to_string()).ok();
    await_guarded(&shop);
    let try_gateway = || shop.set("gateway", "2.0.0").arg("--dry-run=server");
    eventually("gateway's turn", || try_gateway().run().succeeded());

    // The restart ends rollguard's watches, and it may start no new one: its cache keeps index as complete.
    cluster.kubectl("delete clusterrolebinding lagging-cluster-admin").ok();
    cluster.restart_api_server();
    shop.patch("index", json!({"spec": {"replicas": 1}})).ok();
    shop.set("index", "2.0.0").ok();

    assert_mentions(&try_gateway().denied(), &["rollguard cannot watch", "[upgrade-order]"]);

    grant("watch-only");
    eventually("the watches to work again", || try_gateway().denied().contains("shop-index"));
    assert_mentions(&try_gateway().denied(), &["shop-index", "[upgrade-order]"]);

    cluster.kubectl("delete clusterrolebinding lagging-get-only").ok();
    eventually("the live read to fail", || try_gateway().denied().contains("could not be read from the API server"));
}
