//! What follows when the rule `selector` keeps a live selector in place of the requested one.
//!
//! The release's Services select the requested labels. So those are recorded on the workload, for the controller to put
//! on the running pods, and they stay in the pod template for as long as a Service needs them.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::selector::POINTER;
use super::version_labels::changes_with_upgrades;
use crate::api::kept_selector::KeptSelector;
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::kubernetes::selector;
use crate::rules::{Finding, WorkloadChange};
use crate::text::listed;
use crate::workload::Workload;
use crate::workload::pointers::{template_label, template_pointer};

const OVERLAP_COST: &str = "no pod changes hands, but an autoscaler and `kubectl logs` take those pods for";

/// One update whose selector is about to be kept.
pub(super) struct Keeping<'c, 'a> {
    change: &'c WorkloadChange<'a>,
    live: &'c LabelSelector,
    requested: &'c LabelSelector,
    /// The pod labels that only the requested selector needs.
    labels: Vec<(&'c str, &'c str)>,
}

impl<'c, 'a> Keeping<'c, 'a> {
    pub fn new(change: &'c WorkloadChange<'a>, live: &'c LabelSelector, requested: &'c LabelSelector) -> Self {
        let [needed, certain]: [BTreeSet<_>; 2] = [requested, live].map(|it| selector::required_keys(it).collect());
        let of_pods = &change.new.spec.template.metadata.labels;
        let labels = needed.difference(&certain).filter_map(|key| Some((*key, of_pods.get(key)?))).collect();
        Self { change, live, requested, labels }
    }

    pub fn record(&self) -> Edit {
        let labels = selector::joined(self.labels.iter().copied());
        Edit::set_or_remove(annotation(names::SELECTOR_LABELS), (!labels.is_empty()).then_some(labels))
    }

    /// The side effects of the repair. They are repairs with no edits, so that they are told only if it is made.
    pub fn costs(&self, old: &Workload<'_>) -> impl Iterator<Item = Finding> {
        let costs = [self.version_label(), self.overlap(), self.unlabelled_pods(old)].into_iter().flatten();
        costs.map(|(message, way_out)| Finding::repair(POINTER, message, way_out, Vec::new()))
    }

    fn version_label(&self) -> Option<(String, String)> {
        let name = &self.change.new.metadata.name;
        let (key, value) =
            self.live.match_labels.iter().flatten().find(|(key, value)| changes_with_upgrades(key, value, name))?;
        let message = format!(
            "kept the version label {key}={value} in spec.selector, which cannot last: an upgrade that gives the pods \
             another value for it will be denied"
        );
        Some((message, "re-create it before that upgrade".into()))
    }

    fn overlap(&self) -> Option<(String, String)> {
        let own = self.change.key();
        let others = self.change.neighbours()?.workloads().map(|tracked| &tracked.summary).filter(|other| {
            let matches = |it| selector::matches(it, |key| other.labels.of_pods(key));
            matches(self.live) && other.key != own && !matches(self.requested)
        });
        let others = listed(others.map(|other| &other.key).collect::<BTreeSet<_>>());
        let way_out = format!("{OVERLAP_COST} its own; re-create it if that matters");
        (!others.is_empty()).then(|| (format!("kept a selector that also matches the pods of {others}"), way_out))
    }

    fn unlabelled_pods(&self, old: &Workload<'_>) -> Option<(String, String)> {
        let (running, may_label) = (&old.spec.template.metadata.labels, self.change.world.cluster.may_label_pods());
        let stays_off = |(key, value): &&(&str, &str)| running.get(key).map_or(!may_label, |has| has != *value);
        let lacking = listed(self.labels.iter().filter(stays_off).map(|(key, value)| format!("{key}={value}")));
        let cause = if may_label { "overwrites no label" } else { "may not patch pods" };
        let message = format!(
            "left the running pods without {lacking}, since rollguard {cause}: a Service that selects that has no endpoints \
             until a new pod is Ready"
        );
        let way_out = "to close the gap, give them the labels with `kubectl label pod --overwrite`";
        (!lacking.is_empty() && old.spec.replicas() > 0).then(|| (message, way_out.into()))
    }
}

/// Whether an update takes recorded labels out of the pod template. What happens then depends on the Services, which a
/// rollback has changed a moment before.
pub(crate) fn loses_labels(change: &WorkloadChange<'_>) -> bool {
    let template = &change.new.spec.template.metadata.labels;
    change.old.and_then(KeptSelector::of).is_some_and(|kept| kept.labels().any(|(key, _)| !template.has(key)))
}

/// Keeps the record true through a write that asks for the live selector.
///
/// A rollback of the release takes the Services back too, and ends the record. `kubectl rollout undo` takes back only
/// the pod template, so the labels that the Services select must stay in it.
pub(super) fn upkeep(change: &WorkloadChange<'_>, old: &Workload<'_>) -> Option<Finding> {
    let pointer = annotation(names::SELECTOR_LABELS);
    let sent = change.new.metadata.annotations.get(names::SELECTOR_LABELS);
    let forget = || {
        let is_void = sent.is_some() && KeptSelector::of(change.new).is_none();
        is_void.then(|| Finding::cleanup(&pointer, "ended a kept selector", vec![Edit::remove(&pointer)]))
    };
    let Some(kept) = KeptSelector::of(old) else { return forget() };
    let record = Edit::set(&pointer, selector::joined(kept.labels()));
    let (before, now) = (&old.spec.template.metadata.labels, &change.new.spec.template.metadata.labels);
    let lost: BTreeMap<_, _> = kept.labels().filter(|(key, _)| !now.has(key)).collect();
    if lost.is_empty() {
        let is_dropped = sent.is_none() && !change.new.metadata.is_sent_whole();
        return is_dropped
            .then(|| Finding::silent_repair(&pointer, "kept the record of a kept selector", vec![record]));
    }

    let is_lost = |key: &str| lost.contains_key(key);
    let services = change.world.freshest().namespace(change.namespace).into_iter();
    let needing = services.flat_map(|namespace| namespace.services_selecting(before)).filter(|(_, service)| {
        let terms = || service.selector.iter();
        terms().any(|(key, _)| is_lost(key)) && terms().all(|(key, value)| is_lost(key) || now.get(key) == Some(value))
    });
    let needing = listed(needing.map(|(name, _)| format!("Service/{name}")));
    if needing.is_empty() {
        return forget();
    }
    let labels = listed(lost.iter().map(|(key, value)| format!("{key}={value}")));
    let edits = lost.iter().map(|(key, value)| Edit::set(template_label(key), *value)).chain([record]).collect();
    Some(Finding::repair(
        template_pointer("metadata/labels"),
        format!("kept {labels} in the pod labels, or {needing} would lose its endpoints"),
        "to drop them, change the Service's selector first",
        edits,
    ))
}

/// Warns a workload whose pods are newly matched by a selector that another one keeps.
pub(super) fn matched_by_others(change: &WorkloadChange<'_>) -> Vec<Finding> {
    change.introduced(|workload| {
        let labels = &workload.spec.template.metadata.labels;
        let kept = change.neighbours().into_iter().flat_map(|namespace| namespace.kept_selectors());
        let others = kept.filter(|(key, kept)| kept.overreaches(|key| labels.get(key)) && **key != change.key());
        let advise = |(other, _)| {
            let message = format!("its pods are also matched by the selector that rollguard keeps for {other}");
            let way_out = format!("{OVERLAP_COST} that workload's; re-create {other} if that matters");
            Finding::advise(template_pointer("metadata/labels"), message, way_out)
        };
        others.take(1).map(advise).collect()
    })
}
