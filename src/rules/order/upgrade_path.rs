use super::{overridden_despite, override_hint};
use crate::api::crd::{Downgrade, WhenEarly};
use crate::api::names;
use crate::order::{Move, Turn, unchecked_move};
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Validate, "upgrade-path", Check::Workload(Kinds::Rolling, check), include_str!("upgrade_path.md"));

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(update) = change.write().update() else { return Vec::new() };
    // The target of a hold was judged when it arrived.
    let new_targets =
        update.moves().filter(|step| step.target.version != step.mover.target.version && !step.restarts());
    new_targets
        .filter_map(|step| Some(judge(&step, change.namespace, update.pointer())?.under(&step.order.key)))
        .collect()
}

fn judge(step: &Move<'_>, namespace: &str, pointer: String) -> Option<Finding> {
    let (order, target) = (&step.order.key, &step.target.version);
    if step.turn == Turn::Return {
        let undoes = step.order.downgrade == Downgrade::Deny && step.mover.started.version.is_above(target);
        let message = format!(
            "{order} denies downgrades, but this returns to {target} while no pod of {} is Ready",
            step.mover.started.version
        );
        return undoes.then(|| Finding::advise(pointer, message, "check that the newer version wrote no data"));
    }
    let Some(illegal) = step.breaks_path() else { return unchecked(step, pointer) };
    let message = format!("under {order}, version {}", illegal.problem);
    Some(if step.overridden {
        overridden_despite(step, namespace, pointer, &illegal.problem)
    } else if step.order.when_early == WhenEarly::Warn {
        Finding::advise(pointer, message, illegal.way_out)
    } else {
        let idle = if step.mover.workload.progress.desired == 0 { ", with at least one replica" } else { "" };
        Finding::deny(pointer, message, format!("{}{idle}; {}", illegal.way_out, override_hint(step, namespace)))
    })
}

/// The warning for a move that the order's path rules cannot judge. An override says that someone has judged it.
fn unchecked(step: &Move<'_>, pointer: String) -> Option<Finding> {
    if step.overridden || step.mover.never_started() {
        return None;
    }
    let unchecked = unchecked_move(step.order, &step.mover.runs(), &step.target)?;
    let message = format!(
        "under {}, the path from {} to {} cannot be checked: {} cannot judge such tags",
        step.order.key,
        unchecked.from,
        step.target.version,
        unchecked.rules.join(", ")
    );
    let way_out = format!("use tags such as 1.2.3, or state the version in the pod template's {}", names::VERSION);
    Some(Finding::advise(pointer, message, way_out))
}
