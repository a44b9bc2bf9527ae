//! The Event for a pod that keeps failing an injected probe.

use serde_json::{Value, json};

use super::{Sim, annotated, app, with};

/// Creates the workload, and gives it a pod whose container started just now.
pub fn start(workload: Value, change: &str) -> Sim {
    let mut sim = Sim::new();
    sim.send(workload);
    run_pod(&mut sim, "h1", change);
    sim
}

fn run_pod(sim: &mut Sim, revision: &str, change: &str) {
    let status = json!({"name": "main", "ready": false, "state": {"running": {"startedAt": sim.now.to_string()}}});
    let owner = json!({"kind": "ReplicaSet", "name": format!("app-{revision}"), "controller": true});
    let mut pod = with(sim.template("app"), "{kind: Pod, metadata: {name: app-0}}");
    pod["metadata"]["labels"]["pod-template-hash"] = revision.into();
    pod["metadata"]["ownerReferences"] = json!([owner]);
    pod["status"] = json!({"containerStatuses": [with(status, change)]});
    sim.put(pod);
}

fn events_after(sim: &mut Sim, seconds: i64) -> usize {
    (0..3).for_each(|_| sim.turn());
    sim.pass(seconds);
    (0..3).for_each(|_| sim.turn());
    sim.controller.events.len()
}

pub fn probed() -> Value {
    app("Deployment", "livenessProbe: {httpGet: {port: 80}}")
}

#[test]
fn it_comes_after_a_minute_and_is_repeated_while_the_failure_lasts() {
    let mut sim = start(probed(), "{}");
    assert_eq!([58, 2, 1700, 100].map(|seconds| events_after(&mut sim, seconds)), [0, 1, 1, 2]);
    assert_eq!(
        sim.controller.events[0],
        "InjectedProbeFailing: pod app-0 is running, but has failed the readiness probe tcp:80 that rollguard added to main \
         since 2030-01-01T00:00:00Z; if it is healthy, remove the probe with `kubectl patch deployment app -n zoo -p \
         '{\"spec\":{\"template\":{\"metadata\":{\"annotations\":{\"rollguard.dev/readiness\":\"off\"}}}}}'`"
    );
    run_pod(&mut sim, "h2", "{}");
    assert_eq!(events_after(&mut sim, 60), 3);
    run_pod(&mut sim, "h2", "ready: true");
    assert_eq!(events_after(&mut sim, 3600), 3);
}

#[test]
fn other_troubles_are_not_blamed_on_rollguard() {
    let own = app("Deployment", "readinessProbe: {httpGet: {port: 80}}");
    let crashing = "state: {running: null, waiting: {reason: CrashLoopBackOff}}";
    for (workload, change) in
        [(own, "{}"), (probed(), crashing), (probed(), "started: false"), (probed(), "ready: true")]
    {
        assert_eq!(events_after(&mut start(workload, change), 600), 0, "{change}");
    }
}

#[test]
fn a_wrapped_probe_is_reported_after_its_own_delay() {
    let slow = app("Deployment", "readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 90}");
    let mut sim = start(annotated(slow, "leader-lock", "lease/op"), "{}");
    assert_eq!([118, 2].map(|seconds| events_after(&mut sim, seconds)), [0, 1]);
    assert!(sim.controller.events[0].contains("that rollguard wrapped"), "{:?}", sim.controller.events);
}

#[test]
fn it_outlasts_a_failed_write_and_a_restart() {
    let mut sim = start(probed(), "{}");
    sim.controller.writes_fail = true;
    assert_eq!(events_after(&mut sim, 60), 0);
    sim.controller.writes_fail = false;
    assert_eq!(events_after(&mut sim, 5), 1);
    sim.restart();
    assert_eq!(events_after(&mut sim, 0), 1);
}
