//! Readiness that accepts a standby.

use serde_json::json;

use super::{
    operator::{CONFIG_MAP, DEPLOYMENT, LEASE, Operator, image, leader},
    pods::{History, await_probe_failure, await_rollout, exec, is_ready, name, restarts},
};
use crate::harness::{Namespace, assert_mentions, eventually, eventually_some, shared};

/// A namespace that admits only `restricted` pods that state their requests and limits.
fn strict_namespace() -> Option<Namespace> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let ns = shared::node()?.cluster.labelled_namespace(labels);
    let hard = "requests.cpu=9,requests.memory=9Gi,limits.cpu=9,limits.memory=9Gi";
    ns.kubectl(&format!("create quota all --hard {hard}")).ok();
    Some(ns)
}

fn rolls_out_with_a_ready_pod_throughout(lock: &str, replicas: usize) {
    let Some(ns) = strict_namespace() else { return };
    let operator = Operator::annotated(lock).replicas(replicas);
    operator.install(&ns);
    await_rollout(&ns, DEPLOYMENT);

    // Longer than it takes the probe to fail twice, so that a gap at the handover would show.
    let upgraded = operator.version(2).env("WARM_UP", "8");
    let history = History::record(&ns);
    upgraded.apply(&ns).ok().silent();
    await_rollout(&ns, DEPLOYMENT);
    let leader = living_leader(&ns, lock);
    eventually("the new leader to warm up", || {
        let stat = exec(&ns, &leader, "stat /tmp/operator-sdk-ready");
        stat.run().succeeded()
    });

    let ready = history.until_now(&ns, is_ready);
    assert!(ready.iter().all(|pods| !pods.is_empty()), "{ready:?}");
    let strategy = &ns.get(DEPLOYMENT)["spec"]["strategy"];
    assert_eq!(strategy["rollingUpdate"]["maxUnavailable"], "25%");
    for pod in ns.list("pods") {
        assert_eq!(pod["spec"]["containers"][0]["image"], image(2));
        assert_eq!(restarts(&pod), 0);
    }
}

/// A ConfigMap lock names its old owner until the garbage collector gets to it.
fn living_leader(ns: &Namespace, lock: &str) -> String {
    eventually_some("a leader that exists", || Some(leader(ns, lock)).filter(|pod| ns.exists(&format!("pod/{pod}"))))
}

#[test]
fn one_replica_rolls_out_behind_a_lease() {
    rolls_out_with_a_ready_pod_throughout(LEASE, 1);
}

#[test]
fn three_replicas_roll_out_behind_a_lease() {
    rolls_out_with_a_ready_pod_throughout(LEASE, 3);
}

#[test]
fn one_replica_rolls_out_behind_a_config_map() {
    rolls_out_with_a_ready_pod_throughout(CONFIG_MAP, 1);
}

#[test]
fn three_replicas_roll_out_behind_a_config_map() {
    rolls_out_with_a_ready_pod_throughout(CONFIG_MAP, 3);
}

fn a_crashing_image_leaves_the_leader(operator: Operator, lock: &str) {
    let Some(ns) = shared::node() else { return };
    operator.install(&ns);
    await_rollout(&ns, DEPLOYMENT);
    let old = leader(&ns, lock);

    let history = History::record(&ns);
    operator.version(2).env("CRASH_AFTER", "7").apply(&ns).ok();
    await_probe_failure(&ns, &["of the 10 s that a standby needs"]);
    // By the end of its second life, the pod is well over 10 s old.
    eventually("a second crash", || {
        ns.list("pods").iter().any(|pod| {
            let state = &pod["status"]["containerStatuses"][0]["state"];
            restarts(pod) > 1 || restarts(pod) == 1 && state["running"].is_null()
        })
    });

    let ready = history.until_now(&ns, is_ready);
    let only_the_old = |pods| Vec::from_iter(pods) == [&old];
    assert!(ready.iter().all(only_the_old), "{ready:?}");
    assert_eq!(leader(&ns, lock), old);
}

#[test]
fn an_image_that_crashes_at_start_never_replaces_the_leader() {
    a_crashing_image_leaves_the_leader(Operator::annotated(LEASE), LEASE);
}

#[test]
fn nor_does_it_when_pid_1_outlives_the_container() {
    let operator = Operator::annotated(CONFIG_MAP).pod_field("shareProcessNamespace", json!(true));
    a_crashing_image_leaves_the_leader(operator, CONFIG_MAP);
}

#[test]
fn a_standby_that_cannot_read_the_lock_falls_back_and_says_why() {
    let Some(ns) = shared::node() else { return };
    let operator = Operator::annotated(CONFIG_MAP).stateful().replicas(2);
    operator.install(&ns);
    await_rollout(&ns, "statefulset/operator");

    // An original that hangs on a standby must not time the wrapper out, or be left behind.
    let wrapper = format!("/.rollguard/rollguard probe ready --lock {CONFIG_MAP} -- sleep 4321");
    let said = exec(&ns, "operator-1", &wrapper).ok().stderr;
    assert_mentions(&said, &["standing by while operator-0 holds"]);
    let processes = exec(&ns, "operator-1", "ps").ok().stdout;
    assert!(!processes.contains("sleep 4321"), "{processes}");

    ns.kubectl("delete rolebinding operator").ok();
    await_probe_failure(&ns, &["cannot be read", "is forbidden", "(403)"]);
    eventually("only the leader to be Ready", || {
        let ready = ns.list("pods").into_iter().filter(is_ready);
        ready.map(|pod| name(&pod)).eq(["operator-0"])
    });
}

#[test]
fn a_malformed_lock_is_refused_with_the_accepted_forms() {
    let Some(ns) = shared::control_plane() else {
        return;
    };
    let denial = Operator::annotated("secret/lock").apply(&ns).denied();
    assert_mentions(&denial, &["secret/lock", "lease/NAME", "configmap/NAME"]);
}
