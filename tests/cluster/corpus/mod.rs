//! Replays upgrades of public charts with Helm 3 and Helm 4, and holds `rollguard check` against the outcomes.
//!
//! The charts belong to their authors and are not in this repository. `docs/upgrades.md` has the folder's format.

mod remedied;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::chart::Chart;
use crate::harness::{Cluster, DEFAULT_CLASS, Helm, Namespace, Output, Rollguard, Setup, eventually, eventually_some};

const KINDS: &str = "deployments,statefulsets,daemonsets,jobs,services,persistentvolumeclaims";

struct Pair {
    name: String,
    old: String,
    new: String,
    /// The Helms with which it fails on bare Kubernetes, such as `helm3,helm4`, or `-`.
    fails_under: String,
    fails_under_force: bool,
}

/// One upgrade, and what `check --live` said just before it.
struct Upgrade {
    output: Output,
    check_passed: bool,
    specs: BTreeMap<String, Value>,
}

/// The pairs that the environment names.
fn pairs() -> Vec<Pair> {
    let folder = env::var("ROLLGUARD_CORPUS").unwrap();
    let only = env::var("ROLLGUARD_CORPUS_ONLY").unwrap_or_default();
    let read = |file: &str| fs::read_to_string(format!("{folder}/{file}")).unwrap();
    let table = read("pairs.tsv");
    let pairs = table.lines().skip(1).filter(|row| only.split(',').any(|part| row.contains(part))).map(|row| {
        let [old, new, fails_under, force, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (name, fails_under) = (format!("{old} -> {new}"), fails_under.into());
        Pair { name, old: read(old), new: read(new), fails_under, fails_under_force: force != "-" }
    });
    pairs.collect()
}

#[test]
#[ignore = "needs ROLLGUARD_CORPUS"]
fn public_charts_upgrade() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let _rollguard = Rollguard::on(&cluster).start();
    cluster.kubectl("apply -f -").stdin(DEFAULT_CLASS).ok();
    tally(pairs(), |pair| judge(&cluster, pair));
}

#[test]
#[ignore = "needs ROLLGUARD_CORPUS"]
fn failing_charts_upgrade_with_the_remedies() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let _rollguard = Rollguard::on(&cluster).with_remedies().start();
    cluster.kubectl("apply -f -").stdin(&format!("{DEFAULT_CLASS}allowVolumeExpansion: true")).ok();
    tally(pairs().into_iter().filter(|pair| pair.fails_under != "-").collect(), |pair| remedied::judge(&cluster, pair));
}

/// Judges three pairs at a time, prints how many have each outcome, and fails for any fault.
fn tally(pairs: Vec<Pair>, judge: impl Fn(&Pair) -> BTreeSet<&'static str> + Sync) {
    let (pairs, tally) = (Mutex::new(pairs.into_iter()), Mutex::new(BTreeMap::<_, Vec<_>>::new()));
    let work = || {
        while let Some(pair) = { pairs.lock().unwrap().next() } {
            for outcome in judge(&pair) {
                println!("{outcome}: {}", pair.name);
                tally.lock().unwrap().entry(outcome).or_default().push(pair.name.clone());
            }
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));

    let tally = tally.into_inner().unwrap();
    tally.iter().for_each(|(outcome, pairs)| println!("{:4} {outcome}", pairs.len()));
    let faults: Vec<_> = tally.iter().filter(|(outcome, _)| outcome.starts_with("FAULT")).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

fn judge(cluster: &Cluster, pair: &Pair) -> BTreeSet<&'static str> {
    let run = |ns: Namespace, helm, flags| upgrade(&ns, helm, [flags, ""], pair);
    let helms = [Helm::V3, Helm::V4];
    let upgrades = helms.map(|helm| run(cluster.namespace(), helm, ""));
    let passes = upgrades.iter().flatten().all(|upgrade| upgrade.output.succeeded());
    let is_harmless = pair.fails_under == "-";
    let mut outcomes = BTreeSet::from([match (is_harmless, passes) {
        (true, true) => "harmless, and passes",
        (true, false) => "FAULT: harmless, and fails",
        (false, true) => "fails alone, and passes with rollguard",
        (false, false) => "fails alone, and still fails",
    }]);
    if upgrades[1].is_none() {
        outcomes.insert("Helm 4 cannot install it, or finds the new manifests malformed");
    }

    let files = tempfile::tempdir().unwrap();
    let old = files.path().join("old.yaml");
    fs::write(&old, &pair.old).unwrap();
    let offline = cluster.rollguard("check - --old").arg(old).stdin(&pair.new).run();
    assert!(matches!(offline.code, Some(0 | 1)), "{offline}");
    let mut checks = upgrades.iter().flatten().map(|upgrade| upgrade.check_passed).chain([offline.succeeded()]);
    let agrees = checks.all(|passed| passed == passes);
    outcomes.insert(if agrees { "check agrees, with --old and with --live" } else { "FAULT: check disagrees" });

    if is_harmless {
        for (helm, guarded) in helms.into_iter().zip(&upgrades) {
            let alone = run(cluster.unguarded_namespace(), helm, "");
            if alone.map(|it| it.specs).as_ref() != guarded.as_ref().map(|it| &it.specs) {
                outcomes.insert("FAULT: harmless, and changed");
            }
        }
    }
    if pair.fails_under_force && passes {
        let forced = run(cluster.namespace(), Helm::V3, "--force").unwrap().output;
        outcomes.insert(match (is_harmless, forced.succeeded()) {
            (true, true) => "fails alone only under --force, and passes with rollguard",
            (true, false) => "FAULT: still fails under --force",
            (false, true) => "fails alone, and passes with rollguard under --force too",
            (false, false) => "fails alone, and passes with rollguard only without --force",
        });
    }
    outcomes
}

/// `None` if this Helm cannot send the manifests to any cluster.
fn upgrade(ns: &Namespace, helm: Helm, [flags, check_flags]: [&str; 2], pair: &Pair) -> Option<Upgrade> {
    let is_malformed =
        |output: &Output| matches!(helm, Helm::V4) && output.stderr.contains("failed to create typed patch object");
    eventually("the service account", || ns.exists("serviceaccount/default"));
    let install = ns.helm(helm, "install").args(Chart::of(&pair.old).release("rel")).run();
    if is_malformed(&install) {
        return None;
    }
    install.ok();
    bind_claims(ns);
    let check = ns.rollguard("check --live -").words(check_flags).stdin(&pair.new).run();
    assert!(matches!(check.code, Some(0 | 1)), "{check}");
    let chart = Chart::of(&pair.new);
    let output = eventually_some("an upgrade that no controller's write overtakes", || {
        let output = ns.helm(helm, &format!("upgrade {flags}")).args(chart.release("rel")).run();
        (!output.is_conflict()).then_some(output)
    });
    if !output.succeeded() || !check.succeeded() {
        let error = output.stderr.lines().find(|line| line.starts_with("Error")).unwrap_or("passes");
        println!("  {} {helm:?} {flags}, check {:?}: {error:.400}", pair.name, check.code);
    }
    (!is_malformed(&output)).then(|| Upgrade { output, check_passed: check.succeeded(), specs: specs(ns) })
}

/// Gives each of the release's own claims a volume.
fn bind_claims(ns: &Namespace) {
    for claim in ns.list("persistentvolumeclaims -l app.kubernetes.io/managed-by=Helm") {
        if claim["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string() {
            ns.bind_claim(claim["metadata"]["name"].as_str().unwrap());
        }
    }
}

/// The labels and the spec of each object of the release, without what is allocated and what rollguard injects.
fn specs(ns: &Namespace) -> BTreeMap<String, Value> {
    let objects =
        ns.list(KINDS).into_iter().filter(|it| it["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string());
    let spec = |mut object: Value| {
        let allocated = json!({"clusterIP": null, "clusterIPs": null, "healthCheckNodePort": null, "volumeName": null});
        json_patch::merge(&mut object["spec"], &allocated);
        for port in object["spec"]["ports"].as_array_mut().into_iter().flatten() {
            port["nodePort"].take();
        }
        let template = &mut object["spec"]["template"];
        if let Some(record) = template["metadata"]["annotations"]["rollguard.dev/injected-readiness"].take().as_str() {
            let mut containers = template["spec"]["containers"].as_array_mut().unwrap().iter_mut();
            let probed = containers.find(|it| record.split('=').next() == it["name"].as_str());
            json_patch::merge(probed.unwrap(), &json!({"readinessProbe": null}));
        }
        let meta = &object["metadata"];
        let kept = json!([meta["labels"], meta["annotations"]["rollguard.dev/repaired"], object["spec"]]);
        let text = kept.to_string().replace(meta["uid"].as_str().unwrap(), "UID");
        (format!("{}/{}", object["kind"], meta["name"]), serde_json::from_str(&text).unwrap())
    };
    objects.map(spec).collect()
}
