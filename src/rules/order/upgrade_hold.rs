use super::holding::{can_hold, own_values, stop};
use super::moves::Update;
use crate::api::hold::Hold;
use crate::json::pointer_to_key;
use crate::order::Turn;
use crate::rules::{Check, Control, Finding, Kinds, Rule, WorkloadChange};
use crate::workload::OwnValues;
use crate::workload::pointers::template_pointer;

pub(crate) const RULE: Rule =
    Rule::mutating("upgrade-hold", Check::Workload(Kinds::Rolling, check), include_str!("upgrade_hold.md"))
        .controlled(Control::Under("upgrade-order"));

/// Begins a hold. From then on `upgrade-release` looks after it.
fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(update) = Update::of(change).filter(|update| update.old.hold.is_none()) else { return Vec::new() };
    let finding = update.moves().find_map(|step| {
        let cause = match &step.turn {
            Turn::Wait(blocker) => blocker.situation.as_str(),
            Turn::OpenAfterSettle => "the rest of the release may still arrive",
            Turn::Open | Turn::Return => return None,
        };
        // Warnings come with a denial too, and "held" would be untrue.
        if !can_hold(&update, &step) || update.is_off_path(&step) {
            return None;
        }
        let OwnValues { paused, partition } = own_values(change, Hold::recorded_on(change.new).as_ref());
        let hold = Hold { target: step.target.version.to_string(), paused, partition, from: update.old.images.clone() };
        let way_out = format!("follow it with `rollguard wait {}`", step.order.key.name);
        Some(Finding::repair(
            update.pointer(),
            format!("held {} until its turn: {cause}", hold.target),
            way_out,
            stop(change.kind, &hold),
        ))
    });
    finding.into_iter().flat_map(|held| [Some(held), starved_service(change)]).flatten().collect()
}

/// Services are not held, so one that selects a version label moves to pods that do not exist yet.
fn starved_service(change: &WorkloadChange<'_>) -> Option<Finding> {
    let running = &change.old?.spec.template.metadata.labels;
    let services = change.neighbours()?.services_selecting(&change.new.spec.template.metadata.labels);
    let mut terms = services.flat_map(|service| service.selector.iter());
    let (key, value) = terms.find(|(key, value)| running.get(key) != Some(value))?;
    let message = format!("a Service selects {key}={value}, which no pod of it has while it is held");
    let way_out = "take that label out of the Service's selector, or end the hold with `rollguard release`";
    Some(Finding::advise(pointer_to_key(&template_pointer("metadata/labels"), key), message, way_out))
}
