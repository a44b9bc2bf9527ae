//! What one run of a probe costs the application's container. docs/leader-probes.md has the command.

use std::time::Duration;

use super::{
    operator::{DEPLOYMENT, LEASE, Operator, leader},
    pods::{await_rollout, exec, name},
};
use crate::harness::{Namespace, eventually, shared};

const RUNS: u32 = 200;
const TIME_GOAL: Duration = Duration::from_millis(30);
const MEMORY_GOAL_KIB: u64 = 10 * 1024;

/// Starts an HTTP server on port 8080 and a gRPC one on 9090. The second plays back HTTP/2 frames once the request has
/// begun: its settings, the headers, a health status of `$1`, and the trailers.
const SERVERS: &str = r#"
cd /tmp
echo ok > ok
httpd -p 8080 -h /tmp
{
  printf '\0\0\0\4\0\0\0\0\0'
  printf '\0\0\24\1\4\0\0\0\1\210\17\20\20application/grpc'
  printf '\0\0\7\0\0\0\0\0\1\0\0\0\0\2\10\'"$1"
  printf '\0\0\17\1\5\0\0\0\1\0\13grpc-status\0010'
} > frames
nc -ll -p 9090 -e sh -c 'head -c 100 > /dev/null; cat frames; exec cat > /dev/null' < /dev/null > /dev/null 2>&1 &
"#;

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
    for (pod, health) in [(&holder, "1"), (&standby, "2")] {
        exec(&ns, pod, "sh -c").arg(SERVERS).words("sh").arg(health).ok();
        eventually("the gRPC server", || exec(&ns, pod, "netstat -ltn").ok().stdout.contains(":9090 "));
    }
    let network = |port, handler: &str| format!("ready --lock {LEASE} --port {port} --timeout 1 --handler '{handler}'");
    let http = |path| network("8080", &format!(r#"{{"httpGet":{{"path":"{path}"}}}}"#));
    // busybox serves no TLS, so the API server stands in, over HTTP/2. The pod's shell fills in its address.
    let https = |path| {
        let handler =
            format!(r#"{{"httpGet":{{"scheme":"HTTPS","host":"'$KUBERNETES_SERVICE_HOST'","path":"{path}"}}}}"#);
        network("$KUBERNETES_SERVICE_PORT", &handler)
    };
    let grpc = network("9090", r#"{"grpc":{}}"#);
    let costs = [
        ("ready, leader", &holder, &ready, "original probe passed"),
        ("ready, standby", &standby, &ready, "standing by while"),
        ("alive, leader", &holder, &alive, "this pod holds"),
        ("HTTP, leader", &holder, &http("/ok"), "original probe passed"),
        ("HTTP, standby", &standby, &http("/missing"), "standing by while"),
        ("HTTPS, leader", &holder, &https("/version"), "original probe passed"),
        ("HTTPS, standby", &standby, &https("/missing"), "standing by while"),
        ("gRPC, leader", &holder, &grpc, "original probe passed"),
        ("gRPC, standby", &standby, &grpc, "standing by while"),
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
