//! Why an inferred probe could do harm or prove nothing, even on a port that is known to be the right kind.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::{applications, configured_ports, declares, is_loopback, port_number, words};
use super::rollout::unavailable_of;
use super::volumes::shared_volume;
use crate::kubernetes::template::{Container, PodTemplate, Probe};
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
    if only_sleeps(&words) {
        return Some("it only sleeps".into());
    }
    if may_listen_on_loopback(container, &words, number) {
        return Some(format!("port {number} may listen on loopback only"));
    }
    if let Some(sibling) = sibling_serving(template, container, number) {
        return Some(format!("the container {} may be the one that serves", sibling.name));
    }
    let volume = pods_overlap(change).then(|| shared_volume(template)).flatten()?;
    Some(format!("its pods overlap on the writable volume {volume}, so one may wait for another's lock"))
}

/// Charts have a diagnostic mode that drops the probes, keeps the ports and runs one of these.
fn only_sleeps(words: &[String]) -> bool {
    let programs: Vec<_> = words.iter().filter_map(|word| word.rsplit('/').next()).collect();
    let script = match &programs[..] {
        ["sleep", ..] => return true,
        [_, "-c", "exec", script @ ..] | [_, "-c", script @ ..] | script => script,
    };
    matches!(script, ["sleep", "infinity"] | ["tail", "-f", "null"])
}

/// Whether a flag or a variable has a loopback address with this port, or with none, as in `--host=127.0.0.1`. It may be
/// another program's address, so a liveness probe that reaches the port outweighs it.
fn may_listen_on_loopback(container: &Container<'_>, words: &[String], number: i32) -> bool {
    let liveness = container.liveness_probe.as_ref().and_then(Probe::network_action);
    if liveness
        .is_some_and(|(_, action)| action.host.is_empty() && port_number(container, &action.port) == Some(number))
    {
        return false;
    }
    let variables = container.env.or_default();
    let settings = words.iter().map(String::as_str).chain(variables.iter().map(|variable| variable.value.as_str()));
    let port_suffix = format!(":{number}");
    let mut hosts =
        settings.filter_map(|setting| setting.strip_suffix(&port_suffix).unwrap_or(setting).rsplit(['=', '/']).next());
    hosts.any(is_loopback)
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
    let is_autoscaled = change.neighbours().is_some_and(|namespace| namespace.autoscaler_of(&change.key()).is_some());
    spec.replicas() > 1 || is_autoscaled || (change.kind == DEPLOYMENT && unavailable_of(1, spec) == 0)
}
