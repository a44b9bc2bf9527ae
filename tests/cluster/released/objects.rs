//! Captured objects one at a time, where no pod runs.

use serde_json::{Value, json};

use super::golden::{Golden, assert_unchanged};
use crate::harness::{eventually_some, shared};

fn object(name: &str) -> Golden {
    Golden::read(&format!("objects/{name}"))
}

#[test]
fn records_of_repairs_and_probes_are_reported_and_outlive_a_replace() {
    let Some(guarded) = shared::control_plane() else { return };
    // Some of these share a name, so they come in two namespaces.
    let batches = [
        &[
            ("deadlock-guard", "leader-deadlock"),
            ("injected-leader-probes-lease", "leader-probes"),
            ("injected-readiness-http", "readiness-probe"),
            ("injected-readiness-grpc", "readiness-probe"),
            ("injected-readiness-tcp", "readiness-probe"),
        ][..],
        &[("injected-leader-probes-configmap", "leader-probes"), ("repaired", "claim-metadata")],
    ];
    for batch in batches {
        let ns = guarded.cluster.unguarded_namespace();
        let stored: Vec<_> = batch.iter().map(|(name, _)| object(name).create(&ns)).collect();
        ns.guard();

        let audit = ns.rollguard("audit --relying --output json").json();
        for ((name, rule), before) in batch.iter().zip(stored) {
            let mut findings = audit["findings"].as_array().unwrap().iter();
            let is_its = |finding: &Value| finding["name"] == before["metadata"]["name"] && finding["rule"] == *rule;
            assert!(findings.any(is_its), "{name} is missing from {audit:#}");
            assert_unchanged(&ns.replace(&object(name).manifest()).ok().json(), &before);
        }
    }
}

#[test]
fn a_hold_whose_order_is_gone_ends_with_the_users_own_value() {
    const PARTITION: &str = "/spec/updateStrategy/rollingUpdate/partition";
    let Some(guarded) = shared::control_plane() else { return };
    // The webhook would drop a hold from a create. Here the controller has only the record to go by.
    let ns = guarded.cluster.unguarded_namespace();
    for (name, field, own) in [
        ("held-deployment", "/spec/paused", None),
        ("held-deployment-paused-version", "/spec/paused", Some(json!(true))),
        // Its user set no `rollingUpdate`, so none is left behind for the API server to fill in.
        ("held-statefulset", "/spec/updateStrategy/rollingUpdate", None),
        ("held-statefulset-partition-0", PARTITION, Some(json!(0))),
        ("held-statefulset-partition", PARTITION, Some(json!(1))),
    ] {
        let golden = object(name);
        golden.create(&ns);
        let released = eventually_some(&format!("the release of {name}"), || {
            Some(ns.get(&golden.name())).filter(|live| live["metadata"]["annotations"]["rollguard.dev/held"].is_null())
        });
        assert_eq!(released.pointer(field), own.as_ref(), "{name}");
    }
}

#[test]
fn orders_are_admitted_and_lose_no_field() {
    let Some(ns) = shared::control_plane() else { return };
    for name in ["order-mid-upgrade", "order-stalled", "cluster-order-soaking"] {
        let golden = object(name);
        // A later release may add a field with a default, so only what was captured is compared.
        let mut spec = golden.create(&ns)["spec"].take();
        let stored = spec.clone();
        json_patch::merge(&mut spec, &golden.0["spec"]);
        assert_eq!(stored, spec, "{name}");
        assert_eq!(golden.restore_status(&ns), golden.0["status"], "{name}");
        ns.kubectl("delete").arg(golden.name()).ok();
    }
}
