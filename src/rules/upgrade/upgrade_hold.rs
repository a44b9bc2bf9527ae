use super::holding::{can_hold, own_values, stop};
use super::moves::Update;
use crate::model::Workload;
use crate::model::hold::Hold;
use crate::order::Turn;
use crate::rules::{Change, Check, Control, Finding, Rule, WORKLOADS};

pub(crate) const RULE: Rule =
    Rule::mutating("upgrade-hold", Check::Workload(WORKLOADS, check), include_str!("upgrade_hold.md"))
        .controlled(Control::Under("upgrade-order"));

/// Begins a hold. From then on `upgrade-release` looks after it.
fn check(change: &Change<'_, Workload<'_>>) -> Vec<Finding> {
    let Some(update) = Update::of(change).filter(|update| update.old.hold.is_none()) else { return Vec::new() };
    let finding = update.moves().find_map(|step| {
        let cause = match &step.turn {
            Turn::Wait(blocker) => blocker.situation.as_str(),
            Turn::OpenSoFar => "the rest of the release may still arrive",
            Turn::Open | Turn::Return => return None,
        };
        // Warnings come with a denial too, and "held" would be untrue.
        if !can_hold(&update.new, &step) || update.is_off_path(&step) {
            return None;
        }
        let (paused, partition) = own_values(change, Hold::recorded_on(change.new).as_ref());
        let hold = Hold { target: step.target.version.to_string(), paused, partition, from: update.old.images.clone() };
        let way_out = format!("follow it with `rollguard wait {}`", step.order.key.name);
        Some(Finding::repair(
            update.pointer(),
            format!("held {} until its turn: {cause}", hold.target),
            way_out,
            stop(change.kind, &hold),
        ))
    });
    finding.into_iter().collect()
}
