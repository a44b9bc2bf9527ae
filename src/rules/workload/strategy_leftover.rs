use crate::api::hold::Hold;
use crate::json::{Edit, field_path};
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "strategy-leftover",
    Check::Workload(Kinds::Rolling, check),
    include_str!("strategy_leftover.md"),
);

/// Whether the new object has `rollingUpdate` beside a strategy that does not roll.
pub(super) fn has_leftover(change: &WorkloadChange<'_>) -> bool {
    let strategy = &change.new.spec.strategy;
    strategy.rolling_update.is_some()
        && change.kind.rollout().is_some_and(|rollout| strategy.name() == rollout.non_rolling_strategy)
}

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let strategy = &change.new.spec.strategy;
    let Some(rollout) = change.kind.rollout() else { return Vec::new() };
    if change.old.is_none() || !has_leftover(change) {
        return Vec::new();
    }
    // Under a hold's own `OnDelete`, a `rollingUpdate` is the user's, and the hold keeps it for later.
    if change.old.and_then(|old| Hold::in_force_on(change.kind, old)).is_some_and(|hold| hold.strategy.is_some()) {
        return Vec::new();
    }
    let pointer = format!("{}/rollingUpdate", rollout.strategy);
    let message = format!("dropped {}, which type {} cannot have", field_path(&pointer), strategy.name());
    // The repair recurs if the manifest itself has `rollingUpdate`, as it must if the live strategy does not roll.
    // Otherwise a patch has merged in the live object's defaults, which happens only once.
    let recurs =
        change.new.metadata.is_from_manifest(&pointer) || change.old.is_some_and(|old| !old.spec.strategy.is_rolling());
    let way_out = if recurs {
        "remove it from the manifest, or a fresh install will fail"
    } else {
        "if your manifest still has rollingUpdate, remove it"
    };
    vec![Finding::repair(&pointer, message, way_out, vec![Edit::remove(&pointer)]).recurring_if(recurs)]
}
