//! Rules for a workload's own fields. Most repair or deny a change that the API server would refuse, such as a new
//! selector. `version-labels` and `replicas-reset` only warn.
//!
//! The API server validates before it calls validating webhooks, so these rules run in the mutating phase, the only one
//! that sees such a change. Each takes a `WorkloadChange`. `recreate` words the way out that they share.

pub(super) mod pod_management_policy;
pub(super) mod recreate;
pub(super) mod replicas_reset;
pub(super) mod revision_history;
pub(super) mod selector;
pub(super) mod service_name;
pub(super) mod strategy_leftover;
pub(super) mod version_labels;
