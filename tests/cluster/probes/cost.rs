//! What one run of a probe costs the application's container. docs/leader-probes.md has the command.

use std::time::Duration;

use super::{
    operator::{DEPLOYMENT, LEASE, Operator, leader},
    pods::{await_rollout, exec, name},
};
use crate::harness::{Namespace, shared};

const RUNS: u32 = 200;
const TIME_GOAL: Duration = Duration::from_millis(30);
const MEMORY_GOAL_KIB: u64 = 10 * 1024;

/// The mean time of a run, and the peak resident memory of any process in any run.
fn measure(ns: &Namespace, pod: &str, probe: &str, says: &str) -> (Duration, u64) {
    let probe = format!("/.rollguard/rollguard probe {probe}");
    // A probe that gave up early would look cheap.
    let script = format!("for run in $(seq {RUNS}); do {probe} 2>&1; done");
    let timed = exec(ns, pod, "time -f %e,%M sh -c").arg(script).ok();
    assert_eq!(timed.stdout.matches(says).count(), RUNS as usize, "{timed}");

    let figures = timed.stderr.lines().last().unwrap();
    let (seconds, kib) = figures.split_once(',').unwrap();
    let total = Duration::from_secs_f64(seconds.parse().unwrap());
    (total / RUNS, kib.parse::<u64>().unwrap() / overcount(ns, pod))
}

/// Some builds of busybox take the kernel's KiB for pages, and report four times the memory.
fn overcount(ns: &Namespace, pod: &str) -> u64 {
    let timed = exec(ns, pod, "time -f %M dd if=/dev/zero of=/dev/null bs=32M count=1").ok();
    timed.stderr.lines().last().unwrap().parse::<u64>().unwrap() / (32 * 1024)
}

#[test]
#[ignore = "a benchmark, for a release build on a quiet machine"]
fn one_run_of_each_probe() {
    let Some(ns) = shared::node() else { return };
    Operator::annotated(LEASE).replicas(2).install(&ns);
    await_rollout(&ns, DEPLOYMENT);
    let holder = leader(&ns, LEASE);
    let pods = ns.list("pods");
    let standby = pods.iter().map(name).find(|pod| *pod != holder).unwrap();

    let ready = format!("ready --lock {LEASE} -- stat /tmp/operator-sdk-ready");
    let alive = format!("alive --lock {LEASE}");
    let costs = [
        ("ready, leader", &holder, &ready, "original probe passed"),
        ("ready, standby", &standby, &ready, "standing by while"),
        ("alive, leader", &holder, &alive, "this pod holds"),
    ]
    .map(|(title, pod, probe, says)| {
        let (time, kib) = measure(&ns, pod, probe, says);
        println!("{title:<15} {time:>8.1?} {:>5.1} MiB", kib as f64 / 1024.0);
        (time, kib)
    });
    for (time, kib) in costs {
        assert!(time <= TIME_GOAL && kib <= MEMORY_GOAL_KIB, "over the goal");
    }
}
