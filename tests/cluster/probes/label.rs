//! `rollguard.dev/leader`, and a Service that selects it.

use serde_json::Value;

use super::{
    operator::{CONFIG_MAP, LEASE, Operator, leader},
    pods::{History, is_running, name},
};
use crate::harness::{Namespace, eventually, eventually_some, shared};

const SERVICE: &str = "
apiVersion: v1
kind: Service
metadata: {name: leader}
spec:
  selector: {app: operator, rollguard.dev/leader: 'true'}
  ports: [{port: 80}]
";

fn is_labelled(pod: &Value) -> bool {
    pod["metadata"]["labels"]["rollguard.dev/leader"] == "true"
}

#[track_caller]
fn await_only_endpoint(ns: &Namespace, pod: &str) {
    eventually(&format!("the Service to lead to {pod} alone"), || {
        let slices = ns.list("endpointslices");
        let endpoints = slices.iter().filter_map(|it| it["endpoints"].as_array());
        endpoints
            .flatten()
            .filter(|endpoint| endpoint["conditions"]["ready"] == true)
            .map(|endpoint| &endpoint["targetRef"]["name"])
            .eq([pod])
    });
}

fn follows_a_failover(lock: &str) {
    let Some(ns) = shared::node() else { return };
    ns.apply(SERVICE).ok();
    Operator::annotated(lock).replicas(2).install(&ns);
    let first = leader(&ns, lock);
    await_only_endpoint(&ns, &first);

    let history = History::record(&ns);
    ns.kubectl(&format!("delete pod {first}")).ok();
    let second = eventually_some("a failover", || Some(leader(&ns, lock)).filter(|pod| *pod != first));
    await_only_endpoint(&ns, &second);
    let labelled = history.until_now(&ns, is_labelled);
    assert!(labelled.iter().all(|pods| pods.len() <= 1), "{labelled:?}");
}

#[test]
fn the_label_and_a_service_follow_a_lease() {
    follows_a_failover(LEASE);
}

#[test]
fn the_label_and_a_service_follow_a_config_map() {
    follows_a_failover(CONFIG_MAP);
}

#[test]
fn a_label_in_the_wrong_place_is_put_right() {
    let Some(ns) = shared::node() else { return };
    Operator::annotated(LEASE).replicas(2).install(&ns);
    let holder = leader(&ns, LEASE);
    let standby = eventually_some("a standby", || {
        let running = ns.list("pods").into_iter().filter(is_running);
        running.map(|pod| name(&pod)).find(|pod| *pod != holder)
    });
    let await_labelled = |expected: &[&str]| {
        eventually(&format!("the label to be on {expected:?}"), || {
            let labelled = ns.list("pods").into_iter().filter(is_labelled);
            Vec::from_iter(labelled.map(|pod| name(&pod))) == expected
        });
    };
    await_labelled(&[&holder]);

    for change in
        [format!("label pod {standby} rollguard.dev/leader=true"), format!("label pod {holder} rollguard.dev/leader-")]
    {
        ns.kubectl(&change).ok();
        await_labelled(&[&holder]);
    }
    ns.kubectl(&format!("delete {LEASE}")).ok();
    await_labelled(&[]);
}
