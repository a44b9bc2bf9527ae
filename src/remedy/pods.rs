//! Replacing the pods of a StatefulSet whose `serviceName` or set of claims has changed. Neither is part of a revision.
//!
//! For a new claim, its controller tries to add the volume to the lowest pod that lacks it, fails, and does nothing else.
//! So those pods are evicted, lowest first, one at a time. For the rest, a restart of the rollout is enough.

use std::collections::BTreeSet;

use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value, json};

use super::call::Call;
use super::dependent::Dependent;
use super::observed::{Observed, Stored};
use super::step::{Step, Steps};
use super::volumes;
use crate::json::{Edit, merge_patch};
use crate::kubernetes::claim::Claim;
use crate::kubernetes::well_known::RESTARTED_AT;
use crate::snapshot::PodSummary;
use crate::workload::pointers::template_annotation;

/// The pods of a workload that have not ended, whether or not it has adopted them yet.
pub(super) fn of<'o>(
    observed: &'o Observed,
    workload: &Stored,
) -> impl Iterator<Item = (&'o Dependent, &'o PodSummary)> {
    let pods = observed.dependents.iter().filter_map(|dependent| Some((dependent, dependent.pod.as_ref()?)));
    pods.filter(move |(_, pod)| pod.owner.kind == workload.kind && pod.owner.name == workload.name())
}

pub(super) fn ordinal(pod: &PodSummary) -> Option<i32> {
    pod.name.rsplit_once('-')?.1.parse().ok()
}

/// Whether the pods of two workloads differ in something that their pod templates do not show.
pub(super) fn differ(old: &Value, new: &Value) -> bool {
    let claims = |set| volumes::templates(set).map(|(name, _)| name).collect::<BTreeSet<_>>();
    old["spec"]["serviceName"] != new["spec"]["serviceName"] || claims(old) != claims(new)
}

/// What `kubectl rollout restart` does, if a pod passes for an updated one although it has the old DNS name or a volume
/// that it is to lose. The stamp is the workload's own time of creation, so this happens once.
pub(super) fn restart(steps: Steps<'_>, set: &Stored) -> Option<Step> {
    let (view, progress, pointer) = (set.view(), set.progress(), template_annotation(RESTARTED_AT));
    let stamp = Some(&set.object["metadata"]["creationTimestamp"])
        .filter(|stamp| set.object.pointer(&pointer) != Some(stamp))?;
    if !progress.observed {
        return Some(steps.wait("its controller has yet to see it"));
    }
    let is_lost = |pod: &PodSummary, (volume, claim): (&String, &String)| {
        *claim == format!("{volume}-{}", pod.name) && volumes::templates(&set.object).all(|(name, _)| name != volume)
    };
    let is_stale = |(it, pod): (&Dependent, &PodSummary)| {
        let differs =
            view.spec.service_name != it.subdomain.as_str() || it.claims.iter().any(|volume| is_lost(pod, volume));
        pod.revision == progress.revision && differs
    };
    let patch = || set.patch(merge_patch([Edit::set(&pointer, stamp.clone())]), "restart its pods");
    of(steps.observed, set).any(is_stale).then(|| Step::of([patch()]))
}

/// The step for the pods that lack a volume, or `None` if there are none.
pub(super) fn replacement(steps: Steps<'_>, set: &Stored) -> Option<Step> {
    let (view, progress, now) = (set.view(), set.progress(), steps.observed.now);
    let claims = view.spec.volume_claim_templates.or_default();
    let ordinals = progress.first_ordinal..progress.first_ordinal.saturating_add(progress.desired);
    let mut pods: Vec<_> =
        of(steps.observed, set).filter(|(_, pod)| ordinal(pod).is_some_and(|it| ordinals.contains(&it))).collect();
    pods.sort_by_key(|(_, pod)| ordinal(pod));
    let lacks = |dependent: &Dependent, claim: &Claim<'_>| {
        dependent.claims.get(claim.name()) != Some(&format!("{}-{}", claim.name(), dependent.metadata.name))
    };
    let (next, pod) = pods.iter().find(|(dependent, _)| claims.iter().any(|claim| lacks(dependent, claim)))?;
    let by_hand = format!("to go on, run `kubectl delete pod {}`", pod.name);
    if steps.observed.intent.is_leaving() || progress.on_delete || progress.partition > 0 {
        let message =
            format!("its pods lack a new volume, and must be replaced one at a time, lowest first; {by_hand}");
        return Some(steps.block(&message));
    }
    if !progress.observed || !next.is_owned_by(set.uid()) {
        return Some(steps.wait("its controller has yet to adopt its pods"));
    }
    if let Some((_, leaving)) = pods.iter().find(|(_, pod)| pod.terminating) {
        return Some(steps.wait(&format!("the pod {} is being replaced", leaving.name)));
    }
    // The API server cuts the time to the second.
    let least =
        SignedDuration::from_secs(i64::from(progress.min_ready_seconds) + i64::from(progress.min_ready_seconds > 0));
    let is_available = |pod: &PodSummary| {
        pod.ready && pod.ready_since.is_none_or(|since| least.is_zero() || now.duration_since(since.time()) >= least)
    };
    let is_up = |number| pods.iter().any(|(_, pod)| ordinal(pod) == Some(number) && is_available(pod));
    let down = ordinals.filter(|number| Some(*number) != ordinal(pod)).find(|number| !is_up(*number));
    Some(match down {
        Some(number) if Some(number) < ordinal(pod) => {
            steps.wait(&format!("the pod {}-{number} is not available yet", set.name()))
        }
        Some(number) if pod.ready => steps.block(&format!(
            "{} must be replaced next, but {}-{number} is down too; {by_hand}",
            pod.name,
            set.name()
        )),
        _ => Step::of([Call::evict(&pod.name, json!({"uid": next.metadata.uid}))]),
    })
}
