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
    let pointer = annotation(names::SELECTOR_LABELS);
    let is_recorded = change.new.metadata.annotations.has(names::SELECTOR_LABELS);
    let end = |more: Option<Edit>| {
        let is_void = is_recorded && KeptSelector::of(change.new).is_none();
        let edits = || [Edit::remove(&pointer)].into_iter().chain(more).collect();
        is_void.then(|| Finding::cleanup(&pointer, "ended a kept selector", edits()))
    };
    let Some(kept) = KeptSelector::of(old) else { return Vec::from_iter(end(None)) };
    let record = Edit::set(&pointer, selector::joined(kept.labels()));
    // An undo brings back a Deployment's earlier annotations, while its manifest still needs the repair.
    let still_repaired = |edits| Finding::silent_repair(&pointer, "kept the records of a selector", edits).recurring();
    let lost = lost(change, &kept);
    if lost.is_empty() {
        let is_dropped = !is_recorded && !change.new.metadata.is_sent_whole();
        return Vec::from_iter(is_dropped.then(|| still_repaired(vec![record])));
    }

    let (now, labels) = (&change.new.spec.template.metadata.labels, template_pointer("metadata/labels"));
    let (services, named) = (needing(change, old, &lost), listed(lost.iter().map(|(key, it)| format!("{key}={it}"))));
    if is_undo(change) && !services.is_empty() && lost.keys().all(|key| !now.has(key)) {
        let edits = lost.iter().map(|(key, value)| Edit::set(template_label(key), *value)).chain([record]).collect();
        let message = format!("kept {named} in the pod labels, or {services} would lose its endpoints");
        return vec![
            Finding::repair(labels, message, "to drop them, change the Service's selector first", edits).recurring(),
        ];
    }
    let warning = (!services.is_empty()).then(|| {
        let message =
            format!("its new pods lack {named}, so {services} loses its endpoints as they replace the old ones");
        Finding::advise(labels, message, "take that Service back too, unless this release does so or removes it")
    });
    let records = match is_undo(change) {
        true => [end(None), Some(still_repaired(Vec::new()))],
        false => [end(unlisting(change)), None],
    };
    records.into_iter().chain([warning]).flatten().collect()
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
