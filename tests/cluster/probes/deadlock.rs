//! The deadlock guard, for an operator whose manifest nobody has edited.

use serde_json::Value;

use super::{
    operator::{CONFIG_MAP, DEPLOYMENT, Operator, image, leader},
    pods::{await_rollout, is_ready, name, probe_runs},
};
use crate::harness::{Namespace, assert_mentions, eventually, eventually_some, shared};

#[track_caller]
fn assert_runs_and_leads(ns: &Namespace, image: &str) {
    let pod = ns.get(&format!("pod/{}", leader(ns, CONFIG_MAP)));
    assert_eq!(pod["spec"]["containers"][0]["image"], image);
    assert!(is_ready(&pod));
}

fn max_unavailable(ns: &Namespace) -> Value {
    ns.get(DEPLOYMENT)["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"].take()
}

#[test]
fn a_leader_gated_rollout_finishes_with_no_edit_to_its_manifest() {
    let Some(ns) = shared::node() else { return };
    let operator = Operator::plain(CONFIG_MAP);
    operator.install(&ns);
    await_rollout(&ns, DEPLOYMENT);

    operator.version(2).apply(&ns).ok();
    await_rollout(&ns, DEPLOYMENT);
    assert_runs_and_leads(&ns, &image(2));
    assert_eq!(max_unavailable(&ns), "100%");
}

#[test]
fn without_rollguard_it_deadlocks_and_its_next_update_frees_it() {
    let Some(guarded) = shared::node() else {
        return;
    };
    let ns = guarded.cluster.unguarded_namespace();
    let operator = Operator::plain(CONFIG_MAP);
    operator.install(&ns);
    await_rollout(&ns, DEPLOYMENT);
    let old = leader(&ns, CONFIG_MAP);

    operator.version(2).apply(&ns).ok();
    let new = eventually_some("the new pod", || ns.list("pods").iter().map(name).find(|pod| *pod != old));
    eventually("the new pod to wait for the lock", || probe_runs(&ns, &new, "Readiness", "failed") >= 4);
    assert_runs_and_leads(&ns, &image(1));
    assert_eq!(max_unavailable(&ns), "25%");

    ns.guard();
    let annotate = ns.kubectl("annotate deployment/operator example.com/note=any");
    assert_mentions(&annotate.ok().warning("leader-deadlock"), &["100%"]);
    await_rollout(&ns, DEPLOYMENT);
    assert_eq!(leader(&ns, CONFIG_MAP), new);
}
