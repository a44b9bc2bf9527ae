//! The state machine of a hold. All that begins, keeps or ends one is decided here.
//!
//! A workload is held when it has the annotation `rollguard.dev/held` and its kind's brake is on. Each write makes a
//! [`Transition`], whose edits go into the mutating webhook's patch:
//!
//! | Stored object | The write | Transition |
//! |---|---|---|
//! | Free | brings a version before its turn, and nothing is an [`Obstacle`] | `Begin` |
//! | Free | carries a record, copied from an export or an old ReplicaSet | `Discard` |
//! | Held | finds no order left that holds or denies, or brings a strategy that no brake can stop | `End` |
//! | Held | brings other images under `whenEarly: Deny` alone; the validating webhook then judges them | `End` |
//! | Held | is a forced release, an override, or a return to what runs | `End` |
//! | Held | is the controller's request or brings other images, and its turn has come | `End` |
//! | Held | is anything else, including one that takes the brake off | `Keep` |
//!
//! Under `trigger: Template`, any other change of the pod template counts as other images do.
//!
//! Time passing causes no write, so [`release`] has the controller make one when a hold is due to end.

mod braking;
pub(crate) mod release;
mod stamp;

use k8s_openapi::jiff::SignedDuration;

pub(crate) use self::braking::{Obstacle, manifest_sets};
use self::braking::{braking, copied_record, own_values};
pub(crate) use self::stamp::stamp;
use super::gate::{Blocker, Turn};
use super::update::{Move, Update, WorkloadWrite};
use crate::api::crd::WhenEarly;
use crate::api::hold::{HeldPlace, Hold, ReleaseRequest};
use crate::api::images::Images;
use crate::api::names;
use crate::api::order::{OrderKey, plain_version};
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::kubernetes::version::Version;
use crate::workload::OwnValues;

/// How many places a record lists. Only a workload that is relabelled again and again while it is held has more.
const MOST_PLACES: usize = 16;

/// What one write does to a workload's hold. The record is the annotation `rollguard.dev/held`.
pub(crate) enum Transition {
    /// Stores the record and puts the brake on.
    Begin(Holding),
    /// Brings the record up to date and keeps the brake on.
    Keep {
        holding: Holding,
        /// The sender resumed the workload or sent another change, and so expects it to move.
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
    /// What waits, such as `2.0`.
    pub subject: String,
    /// The field that carries the held version.
    pub pointer: String,
}

/// A `Begin` for each order that would hold this update. The policy decides whether one is made.
pub(crate) fn begin(update: &Update<'_>) -> Vec<Transition> {
    if update.old.hold.is_some() || !update.is_under(WhenEarly::Hold) {
        return Vec::new();
    }
    let copied = copied_record(update.write);
    let early = update.moves().filter(|step| {
        let is_early = matches!(step.turn, Turn::Wait(_) | Turn::OpenAfterSettle) && !step.overridden;
        is_early && step.order.when_early == WhenEarly::Hold && Obstacle::to(update, step).is_none()
    });
    early.filter_map(|step| Some(Transition::Begin(Holding::of(update, step, copied.as_ref())?))).collect()
}

/// The transition for a hold that is stored, or for a record that comes with the write. It is made under any policy,
/// because leaving it out would strand a hold or let one go early.
pub(crate) fn maintain(write: WorkloadWrite<'_>) -> Option<Transition> {
    match write.old.and_then(|old| Hold::in_force_on(write.kind, old)) {
        Some(hold) => Some(keep(write, &hold).unwrap_or(Transition::End(hold))),
        None => write.new.metadata.annotations.has(names::HELD).then(|| Transition::Discard(copied_record(write))),
    }
}

/// The release request that this write makes. Its token must be for the stored object, which must have a record, and
/// the write must leave the images alone. Otherwise a token would be a way to start any version unchecked.
pub(crate) fn request(write: WorkloadWrite<'_>) -> Option<ReleaseRequest> {
    let old = write.old.filter(|old| old.metadata.annotations.has(names::HELD))?;
    ReleaseRequest::of(write.new, old)
        .filter(|_| Images::of(&old.spec.template) == Images::of(&write.sent.spec.template))
}

/// The invalid order for which a stored hold must outlast this update. Taking the version back still ends the hold,
/// and so does an override.
pub(crate) fn invalid_order<'u>(update: &Update<'u>) -> Option<&'u OrderKey> {
    let (hold, target) = (update.old.hold.as_deref()?, held_version(update)?);
    let returns = !update.keeps_images() && plain_version(&update.new.images) == plain_version(&hold.from);
    let order = update.write.cluster.invalid_order_holding(update.write.namespace, &update.old);
    order.filter(|_| !returns && !update.new.overrides(&target))
}

/// The version that would wait after this update, as well as it can be told without an order.
fn held_version(update: &Update<'_>) -> Option<Version> {
    let recorded = Version::parse(&update.old.hold.as_ref()?.target);
    Some(if update.keeps_images() { recorded } else { plain_version(&update.new.images) })
}

/// The `Keep` transition for a stored hold, or `None` if this write ends the hold.
fn keep(write: WorkloadWrite<'_>, hold: &Hold) -> Option<Transition> {
    let request = request(write);
    let update = write.update().filter(|_| request != Some(ReleaseRequest::Force))?;
    let keeps_target = update.keeps_target();
    let step = update.moves().find(|step| {
        let waits = match (step.order.when_early, &step.turn) {
            (WhenEarly::Warn, _) | (_, Turn::Return) => false,
            // An order that denies keeps a hold that it finds, but takes no new version into it.
            (_, Turn::Wait(_)) => keeps_target || update.is_under(WhenEarly::Hold),
            // Only the controller knows whether the order's `settle` has passed.
            (WhenEarly::Hold, Turn::OpenAfterSettle) => request.is_none(),
            // The controller is about to end the hold. Doing it in an unrelated write would show in `kubectl diff`.
            (_, Turn::Open | Turn::OpenAfterSettle) => request.is_none() && keeps_target,
        };
        waits && !step.overridden
    });
    let holding = match step {
        Some(step) => Holding::of(&update, step, Some(hold))?,
        None => Holding::under_invalid(&update, invalid_order(&update)?, hold)?,
    };
    let was_resumed = update.new.hold.is_none() && !write.new.metadata.is_sent_whole();
    let expects_motion = was_resumed || holding.hold.target != hold.target || update.changes_template();
    Some(Transition::Keep { expects_motion, holding })
}

/// The record for a hold of `target`, or `None` if no brake can stop the new object.
fn record(update: &Update<'_>, target: &Version, earlier: Option<&Hold>, is_half_rolled: bool) -> Option<Hold> {
    let OwnValues { paused, partition, strategy } = braking(update.write, earlier, is_half_rolled).ok()?;
    let mut places = update.old.hold.as_ref().map(|hold| hold.places.clone()).unwrap_or_default();
    for place in update.places.iter().map(|place| HeldPlace::new(&place.instance, &place.component)) {
        if places.len() < MOST_PLACES && !places.contains(&place) {
            places.push(place);
        }
    }
    let (target, from) = (target.to_string(), update.old.started_images().clone());
    let template = match &update.templates {
        Some(templates) => templates.started.clone(),
        None => update.old.hold.as_ref().and_then(|hold| hold.template.clone()),
    };
    Some(Hold { target, paused, partition, strategy, from, template, places })
}

impl Holding {
    fn of(update: &Update<'_>, step: Move<'_>, earlier: Option<&Hold>) -> Option<Self> {
        let hold = record(update, &step.target.version, earlier, braking::is_half_rolled(update, &step))?;
        let (order, settle) = (step.order.key.clone(), step.order.settle);
        Some(Self { hold, order, settle, subject: step.subject(), turn: step.turn, pointer: update.pointer() })
    }

    fn under_invalid(update: &Update<'_>, order: &OrderKey, earlier: &Hold) -> Option<Self> {
        let hold = record(update, &held_version(update)?, Some(earlier), false)?;
        let turn = Turn::Wait(Blocker { situation: format!("{order} is invalid"), way_out: None, ends_at: None });
        let (subject, pointer) = (hold.target.clone(), update.pointer());
        Some(Self { hold, order: order.clone(), settle: SignedDuration::ZERO, turn, subject, pointer })
    }
}

impl Transition {
    pub fn edits(&self, write: WorkloadWrite<'_>) -> Vec<Edit> {
        let (record, spec) = (annotation(names::HELD), &write.new.spec);
        let (record, brake) = match self {
            Self::Begin(Holding { hold, .. }) | Self::Keep { holding: Holding { hold, .. }, .. } => {
                (Edit::set(record, hold.to_annotation()), hold.brake(write.kind).map(|brake| brake.put_on()))
            }
            Self::End(hold) | Self::Discard(Some(hold)) => {
                let brake = hold.brake(write.kind).zip(own_values(write, hold));
                (Edit::remove(record), brake.map(|(brake, own)| brake.take_off(spec, own)))
            }
            Self::Discard(None) => (Edit::remove(record), None),
        };
        let stamp = matches!(self, Self::Begin(_)).then(|| Edit::remove(annotation(names::TURN)));
        [record].into_iter().chain(brake.into_iter().flatten()).chain(stamp).collect()
    }
}
