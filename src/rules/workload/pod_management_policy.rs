use super::recreate_keeping_pods;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "pod-management-policy",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("pod_management_policy.md"),
);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let requested = change.new.spec.pod_management_policy();
    let Some(live) = change.old.map(|old| old.spec.pod_management_policy()).filter(|live| *live != requested) else {
        return Vec::new();
    };
    vec![Finding::deny(
        "/spec/podManagementPolicy",
        format!("spec.podManagementPolicy cannot change from {live} to {requested}"),
        format!("state {live} in the manifest, or {}", recreate_keeping_pods(change)),
    )]
}
