//! The remedy `replace-stuck-pods`. A StatefulSet waits for a broken pod to become Ready, even on a revision that nobody
//! wants any more.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::call::Call;
use super::dependent::Listing;
use super::observed::{Observed, Stored};
use super::pods::{self, ordinal};
use crate::kubernetes::resource::PODS;
use crate::snapshot::{PodSummary, WorkloadSummary};

/// The pod to evict next. All below it must be Ready, since the StatefulSet would not create it again before that, and
/// since that makes it one at a time.
pub(crate) fn find<'p>(
    set: &WorkloadSummary,
    pods: impl Iterator<Item = &'p PodSummary> + Clone,
    now: Timestamp,
) -> Option<&'p PodSummary> {
    let progress = &set.progress;
    let waits = progress.observed && progress.waits_for_broken_pods && !progress.on_delete;
    if !waits || set.hold.is_some() || set.owned || set.deleting || pods.clone().any(|pod| pod.terminating) {
        return None;
    }
    let lowest = pods.clone().filter(|pod| !pod.ready).min_by_key(|pod| ordinal(pod))?;
    let below =
        pods.filter(|pod| ordinal(pod) >= Some(progress.first_ordinal) && ordinal(pod) < ordinal(lowest)).count();
    let has_no_gap = i32::try_from(below).ok() == ordinal(lowest).map(|number| number - progress.first_ordinal);
    // The current revision of a set that has just been re-created is merely its first.
    let is_untried = set.recreated && progress.partition == 0 && lowest.revision != progress.revision;
    (has_no_gap && (is_untried || progress.has_abandoned(&lowest.revision)) && lowest.is_broken(now)).then_some(lowest)
}

pub(crate) fn listing(set: &Stored) -> Listing {
    Listing { resource: &PODS, selector: set.selector() }
}

/// The eviction, if what was read live calls for one. It fails if the pod has changed since, as by becoming Ready.
pub(crate) fn eviction(observed: &Observed) -> Option<Call> {
    let set = observed.workload.as_ref()?;
    let pods: Vec<_> = pods::of(observed, set).filter(|(dependent, _)| dependent.is_owned_by(set.uid())).collect();
    let stuck = find(&WorkloadSummary::of(set.kind, &set.view()), pods.iter().map(|(_, pod)| *pod), observed.now)?;
    let (dependent, _) = pods.iter().find(|(_, pod)| pod.name == stuck.name)?;
    let meta = &dependent.metadata;
    Some(Call::evict(&meta.name, json!({"uid": meta.uid, "resourceVersion": meta.resource_version})))
}
