//! What labels mean by convention, and which of them an order can rely on.

use crate::api::order_check::{is_label_key, is_label_value};
use crate::kubernetes::well_known::{HELM_BOOKKEEPING, JOB_LABELS};

/// A key and its value.
pub(crate) type Label = (String, String);

/// The keys that name an application, or a component where each has a chart of its own.
pub(super) const NAMES: [&str; 4] = ["app.kubernetes.io/name", "app", "k8s-app", "name"];
pub(super) const PART_OF: &str = "app.kubernetes.io/part-of";
/// The keys that name a component within an application.
pub(super) const COMPONENTS: [&str; 4] = ["app.kubernetes.io/component", "component", "role", "tier"];
/// What a chart says that its application's version is.
pub(super) const VERSION: &str = "app.kubernetes.io/version";

/// Whether an upgrade is likely to leave this label alone. A member whose label changes would drop out of its order.
pub(super) fn is_stable(key: &str, value: &str) -> bool {
    const WITHIN: [&str; 6] = ["version", "chart", "revision", "hash", "checksum", "commit"];
    const WORDS: [&str; 9] = ["sha", "build", "date", "time", "timestamp", "tag", "uid", "rev", "generation"];
    let name = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let has_version =
        value.as_bytes().windows(3).any(|w| w[0].is_ascii_digit() && w[1] == b'.' && w[2].is_ascii_digit());
    !(has_version
        || HELM_BOOKKEEPING.contains(&key)
        || JOB_LABELS.contains(&key)
        || key.starts_with("rollguard.dev/")
        || WITHIN.iter().any(|part| name.contains(part))
        || name.split(['-', '_', '.']).any(|word| WORDS.contains(&word)))
}

/// Reads one `KEY=VALUE` of `--selector`.
pub(crate) fn parse_label(text: &str) -> Result<Label, &'static str> {
    let label = text.trim().split_once('=').filter(|(key, value)| is_label_key(key) && is_label_value(value));
    label.map(|(key, value)| (key.into(), value.into())).ok_or("expected a label such as app=shop")
}

/// Refuses a name that no namespace can have, since the order would then not apply.
pub(crate) fn parse_namespace(text: &str) -> Result<&str, String> {
    match is_label_value(text) && object_name(text) == text {
        true => Ok(text),
        false => Err(format!("{text:?} is not the name of a namespace")),
    }
}

/// A label's value as the name of an object.
pub(super) fn object_name(value: &str) -> String {
    value.to_ascii_lowercase().replace(['_', '.'], "-")
}
