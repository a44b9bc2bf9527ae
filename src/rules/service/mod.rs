//! Rules for updates of a Service. Each takes a `Change` of the `Service` view.
//!
//! A manifest often omits values that the cluster chose, such as `clusterIP` and the node ports. These rules put the
//! live value back where it is omitted or blank, and deny an update that asks for a different value of an immutable
//! field. `service-leftovers` and `service-type` deal with a change of type, and `service-endpoints` with a change of
//! selector.

mod recreate;
pub(super) mod service_address;
pub(super) mod service_class;
pub(super) mod service_endpoints;
pub(super) mod service_health_check_port;
pub(super) mod service_leftovers;
pub(super) mod service_node_ports;
pub(super) mod service_type;

/// From Kubernetes 1.22 on, the API server itself keeps the addresses and ports that an update of a Service omits.
const KEEPS_ALLOCATIONS_SINCE: u64 = 22;
