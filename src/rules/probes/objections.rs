//! Why an inferred probe could do harm or prove nothing, even on a port that is known to be the right kind.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Map, Value};

use super::containers::{applications, configured_ports, declares, is_loopback, words};
use super::rollout::unavailable_of;
use crate::kubernetes::template::{Container, PodTemplate};
use crate::rules::WorkloadChange;
use crate::workload::DEPLOYMENT;

/// The kinds of volume that belong to one pod, or that no pod can write to.
const PRIVATE_VOLUMES: [&str; 8] =
    ["emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image", "gitRepo"];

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
    let volume = pods_overlap(change).then(|| shared_volume(template)).flatten()?;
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

/// The name of a volume that outlives the pod, and that a container can write to.
fn shared_volume(template: &PodTemplate<'_>) -> Option<String> {
    let containers = template.spec.containers.iter().chain(template.spec.init_containers.iter());
    let mut written = HashSet::new();
    for mounts in containers.flat_map(|container| [&container.volume_mounts, &container.volume_devices]) {
        written.extend(
            mounts
                .or_default()
                .iter()
                .filter(|mount| mount.read_only != Some(true))
                .map(|mount| mount.name.to_string()),
        );
    }
    let volumes = template.spec.volumes.cast::<Vec<Map<String, Value>>>().or_default();
    volumes.into_iter().find_map(|mut volume| {
        let name = written.take(volume.remove("name")?.as_str()?)?;
        let is_shared = |(kind, source): (&String, &Value)| {
            source.is_object() && !PRIVATE_VOLUMES.contains(&kind.as_str()) && source["readOnly"] != true
        };
        volume.iter().any(is_shared).then_some(name)
    })
}
