//! The edits that stop a rollout and start it again, and who can be stopped.

use super::moves::{Move, WorkloadChange};
use crate::api::crd::WhenEarly;
use crate::api::hold::{HOLDING_PARTITION, Hold, is_stopped};
use crate::api::names;
use crate::kubernetes::kind::Kind;
use crate::rules::{Edit, annotation};
use crate::snapshot::WorkloadSummary;

const PAUSED: &str = "/spec/paused";
const ROLLING_UPDATE: &str = "/spec/updateStrategy/rollingUpdate";
const PARTITION: &str = "/spec/updateStrategy/rollingUpdate/partition";

pub(super) enum Obstacle {
    /// Nothing can stop it, so it is admitted with a warning.
    Unstoppable(&'static str),
    /// A lost pod would come back on the oldest version, so it is denied.
    HalfRolled,
}

pub(super) fn obstacle(new: &WorkloadSummary, step: &Move<'_>) -> Option<Obstacle> {
    if new.on_delete {
        Some(Obstacle::Unstoppable("an OnDelete StatefulSet cannot be held"))
    } else if new.owned {
        Some(Obstacle::Unstoppable("a workload that another controller owns cannot be held"))
    } else {
        step.mover.is_half_rolled().then_some(Obstacle::HalfRolled)
    }
}

pub(super) fn can_hold(new: &WorkloadSummary, step: &Move<'_>) -> bool {
    step.order.when_early == WhenEarly::Hold && !step.overridden && obstacle(new, step).is_none()
}

/// The user's own `paused` and `partition` as of this write, given those in the `earlier` record.
///
/// A patch carries the hold's value along, which says nothing about the user's.
pub(super) fn own_values(change: &WorkloadChange<'_>, earlier: Option<&Hold>) -> (bool, Option<i32>) {
    let spec = &change.new.spec;
    match earlier.filter(|_| is_stopped(change.kind, change.new)) {
        None => (spec.is_paused(), spec.partition()),
        Some(earlier) if change.kind == Kind::StatefulSet => (false, earlier.partition),
        Some(earlier) => (earlier.paused || manifest_pauses(change), None),
    }
}

/// Whether the `paused: true` in this write provably comes from a manifest, and not from one that
/// was exported during the hold.
fn manifest_pauses(change: &WorkloadChange<'_>) -> bool {
    let meta = &change.new.metadata;
    if meta.is_sent_whole() {
        return !meta.annotations.has(names::HELD);
    }
    change.old.is_some_and(|old| meta.reapplied_since(&old.metadata))
        && meta.states(PAUSED)
        && !meta.states(&annotation(names::HELD))
}

pub(super) fn stop(kind: Kind, hold: &Hold) -> Vec<Edit> {
    let record = Edit::set(annotation(names::HELD), serde_json::json!(hold).to_string());
    match kind {
        Kind::Deployment => vec![record, Edit::set(PAUSED, true)],
        _ => vec![record, Edit::set(PARTITION, HOLDING_PARTITION)],
    }
}

pub(super) fn resume(change: &WorkloadChange<'_>, hold: &Hold) -> Vec<Edit> {
    let mut edits = vec![Edit::remove(annotation(names::HELD))];
    let (paused, partition) = own_values(change, Some(hold));
    if is_stopped(change.kind, change.new) {
        let has_more =
            change.new.spec.strategy.rolling_update.as_ref().is_some_and(|rolling| rolling.max_unavailable.is_set());
        edits.push(match (change.kind, partition) {
            (Kind::Deployment, _) => Edit::set_or_remove(PAUSED, paused.then_some(true)),
            (_, Some(partition)) => Edit::set(PARTITION, partition),
            (_, None) => Edit::remove(if has_more { PARTITION } else { ROLLING_UPDATE }),
        });
    }
    edits
}
