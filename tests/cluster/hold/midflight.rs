//! A change of mind while an upgrade is under way.

use serde_json::json;

use super::{assert_finishes, holding, start_upgrade, three_components};
use crate::client::Client;
use crate::harness::{Helm, assert_mentions, shared};
use crate::order::{declare, set_when_early};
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

/// One StatefulSet states its strategy and the other leaves it out.
fn half_rolled_stateful_sets_are_held_by_on_delete(client: Client) {
    let Some(ns) = shared::node() else { return };
    let sets = ["queue", "store"];
    let mut components = vec![deployment("index", 1), stateful_set("queue", 2), stateful_set("store", 2)];
    components[1]["spec"] = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}});
    let mut shop = Shop::new(&ns, "shop", client, components).installed();
    declare(&shop, json!({"whenEarly": "Hold", "stages": [{"components": ["index"]}, {"components": sets}]}));
    let strategies = || sets.map(|name| shop.get(name)["spec"]["updateStrategy"].take());
    let own = strategies();
    sets.iter().for_each(|name| shop.inject(Fault::Unready, name, "2.0.0"));
    shop.upgrade("2.0.0").ok();
    sets.iter().for_each(|name| shop.await_journal(&format!("start {name} 2.0.0")));
    shop.forget_journal();

    shop.inject(Fault::Unready, "index", "3.0.0");
    for _ in 0..2 {
        shop.upgrade("3.0.0").ok();
        assert_eq!(shop.held(), sets);
        assert_eq!(strategies(), sets.map(|_| json!({"type": "OnDelete"})));
    }
    shop.await_journal("start index 3.0.0");
    shop.assert_rolled(&["index"]);

    shop.lift(Fault::Unready, "index", "3.0.0");
    assert_finishes(&shop, "3.0.0");
    assert_eq!(strategies(), own);
    // A release must leave no field owned by rollguard, or a server-side apply that changes it would conflict.
    shop.upgrade("3.0.0").ok();
    assert_eq!(strategies(), own);
    for set in &mut shop.components[1..] {
        set["spec"] = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}});
    }
    shop.upgrade("3.0.0").ok();
}

#[test]
fn half_rolled_stateful_sets_are_held_by_on_delete_with_helm_3() {
    half_rolled_stateful_sets_are_held_by_on_delete(Client::Helm3);
}

#[test]
fn half_rolled_stateful_sets_are_held_by_on_delete_with_server_side_apply() {
    half_rolled_stateful_sets_are_held_by_on_delete(Client::ServerSideApply);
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
fn an_order_that_changes_to_deny_still_releases_in_turn() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    start_upgrade(&shop);

    set_when_early(&ns, "Deny").silent();

    assert_eq!(shop.held(), ["queue", "gateway"]);
    shop.lift(Fault::Unready, "index", "2.0.0");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["index", "queue", "gateway"]);
}
