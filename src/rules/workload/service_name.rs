use super::recreate_keeping_pods;
use crate::json::Edit;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "service-name",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("service_name.md"),
);

const POINTER: &str = "/spec/serviceName";

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let requested = &change.new.spec.service_name;
    let Some(live) = change.old.map(|old| &old.spec.service_name).filter(|live| *live != requested) else {
        return Vec::new();
    };
    if requested.is_empty() {
        let message = format!("kept spec.serviceName {live}, which the update omits");
        return vec![
            Finding::repair(POINTER, message, "add it to the manifest", vec![Edit::set(POINTER, live.as_str())])
                .recurring(),
        ];
    }
    vec![Finding::deny(
        POINTER,
        format!("spec.serviceName cannot change from {} to {requested}", live.non_empty().unwrap_or("unset")),
        format!(
            "keep it, or {}, then restart the pods to give them their new DNS names",
            recreate_keeping_pods(change)
        ),
    )]
}
