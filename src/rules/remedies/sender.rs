//! Telling a write that brings a whole manifest from one that changes single fields.

use crate::api::names;
use crate::api::remedy::Requested;
use crate::kubernetes::meta::annotation;
use crate::rules::WorkloadChange;

/// Whether a field manager is one that changes single fields, such as `kubectl-annotate`.
pub(super) fn is_imperative(manager: &str) -> bool {
    manager == names::FIELD_MANAGER || (manager.starts_with("kubectl-") && manager != "kubectl-client-side-apply")
}

/// Whether the write brings a whole manifest, so that a live value in it takes the request back. Any other write only
/// carries the live values along.
pub(super) fn is_manifest(change: &WorkloadChange<'_>, pending: &Requested) -> bool {
    let (new, manager) = (&change.new.metadata, change.field_manager);
    let sends_manifests = || manager == pending.manager || new.is_managed_by(manager, "/spec/selector");
    let is_reapplied =
        change.old.is_some_and(|old| new.last_applied().is_some_and(|it| Some(it) != old.metadata.last_applied()));
    (new.is_sent_whole() && !new.annotations.has(names::REMEDY))
        || (!is_export(change)
            && (is_reapplied || (!manager.is_empty() && !is_imperative(manager) && sends_manifests())))
}

/// Whether kubectl has taken the stored object for the manifest, as `kubectl edit` and the apply of an export do.
fn is_export(change: &WorkloadChange<'_>) -> bool {
    change.field_manager.starts_with("kubectl") && change.new.metadata.states(&annotation(names::REMEDY))
}
