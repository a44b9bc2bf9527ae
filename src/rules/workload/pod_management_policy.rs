use super::recreate;
use crate::api::remedy::Remedy;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "pod-management-policy",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    concat!(include_str!("pod_management_policy.md"), "\n#", include_str!("recreate.md")),
);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let requested = change.new.spec.pod_management_policy();
    let Some(live) = change.old.map(|old| old.spec.pod_management_policy()).filter(|live| *live != requested) else {
        return Vec::new();
    };
    vec![
        Finding::deny(
            "/spec/podManagementPolicy",
            format!("spec.podManagementPolicy cannot change from {live} to {requested}"),
            format!("{}; or state {live} in the manifest", recreate::way_out(change)),
        )
        .needing(Remedy::RecreateWorkloads),
    ]
}
