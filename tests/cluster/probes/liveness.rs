//! The liveness probe that catches a stuck leader, and nobody else.

use super::{
    operator::{DEPLOYMENT, LEASE, Operator, leader},
    pods::{await_probe_failure, await_rollout, exec, is_running, name, probe_runs, restarts},
};
use crate::harness::{Namespace, Rollguard, Setup, assert_mentions, eventually, shared};

/// What the liveness probe of `pod` says as it passes.
#[track_caller]
fn alive(ns: &Namespace, pod: &str) -> String {
    let probe = format!("/.rollguard/rollguard probe alive --lock {LEASE}");
    exec(ns, pod, &probe).ok().stderr
}

/// Waits until the kubelet has run the liveness probe of each pod `runs` more times. None may fail.
#[track_caller]
fn await_passes(ns: &Namespace, pods: &[String], runs: u64) {
    let count = |pod, result| probe_runs(ns, pod, "Liveness", result);
    let before = Vec::from_iter(pods.iter().map(|pod| count(pod, "successful")));
    for (pod, before) in pods.iter().zip(before) {
        eventually("the liveness probe to run", || {
            assert_eq!(count(pod, "failed"), 0, "{pod} failed its liveness probe");
            count(pod, "successful") >= before + runs
        });
    }
}

#[test]
fn a_holder_that_stops_renewing_is_restarted_and_standbys_are_not() {
    let Some(ns) = shared::node() else { return };
    Operator::annotated(LEASE).replicas(2).install(&ns);
    let holder = leader(&ns, LEASE);
    eventually("the holder to run", || is_running(&ns.get(&format!("pod/{holder}"))));

    exec(&ns, &holder, "touch /tmp/stuck").ok();
    await_probe_failure(&ns, &["Liveness", "this pod holds", "last renewed it"]);
    eventually("the restart", || restarts(&ns.get(&format!("pod/{holder}"))) == 1);

    let pods = ns.list("pods");
    let standby = pods.iter().find(|pod| name(pod) != holder).unwrap();
    assert_eq!(restarts(standby), 0);
    assert_eq!(probe_runs(&ns, &name(standby), "Liveness", "failed"), 0);
    assert!(probe_runs(&ns, &name(standby), "Liveness", "successful") >= 3);

    // The Lease still names the pod, but its new container cannot be blamed for that.
    assert_eq!(leader(&ns, LEASE), holder);
    assert_mentions(&alive(&ns, &holder), &["before this container started"]);
}

#[test]
fn nobody_is_restarted_while_the_api_server_is_frozen_or_down() {
    let Some(cluster) = Setup::node().start() else {
        return;
    };
    let _rollguard = Rollguard::on(&cluster).start();
    let ns = cluster.namespace();
    let operator = Operator::annotated(LEASE).replicas(2);
    operator.env("SLOW_TO_RECONNECT", "1").install(&ns);
    await_rollout(&ns, DEPLOYMENT);
    let holder = leader(&ns, LEASE);
    let pods = Vec::from_iter(ns.list("pods").iter().map(name));

    cluster.freeze_api_server();
    await_passes(&ns, &pods, 3);
    cluster.stop_api_server();
    await_passes(&ns, &pods, 2);
    cluster.restart_api_server();

    // The Lease has long expired, and its holder has not found its way back yet.
    eventually("the probe to reach the API server", || alive(&ns, &holder).contains("has only just come back"));
    await_passes(&ns, &pods, 1);
    exec(&ns, &holder, "rm /tmp/stuck").ok();
    eventually("a renewal", || alive(&ns, &holder).contains("this pod holds"));
    assert_eq!(Vec::from_iter(ns.list("pods").iter().map(restarts)), [0, 0]);
}
