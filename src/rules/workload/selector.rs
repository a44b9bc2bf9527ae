use std::collections::{BTreeMap, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::version_labels::changes_with_upgrades;
use super::{kept_selector, recreate, selector_rollback};
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::json::{Edit, pointer_to_key};
use crate::kubernetes::selector;
use crate::kubernetes::well_known::HELM_BOOKKEEPING;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::text::listed;
use crate::workload::Workload;
use crate::workload::pointers::template_label;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "selector",
    Check::Workload(Kinds::Rolling, check),
    concat!(include_str!("selector.md"), "\n#", include_str!("recreate.md")),
);

pub(super) const POINTER: &str = "/spec/selector";

/// An update's pod labels, held against the live selector.
struct Update<'c, 'a> {
    change: &'c WorkloadChange<'a>,
    old: &'c Workload<'a>,
    live: &'c LabelSelector,
    /// The labels that the live selector needs and the new template lacks, with their live values.
    missing: BTreeMap<&'c str, &'c str>,
}

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let mut findings = change.old.map_or_else(Vec::new, |old| judge(change, old));
    findings.extend(kept_selector::matched_by_others(change));
    findings
}

fn judge<'a>(change: &WorkloadChange<'a>, old: &Workload<'a>) -> Vec<Finding> {
    let new = &change.new.spec;
    let (before, now) = (&old.spec.template.metadata.labels, &new.template.metadata.labels);
    // Most upgrades change a version label that no selector names.
    let mut changed = before.iter().filter(|(key, value)| now.get(key) != Some(value));
    let is_untouched = changed.by_ref().take(8).all(|(key, _)| !new.selector.text().contains(key));
    if old.spec.selector == new.selector && is_untouched && changed.next().is_none() {
        return selector_rollback::upkeep(change, old);
    }
    let (Some(live), requested) = (old.spec.selector.get(), new.selector.or_default()) else { return Vec::new() };
    let missing = selector::required_keys(&live).filter(|key| !now.has(key));
    let missing = missing.filter_map(|key| Some((key, before.get(key)?))).collect();
    let update = Update { change, old, live: &live, missing };
    match selector::terms(&live) == selector::terms(&requested) {
        true => update.same_selector().into_iter().chain(selector_rollback::upkeep(change, old)).collect(),
        false => update.other_selector(&requested),
    }
}

impl Update<'_, '_> {
    /// A patch leaves a kept selector as it is, if the manifest's has only some of its labels. Then the pod labels alone
    /// show that the two no longer agree. Any other mismatch is the manifest's own, and the API server refuses it.
    fn same_selector(&self) -> Option<Finding> {
        let meta = &self.old.metadata;
        let is_kept = names::rules_in(meta.annotations.get(names::REPAIRED)).any(|rule| rule == RULE.name);
        if let Some((key, live, requested)) = self.clash() {
            let message = format!(
                "spec.selector has {key}={live} and cannot change, but the update gives the pods {key}={requested}"
            );
            let is_stated =
                self.change.new.metadata.is_from_manifest(&pointer_to_key("/spec/selector/matchLabels", key));
            return Some(match !is_stated && (is_kept || changes_with_upgrades(key, live, &meta.name)) {
                true => self.deny(template_label(key), message),
                false => Finding::explain(template_label(key), message, format!("give the pods {key}={live}")),
            });
        }
        (!self.missing.is_empty() && self.lacks_only_bookkeeping() && self.is_matched_by(self.live)).then(|| {
            let message = format!("kept {} in the pod labels, since spec.selector cannot lose it", self.added());
            Finding::repair(POINTER, message, self.to_end_this(), self.label_edits().collect()).recurring()
        })
    }

    fn other_selector(&self, requested: &LabelSelector) -> Vec<Finding> {
        let (from, to) = differences(&selector::terms(self.live), &selector::terms(requested));
        // A label that is simply removed may be meant to take the pods out of a Service or a policy.
        let live_keys: HashSet<_> = selector::required_keys(self.live).collect();
        let is_renamed = selector::required_keys(requested).any(|key| !live_keys.contains(key));
        let may_add = (is_renamed || self.lacks_only_bookkeeping()) && self.is_matched_by(requested);
        // Overwriting a pod label to make the old selector match would cut the pods off from their Service.
        if !self.is_matched_by(self.live) || !(self.missing.is_empty() || may_add) {
            let clash =
                self.clash().map(|(key, _, requested)| format!(", which have {key}={requested}")).unwrap_or_default();
            let message = format!(
                "spec.selector cannot change from {from} to {to}, and the live one does not match the new pod labels{clash}"
            );
            return vec![self.deny(POINTER.into(), message)];
        }

        let Ok(live) = serde_json::from_str::<serde_json::Value>(self.old.spec.selector.text()) else {
            return Vec::new();
        };
        let matching = match self.missing.is_empty() {
            true => "; it still matches the pods".into(),
            false => format!(", and {} in the pod labels so that it matches them", self.added()),
        };
        let (message, way_out) = match selector::terms(requested).is_empty() {
            true => (
                format!("kept spec.selector {from}, which the update omits"),
                "add it to the manifest, or a fresh install will fail".into(),
            ),
            false => (format!("kept spec.selector {from} in place of {to}{matching}"), self.to_end_this()),
        };
        let kept = kept_selector::Keeping::new(self.change, self.live, requested);
        let edits = [Edit::set(POINTER, live), kept.record()].into_iter().chain(self.label_edits()).collect();
        let repair = Finding::repair(POINTER, message, way_out, edits).recurring();
        let repair = Finding { forestalls_recreation: !self.missing.is_empty(), ..repair };
        let findings = [repair].into_iter().chain(kept.costs(self.old));
        let labels = &self.change.new.spec.template.metadata.labels;
        let can_be_created =
            !selector::terms(requested).is_empty() && selector::matches(requested, |key| labels.get(key));
        let yields = |finding: Finding| match (can_be_created, finding.cure) {
            (true, Some(_)) => finding,
            (true, None) => finding.yielding_to(&[Remedy::RecreateWorkloads]),
            (false, _) => Finding { cure: None, ..finding },
        };
        findings.map(yields).collect()
    }

    /// A pod label, once the missing ones are added.
    fn label(&self, key: &str) -> Option<&str> {
        self.change.new.spec.template.metadata.labels.get(key).or_else(|| self.missing.get(key).copied())
    }

    /// A key of the live selector, its value there, and the other value that the new pods have.
    fn clash(&self) -> Option<(&str, &str, &str)> {
        let mut labels = self.live.match_labels.iter().flatten();
        labels.find_map(|(key, live)| Some((&**key, &**live, self.label(key).filter(|requested| requested != live)?)))
    }

    fn is_matched_by(&self, selector: &LabelSelector) -> bool {
        selector::matches(selector, |key| self.label(key))
    }

    fn lacks_only_bookkeeping(&self) -> bool {
        self.missing.iter().all(|(key, _)| HELM_BOOKKEEPING.contains(key))
    }

    fn added(&self) -> String {
        listed(self.missing.iter().map(|(key, value)| format!("{key}={value}")))
    }

    fn label_edits(&self) -> impl Iterator<Item = Edit> {
        self.missing.iter().map(|(key, value)| Edit::set(template_label(key), *value))
    }

    fn to_end_this(&self) -> String {
        format!("to end this, {}", recreate::way_out(self.change))
    }

    fn deny(&self, pointer: String, message: String) -> Finding {
        let way_out = format!("{}; or keep the live selector and its pod labels", recreate::way_out(self.change));
        Finding::deny(pointer, message, way_out).needing(Remedy::RecreateWorkloads)
    }
}

/// Both selectors, each with the terms that the other lacks first, since long ones are cut.
fn differences(live: &[String], requested: &[String]) -> (String, String) {
    let show = |terms: &[String], others: &[String]| {
        let others: HashSet<_> = others.iter().collect();
        let (shared, own): (Vec<_>, Vec<_>) = terms.iter().partition(|term| others.contains(term));
        format!("{{{}}}", listed(own.into_iter().chain(shared)))
    };
    (show(live, requested), show(requested, live))
}
