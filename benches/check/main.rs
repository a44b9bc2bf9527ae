//! Time and peak memory of `rollguard check` as releases grow: `cargo bench --bench check`.
//!
//! An instance has four manifests: an ordered Deployment and StatefulSet, and their Services. They are
//! checked as a first install and as an upgrade, which reads twice as many documents. Every upgrade
//! holds the Deployment, and repairs a label of the StatefulSet's claim.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];
const RUNS: usize = 3;
const INSTANCES_PER_NAMESPACE: usize = 25;

const ORDER: &str = "\
apiVersion: rollguard.dev/v1alpha1
kind: ClusterUpgradeOrder
metadata: {name: shop}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: shop}}
  whenEarly: Hold
  stages: [{components: [store]}, {components: [web]}]
";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    println!("| Manifests | Checked as | Seconds | Peak MiB | µs a manifest |\n|---|---|---|---|---|");
    for manifests in SIZES {
        fs::write(folder.path().join("old.yaml"), ORDER.to_owned() + &release(manifests, "1.4.0")).unwrap();
        fs::write(folder.path().join("new.yaml"), release(manifests, "1.5.0")).unwrap();
        let install = json!({"created": manifests, "denied": 0});
        let upgrade = json!({"updated": manifests, "held": manifests / 4, "repaired": manifests / 4});
        for (title, old, expected) in
            [("An install", &[][..], install), ("An upgrade", &["--old", "old.yaml"], upgrade)]
        {
            let mut runs: Vec<_> = (0..RUNS).map(|_| check(folder.path(), old, &expected)).collect();
            runs.sort();
            let (time, peak_kib) = runs[RUNS / 2];
            let (seconds, peak) = (time.as_secs_f64(), peak_kib / 1024);
            println!("| {manifests} | {title} | {seconds:.2} | {peak} | {:.0} |", seconds * 1e6 / manifests as f64);
        }
    }
}

/// The time from start to exit, and the peak resident memory in KiB (Linux only, else 0).
fn check(folder: &Path, old: &[&str], expected: &Value) -> (Duration, u64) {
    let started = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_rollguard"))
        .args(["check", "new.yaml", "--output", "json"])
        .args(old)
        .current_dir(folder)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // The report is longer than a pipe holds, so after its first byte the process is still there to ask.
    let (mut stdout, mut report) = (child.stdout.take().unwrap(), vec![0]);
    stdout.read_exact(&mut report).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    stdout.read_to_end(&mut report).unwrap();
    assert!(child.wait().unwrap().success());
    let time = started.elapsed();

    let summary = &serde_json::from_slice::<Value>(&report).unwrap()["summary"];
    for (count, expected) in expected.as_object().unwrap() {
        assert_eq!(&summary[count], expected, "{count}");
    }
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    (time, peak.unwrap_or(0))
}

fn release(manifests: usize, version: &str) -> String {
    let instance = |index: usize| {
        include_str!("instance.yaml")
            .replace("INSTANCE", &format!("shop-{index}"))
            .replace("NAMESPACE", &format!("team-{}", index / INSTANCES_PER_NAMESPACE))
            .replace("VERSION", version)
    };
    (0..manifests / 4).map(instance).collect()
}
