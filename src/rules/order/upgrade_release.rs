use super::follow_hint;
use crate::api::hold::ReleaseRequest;
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::order::Turn;
use crate::order::hold::{self, Holding, Transition};
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Order,
    "upgrade-release",
    Check::Workload(Kinds::Rolling, check),
    include_str!("upgrade_release.md"),
)
.controlled(Control::Always);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let write = change.write();
    // A release request is good for one write, so it is removed here. A forced one stays, because the validating
    // webhook and its match conditions must still see it.
    let is_used =
        change.new.metadata.annotations.has(names::RELEASE) && hold::request(write) != Some(ReleaseRequest::Force);
    let request = is_used.then(|| {
        let pointer = annotation(names::RELEASE);
        Finding::silent_repair(&pointer, "dropped a used release request", vec![Edit::remove(&pointer)])
    });
    let transition = hold::maintain(write);
    let stamp = hold::stamp(write, transition.as_ref())
        .map(|edit| Finding::silent_repair(annotation(names::TURN), "noted whether it is its turn", vec![edit]));
    let upkeep = transition.map(|transition| describe(change, &transition));
    request.into_iter().chain(upkeep).chain(stamp).collect()
}

fn describe(change: &WorkloadChange<'_>, transition: &Transition) -> Finding {
    let (record, edits) = (annotation(names::HELD), transition.edits(change.write()));
    match transition {
        Transition::Keep {
            holding: Holding { subject, order, turn: Turn::Wait(blocker), pointer, .. },
            expects_motion: true,
        } => {
            let message = format!("held {subject} until its turn: {}", blocker.situation);
            Finding::hold(pointer, message, follow_hint(change, order), edits)
        }
        Transition::Begin(holding) | Transition::Keep { holding, .. } => {
            Finding::silent_hold(record, format!("held {} until its turn", holding.subject), edits)
        }
        Transition::End(_) => Finding::silent_repair(record, "released the hold", edits),
        Transition::Discard(_) => Finding::silent_repair(record, "dropped a stale hold", edits),
    }
}
