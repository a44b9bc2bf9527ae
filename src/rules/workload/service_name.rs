use super::recreate;
use crate::api::remedy::Remedy;
use crate::json::Edit;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "service-name",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    concat!(include_str!("service_name.md"), "\n#", include_str!("recreate.md")),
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
            Finding::repair(
                POINTER,
                message,
                "add it to the manifest, or the pods of a fresh install get no DNS names",
                vec![Edit::set(POINTER, live.as_str())],
            )
            .recurring(),
        ];
    }
    vec![
        Finding::deny(
            POINTER,
            format!("spec.serviceName cannot change from {} to {requested}", live.non_empty().unwrap_or("unset")),
            format!("{}; or keep the live name", recreate::way_out(change)),
        )
        .needing(Remedy::RecreateWorkloads),
    ]
}
