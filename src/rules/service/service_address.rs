use serde_json::Value;

use super::{KEEPS_ALLOCATIONS_SINCE, recreate};
use crate::json::Edit;
use crate::kubernetes::service::{HEADLESS, Service, ServiceSpec};
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-address", Check::Service(check), include_str!("service_address.md"));

const CLUSTER_IP: &str = "/spec/clusterIP";
const CLUSTER_IPS: &str = "/spec/clusterIPs";

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let (new, Some(Service { spec: old, .. })) = (&change.new.spec, change.old) else { return Vec::new() };
    if !new.has_address() || !old.has_address() || old.cluster_ip.is_empty() {
        return Vec::new();
    }
    let steps = || recreate::way_out(change);
    if let Some(denial) = other_address(new, old, steps)
        .or_else(|| exposed_while_headless(new, old, steps))
        .or_else(|| other_family(new, old, steps))
    {
        return vec![denial];
    }

    let mut findings = Vec::new();
    let mut edits = Vec::new();
    if new.cluster_ip.is_empty() {
        edits.push(Edit::set(CLUSTER_IP, old.cluster_ip.as_str()));
    }
    let has_blank = new.cluster_ips.iter().any(|ip| ip.is_empty());
    if has_blank || (new.cluster_ips.is_empty() && !old.cluster_ips.is_empty()) {
        edits.push(Edit::set(CLUSTER_IPS, filled_addresses(new, old)));
    }
    let kept = format!("kept spec.clusterIP {}", old.cluster_ip);
    if has_blank {
        let message = format!("{kept} in place of a blank entry in spec.clusterIPs");
        findings.push(
            Finding::repair(CLUSTER_IPS, message, "remove the entry, or a fresh install will fail", edits).recurring(),
        );
    } else if !edits.is_empty() {
        findings.push(
            Finding::silent_repair(CLUSTER_IP, kept, edits)
                .recurring_if(change.server_is_older_than(KEEPS_ALLOCATIONS_SINCE)),
        );
    }
    // A manifest can also ask for a headless Service with `clusterIPs: [None]`. That value counts only if it is the
    // manifest's own, because a patch that clears clusterIP carries the live clusterIPs along.
    let meta = &change.new.metadata;
    let lists_none = || new.cluster_ips.iter().any(|ip| !ip.is_empty()) && meta.is_from_manifest(CLUSTER_IPS);
    if old.is_headless() && new.cluster_ip.is_empty() && !lists_none() {
        let message =
            "spec.clusterIP stays None, so the Service is still headless, though the manifest asks for an address";
        findings.push(Finding::advise(CLUSTER_IP, message, format!("to get one, {}", steps())));
    }
    findings
}

/// Denies an update that asks for an address other than the live one. A blank address asks for nothing.
fn other_address(new: &ServiceSpec<'_>, old: &ServiceSpec<'_>, steps: impl Fn() -> String) -> Option<Finding> {
    let primary = (CLUSTER_IP.to_owned(), "spec.clusterIP".to_owned(), &new.cluster_ip, &old.cluster_ip);
    let listed = new
        .cluster_ips
        .iter()
        .zip(old.cluster_ips.iter())
        .enumerate()
        .filter(|(_, (requested, live))| requested != live);
    let listed = listed
        .map(|(i, (requested, live))| (format!("{CLUSTER_IPS}/{i}"), format!("spec.clusterIPs[{i}]"), requested, live));
    let (pointer, field, requested, live) = std::iter::once(primary)
        .chain(listed)
        .find(|(_, _, requested, live)| !requested.is_empty() && requested != live)?;
    let condition = match *requested == HEADLESS {
        true => String::new(),
        false => format!("if {requested} is free and in the cluster's Service range, "),
    };
    Some(Finding::deny(
        pointer,
        format!("{field} cannot change from {live} to {requested}"),
        format!("{condition}{}; or keep {live}", steps()),
    ))
}

/// Denies turning a headless Service into a NodePort or a LoadBalancer. The API server would refuse that too, but would
/// blame a `clusterIP: None` that the user did not send.
fn exposed_while_headless(new: &ServiceSpec<'_>, old: &ServiceSpec<'_>, steps: impl Fn() -> String) -> Option<Finding> {
    (old.is_headless()
        && new.service_type() != old.service_type()
        && matches!(new.service_type(), "NodePort" | "LoadBalancer"))
    .then(|| {
        let message = format!(
            "spec.type cannot change from ClusterIP to {}: the live Service is headless (spec.clusterIP is None)",
            new.service_type()
        );
        Finding::deny("/spec/type", message, steps())
    })
}

/// Denies a change of the primary IP family. A headless Service has no address, so its families are free to change.
fn other_family(new: &ServiceSpec<'_>, old: &ServiceSpec<'_>, steps: impl Fn() -> String) -> Option<Finding> {
    let (requested, live) = (new.ip_families.first()?, old.ip_families.first()?);
    (requested != live && !old.is_headless()).then(|| {
        let message = format!("spec.ipFamilies[0] cannot change from {live} to {requested}");
        Finding::deny(
            "/spec/ipFamilies/0",
            message,
            format!("if the cluster has {requested}, {}; or list {live} first", steps()),
        )
    })
}

/// The new `clusterIPs`, with each blank entry replaced by the live address at its index, or left out if there is none.
/// A list with no address at all becomes the whole live list.
fn filled_addresses(new: &ServiceSpec<'_>, old: &ServiceSpec<'_>) -> Value {
    if new.cluster_ips.iter().all(|ip| ip.is_empty()) && !old.cluster_ips.is_empty() {
        return old.cluster_ips.iter().map(|ip| ip.as_str()).collect();
    }
    let live = |index: usize| if index == 0 { Some(&old.cluster_ip) } else { old.cluster_ips.get(index) };
    new.cluster_ips
        .iter()
        .enumerate()
        .filter_map(|(index, ip)| ip.non_empty().or_else(|| Some(live(index)?.as_str())))
        .collect()
}
