//! Rules for a workload's own fields. Most repair or deny a change that the API server would refuse, such as a new
//! selector. `version-labels` and `replicas-reset` only warn, and so do `stuck-pod` and `on-delete`, of an update that
//! passes and then goes nowhere.
//!
//! The API server validates before it calls validating webhooks, so these rules run in the mutating phase, the only one
//! that sees such a change. Each takes a `WorkloadChange`. `recreate` words the way out that they share.
//! `kept_selector` and `selector_rollback` have what follows from keeping a selector.

pub(super) mod job_template;
pub(super) mod kept_selector;
pub(super) mod on_delete;
pub(super) mod pod_management_policy;
pub(super) mod recreate;
pub(super) mod replicas_reset;
pub(super) mod revision_history;
pub(super) mod selector;
pub(super) mod selector_rollback;
pub(super) mod service_name;
pub(super) mod strategy_leftover;
pub(super) mod stuck_pod;
pub(super) mod version_labels;
