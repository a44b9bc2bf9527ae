//! Whether an order's selectors and label keys match anything.

use std::collections::BTreeMap;

use super::{Fit, Mismatch, Placed, Reason};
use crate::json::pointer_to_key;
use crate::kubernetes::selector;
use crate::text::{listed, nearest};

const CORRECT_IT: &str = "correct it, unless the application has yet to be installed";
/// How many workloads lend their label keys to a search for the nearest.
const SAMPLE: usize = 200;

/// The workloads that the order selects, or the mistake that leaves it with none that it could order.
pub(super) fn selected<'c>(fit: &Fit<'c>) -> Result<Vec<Placed<'c>>, Box<Mismatch>> {
    let order = fit.order;
    if fit.workloads.is_empty() {
        return no_namespace(fit).map_or(Ok(Vec::new()), |mismatch| Err(mismatch.into()));
    }
    let is_selected = |(_, it): &Placed<'_>| selector::matches(&order.selector, |key| it.labels.get(key));
    let selected: Vec<_> = fit.workloads.iter().copied().filter(is_selected).collect();
    if selected.is_empty() {
        return Err(nothing_selected(fit).into());
    }
    let holds_components = |key: &str| {
        selected.iter().any(|(_, it)| it.labels.get(key).is_some_and(|value| order.stage_of(value).is_some()))
    };
    match absent_label("/spec/componentLabel", &order.component_label, &selected, holds_components) {
        Some(mismatch) => Err(mismatch.into()),
        None => Ok(selected),
    }
}

/// The mismatch if none of the `selected` workloads has the label `key`. It suggests a key that `fits`, or else one that
/// is spelt alike.
pub(super) fn absent_label(
    pointer: &str,
    key: &str,
    selected: &[Placed<'_>],
    fits: impl Fn(&str) -> bool,
) -> Option<Mismatch> {
    if selected.iter().any(|(_, it)| it.labels.get(key).is_some()) {
        return None;
    }
    let keys = label_keys(selected);
    let names = || keys.keys().map(String::as_str);
    let meant = names().take(SAMPLE).find(|key| fits(key)).or_else(|| nearest(key, names()));
    let hint =
        meant.map_or_else(|| format!("they have {}", listed(names())), |meant| format!("the nearest is {meant}"));
    let problem = format!("is {key}, and no selected workload has that label; {hint}");
    let workload = meant.map(|meant| keys[meant]).or(selected.first().copied());
    Some(Mismatch::new(Reason::UnknownLabel, pointer, &problem, "name a label that the workloads have", workload))
}

fn no_namespace(fit: &Fit<'_>) -> Option<Mismatch> {
    let wanted = fit.order.namespace_selector.as_ref()?;
    let mut namespaces = fit.cluster.names(crate::snapshot::Kind::Namespace).map(|(_, name)| name).peekable();
    namespaces.peek()?;
    let is_covered = |name| selector::matches(wanted, |key| fit.cluster.namespace_label(name, key));
    let problem = format!("matches no namespace: {}", listed(selector::terms(wanted)));
    let way_out = "correct it, or label the namespaces";
    (!namespaces.any(is_covered))
        .then(|| Mismatch::new(Reason::NothingSelected, "/spec/namespaceSelector", &problem, way_out, None))
}

fn nothing_selected(fit: &Fit<'_>) -> Mismatch {
    let wanted = &fit.order.selector;
    let mut labels = wanted.match_labels.iter().flatten();
    let absent = labels.find(|(key, value)| fit.workloads.iter().all(|(_, it)| it.labels.get(key) != Some(value)));
    let Some((key, value)) = absent else {
        let problem = format!("matches no workload: none has all of {}", listed(selector::terms(wanted)));
        return Mismatch::new(Reason::NothingSelected, "/spec/selector", &problem, CORRECT_IT, None);
    };
    let mut values = BTreeMap::new();
    for placed in &fit.workloads {
        if let Some(value) = placed.1.labels.get(key) {
            values.entry(value).or_insert(*placed);
        }
    }
    let other_value = nearest(value, values.keys().copied()).map(|other| (format!("{key}={other}"), values[other]));
    let meant = other_value.or_else(|| {
        let mut keys = label_keys(&fit.workloads);
        keys.retain(|other, (_, it)| it.labels.get(other) == Some(value));
        let other = nearest(key, keys.keys().map(String::as_str)).or(keys.keys().next().map(String::as_str))?;
        Some((format!("{other}={value}"), keys[other]))
    });
    let hint = match &meant {
        Some((label, placed)) => format!("; the nearest is {label}, on {}", fit.name(*placed)),
        None if values.is_empty() => String::new(),
        None => format!("; the values in use are {}", listed(values.keys())),
    };
    let problem = format!("matches no workload: none has {key}={value}{hint}");
    let mismatch = Mismatch::new(Reason::NothingSelected, "/spec/selector", &problem, CORRECT_IT, meant.map(|it| it.1));
    Mismatch { pointer: pointer_to_key("/spec/selector/matchLabels", key), ..mismatch }
}

/// The label keys of the first few `workloads`, each with the first workload that has it.
fn label_keys<'c>(workloads: &[Placed<'c>]) -> BTreeMap<String, Placed<'c>> {
    let sample = workloads.iter().take(SAMPLE).rev();
    sample.flat_map(|placed| placed.1.labels.keys().map(|key| (key, *placed))).collect()
}
