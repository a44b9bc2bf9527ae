//! The steps up to the delete. Until then the workload is whole, and the request can be withdrawn.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use super::call::{Call, Verb};
use super::dependent::Dependent;
use super::hindrance::{Hindrance, hindrance};
use super::manifest;
use super::observed::{Intent, Observed, Stored};
use super::step::{Ending, Step, Steps, Then};
use super::trial::rehearse;
use super::withdrawal::unmark;
use crate::api::journal::{self, JOURNALS, Journal, Phase, RemedyJournal};
use crate::api::{names, remedy};

/// The step for a workload that has no journal.
pub(super) fn begin(observed: &Observed) -> Step {
    let rest = Step { calls: Vec::new(), then: Then::Rest };
    let Some(workload) = &observed.workload else { return rest };
    let meta = workload.view().metadata;
    let phase = match workload.is_going() {
        true if !remedy::has_finalizer(&meta) => return rest,
        true if observed.namespace_is_going => return Step::of([workload.remove_finalizer()]),
        // Orphans show that the journal was lost after a remedy's delete. Otherwise the delete was someone else's.
        true if meta.is_orphaning() || observed.dependents.iter().any(Dependent::is_orphan) => Phase::Deleting,
        true => Phase::Preparing,
        false if workload.requested().is_some() && observed.intent != Intent::Withdraw => Phase::Preparing,
        false => return unmark(workload, false).map_or(rest, |call| Step::of([call])),
    };
    let object = if phase == Phase::Deleting { workload.text.clone() } else { String::new() };
    let journal = Journal { phase, object, ..opening(observed, workload) };
    let name = journal::name_for(&observed.key);
    let body = json!(RemedyJournal::new(&name, journal));
    Step::of([Call::new(Verb::Create, &JOURNALS, &name, body, "write its journal".into())])
}

/// A journal for the request that is recorded on `workload`.
pub(super) fn opening(observed: &Observed, workload: &Stored) -> Journal {
    Journal {
        kind: observed.key.kind.name().into(),
        name: observed.key.name.to_string(),
        uid: workload.uid().into(),
        remedies: workload.requested().map(|requested| requested.remedies).unwrap_or_default(),
        phase: Phase::Preparing,
        start_time: Time(observed.now),
        blocked: false,
        message: String::new(),
        object: String::new(),
        replaces_pods: false,
        rolls_pods: false,
        earlier_uid: String::new(),
        selectors: Vec::from_iter((!workload.kind.runs_once()).then(|| workload.selector())),
    }
}

/// The step for a workload that has yet to be deleted.
pub(super) fn next(steps: Steps<'_>, workload: &Stored) -> Step {
    let (observed, journal) = (steps.observed, steps.journal());
    let hindrance = workload.requested().map(|requested| (hindrance(observed, workload, &requested), requested));
    let is_given_up = |hindrance: &Option<_>| {
        observed.intent == Intent::Withdraw || (observed.intent == Intent::Leave && hindrance.is_some())
    };
    let Some((hindrance, requested)) = hindrance.filter(|(hindrance, _)| !is_given_up(hindrance)) else {
        let resumes = !journal.earlier_uid.is_empty();
        return match unmark(workload, resumes) {
            Some(call) => Step::of([call]),
            None if resumes => Step::of([steps.save(Journal {
                uid: journal.earlier_uid.clone(),
                earlier_uid: String::new(),
                ..steps.entering(Phase::Finishing)
            })]),
            None => steps.end(Ending::Withdrawn, None),
        };
    };
    let has_finalizer = remedy::has_finalizer(&workload.view().metadata);
    let is_checked = |saved: Stored| manifest::as_created(&saved) == manifest::as_created(workload);
    let may_delete = journal.phase == Phase::Deleting
        && hindrance.is_none()
        && Stored::read(workload.kind, &journal.object).is_ok_and(is_checked);
    // Another driver may be about to delete the workload. Removing the finalizer makes that fail, so it comes before the
    // journal goes back. In turn, the write before the delete fails any driver that has not seen the finalizer.
    match (may_delete, has_finalizer) {
        (true, false) => {
            return Step::of([workload.patch(json!({"metadata": {"finalizers": [names::REMEDY]}}), "add a finalizer")]);
        }
        (true, true) => {
            let message = format!("deleting it at resourceVersion {}", workload.view().metadata.resource_version);
            return Step::of([steps.save(Journal { message, ..steps.entering(Phase::Deleting) }), workload.delete()]);
        }
        (false, true) => return Step::of([workload.remove_finalizer()]),
        (false, false) if journal.phase != Phase::Preparing => {
            return Step::of([steps.save(Journal { object: String::new(), ..steps.entering(Phase::Preparing) })]);
        }
        (false, false) => {}
    }
    if requested.remedies.iter().any(|name| !journal.remedies.contains(name)) {
        let remedies = joined(&journal.remedies, &requested.remedies);
        return Step::of([steps.save(Journal { remedies, ..journal.clone() })]);
    }
    match hindrance {
        Some(Hindrance::Passing(message)) => steps.wait(&message),
        Some(Hindrance::Lasting(message)) => steps.block(&message),
        None if !workload.kind.runs_once() && !workload.progress().observed => {
            steps.wait("its controller has yet to see the update")
        }
        None => rehearse(steps, workload, &requested),
    }
}

/// Both lists in one, sorted and without repeats.
pub(super) fn joined(some: &[String], others: &[String]) -> Vec<String> {
    some.iter().chain(others).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
