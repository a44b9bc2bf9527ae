use super::recreate;
use crate::json::Edit;
use crate::kubernetes::selector;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::text::listed;
use crate::workload::Workload;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "selector",
    Check::Workload(Kinds::Rolling, check),
    concat!(include_str!("selector.md"), "\n#", include_str!("recreate.md")),
);

const POINTER: &str = "/spec/selector";

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let new = &change.new.spec;
    let Some(Workload { spec: old, .. }) = change.old.filter(|old| old.spec.selector != new.selector) else {
        return Vec::new();
    };
    let (Some(live), requested) = (old.selector.get(), new.selector.or_default()) else { return Vec::new() };
    let (live_terms, requested_terms) = (selector::terms(&live), selector::terms(&requested));
    if live_terms == requested_terms {
        return Vec::new();
    }
    let (from, to) = differences(&live_terms, &requested_terms);

    // Overwriting a pod label to make the old selector match would cut the pods off from their Service.
    if !selector::matches(&live, |key| new.template.metadata.labels.get(key)) {
        return vec![Finding::deny(
            POINTER,
            format!(
                "spec.selector cannot change from {from} to {to}, and the live one does not match the new pod labels"
            ),
            format!("{}; or keep the live selector and its pod labels", recreate::way_out(change)),
        )];
    }
    let Ok(live) = serde_json::from_str::<serde_json::Value>(old.selector.text()) else { return Vec::new() };
    let (message, way_out) = match requested_terms.is_empty() {
        true => (
            format!("kept spec.selector {from}, which the update omits"),
            "add it to the manifest, or a fresh install will fail".into(),
        ),
        false => (
            format!("kept spec.selector {from} in place of {to}; it still matches the pods"),
            format!("to end this, {}", recreate::way_out(change)),
        ),
    };
    vec![Finding::repair(POINTER, message, way_out, vec![Edit::set(POINTER, live)]).recurring()]
}

/// Both selectors, each with the terms that the other lacks first, since long ones are cut.
fn differences(live: &[String], requested: &[String]) -> (String, String) {
    let show = |terms: &[String], others: &[String]| {
        let others: std::collections::HashSet<_> = others.iter().collect();
        let (shared, own): (Vec<_>, Vec<_>) = terms.iter().partition(|term| others.contains(term));
        format!("{{{}}}", listed(own.into_iter().chain(shared)))
    };
    (show(live, requested), show(requested, live))
}
