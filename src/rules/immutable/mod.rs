//! Fields that cannot change. The API server validates before it calls validating webhooks, so
//! these rules run in the mutating phase, the only one that sees such a change.

pub(super) mod claim_metadata;
pub(super) mod claim_order;
pub(super) mod claim_spec;
mod claims;
pub(super) mod pod_management_policy;
pub(super) mod replicas_reset;
pub(super) mod revision_history;
pub(super) mod selector;
pub(super) mod service_address;
pub(super) mod service_class;
pub(super) mod service_health_check_port;
pub(super) mod service_leftovers;
pub(super) mod service_name;
pub(super) mod service_node_ports;
pub(super) mod service_type;
pub(super) mod strategy_leftover;
pub(super) mod version_labels;

/// From this minor version on, the API server keeps a Service's omitted addresses and ports itself.
const KEEPS_ALLOCATIONS_SINCE: u64 = 22;

/// The way out for a StatefulSet field whose pods can stay.
fn recreate_keeping_pods(name: &str) -> String {
    format!("run `kubectl delete statefulset {name} --cascade=orphan` and apply again")
}
