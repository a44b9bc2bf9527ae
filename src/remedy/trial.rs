//! The dry runs that come before anything is changed.

use serde_json::{Value, json};

use super::call::Call;
use super::observed::Stored;
use super::step::{Step, Steps};
use super::{adoption, manifest, pods, volumes};
use crate::api::journal::{Journal, Phase};
use crate::api::remedy::{Remedy, Requested};
use crate::workload::STATEFUL_SET;

/// Tries all that follows the delete, and grows the PVCs if that passes. A PVC cannot shrink again, so each is tried
/// before any grows.
pub(super) fn rehearse(steps: Steps<'_>, workload: &Stored, requested: &Requested) -> Step {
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
