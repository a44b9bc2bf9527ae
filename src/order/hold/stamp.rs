//! How the mutating webhook tells the validating one that a version may start.
//!
//! Where a hold is possible, only the mutating webhook decides a turn. If the validating one decided again, another
//! write that arrived between the two would have it deny what should have been held. It also could not tell a write
//! that the mutating webhook let start from one that it never saw.

use super::Transition;
use crate::api::crd::WhenEarly;
use crate::api::hold::turn_stamp;
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::order::gate::Turn;
use crate::order::update::WorkloadWrite;

/// The edit that puts `rollguard.dev/turn` on a write whose turn it is, or takes it off one that only claims so.
/// `transition` is what becomes of its stored hold. A hold that begins takes the stamp off again.
pub(crate) fn stamp(write: WorkloadWrite<'_>, transition: Option<&Transition>) -> Option<Edit> {
    let (update, old) = write.update().zip(write.old)?;
    let decides = match transition {
        Some(Transition::Keep { .. }) => false,
        Some(Transition::End(_)) => true,
        _ => update.is_under(WhenEarly::Hold),
    };
    let binding = update.moves().filter(|step| step.order.when_early != WhenEarly::Warn);
    let moves: Vec<_> = decides.then_some(binding).into_iter().flatten().collect();
    let has_turn = moves.iter().all(|step| !matches!(step.turn, Turn::Wait(_)));
    match moves.iter().find(|step| step.is_gated).filter(|_| has_turn) {
        Some(step) => Some(Edit::set(annotation(names::TURN), turn_stamp(&step.target.version, old))),
        None => update.is_stamped().then(|| Edit::remove(annotation(names::TURN))),
    }
}
