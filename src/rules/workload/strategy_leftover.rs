use crate::json::field_path;
use crate::kubernetes::kind::Kind;
use crate::rules::{Change, Check, Edit, Finding, Rule, WORKLOADS};
use crate::workload::Workload;

pub(crate) const RULE: Rule =
    Rule::mutating("strategy-leftover", Check::Workload(WORKLOADS, check), include_str!("strategy_leftover.md"));

fn check(change: &Change<'_, Workload<'_>>) -> Vec<Finding> {
    let strategy = &change.new.spec.strategy;
    let conflicts =
        matches!((change.kind, strategy.name()), (Kind::Deployment, "Recreate") | (Kind::StatefulSet, "OnDelete"));
    if change.old.is_none() || !conflicts || strategy.rolling_update.is_none() {
        return Vec::new();
    }
    let pointer = format!("{}/rollingUpdate", change.strategy_pointer());
    let message = format!("dropped {}, which type {} cannot have", field_path(&pointer), strategy.name());
    // Otherwise it is the live object's defaults, merged in once by a patch.
    let recurs =
        change.new.metadata.is_from_manifest(&pointer) || change.old.is_some_and(|old| !old.spec.strategy.is_rolling());
    let way_out = if recurs {
        "remove it from the manifest: it fails on create"
    } else {
        "if the manifest has it too, remove it there"
    };
    vec![Finding::repair(&pointer, message, way_out, vec![Edit::remove(&pointer)]).recurring_if(recurs)]
}
