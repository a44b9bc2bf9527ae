//! What follows when the rule `selector` keeps a live selector in place of the requested one.
//!
//! The release's Services select the requested labels. So those are recorded on the workload, for the controller to put
//! on the running pods.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::selector::{POINTER, RULE};
use super::version_labels::changes_with_upgrades;
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::kubernetes::selector;
use crate::rules::{Cure, Finding, WorkloadChange};
use crate::text::listed;
use crate::workload::Workload;
use crate::workload::pointers::template_pointer;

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
        let cost = |(message, way_out)| Finding::repair(POINTER, message, way_out, Vec::new());
        // A workload that has this repair already is not restarted merely because the remedy has been turned on.
        let is_new = !names::rules_in(old.metadata.annotations.get(names::REPAIRED)).any(|rule| rule == RULE.name);
        let cure = is_new.then_some(Cure::Prefers(Remedy::RecreateWorkloads));
        let version = self.version_label().map(|texts| Finding { cure, ..cost(texts) });
        version.into_iter().chain([self.overlap(), self.unlabelled_pods(old)].into_iter().flatten().map(cost))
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
