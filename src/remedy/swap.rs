//! The steps from the delete to the create. The pods run on, but no controller looks after them, so these go on under
//! any policy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;

use super::dependent::Dependent;
use super::observed::Stored;
use super::prepare::joined;
use super::step::{Ending, Step, Steps};
use super::{adoption, manifest};
use crate::api::journal::{Journal, Phase};

/// A StatefulSet's controller that has yet to see the delete may make it the owner of a PVC again. The collector would
/// then delete that PVC, so the old object stays for this long. Its time of deletion is cut to the second.
const QUIET_TIME: SignedDuration = SignedDuration::from_secs(2);

/// The step for a workload that has been deleted, and that the finalizer keeps.
pub(super) fn next(steps: Steps<'_>, workload: &Stored) -> Step {
    let (dependents, meta) = (&steps.observed.dependents, workload.view().metadata);
    if meta.is_orphaning() {
        return steps.wait("the garbage collector has yet to orphan its pods");
    }
    let owns_claims = workload.object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    // The distance counts in both directions, or a clock that is behind would prolong the wait.
    let is_recent = |Time(deleted)| steps.observed.now.duration_since(deleted).abs() < QUIET_TIME;
    if owns_claims && meta.deletion_timestamp.get().is_some_and(is_recent) {
        return steps.wait("its controller may have yet to see the delete");
    }
    let disownings = adoption::disownings(workload.uid(), dependents);
    if !disownings.is_empty() {
        return Step::of(disownings);
    }
    hand_over(steps, workload, true)
}

/// The step for a journal whose workload does not exist.
pub(super) fn after_loss(steps: Steps<'_>) -> Step {
    let (observed, journal) = (steps.observed, steps.journal());
    if let Some(last) = &observed.late_write {
        return hand_over(steps, last, false);
    }
    let is_due = match journal.phase {
        Phase::Creating => true,
        // Someone has removed the finalizer. Without orphans, the delete was theirs too.
        Phase::Deleting => observed.dependents.iter().any(Dependent::is_orphan),
        Phase::Preparing | Phase::Finishing => false,
        Phase::Unknown => return Step::waiting(),
    };
    match Stored::read(observed.key.kind, &journal.object) {
        _ if !is_due => steps.end(Ending::Deleted, None),
        Ok(saved) if journal.phase == Phase::Deleting => hand_over(steps, &saved, false),
        // The write of the journal fails if another driver has finished meanwhile, and the user has then deleted it.
        Ok(saved) => Step::of([steps.save(journal.clone()), manifest::create(&saved, manifest::as_created(&saved))]),
        Err(error) => steps.block(&format!("its journal holds no workload: {error}")),
    }
}

/// Makes the orphans fit the new workload, and then puts that in the place of the old one, which still `exists` or not.
fn hand_over(steps: Steps<'_>, old: &Stored, exists: bool) -> Step {
    let (dependents, journal) = (&steps.observed.dependents, steps.journal());
    let new = manifest::as_created(old);
    let selector = adoption::selector_of(&new);
    if !old.kind.runs_once() && !journal.selectors.contains(&selector) {
        let selectors = joined(&journal.selectors, &[selector]);
        return Step::of([steps.save(Journal { selectors, ..journal.clone() })]);
    }
    let relabellings = adoption::relabellings(&new, dependents.iter().filter(|it| it.is_orphan()));
    if !relabellings.is_empty() {
        return Step::of(relabellings);
    }
    let save = steps.save(Journal { object: old.text.clone(), ..steps.entering(Phase::Creating) });
    let create = manifest::create(old, new);
    // A client that polls before the create finds no workload, so all of this is one step.
    match exists {
        true => Step::of([create.clone().dry_run(), save, old.remove_finalizer(), old.confirm(), create]),
        false => Step::of([save, create]),
    }
}
