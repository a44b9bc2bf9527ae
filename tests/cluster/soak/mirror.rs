//! Another mutating admission step, which rewrites the tags of pods as an air-gap mirror does.

use serde_json::json;

use crate::harness::{Namespace, eventually};
use crate::shop::Shop;

/// `1.2.0-mirror` is a version below `1.2.0`, so a stage that was judged by its pods' tags would never complete.
const SUFFIX: &str = "-mirror";

/// From now on, the new pods of `releases` get [`SUFFIX`] on their tag.
pub(super) fn install(ns: &Namespace, releases: &[&str]) {
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    let instances = json!({"key": "app.kubernetes.io/instance", "operator": "In", "values": releases});
    let rewrite = format!(
        "[JSONPatch{{op: 'replace', path: '/spec/containers/0/image', value: object.spec.containers[0].image + '{SUFFIX}'}}]"
    );
    let policy = json!({
        "matchConstraints": {"resourceRules": [pods], "objectSelector": {"matchExpressions": [instances]}},
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": rewrite}}],
        "reinvocationPolicy": "Never",
    });
    let binding = json!({"policyName": "mirror"});
    for (kind, spec) in [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", binding)] {
        let object = json!({
            "apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind,
            "metadata": {"name": "mirror"}, "spec": spec,
        });
        ns.apply(&object.to_string()).ok();
    }
    let canary = format!(
        "run canary --image registry.example/canary:1 --labels app.kubernetes.io/instance={} --dry-run=server -o json",
        releases[0]
    );
    eventually("the policy", || ns.kubectl(&canary).run().stdout.contains(SUFFIX));
}

/// Gives the node the shop's image of `version` under its rewritten tag.
pub(super) fn publish(shop: &Shop, version: &str) {
    shop.image(&format!("{version}{SUFFIX}"));
}

/// Whether all of the shop's pods have a rewritten tag.
pub(super) fn serves(shop: &Shop) -> bool {
    shop.pods().iter().all(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap().ends_with(SUFFIX))
}
