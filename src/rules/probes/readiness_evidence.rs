//! Chooses a safe readiness probe for a container that has none. `readiness_probe.md` lists the evidence, best first.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::{applications, configured_ports, declares, health_address, is_loopback, port_number, words};
use super::election::may_elect;
use crate::api::names;
use crate::api::readiness::{Handler, Protocol, ReadinessSetting};
use crate::kubernetes::image::ImageRef;
use crate::kubernetes::template::{Container, PodTemplate, Probe};
use crate::rules::WorkloadChange;

/// Ports where a bare TCP connection does harm or proves nothing, by number and by a part of their name. For example,
/// after too many such connections MySQL blocks the host that made them, which here is the whole node.
const UNSAFE_PORTS: [(&str, &[i32], &[&str]); 3] = [
    (
        "a database port",
        &[1433, 1521, 2181, 3306, 5432, 6379, 9042, 11211, 26379, 27017, 27018, 27019, 33060],
        &["sql", "maria", "postgres", "mongo", "redis"],
    ),
    ("a TLS port", &[443, 6443, 8443, 9443], &["https", "tls", "ssl"]),
    ("a debug port", &[2345, 5005, 5678, 6060, 9229, 40000], &["debug", "pprof", "jmx", "jdwp"]),
];

/// What the evidence says about a probe for one container.
pub(super) enum Conclusion {
    /// This probe is safe. The text names the evidence, such as "its Service".
    Probe(Handler, &'static str),
    /// A probe could do harm, or is turned off. There is a reason only if the user can act on it.
    Unsafe(Option<String>),
    /// Nothing shows which port to probe. There is a reason only if the user can act on it.
    NoEvidence(Option<String>),
}

/// Picks the container to probe and its probe, from the pod template and the Services that select it.
pub(super) struct ProbeSelector<'i, 'a> {
    template: &'i PodTemplate<'a>,
    setting: Option<ReadinessSetting>,
    /// Where Services send TCP traffic on these pods, by number and by name.
    numbered: BTreeMap<i32, &'i IntOrString>,
    named: BTreeMap<&'i str, &'i IntOrString>,
}

impl<'i, 'a> ProbeSelector<'i, 'a> {
    pub fn new(change: &'i WorkloadChange<'a>) -> Self {
        let template = &change.new.spec.template;
        let setting = template
            .annotation(names::READINESS)
            .or_else(|| change.world.cluster.namespace_label(change.namespace, names::READINESS));
        let labels = &template.metadata.labels;
        let selecting = change.neighbours().into_iter().flat_map(|namespace| namespace.services_selecting(labels));
        let (mut numbered, mut named) = (BTreeMap::new(), BTreeMap::new());
        for target in selecting.flat_map(|service| &service.tcp_targets) {
            match target {
                IntOrString::Int(number) => numbered.insert(*number, target),
                IntOrString::String(name) => named.insert(name.as_str(), target),
            };
        }
        Self { template, setting: setting.and_then(ReadinessSetting::parse), numbered, named }
    }

    /// The container that declares the port which the annotation names.
    fn named_container(&self) -> Option<(usize, &'i Container<'a>)> {
        let Some(ReadinessSetting::Exactly(handler)) = &self.setting else { return None };
        self.template.spec.containers.iter().enumerate().find(|(_, container)| declares(container, &handler.port))
    }

    /// Whether the annotation names a port that belongs to a container other than this one.
    pub fn names_another(&self, container: &Container<'_>) -> bool {
        self.named_container().is_some_and(|(_, named)| named.name != container.name)
    }

    /// The container to probe: the one whose port the annotation names, else the first application container that a
    /// Service sends traffic to, else the first application container.
    pub fn serving_container(&self) -> Option<(usize, &'i Container<'a>)> {
        if let Some(named) = self.named_container() {
            return Some(named);
        }
        let candidates = applications(self.template);
        candidates
            .iter()
            .find(|(_, container)| !self.served_ports(container).is_empty())
            .or(candidates.first())
            .copied()
    }

    pub fn conclude(&self, container: &Container<'_>) -> Conclusion {
        match &self.setting {
            Some(ReadinessSetting::Off) => return Conclusion::Unsafe(None),
            Some(ReadinessSetting::Exactly(handler)) => return Conclusion::Probe(handler.clone(), "its annotation"),
            _ => {}
        }
        let words = words(container);
        if let Some((port, true)) = health_address(&words) {
            let handler = Handler { protocol: Protocol::Http { path: "/readyz".into() }, port: IntOrString::Int(port) };
            return Conclusion::Probe(handler, "its health flag");
        }
        let liveness = container
            .liveness_probe
            .as_ref()
            .and_then(Probe::network_action)
            .filter(|(_, action)| action.host.is_empty());
        let (port, source) = match liveness {
            // The liveness probe's port must answer on a standby too, so it is safe even with a leader election.
            Some((_, action)) => (action.port, "its liveness probe"),
            None if may_elect(self.template, container) => return Conclusion::Unsafe(None),
            None => match self.traffic_port(container, &words) {
                Ok(found) => found,
                Err(conclusion) => return conclusion,
            },
        };
        let Some(number) = port_number(container, &port) else { return Conclusion::NoEvidence(None) };
        match self.objection(container, &words, number) {
            Some(objection) => Conclusion::Unsafe(Some(objection)),
            None => Conclusion::Probe(Handler::tcp(port), source),
        }
    }

    /// The port for an injected TCP probe on `port` once there is no other evidence. The probe stays while a Service
    /// uses that port. Otherwise it follows the container's declaration, since the Service may be updated later: if the
    /// port `web` moves from 80 to 8080, so does the probe. `None` means that the probe has nowhere to go.
    pub fn successor(&self, port: &IntOrString, before: &Container<'_>, now: &Container<'_>) -> Option<IntOrString> {
        if port_number(now, port).is_some_and(|number| self.served_ports(now).contains_key(&number)) {
            return Some(port.clone());
        }
        let number = port_number(before, port)?;
        let (old_ports, new_ports) = (before.ports.or_default(), now.ports.or_default());
        let was = old_ports.iter().find(|old| old.container_port == number)?;
        let is = match (&*old_ports, &*new_ports) {
            ([_], [only]) => only,
            _ => new_ports.iter().find(|new| !was.name.is_empty() && new.name == was.name)?,
        };
        let has_moved = is.is_tcp() && (is.container_port != number || is.name != was.name);
        (has_moved && self.objection(now, &words(now), is.container_port).is_none())
            .then_some(IntOrString::Int(is.container_port))
    }

    /// The one port that Services send traffic to or, under `auto`, a declared port, with the name of that evidence.
    fn traffic_port(
        &self,
        container: &Container<'_>,
        words: &[String],
    ) -> Result<(IntOrString, &'static str), Conclusion> {
        let served = self.served_ports(container);
        if let (1, Some(port)) = (served.len(), served.values().next()) {
            return Ok(((*port).clone(), "its Service"));
        }
        let ports = container.ports.or_default();
        let mut declared = ports.iter().filter(|port| port.is_tcp()).map(|port| port.container_port);
        let Some(first) = declared.clone().next().or(served.keys().next().copied()) else {
            return Err(Conclusion::NoEvidence(None));
        };
        if self.setting == Some(ReadinessSetting::Auto) {
            // A container may declare thousands of ports, and each `objection` reads it all, so only a few are tried.
            let safe = declared.by_ref().take(16).find(|port| self.objection(container, words, *port).is_none());
            return Ok((IntOrString::Int(safe.unwrap_or(first)), "its declared port"));
        }
        let reason = if served.is_empty() {
            format!("nothing shows that it serves on port {first}")
        } else {
            "it serves on several ports".into()
        };
        Err(Conclusion::NoEvidence(Some(reason)))
    }

    /// The container's ports that a Service targets, each with that Service's `targetPort`, which may be a name.
    fn served_ports(&self, container: &Container<'_>) -> BTreeMap<i32, &'i IntOrString> {
        let ports = container.ports.or_default();
        // A container can serve without declaring a port, but a worker that only shares the Service's labels declares
        // none either. To tell them apart, the port must appear on the command line or in `PORT`.
        if ports.is_empty() && !self.numbered.is_empty() {
            let told = configured_ports(container);
            return self
                .numbered
                .iter()
                .filter(|(number, _)| told.contains(number))
                .map(|(n, port)| (*n, *port))
                .collect();
        }
        let served = ports.iter().filter(|port| port.is_tcp()).filter_map(|port| {
            let target = self.numbered.get(&port.container_port).or(self.named.get(port.name.as_str()))?;
            Some((port.container_port, *target))
        });
        served.collect()
    }

    /// Why a TCP probe on the port `number` would do harm or prove nothing, if it would.
    fn objection(&self, container: &Container<'_>, words: &[String], number: i32) -> Option<String> {
        let is_meshed = matches!(self.template.annotation("linkerd.io/inject"), Some("enabled" | "ingress"))
            || self.template.container("linkerd-proxy").is_some();
        if is_meshed {
            return Some("a TCP check always passes behind Linkerd".into());
        }
        let variables = container.env.or_default();
        let settings = words.iter().map(String::as_str).chain(variables.iter().map(|variable| variable.value.as_str()));
        let port_suffix = format!(":{number}");
        let mut hosts = settings.filter_map(|setting| setting.strip_suffix(&port_suffix)?.rsplit(['=', '/']).next());
        if hosts.any(is_loopback) {
            return Some(format!("port {number} listens on loopback"));
        }
        let ports = container.ports.or_default();
        let name = ports.iter().find(|port| port.container_port == number).map_or("", |port| &port.name);
        let is_mysql = ["mysql", "mariadb", "percona"].contains(&ImageRef::parse(&container.image).base_name());
        let liveness = container.liveness_probe.as_ref().and_then(Probe::network_action);
        let is_tls = liveness.is_some_and(|(_, action)| {
            action.scheme == "HTTPS" && port_number(container, &action.port) == Some(number)
        });
        let listed = UNSAFE_PORTS
            .iter()
            .find(|(_, numbers, names)| numbers.contains(&number) || names.iter().any(|part| name.contains(part)));
        let (what, ..) = listed.or(is_mysql.then_some(&UNSAFE_PORTS[0])).or(is_tls.then_some(&UNSAFE_PORTS[1]))?;
        Some(format!("{number} is {what}"))
    }
}
