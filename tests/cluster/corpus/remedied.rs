//! One pair with every remedy on. No pod runs, so the test ends the Jobs and plays the storage driver.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Pair, upgrade};
use crate::chart::Chart;
use crate::harness::{Cluster, Helm, Namespace, eventually};
use crate::remedies::{has, tend_volumes};

pub(super) fn judge(cluster: &Cluster, pair: &Pair) -> BTreeSet<&'static str> {
    let (mut outcomes, mut passes, mut checks) = (BTreeSet::new(), true, Vec::new());
    for helm in [Helm::V3, Helm::V4] {
        let ns = cluster.namespace();
        let Some(upgrade) = upgrade(&ns, helm, ["", "--config remedies.yaml"], pair) else { continue };
        passes &= upgrade.output.succeeded();
        checks.push(upgrade.check_passed);
        if !upgrade.output.succeeded() {
            continue;
        }
        outcomes.extend(upgrade.output.stderr.contains(": scheduled ").then_some("needs a remedy"));
        finish_remedies(&ns);
        outcomes.extend(compare(&ns, pair));
        let again = ns.helm(helm, "upgrade").args(Chart::of(&pair.new).release("rel")).run();
        if !again.succeeded() || again.stderr.contains(": scheduled ") {
            println!("  {again}");
            outcomes.insert("FAULT: the next upgrade finds something amiss");
        }
    }
    outcomes.extend(checks.contains(&!passes).then_some("FAULT: check disagrees"));
    outcomes.insert(if passes { "passes" } else { "still fails" });
    outcomes
}

fn finish_remedies(ns: &Namespace) {
    eventually("every workload to be re-created", || {
        let journals = ns.list("remedyjournals");
        for journal in journals
            .iter()
            .filter(|journal| journal["spec"]["message"].to_string().contains("the old Job has yet to end"))
        {
            let time = "2030-01-01T00:00:00Z";
            let conditions = ["FailureTarget", "Failed"]
                .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": time}));
            let status = json!({"status": {"conditions": conditions, "active": 0, "ready": 0, "terminating": 0}});
            let job = format!("job/{}", journal["spec"]["name"].as_str().unwrap());
            ns.patch(&job, status).arg("--subresource=status").run();
        }
        if journals.iter().any(|journal| journal["spec"]["remedies"].to_string().contains("grow")) {
            tend_volumes(ns);
        }
        let is_pending = |it: &Value| it["metadata"]["annotations"]["rollguard.dev/remedy"].is_string();
        // A remedy that waits for pods to be Ready is as far as it can come here.
        let waits_for_pods =
            |it: &Value| it["spec"]["phase"] == "Finishing" && it["spec"]["message"].to_string().contains("pod");
        journals.iter().all(waits_for_pods)
            && !ns.list("deployments,statefulsets,daemonsets,jobs").iter().any(is_pending)
            && ns.list("remedyjournals").iter().all(waits_for_pods)
    });
}

/// Holds each workload against its manifest, as the API server would create that.
fn compare(ns: &Namespace, pair: &Pair) -> BTreeSet<&'static str> {
    let manifests: Vec<Value> = serde_saphyr::from_multiple(&pair.new).unwrap();
    let is_workload =
        |it: &Value| ["Deployment", "StatefulSet", "DaemonSet", "Job"].iter().any(|kind| it["kind"] == *kind);
    let outcome = |mut manifest: Value| {
        let stored = ns.get(&format!("{}/{}", manifest["kind"].as_str()?, manifest["metadata"]["name"].as_str()?));
        manifest["metadata"] = json!({"name": "as-written", "annotations": {"rollguard.dev/skip": "readiness-probe"}});
        let created =
            ns.kubectl("create --dry-run=server --validate=false -o json -f -").stdin(&manifest.to_string()).run();
        if !created.succeeded() {
            return Some("passes only by a repair, since its manifest cannot be created");
        }
        let mut wanted = created.json()["spec"].take();
        if stored["kind"] == "Job" {
            (wanted["selector"], wanted["template"]["metadata"]["labels"]) =
                (Value::Null, manifest["spec"]["template"]["metadata"]["labels"].take());
        }
        let is_same = |field: &&str| wanted[field].is_null() || wanted[field] == stored["spec"][field];
        let fixed = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];
        let images = |spec: &Value| {
            Vec::from_iter(
                spec["template"]["spec"]["containers"].as_array().unwrap().iter().map(|it| it["image"].clone()),
            )
        };
        let is_as_asked = fixed.iter().all(is_same)
            && has(&stored["spec"]["template"]["metadata"], &wanted["template"]["metadata"])
            && wanted["updateStrategy"]["type"] == stored["spec"]["updateStrategy"]["type"]
            && images(&stored["spec"]) == images(&wanted)
            && (stored["kind"] != "Job" || has(&stored["spec"], &wanted));
        match (is_as_asked, stored["metadata"]["annotations"]["rollguard.dev/repaired"].is_string()) {
            (true, _) => None,
            (false, true) => Some("keeps a live value by a repair that lasts"),
            (false, false) => {
                println!("  {}: {}\n  is not {wanted}", pair.name, stored["spec"]);
                Some("FAULT: does not end as its manifests ask")
            }
        }
    };
    manifests.into_iter().filter(is_workload).filter_map(outcome).collect()
}
