//! Services.

pub(super) mod service_address;
pub(super) mod service_class;
pub(super) mod service_health_check_port;
pub(super) mod service_leftovers;
pub(super) mod service_node_ports;
pub(super) mod service_type;

/// From this minor version on, the API server keeps a Service's omitted addresses and ports itself.
const KEEPS_ALLOCATIONS_SINCE: u64 = 22;
