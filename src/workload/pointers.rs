//! Where a workload's pod template is. Every kind keeps it in the same place, where [`super::Workload`] reads it.

use crate::json::pointer_to_key;

pub(crate) const POD_TEMPLATE: &str = "/spec/template";
pub(crate) const MIN_READY_SECONDS: &str = "/spec/minReadySeconds";
pub(crate) const TIME_TO_LIVE: &str = "/spec/ttlSecondsAfterFinished";

/// The pointer to a field of the pod template, such as `spec/volumes/0`.
pub(crate) fn template_pointer(field: &str) -> String {
    format!("{POD_TEMPLATE}/{field}")
}

pub(crate) fn container_pointer(index: usize, field: &str) -> String {
    format!("{POD_TEMPLATE}/spec/containers/{index}/{field}")
}

pub(crate) fn template_label(key: &str) -> String {
    pointer_to_key(&template_pointer("metadata/labels"), key)
}

pub(crate) fn template_annotation(key: &str) -> String {
    pointer_to_key(&template_pointer("metadata/annotations"), key)
}
