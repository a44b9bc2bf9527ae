use super::holding::{own_values, resume, stop};
use super::moves::{Update, orders};
use crate::api::crd::WhenEarly;
use crate::api::hold::{Hold, ReleaseRequest};
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::order::Turn;
use crate::rules::{Check, Control, Finding, Kinds, Rule, WorkloadChange};
use crate::workload::OwnValues;

pub(crate) const RULE: Rule =
    Rule::mutating("upgrade-release", Check::Workload(Kinds::Rolling, check), include_str!("upgrade_release.md"))
        .controlled(Control::Always);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let annotations = &change.new.metadata.annotations;
    let request = change.old.and_then(|old| ReleaseRequest::of(change.new, old));
    let mut findings = Vec::new();

    // The validating webhook and its match conditions must still see a forced release.
    if annotations.has(names::RELEASE) && request != Some(ReleaseRequest::Force) {
        let pointer = annotation(names::RELEASE);
        findings.push(Finding::silent_repair(&pointer, "dropped a used release request", vec![Edit::remove(&pointer)]));
    }
    match change.old.and_then(|old| Hold::in_force_on(change.kind, old)) {
        Some(hold) => findings.push(keep_or_end(change, hold, request)),
        // A copy in a manifest, or one that `kubectl rollout undo` took from a ReplicaSet.
        None if annotations.has(names::HELD) => {
            let pointer = annotation(names::HELD);
            let was_paused = change.old.is_some_and(|old| old.spec.is_paused());
            let stale = Hold::recorded_on(change.new).filter(|_| !was_paused);
            let edits = stale.map_or_else(|| vec![Edit::remove(&pointer)], |stale| resume(change, &stale));
            findings.push(Finding::silent_repair(pointer, "dropped a stale hold", edits));
        }
        None => {}
    }
    findings
}

fn keep_or_end(change: &WorkloadChange<'_>, hold: Hold, request: Option<ReleaseRequest>) -> Finding {
    let pointer = annotation(names::HELD);
    let end = || Finding::silent_repair(&pointer, "released the hold", resume(change, &hold));
    let is_wanted = orders(change).any(|(order, _)| order.when_early == WhenEarly::Hold);
    let Some(update) = Update::of(change).filter(|update| is_wanted && update.unstoppable().is_none()) else {
        return end();
    };
    if request == Some(ReleaseRequest::Force) {
        return end();
    }
    let waiting = update.moves().find(|step| {
        let waits = match step.turn {
            Turn::Wait(_) => step.order.when_early != WhenEarly::Warn,
            // Only the controller knows how long the release has had to settle.
            Turn::OpenAfterSettle => step.order.when_early == WhenEarly::Hold && request.is_none(),
            // Whatever else is written meanwhile stays as sent, and `kubectl diff` stays empty.
            Turn::Open => request.is_none() && update.new.images == update.old.images,
            Turn::Return => false,
        };
        waits && !step.overridden
    });
    let Some(step) = waiting else { return end() };

    let OwnValues { paused, partition } = own_values(change, Some(&hold));
    let kept = Hold { target: step.target.version.to_string(), paused, partition, from: hold.from.clone() };
    let (message, edits) = (format!("held {} until its turn", kept.target), stop(change.kind, &kept));
    // Someone who resumes it or sends another version expects it to move.
    let expects_motion =
        kept.target != hold.target || (update.new.hold.is_none() && !change.new.metadata.is_sent_whole());
    match &step.turn {
        Turn::Wait(blocker) if expects_motion => {
            let way_out = format!("follow it with `rollguard wait {}`", step.order.key.name);
            Finding::repair(update.pointer(), format!("{message}: {}", blocker.situation), way_out, edits)
        }
        _ => Finding::silent_repair(pointer, message, edits),
    }
}
