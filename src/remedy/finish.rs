//! The steps after the create.

use super::observed::Stored;
use super::prepare::{joined, opening};
use super::step::{Ending, Step, Steps};
use super::{adoption, manifest, owners, pods, volumes};
use crate::api::journal::{Journal, Phase};
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::json::{Edit, merge_patch};
use crate::kubernetes::meta::annotation;
use crate::workload::STATEFUL_SET;

/// The step for a `workload` that has taken the place of the journal's. Another client may have created it.
pub(super) fn next(steps: Steps<'_>, workload: &Stored) -> Step {
    let (observed, journal) = (steps.observed, steps.journal());
    if journal.phase != Phase::Finishing {
        return settle_in(steps, workload);
    }
    if workload.requested().is_some() {
        // What is left to do for these remedies is done after the next re-creation.
        let next = opening(observed, workload);
        return Step::of([steps.save(Journal {
            remedies: joined(&journal.remedies, &next.remedies),
            replaces_pods: journal.replaces_pods,
            rolls_pods: journal.rolls_pods,
            earlier_uid: journal.uid.clone(),
            ..next
        })]);
    }
    let (view, is_leaving) = (workload.view(), observed.intent.is_leaving());
    let grows = journal.remedies.iter().any(|name| name == Remedy::GrowVolumes.name());
    let is_grown =
        |claim: &str| grows && names::rules_in(view.metadata.annotations.get(names::GROWN)).any(|it| it == claim);
    if let Some(call) = owners::disclaim(workload) {
        return Step::of([call]);
    }
    let replacement = journal
        .replaces_pods
        .then(|| pods::replacement(steps, workload).or_else(|| pods::restart(steps, workload)))
        .flatten();
    if view.metadata.annotations.has(names::RECREATED_FROM) {
        let rollout = is_rolling(steps, workload).then(|| steps.wait("its pods are being replaced"));
        let unmark = merge_patch([Edit::remove(annotation(names::RECREATED_FROM))]);
        let unfinished = replacement.or(rollout).filter(|_| !is_leaving);
        return unfinished.unwrap_or_else(|| Step::of([workload.patch(unmark, "let its clients go")]));
    }
    let growths = volumes::growths(&workload.object, &observed.dependents, is_grown);
    if let Some(step) = replacement.or((!growths.is_empty()).then(|| Step::of(growths))) {
        return step;
    }
    match volumes::lag(&workload.object, &observed.dependents, is_grown, journal, observed.now).filter(|_| !is_leaving)
    {
        Some((message, true)) => steps.block(&message),
        Some((message, false)) => steps.wait(&message),
        None => steps.end(Ending::Completed, None),
    }
}

/// Makes the new workload what the old one was to its clients and its pods.
fn settle_in(steps: Steps<'_>, workload: &Stored) -> Step {
    let saved = Stored::read(workload.kind, &steps.journal().object).ok();
    let is_ours = workload.view().metadata.annotations.has(names::RECREATED_FROM);
    let amends = saved.as_ref().and_then(|saved| {
        let own = if is_ours {
            manifest::second_generation(saved, workload)
        } else {
            manifest::grown_claims(saved, workload)
        };
        own.or_else(|| owners::is_unclaimed(workload).then(|| owners::restore(saved, workload)))
    });
    if let Some(call) = amends {
        return Step::of([call]);
    }
    let mut orphans = steps.observed.dependents.iter().filter(|dependent| dependent.is_orphan());
    let relabellings = adoption::relabellings(&workload.object, orphans.clone());
    if !relabellings.is_empty() {
        return Step::of(relabellings);
    }
    // Until then, a driver that has fallen behind could still give one the labels of an earlier request.
    if orphans.next().is_some() && !steps.observed.intent.is_leaving() {
        return steps.wait("its controller has yet to adopt its pods");
    }
    let journal = steps.journal();
    let replaces_pods =
        journal.replaces_pods || saved.as_ref().is_some_and(|it| pods::differ(&it.object, &workload.object));
    let template = |it: &Stored| it.object["spec"]["template"].clone();
    let rolls = saved.is_some_and(|it| it.progress().unfinished.is_some() || template(&it) != template(workload));
    Step::of([steps.save(Journal {
        object: String::new(),
        selectors: Vec::new(),
        replaces_pods,
        rolls_pods: journal.rolls_pods || rolls || replaces_pods,
        earlier_uid: String::new(),
        ..steps.entering(Phase::Finishing)
    })])
}

/// Whether a StatefulSet is in its first rollout. It takes that revision for its current one from the start, so its
/// status would pass for finished with kubectl and Argo CD, and a broken pod for one that has never been updated.
fn is_rolling(steps: Steps<'_>, workload: &Stored) -> bool {
    let (view, progress) = (workload.view(), workload.progress());
    let mut pods = pods::of(steps.observed, workload).map(|(_, pod)| pod);
    workload.kind == STATEFUL_SET
        && steps.journal().rolls_pods
        && view.spec.strategy.is_rolling()
        && progress.partition == 0
        && (!progress.is_rolled_out() || pods.any(|pod| pod.revision != progress.revision))
}
