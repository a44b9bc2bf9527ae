//! The edits that stop a rollout and start it again, and who can be stopped.

use super::moves::{Move, Update};
use crate::api::crd::WhenEarly;
use crate::api::hold::Hold;
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::rules::WorkloadChange;
use crate::workload::{Brake, OwnValues, WorkloadKind};

pub(super) enum Obstacle {
    /// Nothing can stop it, so it is admitted with a warning.
    Unstoppable(&'static str),
    /// A lost pod would come back on the oldest version, so it is denied.
    HalfRolled,
}

pub(super) fn obstacle(update: &Update<'_, '_>, step: &Move<'_>) -> Option<Obstacle> {
    if let Some(why) = update.unstoppable() {
        Some(Obstacle::Unstoppable(why))
    } else if update.new.owned {
        Some(Obstacle::Unstoppable("a workload that another controller owns cannot be held"))
    } else {
        step.mover.is_half_rolled().then_some(Obstacle::HalfRolled)
    }
}

pub(super) fn can_hold(update: &Update<'_, '_>, step: &Move<'_>) -> bool {
    step.order.when_early == WhenEarly::Hold && !step.overridden && obstacle(update, step).is_none()
}

/// The user's own `paused` and `partition` as of this write, given those in the `earlier` record.
///
/// A patch carries the hold's value along, which says nothing about the user's.
pub(super) fn own_values(change: &WorkloadChange<'_>, earlier: Option<&Hold>) -> OwnValues {
    let spec = &change.new.spec;
    match earlier.zip(change.kind.brake().filter(|brake| brake.is_on(spec))) {
        None => OwnValues::of(spec),
        Some((earlier, brake)) => brake.own_values(earlier.own_values(), &|pointer| manifest_sets(change, pointer)),
    }
}

/// Whether a field of this write provably comes from a manifest, and not from one that was exported during the hold.
fn manifest_sets(change: &WorkloadChange<'_>, pointer: &str) -> bool {
    let meta = &change.new.metadata;
    if meta.is_sent_whole() {
        return !meta.annotations.has(names::HELD);
    }
    change.old.is_some_and(|old| meta.reapplied_since(&old.metadata))
        && meta.states(pointer)
        && !meta.states(&annotation(names::HELD))
}

pub(super) fn stop(kind: WorkloadKind, hold: &Hold) -> Vec<Edit> {
    let record = Edit::set(annotation(names::HELD), serde_json::json!(hold).to_string());
    [record].into_iter().chain(kind.brake().map(Brake::put_on)).collect()
}

pub(super) fn resume(change: &WorkloadChange<'_>, hold: &Hold) -> Vec<Edit> {
    let brake = change.kind.brake().filter(|brake| brake.is_on(&change.new.spec));
    let restore = brake.map(|brake| brake.take_off(&change.new.spec, own_values(change, Some(hold))));
    [Edit::remove(annotation(names::HELD))].into_iter().chain(restore).collect()
}
