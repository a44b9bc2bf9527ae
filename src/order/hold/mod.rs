//! The state machine of a hold. All that begins, keeps or ends one is decided here.
//!
//! A workload is held when it has the annotation `rollguard.dev/held` and its kind's brake is on. Each write makes a
//! [`Transition`], whose edits go into the mutating webhook's patch:
//!
//! | Stored object | The write | Transition |
//! |---|---|---|
//! | Free | brings a version before its turn, and nothing is an [`Obstacle`] | `Begin` |
//! | Free | carries a record, copied from an export or an old ReplicaSet | `Discard` |
//! | Held | leaves no order with `whenEarly: Hold`, or a strategy that the brake cannot stop | `End` |
//! | Held | is a forced release, an override, or a return to what runs | `End` |
//! | Held | is the controller's request or brings other images, and its turn has come | `End` |
//! | Held | is anything else, including one that takes the brake off | `Keep` |
//!
//! Time passing causes no write, so [`release`] has the controller make one when a hold is due to end.

pub(crate) mod release;

use k8s_openapi::jiff::SignedDuration;

use super::gate::Turn;
use super::update::{Move, Update, WorkloadWrite};
use crate::api::crd::WhenEarly;
use crate::api::hold::{Hold, ReleaseRequest};
use crate::api::names;
use crate::api::order::OrderKey;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::workload::OwnValues;

/// What one write does to a workload's hold. The record is the annotation `rollguard.dev/held`.
pub(crate) enum Transition {
    /// Stores the record and puts the brake on.
    Begin(Holding),
    /// Brings the record up to date and keeps the brake on.
    Keep {
        holding: Holding,
        /// The sender resumed the workload or sent another version, and so expects it to move.
        expects_motion: bool,
    },
    /// Removes the record, and gives the brake's field back the user's own value.
    End(Hold),
    /// Drops a record that came with the write. If the brake came with it too, this has the values to put back.
    Discard(Option<Hold>),
}

/// The record to store, and what the hold waits for.
pub(crate) struct Holding {
    pub hold: Hold,
    pub order: OrderKey,
    pub settle: SignedDuration,
    pub turn: Turn,
    /// The field that carries the held version.
    pub pointer: String,
}

/// Why an early version cannot be held.
pub(crate) enum Obstacle {
    /// No brake would stop the rollout, for the reason given. The version is admitted with a warning.
    Unstoppable(&'static str),
    /// An earlier rollout is unfinished, so under the brake a lost pod would come back on the version from before that
    /// rollout. The write is denied.
    HalfRolled,
}

impl Obstacle {
    pub fn to(update: &Update<'_>, step: &Move<'_>) -> Option<Self> {
        let owned = update.new.owned.then_some("a workload that another controller owns cannot be held");
        let unstoppable = brake_fails(update.write).or(owned).map(Self::Unstoppable);
        unstoppable.or_else(|| step.mover.is_half_rolled().then_some(Self::HalfRolled))
    }
}

/// A `Begin` for each order that would hold this write. The policy decides whether one is made.
pub(crate) fn begin(write: WorkloadWrite<'_>) -> Vec<Transition> {
    let Some(update) = write.update().filter(|update| update.old.hold.is_none()) else { return Vec::new() };
    let holdable = update.moves().filter(|step| {
        let is_early = matches!(step.turn, Turn::Wait(_) | Turn::OpenAfterSettle) && !step.overridden;
        is_early && step.order.when_early == WhenEarly::Hold && Obstacle::to(&update, step).is_none()
    });
    holdable.map(|step| Transition::Begin(Holding::of(&update, step, Hold::recorded_on(write.new).as_ref()))).collect()
}

/// The transition for a hold that is stored, or for a record that comes with the write. It is made under any policy,
/// because leaving it out would strand a hold or let one go early.
pub(crate) fn maintain(write: WorkloadWrite<'_>) -> Option<Transition> {
    match write.old.and_then(|old| Hold::in_force_on(write.kind, old)) {
        Some(hold) => Some(keep(write, &hold).unwrap_or(Transition::End(hold))),
        None => write.new.metadata.annotations.has(names::HELD).then(|| {
            // A pause that was stored without a hold is the user's, whatever the copied record says.
            let was_paused = write.old.is_some_and(|old| old.spec.is_paused());
            Transition::Discard(Hold::recorded_on(write.new).filter(|_| !was_paused))
        }),
    }
}

/// Whether an update that ends a hold may do so out of turn: it keeps the images, and either it is a forced release or
/// no order holds any more. The validating webhook asks this, since it cannot assume that the mutating one has seen the
/// write.
pub(crate) fn may_end_early(update: &Update<'_>) -> bool {
    let is_forced = request(update.write) == Some(ReleaseRequest::Force);
    update.old.hold.is_some() && update.keeps_images() && (is_forced || !is_wanted(update.write))
}

/// The release request that this write makes, if it has a token for the stored object.
pub(crate) fn request(write: WorkloadWrite<'_>) -> Option<ReleaseRequest> {
    ReleaseRequest::of(write.new, write.old?)
}

/// The `Keep` transition for a stored hold, or `None` if this write ends the hold.
fn keep(write: WorkloadWrite<'_>, hold: &Hold) -> Option<Transition> {
    let request = request(write);
    if request == Some(ReleaseRequest::Force) || !is_wanted(write) || brake_fails(write).is_some() {
        return None;
    }
    let update = write.update()?;
    let step = update.moves().find(|step| {
        let waits = match step.turn {
            Turn::Wait(_) => step.order.when_early != WhenEarly::Warn,
            // Only the controller knows whether the order's `settle` has passed.
            Turn::OpenAfterSettle => step.order.when_early == WhenEarly::Hold && request.is_none(),
            // The controller is about to end the hold. Doing it in an unrelated write would show in `kubectl diff`.
            Turn::Open => request.is_none() && update.keeps_images(),
            Turn::Return => false,
        };
        waits && !step.overridden
    })?;
    let holding = Holding::of(&update, step, Some(hold));
    let was_resumed = update.new.hold.is_none() && !write.new.metadata.is_sent_whole();
    Some(Transition::Keep { expects_motion: was_resumed || holding.hold.target != hold.target, holding })
}

/// Whether any order with `whenEarly: Hold` covers the new object.
fn is_wanted(write: WorkloadWrite<'_>) -> bool {
    write.orders().any(|(order, _)| order.when_early == WhenEarly::Hold)
}

fn brake_fails(write: WorkloadWrite<'_>) -> Option<&'static str> {
    write.kind.brake()?.cannot_stop(&write.new.spec)
}

impl Holding {
    fn of(update: &Update<'_>, step: Move<'_>, earlier: Option<&Hold>) -> Self {
        let OwnValues { paused, partition } = own_values(update.write, earlier);
        let (target, from) = (step.target.version.to_string(), update.old.started_images().clone());
        let hold = Hold { target, paused, partition, from };
        Self {
            hold,
            order: step.order.key.clone(),
            settle: step.order.settle,
            turn: step.turn,
            pointer: update.pointer(),
        }
    }
}

impl Transition {
    pub fn edits(&self, write: WorkloadWrite<'_>) -> Vec<Edit> {
        let (record, brake, spec) = (annotation(names::HELD), write.kind.brake(), &write.new.spec);
        let (record, brake) = match self {
            Self::Begin(Holding { hold, .. }) | Self::Keep { holding: Holding { hold, .. }, .. } => {
                (Edit::set(record, hold.to_annotation()), brake.map(|brake| brake.put_on()))
            }
            Self::End(hold) | Self::Discard(Some(hold)) => {
                let brake = brake.filter(|brake| brake.is_on(spec));
                (Edit::remove(record), brake.map(|brake| brake.take_off(spec, own_values(write, Some(hold)))))
            }
            Self::Discard(None) => (Edit::remove(record), None),
        };
        [record].into_iter().chain(brake).collect()
    }
}

/// The user's own `paused` and `partition` as of this write. A write with the brake on hides them, so they then come
/// from the `earlier` record.
fn own_values(write: WorkloadWrite<'_>, earlier: Option<&Hold>) -> OwnValues {
    let spec = &write.new.spec;
    match earlier.zip(write.kind.brake().filter(|brake| brake.is_on(spec))) {
        Some((earlier, brake)) => brake.own_values(earlier.own_values(), &|pointer| manifest_sets(write, pointer)),
        None => OwnValues::of(spec),
    }
}

/// Whether a field of this write provably comes from the user's manifest. A manifest that was exported during the hold
/// does not count, since it has rollguard's value.
fn manifest_sets(write: WorkloadWrite<'_>, pointer: &str) -> bool {
    let meta = &write.new.metadata;
    if meta.is_sent_whole() {
        return !meta.annotations.has(names::HELD);
    }
    write.old.is_some_and(|old| meta.reapplied_since(&old.metadata))
        && meta.states(pointer)
        && !meta.states(&annotation(names::HELD))
}
