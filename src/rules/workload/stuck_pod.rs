use k8s_openapi::jiff::Timestamp;

use crate::api::names;
use crate::api::remedy::Remedy;
use crate::api::upgrading::true_progress;
use crate::order::hold;
use crate::rules::probes::as_written::replaces_pods;
use crate::rules::shell::object;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::snapshot::{Namespace, PodSummary};
use crate::workload::{Progress, STATEFUL_SET, WorkloadKey};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Deadlock,
    "stuck-pod",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("stuck_pod.md"),
)
.also_reported();

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some((old, namespace)) = change.old.zip(change.neighbours()) else { return Vec::new() };
    let pods = namespace.pods_of(&change.key());
    if pods.iter().all(|pod| pod.ready) || !change.new.spec.strategy.is_rolling() || change.new.spec.replicas() == 0 {
        return Vec::new();
    }
    let progress = true_progress(change.kind, old);
    // In mid-rollout, the update may be going back to the last revision that finished.
    let stuck = pods.iter().find(|pod| match &progress.unfinished {
        Some(unfinished) => pod.revision != unfinished.from && pod.is_broken(change.world.now),
        None => pod.is_broken(change.world.now) && (pod.has_failed() || progress.has_abandoned(&pod.revision)),
    });
    let stuck = stuck.filter(|_| progress.waits_for_broken_pods && change.new.metadata.controller().is_none());
    let finding = |pod: &PodSummary| {
        let finding = advise(pod, change.namespace, "that this update abandons");
        let current = progress.unfinished.as_ref().map_or(&progress.revision, |unfinished| &unfinished.from);
        if pod.revision == *current && !old.metadata.annotations.has(names::RECREATED_FROM) {
            finding
        } else {
            finding.needing(Remedy::ReplaceStuckPods)
        }
    };
    Vec::from_iter(stuck.filter(|_| replaces_pods(change) && !is_held(change)).map(finding))
}

/// A pod that is deleted under a hold may come back on the held version. The order's status names it when its turn comes.
fn is_held(change: &WorkloadChange<'_>) -> bool {
    change.write().update().is_some_and(|update| update.old.hold.is_some() || !hold::begin(&update).is_empty())
}

/// The finding for a StatefulSet that waits for such a pod now.
pub(crate) fn stuck_now(namespace: (&str, &Namespace), key: &WorkloadKey, now: Timestamp) -> Option<Finding> {
    let (name, contents) = namespace;
    let set = &contents.workload(key)?.summary;
    let Progress { observed, waits_for_broken_pods, on_delete, partition, ref revision, .. } = set.progress;
    let is_stuck = |pod: &&PodSummary| {
        let is_left = set.progress.has_abandoned(&pod.revision) || (pod.has_failed() && partition == 0);
        pod.revision != *revision && is_left && pod.is_broken(now)
    };
    let waits = observed && waits_for_broken_pods && !on_delete && set.hold.is_none();
    Some(advise(contents.pods_of(key).iter().find(is_stuck).filter(|_| waits)?, name, "that has been abandoned"))
}

fn advise(pod: &PodSummary, namespace: &str, which: &str) -> Finding {
    let message = format!(
        "pod {} is {} on a revision {which}; the StatefulSet replaces no pod until that one is Ready",
        pod.name,
        pod.trouble.as_ref().map_or("not Ready".into(), |trouble| format!("failing ({trouble})"))
    );
    let way_out =
        format!("unless it is only slow to start, run `kubectl delete {}`", object("pod", &pod.name, namespace));
    Finding::advise("/spec/template", message, way_out)
}
