use super::pairs::{Claims, POINTER};
use crate::api::remedy::Remedy;
use crate::json::Edit;
use crate::kubernetes::claim::Claim;
use crate::rules::workload::recreate;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::text::listed;
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "claim-order",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("claim_order.md"),
);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(claims) = Claims::changed(change) else { return Vec::new() };
    let order: Vec<usize> = claims.pairs().map(|pair| pair.index).collect();
    if order.len() != claims.new.len() || order.len() != claims.old.len() || order.is_sorted() {
        return Vec::new();
    }
    let (live, requested) = (listed(claims.old.iter().map(Claim::name)), listed(claims.new.iter().map(Claim::name)));
    let message = format!("kept spec.volumeClaimTemplates in the order {live} (sent {requested})");
    vec![
        Finding::repair(
            POINTER,
            message,
            format!("to end this, {}", recreate::way_out(change)),
            vec![Edit::Reorder(POINTER.into(), order)],
        )
        .recurring()
        .yielding_to(&Remedy::ALL),
    ]
}
