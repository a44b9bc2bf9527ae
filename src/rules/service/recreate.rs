//! The way out for a field that no update of a Service can change: delete the Service and apply again.

use crate::kubernetes::service::Service;
use crate::rules::Change;
use crate::rules::shell::object;

/// The command and its cost. The caller names anything that could make the create fail, since by then the Service is gone.
pub(super) fn way_out(change: &Change<'_, Service<'_>>) -> String {
    let (new, old) = (&change.new.spec, &change.old.unwrap_or(change.new).spec);
    let has_node_ports = old.ports.iter().any(|port| port.node_port().is_some());
    let lost = if old.is_load_balancer() {
        ", and it loses its load balancer and any address or node port that the manifest does not state"
    } else if has_node_ports {
        ", and it loses any address or node port that the manifest does not state"
    } else if old.is_headless() || new.is_headless() {
        ", and its DNS name resolves to other addresses afterwards"
    } else {
        ", and its cluster IP changes"
    };
    let service = object("service", &change.new.metadata.name, change.namespace);
    format!("run `kubectl delete {service}` and apply again; it is unreachable in between{lost}")
}
