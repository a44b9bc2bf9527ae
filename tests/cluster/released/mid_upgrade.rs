//! Today's binary takes over an upgrade that release 1 left in its second stage.
//!
//! The first stage's Job is gone, so only the order's status knows that it succeeded.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::golden::{Golden, assert_unchanged};
use crate::client::Client;
use crate::harness::{BUSYBOX_IMAGE, Cluster, Namespace, ROLLGUARD_IMAGE, Rollguard, Setup, eventually};
use crate::hold::assert_finishes;
use crate::order::condition;
use crate::shop::{Fault, Shop, deployment, stateful_set};

const MEMBERS: [&str; 3] = ["index", "queue", "gateway"];
/// Outside the order, with an injected readiness probe, injected leader probes and the deadlock guard.
const BYSTANDERS: [&str; 3] = ["web", "operator", "gated"];

fn captured(shop: &Shop, name: &str) -> Golden {
    Golden::read(&format!("mid-upgrade/{name}")).sharing(&shop.shared)
}

/// The namespace has the name that the order's status remembers, and the images have those in the templates.
fn prepare(cluster: &Cluster) -> Namespace {
    let images = ["shop:1.0.0", "shop:2.0.0", "web:1.0.0", "operator:1.0.0"];
    cluster.alias_image(BUSYBOX_IMAGE, images.map(|image| format!("registry.example/{image}")));
    cluster.alias_image(ROLLGUARD_IMAGE, ["registry.example/rollguard:0.1.0"]);
    cluster.kubectl("apply -f -").stdin(&cluster.rollguard("crds").ok().stdout).ok();
    cluster.kubectl("create namespace shop").ok();
    let ns = Namespace { cluster: cluster.clone(), name: "shop".into() };
    eventually("the service account", || ns.exists("serviceaccount/default"));
    eventually("the CRDs", || ns.kubectl("get upgradeorders").run().succeeded());
    ns
}

/// Replays the capture with no rollguard, and returns the workloads as it left them.
fn restore(shop: &Shop) -> Vec<Golden> {
    let ns = shop.ns;
    for name in MEMBERS.iter().chain(&BYSTANDERS) {
        captured(shop, &format!("before/{name}")).create(ns);
    }
    shop.await_all("1.0.0");
    eventually("the other pods", || {
        let pods = pods(ns, "app");
        pods.len() == BYSTANDERS.len() && pods.iter().all(|pod| pod["status"]["containerStatuses"][0]["ready"] == true)
    });
    // A StatefulSet keeps lost pods on the old version only once its status names that revision.
    eventually("the queue's status", || shop.get("queue")["status"]["readyReplicas"] == 2);

    shop.inject(Fault::Unready, "index", "2.0.0");
    let members = MEMBERS.map(|name| captured(shop, &format!("during/{name}")));
    members.iter().for_each(|member| member.overwrite(ns));
    let order = captured(shop, "order");
    order.create(ns);
    order.restore_status(ns);
    shop.await_journal("start index 2.0.0");
    shop.forget_journal();
    members.into_iter().chain(BYSTANDERS.map(|name| captured(shop, &format!("before/{name}")))).collect()
}

fn pods(ns: &Namespace, selector: &str) -> Vec<Value> {
    ns.fetch("/api/v1", &format!("pods?labelSelector={selector}"))["items"].as_array().unwrap().clone()
}

/// Each pod's UID, its restarts, and whether it is being deleted.
fn lives(ns: &Namespace, selector: &str) -> BTreeMap<String, Value> {
    let life = |pod: &Value| {
        let (metadata, restarts) = (&pod["metadata"], &pod["status"]["containerStatuses"][0]["restartCount"]);
        let life = json!([metadata["uid"], restarts.as_u64().unwrap_or(0), metadata["deletionTimestamp"]]);
        (metadata["name"].to_string(), life)
    };
    pods(ns, selector).iter().map(life).collect()
}

/// Waits for a status that only the running controller can have written, by changing a field that orders nothing.
fn await_a_look(ns: &Namespace, stall_after: &str) {
    let patch = json!({"spec": {"stallAfter": stall_after}});
    ns.patch("upgradeorder/shop", patch).arg("--type=merge").ok();
    eventually("the controller to look", || condition(ns, "Ready").is_some());
}

#[test]
fn holds_stay_and_end_in_turn_and_no_pod_restarts() {
    let Some(cluster) = Setup::node().start() else { return };
    let ns = prepare(&cluster);
    let components = vec![deployment("index", 1), stateful_set("queue", 2), deployment("gateway", 1)];
    let shop = Shop::new(&ns, "shop", Client::Apply, components);
    let workloads = restore(&shop);
    let (everyone, bystanders) = (lives(&ns, ""), lives(&ns, "app"));
    let assert_nothing_moved = || {
        workloads.iter().for_each(|golden| assert_unchanged(&ns.get(&golden.name()), &golden.0));
        assert_eq!(lives(&ns, ""), everyone);
        assert_eq!(shop.journal(), [""; 0]);
    };

    let rollguard = Rollguard::on(&cluster).start();
    eventually("the controller to count the holds", || rollguard.metric("rollguard_held_workloads", &[]) == 2.0);
    assert_nothing_moved();

    // An apply keeps what it does not mention. A replace drops it, so rollguard has to put it back exactly.
    for golden in &workloads {
        ns.apply(&golden.manifest()).ok();
        ns.replace(&golden.manifest()).ok();
    }
    await_a_look(&ns, "1h");
    assert_nothing_moved();
    let record = shop.get("queue")["metadata"]["annotations"]["rollguard.dev/held"].take();
    let places = serde_json::from_str::<Value>(record.as_str().unwrap()).unwrap()["places"].take();
    assert_eq!(places, json!([{"order": "UpgradeOrder/shop", "instance": "shop", "component": "queue"}]));

    shop.inject(Fault::Unready, "queue", "2.0.0");
    shop.lift(Fault::Unready, "index", "2.0.0");
    shop.await_journal("start queue 2.0.0");
    await_a_look(&ns, "2h");
    assert_eq!(shop.held(), ["gateway"]);
    shop.lift(Fault::Unready, "queue", "2.0.0");

    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&MEMBERS);
    assert_eq!(lives(&ns, "app"), bystanders);

    // This rollguard does have another probe image, which waits for the application's next one.
    let next =
        ns.kubectl("set image deployment/operator main=registry.example/operator:1.1.0 --dry-run=server -o json");
    assert_eq!(next.json()["spec"]["template"]["spec"]["initContainers"][0]["image"], ROLLGUARD_IMAGE);
}
