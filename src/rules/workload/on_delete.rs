use crate::api::hold::Hold;
use crate::rules::probes::as_written::replaces_pods;
use crate::rules::shell::object;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::snapshot::Namespace;
use crate::text::listed;
use crate::workload::{STATEFUL_SET, WorkloadKey};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Deadlock,
    "on-delete",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("on_delete.md"),
)
.also_reported();

const POINTER: &str = "/spec/updateStrategy/type";

/// An operator that owns the StatefulSet chooses `OnDelete` to replace the pods itself, and so does a hold.
fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let (new, Some(old)) = (change.new, change.old) else { return Vec::new() };
    let is_brake =
        || Hold::in_force_on(change.kind, old).and_then(|hold| hold.strategy).is_some_and(|own| !own.is_on_delete());
    let staying = new.spec.replicas().min(old.spec.replicas());
    let is_own_choice = new.spec.strategy.is_on_delete() && new.metadata.controller().is_none() && !is_brake();
    if !is_own_choice || staying <= 0 || !replaces_pods(change) {
        return Vec::new();
    }
    let last = format!("{}-{}", new.metadata.name, i64::from(new.spec.first_ordinal()) + i64::from(staying) - 1);
    let message = "its pod template changes, but under OnDelete no running pod does";
    vec![Finding::advise(POINTER, message, way_out(&last, change.namespace))]
}

/// The finding for a StatefulSet whose pods are still as such an update left them.
pub(crate) fn left_behind(namespace: (&str, &Namespace), key: &WorkloadKey) -> Option<Finding> {
    let (name, contents) = namespace;
    let set = &contents.workload(key)?.summary;
    let (progress, pods) = (&set.progress, contents.pods_of(key).iter());
    let old: Vec<_> = pods.filter(|pod| !pod.terminating && pod.revision != progress.revision).collect();
    let is_waiting = progress.on_delete && progress.observed && !progress.revision.is_empty();
    let last = old.last().filter(|_| is_waiting && !set.owned && !set.is_stopped())?;
    let message =
        format!("under OnDelete these pods still have an older template: {}", listed(old.iter().map(|pod| &pod.name)));
    Some(Finding::advise(POINTER, message, way_out(&last.name, name)))
}

fn way_out(pod: &str, namespace: &str) -> String {
    let pod = object("pod", pod, namespace);
    format!("unless an operator does it, delete them one at a time, for example with `kubectl delete {pod}`")
}
