//! Which brake a hold uses, and what the user had in the fields that it overwrites.

use crate::api::hold::Hold;
use crate::api::names;
use crate::kubernetes::meta::annotation;
use crate::order::update::{Move, Update, WorkloadWrite};
use crate::workload::OwnValues;

/// Why an early version cannot be held.
pub(crate) enum Obstacle {
    /// No brake would stop the rollout, for the reason given. The version is admitted with a warning.
    Unstoppable(&'static str),
    /// The write brings a type of strategy that neither rollguard nor the stored object knows. A brake would hide it
    /// from the API server, and if it is a typo, the release could never be stored. The write is denied.
    UnknownStrategy(String),
    /// The same for a `rollingUpdate` that is invalid. Left in the object, it gets the API server's own refusal.
    InvalidStrategy,
}

impl Obstacle {
    pub fn to(update: &Update<'_>, step: &Move<'_>) -> Option<Self> {
        let earlier = update.old.hold.as_deref().cloned().or_else(|| copied_record(update.write));
        let owned = || Self::Unstoppable("a workload that another controller owns cannot be held");
        braking(update.write, earlier.as_ref(), is_half_rolled(update, step)).err().or(update.new.owned.then(owned))
    }
}

/// A workload that is created has no earlier revision for its usual brake to fall back on.
pub(super) fn is_half_rolled(update: &Update<'_>, step: &Move<'_>) -> bool {
    update.write.old.is_some() && step.mover.is_half_rolled()
}

/// The record that came with a write of a workload that is not held, as in an export. A pause or an `OnDelete` that
/// was stored without a hold is the user's, whatever such a record says.
pub(super) fn copied_record(write: WorkloadWrite<'_>) -> Option<Hold> {
    let was_stopped = write.old.is_some_and(|old| old.spec.is_paused() || old.spec.strategy.is_on_delete());
    Hold::recorded_on(write.new).filter(|_| !was_stopped)
}

/// The user's own values to record for a hold of this write. They also say which brake it uses: the spare one if they
/// have a `strategy`. A hold keeps the brake of its `earlier` record.
pub(super) fn braking(
    write: WorkloadWrite<'_>,
    earlier: Option<&Hold>,
    is_half_rolled: bool,
) -> Result<OwnValues, Obstacle> {
    let (kind, spec) = (write.kind, &write.new.spec);
    let recorded = earlier.and_then(|earlier| earlier.strategy.as_ref());
    let read = || {
        let needs_spare = is_half_rolled || recorded.is_some() || !kind.brake()?.stops(spec);
        Some(kind.spare_brake().filter(|_| needs_spare).or(kind.brake())?.read(spec, write.new_json))
    };
    let own = earlier.and_then(|earlier| own_values(write, earlier)).or_else(read).unwrap_or_default();
    if kind.brake().into_iter().chain(kind.spare_brake()).any(|brake| !brake.can_restore(&own)) {
        return Err(Obstacle::InvalidStrategy);
    }
    let Some(strategy) = own.strategy.as_ref().filter(|strategy| !strategy.is_rolling()) else { return Ok(own) };
    if strategy.is_on_delete() {
        // A hold that is in place goes on under this strategy, and leaves it there when it ends.
        if write.old.and_then(|old| Hold::in_force_on(kind, old)).is_some() {
            return Ok(own);
        }
        return Err(Obstacle::Unstoppable("a workload with an OnDelete strategy of its own cannot be held"));
    }
    let was_stored = write.old.is_some_and(|old| old.spec.strategy.name() == strategy.r#type)
        || recorded.is_some_and(|recorded| recorded.r#type == strategy.r#type);
    if was_stored { Ok(own) } else { Err(Obstacle::UnknownStrategy(strategy.r#type.clone())) }
}

/// The user's own values as of a write that arrives with the brake of `earlier` on, and so hides them. `None` if that
/// brake is off.
pub(super) fn own_values(write: WorkloadWrite<'_>, earlier: &Hold) -> Option<OwnValues> {
    let spec = &write.new.spec;
    let brake = earlier.brake(write.kind).filter(|brake| brake.is_on(spec))?;
    Some(brake.own_values(earlier.own_values(), brake.read(spec, write.new_json), &|field| manifest_sets(write, field)))
}

/// Whether a field of this write provably comes from the user's manifest. A manifest that was exported during the hold
/// does not count, since it has rollguard's value.
pub(crate) fn manifest_sets(write: WorkloadWrite<'_>, pointer: &str) -> bool {
    let meta = &write.new.metadata;
    if meta.is_sent_whole() {
        return !meta.annotations.has(names::HELD);
    }
    write.old.is_some_and(|old| meta.restates(pointer, write.new_json.at(pointer), &old.metadata))
        && !meta.states(&annotation(names::HELD))
}
