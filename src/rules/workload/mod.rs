//! Rules for a workload's own fields. Most repair or deny a change that the API server would refuse, such as a new
//! selector. `version-labels` and `replicas-reset` only warn.
//!
//! The API server validates before it calls validating webhooks, so these rules run in the mutating phase, the only one
//! that sees such a change. Each takes a [`WorkloadChange`].

pub(super) mod pod_management_policy;
pub(super) mod replicas_reset;
pub(super) mod revision_history;
pub(super) mod selector;
pub(super) mod service_name;
pub(super) mod strategy_leftover;
pub(super) mod version_labels;

use super::change::WorkloadChange;
use crate::kubernetes;
use crate::workload::Workload;

/// The way out for an immutable field of a StatefulSet: delete the StatefulSet but not its pods, and apply again. The
/// new one would not adopt the pods under another selector, so if the selector changes too, the advice starts with
/// putting the live one back.
pub(super) fn recreate_keeping_pods(change: &WorkloadChange<'_>) -> String {
    let terms = |workload: &Workload<'_>| kubernetes::selector::terms(&workload.spec.selector.or_default());
    let is_reselected =
        change.old.is_some_and(|old| old.spec.selector != change.new.spec.selector && terms(old) != terms(change.new));
    let first = if is_reselected { "put the live selector and its pod labels in the manifest, " } else { "" };
    let (name, namespace) = (&change.new.metadata.name, change.namespace);
    format!("{first}run `kubectl delete statefulset {name} -n {namespace} --cascade=orphan` and apply again")
}
