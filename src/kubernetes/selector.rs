//! Label selectors, evaluated against any source of labels.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

/// Whether the labels that `label` looks up match `selector`. An operator that Kubernetes does not define never
/// matches.
pub(crate) fn matches<'l>(selector: &LabelSelector, label: impl Fn(&str) -> Option<&'l str>) -> bool {
    selector.match_labels.iter().flatten().all(|(key, value)| label(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|requirement| holds(requirement, label(&requirement.key)))
}

fn holds(requirement: &LabelSelectorRequirement, value: Option<&str>) -> bool {
    let listed = || requirement.values.iter().flatten().any(|candidate| Some(candidate.as_str()) == value);
    match requirement.operator.as_str() {
        "In" => listed(),
        "NotIn" => !listed(),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        _ => false,
    }
}

/// The keys that a pod must have to match `selector`.
pub(crate) fn required_keys(selector: &LabelSelector) -> impl Iterator<Item = &str> {
    let expressions = selector.match_expressions.iter().flatten();
    let needed = expressions.filter(|requirement| matches!(requirement.operator.as_str(), "In" | "Exists"));
    let labels = selector.match_labels.iter().flatten().map(|(key, _)| key);
    labels.chain(needed.map(|requirement| &requirement.key)).map(String::as_str)
}

/// Every key that `selector` looks at.
pub(crate) fn keys(selector: &LabelSelector) -> impl Iterator<Item = &str> {
    let expressions = selector.match_expressions.iter().flatten().map(|requirement| &requirement.key);
    selector.match_labels.iter().flatten().map(|(key, _)| key).chain(expressions).map(String::as_str)
}

/// Labels in kubectl's notation, such as `app=shop,tier=web`.
pub(crate) fn joined<'l>(labels: impl Iterator<Item = (&'l str, &'l str)>) -> String {
    labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// The reverse of [`joined`].
pub(crate) fn split(labels: &str) -> impl Iterator<Item = (&str, &str)> {
    labels.split(',').filter_map(|label| label.split_once('='))
}

/// The selector in kubectl's notation, one term for each requirement.
pub(crate) fn terms(selector: &LabelSelector) -> Vec<String> {
    let labels = selector.match_labels.iter().flatten().map(|(key, value)| format!("{key}={value}"));
    let expressions = selector.match_expressions.iter().flatten().map(|requirement| {
        let (key, values) = (&requirement.key, requirement.values.as_deref().unwrap_or_default().join(","));
        match requirement.operator.as_str() {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    labels.chain(expressions).collect()
}
