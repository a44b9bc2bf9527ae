//! Ordinary edits that would otherwise erase a hold or forge one.

use serde_json::json;

use super::{
    HELD_PARTITION, assert_finishes, holding, partition, start_upgrade, three_components, try_forced, without_pods,
};
use crate::client::Client;
use crate::harness::{Rollguard, Setup, assert_mentions, eventually, shared};
use crate::order::{await_guarded, manifest};
use crate::shop::{Fault, Shop, deployment};

#[test]
fn every_update_reasserts_a_hold() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Apply, three_components());
    start_upgrade(&shop);
    let assert_held = || {
        assert_eq!(shop.held(), ["queue", "gateway"]);
        assert_eq!(partition(&shop.get("queue")), HELD_PARTITION);
        assert_eq!(shop.get("gateway")["spec"]["paused"], true);
    };

    Client::Replace.send(&ns, &shop.chart("2.0.0")).ok();
    assert_held();
    ns.kubectl("rollout resume deployment/shop-gateway").ok();
    ns.kubectl("annotate statefulset/shop-queue rollguard.dev/held-").ok();
    ns.kubectl("label statefulset/shop-queue rollguard.dev/ordered-").ok();
    assert_held();
    // As a manifest would carry it that was exported in the middle of a release.
    for request in ["turn:1", "force:1"] {
        ns.kubectl(&format!("annotate --overwrite deployment/shop-gateway rollguard.dev/release={request}")).ok();
        assert_held();
    }
    ns.kubectl("rollout restart deployment/shop-gateway").fails(&["paused"]);

    shop.lift(Fault::Unready, "index", "2.0.0");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["index", "queue", "gateway"]);
}

#[test]
fn a_hold_never_comes_back_from_a_copy_or_an_undo() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Apply, vec![deployment("index", 1), deployment("gateway", 1)]);
    start_upgrade(&shop);
    let copy = json!({"metadata": {"annotations": {"rollguard.dev/held": shop.get("gateway")["metadata"]["annotations"]["rollguard.dev/held"]}}});
    shop.lift(Fault::Unready, "index", "2.0.0");
    assert_finishes(&shop, "2.0.0");

    shop.patch("gateway", copy).ok();
    assert_eq!(shop.held(), [""; 0]);

    // An undo copies the annotations of the ReplicaSet that was current during the hold.
    ns.kubectl("rollout undo deployment/shop-gateway").ok();
    assert_eq!(shop.held(), [""; 0]);
    shop.await_complete("gateway", "1.0.0");
}

#[test]
fn without_the_mutating_webhook_a_hold_can_be_neither_erased_nor_skipped() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let _rollguard = Rollguard::on(&cluster).start();
    let ns = cluster.namespace();
    let shop = Shop::new(&ns, "shop", Client::Apply, three_components());
    shop.upgrade("1.0.0").ok();
    ns.apply(&manifest(&shop.names(), json!({"whenEarly": "Hold"})).to_string()).ok();
    await_guarded(&shop);
    shop.set("gateway", "2.0.0").ok();
    assert_eq!(shop.held(), ["gateway"]);

    // It fails open, so this is how its outage looks.
    cluster.kubectl("delete mutatingwebhookconfigurations --all").ok();
    let resume = || shop.patch("gateway", json!({"spec": {"paused": false}}));
    eventually("the registration to go", || !resume().arg("--dry-run=server").run().succeeded());

    assert_mentions(&resume().denied(), &["end its hold", "rollguard release deployment/shop-gateway"]);
    assert_mentions(&shop.set("queue", "2.0.0").denied(), &["shop-index", "[upgrade-order]"]);
    let held = &shop.get("gateway")["metadata"]["annotations"]["rollguard.dev/held"];
    shop.patch("queue", json!({"metadata": {"annotations": {"rollguard.dev/held": held}}})).ok();
    assert_mentions(&shop.set("queue", "2.0.0").denied(), &["shop-index", "[upgrade-order]"]);
}

#[test]
fn a_force_token_on_a_workload_that_is_not_held_skips_no_check() {
    let Some(ns) = shared::control_plane() else { return };
    let shop = without_pods(&ns, "Deny", 1);
    let pod = json!({"containers": [{"name": "main", "image": shop.image("2.0.0")}]});

    let forced = try_forced(&ns, "deployment/shop-gateway", json!({"spec": {"template": {"spec": pod}}}));

    forced.fails(&["shop-index", "[upgrade-order]"]);
}

#[test]
fn an_on_delete_stateful_set_is_admitted_with_a_warning() {
    let Some(ns) = shared::node() else { return };
    let mut components = three_components();
    components.pop();
    components[1]["spec"] = json!({"updateStrategy": {"type": "OnDelete"}});
    let shop = holding(&ns, Client::Apply, components);

    let output = shop.set("queue", "2.0.0").ok();

    assert!(output.warnings().concat().contains("OnDelete"), "{output}");
    assert_eq!(shop.held(), [""; 0]);
}
