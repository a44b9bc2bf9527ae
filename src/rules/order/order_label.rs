use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::label;
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Order, "order-label", Check::Workload(Kinds::Rolling, check), include_str!("order_label.md"))
        .controlled(Control::Always);

/// Adds the member label, and never removes it. Only the controller does that, because a replica whose cache has yet to
/// show a new order would take the label off that order's members.
fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let write = change.write();
    // A write that relabels a member may be held in the place that it leaves.
    let is_member = || write.orders().next().is_some() || write.update().is_some_and(|update| update.is_ordered());
    if change.new.metadata.labels.get(names::ORDERED) == Some("true") || !is_member() {
        return Vec::new();
    }
    let pointer = label(names::ORDERED);
    vec![Finding::silent_repair(
        &pointer,
        format!("added the label {}", names::ORDERED),
        vec![Edit::set(&pointer, "true")],
    )]
}
