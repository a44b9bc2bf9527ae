use std::collections::{HashMap, HashSet};

use super::KEEPS_ALLOCATIONS_SINCE;
use crate::json::Edit;
use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-node-ports", Check::Service(check), include_str!("service_node_ports.md"));

/// Gives each port that omits its `nodePort` the live one, unless another port asks for that number. Ports are matched
/// by name. A renamed port, such as port 80 going from `http` to `web`, is matched by its number and protocol.
fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let (new, Some(Service { spec: old, .. })) = (&change.new.spec, change.old) else { return Vec::new() };
    if !new.allocates_node_ports()
        || !old.allocates_node_ports()
        || new.ports.iter().all(|port| port.node_port().is_some())
    {
        return Vec::new();
    }
    let requested: HashSet<_> = new.ports.iter().filter_map(|port| port.node_port()).collect();
    let new_names: HashSet<_> = new.ports.iter().map(|port| &port.name).collect();
    let by_name: HashMap<_, _> = old.ports.iter().map(|port| (&port.name, port)).collect();
    let gone = old.ports.iter().filter(|port| !new_names.contains(&port.name));
    let mut by_number: HashMap<_, _> = gone.map(|port| ((port.port, port.protocol()), port)).collect();

    let mut findings = Vec::new();
    let mut restored = Vec::new();
    for (index, port) in new.ports.iter().enumerate().filter(|(_, port)| port.node_port().is_none()) {
        let Some(live) = by_name.get(&port.name).copied().or_else(|| by_number.remove(&(port.port, port.protocol())))
        else {
            continue;
        };
        let Some(node_port) = live.node_port().filter(|number| !requested.contains(number)) else { continue };
        let pointer = format!("/spec/ports/{index}/nodePort");
        let edit = Edit::set(&pointer, node_port);
        if live.name == port.name {
            restored.push(edit);
        } else {
            let message = format!(
                "kept nodePort {node_port} for port {}, renamed from {:?} to {:?}",
                port.port, &*live.name, &*port.name
            );
            findings.push(Finding::repair(
                pointer,
                message,
                "to get a different one, set nodePort in the manifest",
                vec![edit],
            ));
        }
    }
    if !restored.is_empty() {
        let finding = Finding::silent_repair("/spec/ports", "kept the node ports", restored);
        findings.push(finding.recurring_if(change.server_is_older_than(KEEPS_ALLOCATIONS_SINCE)));
    }
    findings
}
