//! The writes that ask for the live selector again, after the rule `selector` has kept it in place of another.
//!
//! A rollback of the release takes the Services back too, and ends the record. `kubectl rollout undo` takes back only the
//! pod template, so the labels that the Services select must stay in it.

use std::collections::BTreeMap;

use super::selector::RULE;
use crate::api::kept_selector::KeptSelector;
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::kubernetes::selector;
use crate::rules::{Finding, WorkloadChange};
use crate::text::listed;
use crate::workload::Workload;
use crate::workload::pointers::{template_label, template_pointer};

/// Whether an update takes recorded labels from the pod template. What happens then depends on the Services, which a
/// rollback has changed a moment before.
pub(crate) fn loses_labels(change: &WorkloadChange<'_>) -> bool {
    change.old.and_then(KeptSelector::of).is_some_and(|kept| !lost(change, &kept).is_empty())
}

fn lost<'k>(change: &WorkloadChange<'_>, kept: &'k KeptSelector) -> BTreeMap<&'k str, &'k str> {
    let template = &change.new.spec.template.metadata.labels;
    kept.labels().filter(|(key, value)| template.get(key) != Some(value)).collect()
}

/// `kubectl rollout undo` patches under no name, or under this one. Whatever applies manifests gives its own.
fn is_undo(change: &WorkloadChange<'_>) -> bool {
    !change.new.metadata.is_sent_whole() && matches!(change.field_manager, "" | "kubectl-rollout")
}

/// Keeps the records of a kept selector true through a write that asks for the live one.
pub(super) fn upkeep(change: &WorkloadChange<'_>, old: &Workload<'_>) -> Vec<Finding> {
    let Some(kept) = KeptSelector::of(old) else { return Vec::from_iter(end_record(change, None)) };
    let record = Edit::set(annotation(names::SELECTOR_LABELS), selector::joined(kept.labels()));
    let lost = lost(change, &kept);
    if lost.is_empty() {
        let is_dropped = !is_recorded(change) && !change.new.metadata.is_sent_whole();
        return Vec::from_iter(is_dropped.then(|| still_repaired(vec![record])));
    }

    let (now, pointer) = (&change.new.spec.template.metadata.labels, template_pointer("metadata/labels"));
    let services = needing(change, old, &lost);
    let labels = listed(lost.iter().map(|(key, value)| format!("{key}={value}")));
    if is_undo(change) && !services.is_empty() && lost.keys().all(|key| !now.has(key)) {
        let edits = lost.iter().map(|(key, value)| Edit::set(template_label(key), *value)).chain([record]).collect();
        let message = format!("kept {labels} in the pod labels, or {services} would lose its endpoints");
        let way_out = "to drop them, change the Service's selector first";
        return vec![Finding::repair(pointer, message, way_out, edits).recurring()];
    }

    let mut findings = Vec::new();
    if is_undo(change) {
        findings.extend(end_record(change, None));
        findings.push(still_repaired(Vec::new()));
    } else {
        findings.extend(end_record(change, unlisting(change)));
    }
    if !services.is_empty() {
        let message =
            format!("its new pods lack {labels}, so {services} loses its endpoints as they replace the old ones");
        let way_out = "take that Service back too, unless this release does so or removes it";
        findings.push(Finding::advise(pointer, message, way_out));
    }
    findings
}

fn is_recorded(change: &WorkloadChange<'_>) -> bool {
    change.new.metadata.annotations.has(names::SELECTOR_LABELS)
}

/// Removes a record that names none of the pod template's labels, and makes the edit `also` with that.
fn end_record(change: &WorkloadChange<'_>, also: Option<Edit>) -> Option<Finding> {
    (is_recorded(change) && KeptSelector::of(change.new).is_none()).then(|| {
        let pointer = annotation(names::SELECTOR_LABELS);
        let edits = [Edit::remove(&pointer)].into_iter().chain(also).collect();
        Finding::cleanup(pointer, "ended a kept selector", edits)
    })
}

/// An undo brings back a Deployment's earlier annotations, while its manifest still needs the repair.
fn still_repaired(edits: Vec<Edit>) -> Finding {
    Finding::silent_repair(annotation(names::SELECTOR_LABELS), "kept the records of a selector", edits).recurring()
}

/// The Services that select the running pods, and would select the new ones but for the `lost` labels.
fn needing(change: &WorkloadChange<'_>, old: &Workload<'_>, lost: &BTreeMap<&str, &str>) -> String {
    let (before, now) = (&old.spec.template.metadata.labels, &change.new.spec.template.metadata.labels);
    let is_lost = |key: &str| lost.contains_key(key);
    let services = change.world.freshest().namespace(change.namespace).into_iter();
    let needing = services.flat_map(|namespace| namespace.services_selecting(before)).filter(|(_, service)| {
        let terms = || service.selector.iter();
        terms().any(|(key, _)| is_lost(key)) && terms().all(|(key, value)| is_lost(key) || now.get(key) == Some(value))
    });
    listed(needing.map(|(name, _)| format!("Service/{name}")))
}

/// Takes the rule off the list of repairs. Nothing else shows that Helm 3's rollback has brought another manifest.
fn unlisting(change: &WorkloadChange<'_>) -> Option<Edit> {
    let listed = change.new.metadata.annotations.get(names::REPAIRED)?;
    let others = Vec::from_iter(names::rules_in(Some(listed)).filter(|rule| *rule != RULE.name)).join(",");
    Some(Edit::set_or_remove(annotation(names::REPAIRED), (!others.is_empty()).then_some(others)))
}
