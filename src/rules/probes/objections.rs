//! Why an inferred probe could do harm or prove nothing, even on a port that is known to be the right kind.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::{applications, configured_ports, declares, is_loopback, words};
use super::rollout::unavailable_of;
use super::volumes::shared_volume;
use crate::kubernetes::template::{Container, PodTemplate};
use crate::rules::WorkloadChange;
use crate::workload::DEPLOYMENT;

/// Why `container` must get no TCP probe on the port `number`, if there is a reason.
pub(super) fn objection(change: &WorkloadChange<'_>, container: &Container<'_>, number: i32) -> Option<String> {
    let template = &change.new.spec.template;
    let words = words(container);
    if change.is_managed_by_terraform() {
        return Some("Terraform manages it, and would see the probe as drift".into());
    }
    if matches!(template.annotation("linkerd.io/inject"), Some("enabled" | "ingress"))
        || template.container("linkerd-proxy").is_some()
    {
        return Some("a TCP check always passes behind Linkerd".into());
    }
    // Charts have a diagnostic mode that drops the probes, keeps the ports and runs this.
    if container.command.is_set() && words.first().is_some_and(|program| program.rsplit('/').next() == Some("sleep")) {
        return Some("it only sleeps".into());
    }
    if listens_on_loopback(container, &words, number) {
        return Some(format!("port {number} listens on loopback"));
    }
    if let Some(sibling) = sibling_serving(template, container, number) {
        return Some(format!("the container {} may be the one that serves", sibling.name));
    }
    let (_, volume) = pods_overlap(change).then(|| shared_volume(template)).flatten()?;
    Some(format!("its pods overlap on the writable volume {volume}, so one may wait for another's lock"))
}

fn listens_on_loopback(container: &Container<'_>, words: &[String], number: i32) -> bool {
    let variables = container.env.or_default();
    let settings = words.iter().map(String::as_str).chain(variables.iter().map(|variable| variable.value.as_str()));
    let port_suffix = format!(":{number}");
    settings.filter_map(|setting| setting.strip_suffix(&port_suffix)?.rsplit(['=', '/']).next()).any(is_loopback)
}

/// Another container that has the port too, or an application that may be what the pod is really about: it has a
/// readiness probe, or it declares no port and so could serve any.
fn sibling_serving<'t, 'a>(
    template: &'t PodTemplate<'a>,
    container: &Container<'_>,
    number: i32,
) -> Option<&'t Container<'a>> {
    let is_sibling = |other: &&Container<'_>| other.name != container.name;
    let mut all = template.spec.containers.iter().chain(template.spec.init_containers.iter()).filter(is_sibling);
    let has_port =
        all.find(|other| declares(other, &IntOrString::Int(number)) || configured_ports(other).contains(&number));
    has_port.or_else(|| {
        let is_told = configured_ports(container).contains(&number);
        let mut others = applications(template).into_iter().map(|(_, other)| other).filter(is_sibling);
        others.find(|other| other.readiness_probe.is_some() || (!is_told && other.ports.or_default().is_empty()))
    })
}

/// Whether one pod may have to become Ready while another runs.
fn pods_overlap(change: &WorkloadChange<'_>) -> bool {
    let spec = &change.new.spec;
    spec.replicas() > 1 || (change.kind == DEPLOYMENT && unavailable_of(1, spec) == 0)
}
