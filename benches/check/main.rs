//! Time and peak memory of `rollguard check` as releases grow: `cargo bench --bench check`.
//!
//! Each manifest is an update, so twice as many documents are read. An instance has four: an
//! ordered Deployment and StatefulSet, and their Services. Every upgrade holds the Deployment, and
//! repairs a label of the StatefulSet's claim.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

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
    println!(
        "{:>9} {:>9} {:>9} {:>9} {:>14} {:>15}",
        "manifests", "input MiB", "seconds", "peak MiB", "µs a manifest", "KiB a manifest"
    );
    for manifests in SIZES {
        let (old, new) = (ORDER.to_owned() + &release(manifests, "1.4.0"), release(manifests, "1.5.0"));
        let input = (old.len() + new.len()) as f64 / f64::from(1 << 20);
        fs::write(folder.path().join("old.yaml"), old).unwrap();
        fs::write(folder.path().join("new.yaml"), new).unwrap();

        let mut runs: Vec<_> = (0..RUNS).map(|_| check(folder.path(), manifests)).collect();
        runs.sort();
        let (time, peak_kib) = runs[RUNS / 2];
        let (seconds, peak_kib, count) = (time.as_secs_f64(), peak_kib as f64, manifests as f64);
        let (peak, micros, kib) = (peak_kib / 1024.0, seconds * 1e6 / count, peak_kib / count);
        println!("{manifests:>9} {input:>9.1} {seconds:>9.2} {peak:>9.0} {micros:>14.0} {kib:>15.1}");
    }
}

/// The time from start to exit, and the peak resident memory in KiB (Linux only, else 0).
fn check(folder: &Path, manifests: usize) -> (Duration, u64) {
    let started = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_rollguard"))
        .args(["check", "--old", "old.yaml", "new.yaml", "--output", "json"])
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
    assert_eq!(
        [&summary["updated"], &summary["held"], &summary["repaired"]],
        [manifests, manifests / 4, manifests / 4]
    );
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
