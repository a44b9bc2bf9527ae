//! The deadlock guard, for an operator whose manifest nobody has edited.

use serde_json::{Value, json};

use super::{
    operator::{CONFIG_MAP, DEPLOYMENT, Operator, image, leader},
    pods::{await_rollout, is_ready, name, probe_runs},
    web::{WEB, declaring, release, with},
};
use crate::harness::{Helm, Namespace, assert_mentions, eventually, eventually_some, shared};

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

#[test]
fn the_update_that_will_hang_on_a_claim_is_warned_and_its_advice_lasts_under_helm() {
    let Some(guarded) = shared::control_plane() else { return };
    if guarded.cluster.minor_version() < 29 {
        return;
    }
    let spec = json!({"accessModes": ["ReadWriteOncePod"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
    let revision = |number: u8| {
        let mut server = with(declaring(8080), "args", json!([number.to_string()]));
        server["spec"]["template"]["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
        server
    };
    for helm in [Helm::V3, Helm::V4] {
        let ns = guarded.cluster.unguarded_namespace();
        ns.apply(&claim.to_string()).ok();
        release(helm, &ns, &revision(1));
        ns.guard();
        eventually("rollguard to see the claim", || {
            ns.apply(&revision(2).to_string()).arg("--dry-run=server").ok().stderr.contains("[surge-deadlock]")
        });
        ns.kubectl("annotate deployment/web example.com/note=any").ok().silent();

        let warning = release(helm, &ns, &revision(2)).stderr;
        assert_mentions(&warning, &["will deadlock", "[surge-deadlock]"]);
        ns.cluster.run_commands(&warning);

        assert!(!release(helm, &ns, &revision(3)).stderr.contains("deadlock"));
        assert_eq!(ns.get(WEB)["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"], 1);
    }
}
