//! The findings that are no rule of the webhook's, since they need a whole release or a running cluster.

/// Each name, and what `rollguard explain` says of it.
pub(crate) const GLOSSARY: [(&str, &str); 7] = [
    ("service-endpoints", "A Service's update passes, but it selects only pods of a workload whose update is denied."),
    (
        "unknown-allocation",
        "A Service pins a value that its old manifest left to the API server, and may differ from it.",
    ),
    ("lease-deadlock", "A rollout is stuck: the one Ready pod is old and holds a Lease, and the new one runs unready."),
    ("stuck-partition", "A StatefulSet has rolled as far as its partition lets it, and pods are left behind."),
    ("out-of-order", "A member runs a version ahead of an earlier stage, or off its order's version path."),
    ("stalled-upgrade", "An order's Job has failed, or a member has made no progress for its order's stallAfter."),
    ("missed-upgrade", "A member is at rest below a version that others under the same order have reached."),
];

/// The findings that report on what `upgrade-order` enforces.
pub(crate) const OF_ORDERS: [&str; 3] = ["out-of-order", "stalled-upgrade", "missed-upgrade"];

pub(crate) fn meaning(name: &str) -> Option<&'static str> {
    GLOSSARY.into_iter().find_map(|(known, meaning)| (known == name).then_some(meaning))
}
