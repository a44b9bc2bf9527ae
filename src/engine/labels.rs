//! A namespace's labels with a value that means nothing.
//!
//! Namespaces do not pass through the webhook, so a mistyped value can only be pointed out
//! later, when rollguard acts as if the label were not there.

use crate::model::prose::shortened;
use crate::model::{Cluster, names};
use crate::rules::Finding;

/// Each label, and its values.
const LABELS: [(&str, &[&str]); 2] = [(names::MODE, &["warn", "off", "enforce"]), (names::READINESS, &["auto", "off"])];

pub(super) fn mistyped(cluster: &Cluster, namespace: &str) -> Vec<Finding> {
    let finding = |(label, values): (&str, &[&str])| {
        let value = cluster.namespace_label(namespace, label)?;
        (!value.is_empty() && !values.contains(&value)).then(|| {
            let message = format!("its namespace's label {label}={} has no effect", shortened(value, 63));
            Finding::hint("/metadata/name", message, format!("write {}", values.join(" or ")))
        })
    };
    LABELS.into_iter().filter_map(finding).collect()
}
