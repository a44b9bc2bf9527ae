//! The public names that only show with a cluster: the metrics, and the reports of `status` and `audit`.

use std::collections::BTreeSet;

use serde_json::json;

use super::fields::fields;
use super::golden::Golden;
use super::lists::{assert_kept, gone};
use crate::harness::{Namespace, eventually, shared};
use crate::order::{await_condition, manifest};

/// An upgrade with a member that soaks, one at a partition, one that is paused and one that is held.
fn stall(ns: &Namespace) {
    let send = |version| ns.apply(&include_str!("stalled.yaml").replace("VERSION", version)).ok();
    send("1.0.0");
    eventually("the first pods", || ns.list("pods").len() == 4);
    ns.patch("deployment/index", json!({"spec": {"paused": true}})).ok();
    let stages = json!([{"components": ["cache", "store", "index"], "soak": "1h"}, {"components": ["gateway"]}]);
    ns.apply(&manifest(&[], json!({"stages": stages, "whenEarly": "Hold", "stallAfter": "1s"})).to_string()).ok();
    await_condition(ns, "Stalled");
    send("2.0.0");
}

/// Some names show only once the upgrade has come to rest, so this looks until it has seen them all.
#[track_caller]
fn await_kept(list: &str, look: impl Fn() -> BTreeSet<String>) {
    let (mut seen, mut said) = (BTreeSet::new(), Vec::new());
    eventually(&format!("the released names in {list}, of which the missing ones are printed above"), || {
        seen.extend(look());
        let missing = gone(list, |line| seen.contains(line));
        if missing != said {
            eprintln!("still missing: {missing:#?}");
            said = missing;
        }
        said.is_empty()
    });
}

/// Each sample's name, and `NAME{LABEL}` for each of its labels.
fn metric_names(exposition: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for sample in exposition.lines().filter(|line| !line.starts_with('#')) {
        let (name, rest) = sample.split_once(['{', ' ']).unwrap();
        let labels = rest.split("\",").filter_map(|pair| pair.split_once("=\""));
        names.extend(labels.map(|(label, _)| format!("{name}{{{label}}}")));
        names.insert(name.into());
    }
    names
}

#[test]
fn metrics_and_their_labels_are_kept() {
    let Some(ns) = shared::control_plane() else { return };
    stall(&ns);
    await_kept("metrics", || metric_names(&shared::rollguard(&ns).scrape(0)));
}

#[test]
fn the_fields_of_status_are_kept() {
    let Some(ns) = shared::control_plane() else { return };
    stall(&ns);
    await_kept("status-json", || fields(&ns.rollguard("status shop --output json").json()));
    assert_eq!(ns.rollguard("wait shop --timeout 1s").fails(&["shop"]).code, Some(1));
}

#[test]
fn the_fields_of_audit_are_kept() {
    let Some(guarded) = shared::control_plane() else { return };
    let ns = guarded.cluster.unguarded_namespace();
    // It relies on repairs, and its claim template has a version label, which is a hazard.
    Golden::read("objects/repaired").create(&ns);
    let audit = ns.rollguard("audit --output json").run();
    let today = fields(&audit.json());
    assert_kept("audit-json", |line| today.contains(line));
    assert_eq!(audit.code, Some(1), "{audit}");
}
