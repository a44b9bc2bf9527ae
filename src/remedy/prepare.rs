//! The steps up to the delete. Until then the workload is whole, and the request can be withdrawn.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use super::call::{Call, Verb};
use super::dependent::Dependent;
use super::observed::{Intent, Observed, Stored};
use super::step::{Ending, Step, Steps, Then};
use super::{adoption, manifest, owners, pods, volumes};
use crate::api::hold::Hold;
use crate::api::journal::{self, JOURNALS, Journal, Phase, RemedyJournal};
use crate::api::names;
use crate::api::remedy::{self, Remedy, Requested};
use crate::json::{Edit, Json, merge_diff, merge_patch};
use crate::kubernetes::meta::annotation;
use crate::workload::STATEFUL_SET;
use crate::workload::pointers::POD_TEMPLATE;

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

pub(super) fn joined(some: &[String], others: &[String]) -> Vec<String> {
    some.iter().chain(others).cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Tries all that follows the delete, and grows the PVCs if that passes. A PVC cannot shrink again, so each is tried
/// before any grows.
fn rehearse(steps: Steps<'_>, workload: &Stored, requested: &Requested) -> Step {
    let dependents = &steps.observed.dependents;
    let new = manifest::as_created(workload);
    let growing = volumes::growing(&workload.object, &new);
    let growths = volumes::growths(&new, dependents, |claim| {
        requested.needs(Remedy::GrowVolumes) && growing.iter().any(|name| name == claim)
    });
    let mut relabellings = adoption::relabellings(&new, dependents.iter().filter(|it| it.is_owned_by(workload.uid())));
    relabellings.dedup_by_key(|call| call.resource.kind);
    let mut delete = workload.delete();
    // A status that changes meanwhile must not fail the trial.
    delete.body["preconditions"] = json!({"uid": workload.uid()});
    let probe = keeps_pods(workload, &new).then(|| template_probe(workload, new.clone()));
    let trials =
        [manifest::create(workload, new), delete].into_iter().chain(probe).chain(relabellings).chain(growths.clone());
    let journal = Journal { object: workload.text.clone(), ..steps.entering(Phase::Deleting) };
    Step::of(trials.map(Call::dry_run).chain(growths).chain([steps.save(journal)]))
}

/// Whether the sender has been told that no pod restarts.
fn keeps_pods(workload: &Stored, new: &Value) -> bool {
    workload.kind == STATEFUL_SET
        && workload.progress().unfinished.is_none()
        && new["spec"]["template"] == workload.object["spec"]["template"]
        && !pods::differ(&workload.object, new)
}

/// A create under the same name returns no object, so this one has another.
fn template_probe(workload: &Stored, mut new: Value) -> Call {
    let name = workload.name();
    new["metadata"]["name"] = format!("{}-trial", name.get(..40).unwrap_or(name).trim_end_matches('.')).into();
    Call { probes_template: true, ..manifest::create(workload, new) }
}

enum Hindrance {
    /// It ends by itself.
    Passing(String),
    /// Someone has to act.
    Lasting(String),
}

/// Why the workload must not be deleted now. The webhook has looked for most of this, but things may have changed.
fn hindrance(observed: &Observed, workload: &Stored, requested: &Requested) -> Option<Hindrance> {
    let (view, progress) = (workload.view(), workload.progress());
    let passing = |message: &str| Some(Hindrance::Passing(message.into()));
    if let Some(name) = requested.remedies.iter().find(|name| Remedy::named(name).is_none()) {
        return Some(Hindrance::Lasting(format!("this release of rollguard has no remedy {name}")));
    }
    let refusal = if let Intent::Refuse(why) = &observed.intent { Some(why.clone()) } else { None };
    let risk = || remedy::risk_to_claims(&view, Json::new(&workload.text), &view.metadata);
    if let Some(why) = refusal.or_else(|| remedy::other_party(&view.metadata)).or_else(risk) {
        return Some(Hindrance::Lasting(why));
    }
    if Hold::in_force_on(workload.kind, &view).is_some() {
        return passing("it is held until its turn");
    }
    if workload.kind.runs_once() && progress.end.is_none() {
        return passing("the old Job has yet to end; if it never will, delete it and apply again");
    }
    if let Intent::Wait(why) = &observed.intent {
        return passing(&format!("it waits for its turn: {why}"));
    }
    let own = Stored::read(workload.kind, &manifest::as_requested(workload).to_string()).ok()?;
    let partition = own.view().spec.partition().filter(|partition| *partition > 0 && progress.unfinished.is_some())?;
    Some(Hindrance::Lasting(format!(
        "a new StatefulSet could not keep pods below partition {partition} on their revision"
    )))
}

/// The next call that takes a trace of a remedy off a workload that needs none, or `None` if there is none left.
/// An earlier remedy that `resumes` keeps its own.
fn unmark(workload: &Stored, resumes: bool) -> Option<Call> {
    let meta = workload.view().metadata;
    if remedy::has_finalizer(&meta) {
        return Some(workload.remove_finalizer());
    }
    let marks = if resumes { &[names::REMEDY][..] } else { &[names::REMEDY, names::RECREATED_FROM] };
    if !marks.iter().any(|key| meta.annotations.has(key)) {
        return owners::disclaim(workload);
    }
    let mut edits = Vec::from_iter(marks.iter().map(|key| Edit::remove(annotation(key))));
    if let Some(requested) = Requested::on(&meta) {
        edits.extend(requested.restore().into_iter().chain(manifest::brake_off(workload, &requested)));
    }
    // Otherwise the pods would be replaced by ones that have no volume for their data.
    let live = workload.requested().and_then(|requested| requested.live_template);
    edits.extend(live.map(|live| Edit::set(POD_TEMPLATE, merge_diff(&workload.object["spec"]["template"], &live))));
    Some(workload.patch(merge_patch(edits), "withdraw the request"))
}
