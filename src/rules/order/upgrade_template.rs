use super::upgrade_order;
use crate::order::{Turn, hold};
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};

/// This rule runs in the mutating phase. The validating webhook is not called for a change that leaves the version
/// alone, so that such a change costs one call and still passes while rollguard is down.
pub(crate) static RULE: Rule = Rule::new(
    Pass::Order,
    "upgrade-template",
    Check::Workload(Kinds::Rolling, check),
    include_str!("upgrade_template.md"),
)
.controlled(Control::Under(&upgrade_order::RULE));

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let update = change.write().update().filter(|update| update.changes_template() && update.old.hold.is_none());
    let Some(update) = update.filter(|update| hold::begin(update).is_empty()) else { return Vec::new() };
    let early = update.moves().filter(|step| step.restarts()).filter_map(|step| {
        let Turn::Wait(blocker) = &step.turn else { return None };
        Some(upgrade_order::judge(&update, &step, blocker, change.namespace).under(&step.order.key))
    });
    early.collect()
}
