//! Handing a workload's pods and revisions to the one that replaces it.
//!
//! A controller adopts the orphans that its selector matches. A Deployment adopts ReplicaSets by their own labels, so
//! their pods keep theirs, and are replaced as in any rollout.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use super::dependent::Dependent;
use crate::kubernetes::selector;

/// Each patch names the version that was listed, and the last of a long step would be out of date.
const MOST_CALLS: usize = 100;

fn parsed(workload: &Value) -> LabelSelector {
    LabelSelector::deserialize(&workload["spec"]["selector"]).unwrap_or_default()
}

pub(super) fn selector_of(workload: &Value) -> String {
    selector::terms(&parsed(workload)).join(",")
}

/// The patches that make `dependents` match the selector of the `new` workload, with the values that its pods will have.
pub(super) fn relabellings<'d>(new: &Value, dependents: impl Iterator<Item = &'d Dependent>) -> Vec<Call> {
    let (wanted, of_pods) = (parsed(new), &new["spec"]["template"]["metadata"]["labels"]);
    let labels: BTreeMap<_, _> = selector::keys(&wanted).map(|key| (key, &of_pods[key])).collect();
    let unmatched = dependents.filter(|dependent| {
        let has = &dependent.metadata.labels;
        !dependent.is_claim() && !selector::matches(&wanted, |key| has.get(key).map(String::as_str))
    });
    unmatched.take(MOST_CALLS).map(|it| it.patch("label", json!({"metadata": {"labels": labels}}))).collect()
}

/// The patches for the dependents that the garbage collector has failed to orphan. It misses those that it has yet to
/// see, and would delete them once their owner is gone.
pub(super) fn disownings(uid: &str, dependents: &[Dependent]) -> Vec<Call> {
    let disown = |dependent: &Dependent| {
        let others = Vec::from_iter(dependent.metadata.owner_references.iter().filter(|owner| owner.uid != uid));
        dependent.patch("orphan", json!({"metadata": {"ownerReferences": others}}))
    };
    dependents.iter().filter(|dependent| dependent.is_owned_by(uid)).take(MOST_CALLS).map(disown).collect()
}
