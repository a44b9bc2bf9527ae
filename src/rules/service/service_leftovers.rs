//! A leftover is a field that a manifest still has after the Service's type changed, such as `loadBalancerClass` beside
//! `type: NodePort`. The API server drops it on the update that changes the type, and refuses the same manifest the
//! next time.

use std::collections::HashSet;

use crate::api::names;
use crate::json::{Edit, field_path};
use crate::kubernetes::service::{Service, ServiceSpec};
use crate::kubernetes::well_known;
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-leftovers", Check::Service(check), include_str!("service_leftovers.md"));

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let (new, Some(Service { spec: old, .. })) = (&change.new.spec, change.old) else { return Vec::new() };
    // Only a value that the manifest itself has is a leftover. A patch also carries live values along, but the API
    // server drops those and no later apply brings them back.
    let in_manifest = |pointer: &str| change.new.metadata.is_from_manifest(pointer);
    let kind = new.service_type();
    let mut findings = Vec::new();

    let mut drop = |pointer: &'static str, value: &str, also: &[&str]| {
        let message = format!("dropped {} {value}, which type {kind} cannot have", field_path(pointer));
        let edits = std::iter::once(&pointer).chain(also).map(|pointer| Edit::remove(*pointer)).collect();
        findings.push(
            Finding::repair(pointer, message, "remove it from the manifest, or a fresh install will fail", edits)
                .recurring(),
        );
    };
    if let Some(class) = &new.load_balancer_class
        && matches!(kind, "NodePort" | "ExternalName")
        && match &old.load_balancer_class {
            Some(live) => live == class && in_manifest("/spec/loadBalancerClass"),
            None => was_dropped_before(change, "/spec/loadBalancerClass"),
        }
    {
        drop("/spec/loadBalancerClass", class, &[]);
    }
    if let Some(address) = new.cluster_ip.non_empty().or_else(|| new.cluster_ips.first()?.non_empty())
        && !new.has_address()
        && match old.has_address() {
            true => old.cluster_ip == address && (in_manifest("/spec/clusterIP") || in_manifest("/spec/clusterIPs")),
            false => was_dropped_before(change, "/spec/clusterIP"),
        }
    {
        drop("/spec/clusterIP", address, &["/spec/clusterIPs", "/spec/ipFamilies", "/spec/ipFamilyPolicy"]);
    }

    let mut warn = |pointer: String, setting: String| {
        let message = format!(
            "{} does not fit {setting}: it is dropped now, and the next apply of this manifest will fail",
            field_path(&pointer)
        );
        findings.push(Finding::advise(pointer, message, "remove it, or put the old setting back"));
    };
    for (pointer, setting) in dropped_by_server(new, old).filter(|(pointer, _)| in_manifest(pointer)) {
        warn(pointer.into(), setting);
    }
    if let Some(index) = leftover_node_port(change.new, old) {
        warn(format!("/spec/ports/{index}/nodePort"), format!("type {kind}"));
    }
    findings
}

/// Whether a field that the live Service lacks was dropped by an earlier update, and so is a leftover and not the point
/// of this one. It was if `rollguard.dev/repaired` lists this rule.
///
/// Helm 3 leaves no trace of its manifest, so its first leftover passes unseen and unrecorded. In a patch to a Service
/// that Helm manages, the field is therefore assumed to be a leftover.
fn was_dropped_before(change: &Change<'_, Service<'_>>, pointer: &str) -> bool {
    let meta = &change.new.metadata;
    let repaired = change.old.and_then(|old| old.metadata.annotations.get(names::REPAIRED));
    names::rules_in(repaired).any(|rule| rule == RULE.name)
        || (meta.annotations.has(well_known::HELM_RELEASE) && !meta.is_from_manifest(pointer))
}

/// The fields that the API server drops once, on the update that makes them meaningless, each with the new setting that
/// it does not fit.
///
/// They get a warning and no repair, because that setting is usually a default. For example, if a manifest has
/// `loadBalancerClass` and no `type`, the missing `type: LoadBalancer` may be the real mistake.
fn dropped_by_server(new: &ServiceSpec<'_>, old: &ServiceSpec<'_>) -> impl Iterator<Item = (&'static str, String)> {
    let left_load_balancer = old.is_load_balancer() && !new.is_load_balancer();
    let is_external = |spec: &ServiceSpec<'_>| {
        matches!(spec.service_type(), "NodePort" | "LoadBalancer")
            || (spec.has_address() && !spec.external_ips.is_empty())
    };
    let health_port = old.needs_health_check_port()
        && !new.needs_health_check_port()
        && same(new.health_check_port(), old.health_check_port());
    let class = left_load_balancer
        && new.service_type() == "ClusterIP"
        && same(new.load_balancer_class.as_ref(), old.load_balancer_class.as_ref());
    let allocation =
        left_load_balancer && same(new.allocate_load_balancer_node_ports, old.allocate_load_balancer_node_ports);
    let policy = is_external(old)
        && !is_external(new)
        && same(new.external_traffic_policy.non_empty(), old.external_traffic_policy.non_empty());
    // If the update still has an address, the repair above drops the IP families with it, so they need no warning.
    let lost_address =
        old.has_address() && !new.has_address() && new.cluster_ip.is_empty() && new.cluster_ips.is_empty();
    let leftovers = [
        ("/spec/ipFamilies", lost_address && !new.ip_families.is_empty()),
        ("/spec/ipFamilyPolicy", lost_address && !new.ip_family_policy.is_empty()),
        ("/spec/healthCheckNodePort", health_port),
        ("/spec/loadBalancerClass", class),
        ("/spec/allocateLoadBalancerNodePorts", allocation),
        ("/spec/externalTrafficPolicy", policy),
    ];
    leftovers.into_iter().filter(|(_, left)| *left).map(|(pointer, _)| match new.is_load_balancer() {
        true => (pointer, "externalTrafficPolicy Cluster".to_owned()),
        false => (pointer, format!("type {}", new.service_type())),
    })
}

fn same<T: PartialEq>(new: Option<T>, old: Option<T>) -> bool {
    new.is_some() && new == old
}

/// The index of the first port that still has a `nodePort` as the Service becomes a ClusterIP. `None` unless the
/// manifest states node ports and all of them are live ones.
fn leftover_node_port(new: &Service<'_>, old: &ServiceSpec<'_>) -> Option<usize> {
    if new.spec.service_type() != "ClusterIP" || old.service_type() == "ClusterIP" {
        return None;
    }
    let first = new.spec.ports.iter().position(|port| port.node_port().is_some())?;
    let live: HashSet<_> = old.ports.iter().filter_map(|port| port.node_port()).collect();
    let all_live = new.spec.ports.iter().filter_map(|port| port.node_port()).all(|number| live.contains(&number));
    let applied = new.metadata.last_applied().and_then(|manifest| serde_json::from_str::<Service<'_>>(manifest).ok());
    let in_manifest = new.metadata.is_sent_whole()
        || new.metadata.applied_any("nodePort")
        || applied.is_some_and(|manifest| manifest.spec.ports.iter().any(|port| port.node_port().is_some()));
    (all_live && in_manifest).then_some(first)
}
