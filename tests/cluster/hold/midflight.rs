//! A change of mind while an upgrade is under way.

use serde_json::json;

use super::{assert_finishes, holding, start_upgrade, three_components};
use crate::client::Client;
use crate::harness::{Helm, assert_mentions, eventually, shared};
use crate::order::declare;
use crate::shop::{Fault, Shop, deployment, stateful_set};

#[test]
fn a_second_upgrade_overtakes_the_first() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    start_upgrade(&shop);

    shop.upgrade("3.0.0").ok();

    assert_finishes(&shop, "3.0.0");
    shop.assert_rolled(&["index", "queue", "gateway"]);
    assert!(!shop.journal().contains(&"start queue 2.0.0".into()));
}

fn rollback_undoes_a_half_done_upgrade(client: Client, helm: Helm) {
    let Some(ns) = shared::node() else { return };
    let shop = holding(
        &ns,
        client,
        vec![stateful_set("store", 1), deployment("index", 1), stateful_set("queue", 1), deployment("gateway", 1)],
    );
    shop.inject(Fault::Unready, "index", "2.0.0");
    shop.upgrade("2.0.0").ok();
    shop.await_journal("start index 2.0.0");

    ns.helm(helm, "rollback shop").ok();

    assert_finishes(&shop, "1.0.0");
    shop.assert_rolled(&["store", "index", "store"]);
}

#[test]
fn helm_3_rollback_undoes_a_half_done_upgrade() {
    rollback_undoes_a_half_done_upgrade(Client::Helm3, Helm::V3);
}

#[test]
fn helm_4_rollback_undoes_a_half_done_upgrade() {
    rollback_undoes_a_half_done_upgrade(Client::Helm4, Helm::V4);
}

#[test]
fn a_half_rolled_stateful_set_denies_a_second_upgrade_until_it_is_done() {
    let Some(ns) = shared::node() else { return };
    let shop =
        holding(&ns, Client::Helm3, vec![deployment("index", 1), stateful_set("queue", 2), deployment("gateway", 1)]);
    shop.inject(Fault::Unready, "queue", "2.0.0");
    shop.upgrade("2.0.0").ok();
    shop.await_journal("start queue 2.0.0");

    shop.inject(Fault::Unready, "index", "3.0.0");
    shop.upgrade("3.0.0").fails(&["StatefulSet/shop-queue: ", "again"]);

    shop.lift(Fault::Unready, "queue", "2.0.0");
    shop.await_complete("queue", "2.0.0");
    eventually("the upgrade to pass", || shop.upgrade("3.0.0").succeeded());
    assert_eq!(shop.held(), ["queue", "gateway"]);
    shop.lift(Fault::Unready, "index", "3.0.0");
    assert_finishes(&shop, "3.0.0");
}

#[test]
fn a_held_member_can_be_taken_back_even_where_downgrades_are_denied() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, three_components());
    declare(&shop, json!({"whenEarly": "Hold", "versions": {"downgrade": "Deny"}}));
    let warning = shop.set("queue", "2.0.0").ok().warning("upgrade-hold");
    assert_mentions(&warning, &["StatefulSet/shop-queue: ", "index"]);
    shop.set("gateway", "2.0.0").ok();
    assert_eq!(shop.held(), ["queue", "gateway"]);

    shop.set("queue", "1.0.0").ok();
    shop.set("gateway", "1.0.0").ok();

    assert_finishes(&shop, "1.0.0");
    shop.assert_rolled(&[]);
}

#[test]
fn a_stage_that_is_deleted_with_its_pods_left_running_still_goes_first() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Apply, vec![stateful_set("store", 1), deployment("gateway", 1)]);
    shop.set("gateway", "2.0.0").ok();

    ns.kubectl("delete statefulset/shop-store --cascade=orphan").ok();
    eventually("the order to notice", || {
        ns.get("upgradeorder/shop")["status"].to_string().contains("was deleted with its pods left on 1.0.0")
    });
    shop.upgrade("2.0.0").ok();

    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["store", "gateway"]);
}
