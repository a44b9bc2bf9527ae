//! The ways out of a hold other than its turn, and what comes back.

use serde_json::json;

use super::{HELD_PARTITION, assert_finishes, holding, partition, start_upgrade, three_components, without_pods};
use crate::client::Client;
use crate::harness::{assert_mentions, eventually, shared};
use crate::shop::{Fault, deployment, stateful_set};

#[test]
fn the_users_own_pause_and_partition_come_back_exactly() {
    let Some(ns) = shared::node() else { return };
    let shop =
        holding(&ns, Client::Helm4, vec![deployment("index", 1), stateful_set("queue", 2), deployment("gateway", 1)]);
    shop.patch("queue", json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}})).ok();
    ns.kubectl("rollout pause deployment/shop-gateway").ok();
    start_upgrade(&shop);
    assert_eq!(partition(&shop.get("queue")), HELD_PARTITION);

    shop.lift(Fault::Unready, "index", "2.0.0");
    shop.await_pods("queue", &["1.0.0", "2.0.0"]);
    assert_eq!(partition(&shop.get("queue")), 1);
    assert_eq!(shop.held(), ["gateway"]);

    shop.patch("queue", json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})).ok();
    eventually("the last release", || shop.held().is_empty());
    assert_eq!(shop.get("gateway")["spec"]["paused"], true);
}

#[test]
fn a_move_to_server_side_apply_and_another_managers_apply_leave_the_brakes_as_rollguards() {
    let Some(ns) = shared::node() else { return };
    let mut components = three_components();
    components[1]["spec"] = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}});
    components[2]["spec"] = json!({"paused": false});
    let shop = holding(&ns, Client::Apply, components);
    start_upgrade(&shop);

    for manifest in &shop.manifests("2.0.0")[1..] {
        let metadata = json!({"name": manifest["metadata"]["name"], "annotations": {"team": "zoo"}});
        let note = json!({"apiVersion": "apps/v1", "kind": manifest["kind"], "metadata": metadata});
        let moved = ns.apply(&manifest.to_string()).words("--server-side --force-conflicts").ok();
        assert!(!moved.stderr.contains("denied"), "{}", moved.stderr);
        ns.apply(&note.to_string()).words("--server-side --field-manager other").ok();
        assert_eq!(shop.held(), ["queue", "gateway"]);
    }

    shop.lift(Fault::Unready, "index", "2.0.0");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&["index", "queue", "gateway"]);
}

#[test]
fn release_frees_one_workload_and_leaves_the_others_held() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    start_upgrade(&shop);

    ns.rollguard("release statefulset/shop-queue").ok();

    shop.await_complete("queue", "2.0.0");
    assert_eq!(shop.held(), ["gateway"]);
    shop.upgrade("2.0.0").ok();
    assert_eq!(shop.held(), ["gateway"]);
}

fn is_released_by(change: &str) {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    start_upgrade(&shop);

    let warning = ns.kubectl(change).ok().warning("order-release");

    assert_mentions(&warning, &["this ends the hold of", "Deployment/shop-gateway", "StatefulSet/shop-queue"]);
    shop.await_complete("queue", "2.0.0");
    shop.await_complete("gateway", "2.0.0");
    assert_eq!(shop.held(), [""; 0]);
}

#[test]
fn deleting_the_order_releases_what_it_held() {
    is_released_by("delete upgradeorder/shop");
}

#[test]
fn changing_the_order_to_warn_releases_what_it_held() {
    is_released_by(r#"patch upgradeorder/shop --type merge -p {"spec":{"whenEarly":"Warn"}}"#);
}

#[test]
fn a_held_deployment_that_has_lost_its_replica_sets_is_released_to_get_pods() {
    let Some(ns) = shared::control_plane() else { return };
    let shop = without_pods(&ns, "Hold", 1);
    let of_gateway = |kind: &str| ns.list(&format!("{kind} -l app.kubernetes.io/component=gateway"));
    eventually("the first pod", || of_gateway("pods").len() == 1);
    shop.patch("gateway", json!({"spec": {"revisionHistoryLimit": 0}})).ok();
    shop.set("gateway", "2.0.0").ok();

    ns.kubectl("scale deployment/shop-gateway --replicas 0").ok();
    eventually("its ReplicaSet to go", || of_gateway("replicasets,pods").is_empty());
    assert_eq!(shop.held(), ["gateway"]);
    ns.kubectl("scale deployment/shop-gateway --replicas 1").ok();

    eventually("a pod", || of_gateway("pods").len() == 1);
    assert_eq!(shop.held(), [""; 0]);
}
