use super::upgrade_hold::holds;
use super::upgrade_order;
use crate::api::crd::WhenEarly;
use crate::api::names;
use crate::order::hold::Obstacle;
use crate::order::{Blocker, Move, OldPods, Recreation, Turn};
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};

/// This rule runs in the mutating phase, because the validating webhook is not registered for creates of workloads.
pub(crate) static RULE: Rule = Rule::new(
    Pass::Order,
    "upgrade-orphans",
    Check::Workload(Kinds::Rolling, check),
    include_str!("upgrade_orphans.md"),
)
.controlled(Control::Under(&upgrade_order::RULE));

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(recreation) = change.write().recreation() else { return check_new_name(change) };
    let held = if recreation.old_pods == OldPods::Gone { Vec::new() } else { holds(change, &recreation.update) };
    if !held.is_empty() {
        return held;
    }
    let early = recreation.update.moves().filter_map(|step| {
        let Turn::Wait(blocker) = &step.turn else { return None };
        Some(judge(&recreation, &step, blocker, change.namespace).under(&step.order.key))
    });
    early.collect()
}

/// A new workload has no pods of its own, and its forerunner is about to be pruned, so a hold would be an outage.
fn check_new_name(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some((update, forerunner)) = change.write().succession() else { return Vec::new() };
    let early = update.moves().filter(|step| !step.overridden).filter_map(|step| {
        let (Turn::Wait(blocker), order) = (&step.turn, &step.order.key) else { return None };
        let (from, to) = (&step.mover.started.version, &step.target.version);
        let message = format!(
            "it is created on {to} beside {forerunner} on {from}, which is early under {order}: {}",
            blocker.situation
        );
        let way_out = "a new workload cannot wait, so it starts now; to keep the order, add or rename it in a change that keeps the version";
        Some(Finding::advise(update.pointer(), message, way_out).under(order))
    });
    early.collect()
}

fn judge(recreation: &Recreation<'_>, step: &Move<'_>, blocker: &Blocker, namespace: &str) -> Finding {
    let (update, order) = (&recreation.update, &step.order.key);
    let (from, to) = (&step.mover.started.version, &step.target.version);
    let early =
        format!("it is created again on {to} after {from}, which is early under {order}: {}", blocker.situation);
    if recreation.old_pods != OldPods::Orphaned {
        let way_out = "no old pods are known to keep it running, so it starts now; update it in place to have it wait";
        return Finding::advise(update.pointer(), early, way_out);
    }
    let is_unstoppable = step.order.when_early == WhenEarly::Hold
        && matches!(Obstacle::to(update, step), Some(Obstacle::Unstoppable(_)));
    if step.overridden || is_unstoppable || step.order.when_early == WhenEarly::Warn {
        return upgrade_order::judge(update, step, blocker, namespace);
    }
    let way_out = format!(
        "its old pods still run: create it on {from}, and upgrade it in its turn; to admit it anyway, give its manifest the annotation {}: \"{to}\"",
        names::OVERRIDE
    );
    Finding::deny(update.pointer(), early, way_out)
}
