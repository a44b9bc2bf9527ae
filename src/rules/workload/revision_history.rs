use super::recreate;
use crate::json::Edit;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "revision-history",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("revision_history.md"),
);

const POINTER: &str = "/spec/revisionHistoryLimit";
const MUTABLE_SINCE: u64 = 33;

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let live = change.old.and_then(|old| old.spec.revision_history_limit);
    match (live, change.new.spec.revision_history_limit) {
        (Some(live), Some(requested)) if live != requested && change.server_is_older_than(MUTABLE_SINCE) => {
            let message = format!(
                "kept spec.revisionHistoryLimit {live} in place of {requested}: it cannot change before Kubernetes 1.{MUTABLE_SINCE}"
            );
            vec![
                Finding::repair(
                    POINTER,
                    message,
                    format!("to end this, {}", recreate::way_out(change)),
                    vec![Edit::set(POINTER, live)],
                )
                .recurring(),
            ]
        }
        _ => Vec::new(),
    }
}
