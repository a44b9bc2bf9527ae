use super::pairs::{Claims, POINTER};
use crate::kubernetes::claim::Claim;
use crate::rules::{Change, Check, Edit, Finding, Rule, STATEFUL_SETS};
use crate::text::listed;
use crate::workload::Workload;

pub(crate) const RULE: Rule =
    Rule::mutating("claim-order", Check::Workload(STATEFUL_SETS, check), include_str!("claim_order.md"));

fn check(change: &Change<'_, Workload<'_>>) -> Vec<Finding> {
    let Some(claims) = Claims::changed(change) else { return Vec::new() };
    let order: Vec<usize> = claims.pairs().map(|pair| pair.index).collect();
    if order.len() != claims.new.len() || order.len() != claims.old.len() || order.is_sorted() {
        return Vec::new();
    }
    let (live, requested) = (listed(claims.old.iter().map(Claim::name)), listed(claims.new.iter().map(Claim::name)));
    let message = format!("kept spec.volumeClaimTemplates in the order {live} (sent {requested})");
    vec![
        Finding::repair(POINTER, message, "list them so in the manifest", vec![Edit::Reorder(POINTER.into(), order)])
            .recurring(),
    ]
}
