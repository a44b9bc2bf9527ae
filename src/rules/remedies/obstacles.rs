//! The updates that keep their denial although a remedy is on, because it could not be shown to be safe.

use super::admission::Plan;
use crate::api::hold::Hold;
use crate::api::remedy::{self, Remedy};
use crate::api::upgrading::true_progress;
use crate::kubernetes::selector;
use crate::kubernetes::well_known::ARGO_CD_MANAGER;
use crate::workload::DEPLOYMENT;

/// The API server allows 256 KiB of annotations. The rest is for what later passes add.
const MOST_ANNOTATION_BYTES: usize = 240 << 10;

/// The reason, to follow "since".
pub(super) fn find(plan: &Plan<'_, '_>) -> Option<String> {
    let (change, new) = (plan.change, plan.change.new);
    let annotations: usize = new.metadata.annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    let is_too_large = annotations + serde_json::json!(plan.requested).to_string().len() > MOST_ANNOTATION_BYTES;
    let fixed = change.world.fixed_claim.filter(|_| plan.requested.needs(Remedy::GrowVolumes));
    let specific = if change.kind.runs_once() { of_job(plan) } else { of_rollout(plan) };
    (remedy::other_party(&plan.old.metadata).or_else(|| remedy::other_party(&new.metadata)))
        .or(fixed.map(|[claim, class]| match class.as_str() {
            "" => format!("the PVC {claim} has no storage class, and so cannot grow"),
            _ => format!("the storage class {class} of the PVC {claim} does not allow expansion"),
        }))
        .or(specific)
        .or(is_too_large.then(|| "the request would not fit into an annotation".into()))
}

fn of_job(plan: &Plan<'_, '_>) -> Option<String> {
    let is_running = plan.change.kind.progress(plan.old).end.is_none();
    if is_running && plan.old.spec.suspend == Some(true) {
        return Some("the Job is suspended, and would have to run its old template in order to end".into());
    }
    (is_running && plan.change.field_manager == ARGO_CD_MANAGER).then(|| {
        "the Job has yet to end, and Argo CD would send nothing for a revert meanwhile; sync again once it has ended".into()
    })
}

fn of_rollout(plan: &Plan<'_, '_>) -> Option<String> {
    let (kind, new, old) = (plan.change.kind, &plan.change.new.spec, &plan.old.spec);
    let label = |key: &str| match plan.requested.pod_labels.get(key) {
        Some(requested) => requested.as_deref(),
        None => new.template.metadata.labels.get(key),
    };
    if selector::terms(&plan.selector).is_empty() || !selector::matches(&plan.selector, label) {
        return Some("the requested selector does not match the requested pod labels".into());
    }
    if kind == DEPLOYMENT
        && !new.strategy.is_rolling()
        && !selector::matches(&plan.selector, |key| old.template.metadata.labels.get(key))
    {
        return Some(
            "under the strategy Recreate, a new Deployment would not wait for pods that it does not select".into(),
        );
    }
    if !plan.volumes.gained.is_empty() && !new.strategy.is_rolling() {
        return Some("the pods must be replaced to get a new volume, which its strategy leaves to you".into());
    }
    let progress = true_progress(kind, plan.old);
    if !plan.volumes.gained.is_empty() && progress.has_moved_on() {
        return Some("a pod that is lost in its unfinished rollout would come back without the new volume".into());
    }
    // `check` has only a manifest, which names no managers.
    let managed =
        if plan.change.new.metadata.field_sets().is_empty() { &plan.old.metadata } else { &plan.change.new.metadata };
    if let Some(risk) = remedy::risk_to_claims(plan.change.new, plan.change.new_json, managed) {
        return Some(risk);
    }
    let partition =
        new.partition().filter(|partition| *partition > 0 && Hold::in_force_on(kind, plan.old).is_none())?;
    let has_two_revisions = plan.restarts_pods() || progress.unfinished.is_some();
    has_two_revisions
        .then(|| format!("a new StatefulSet could not keep pods below partition {partition} on their revision"))
}
