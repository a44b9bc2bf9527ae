//! Chooses a safe readiness probe for a container that has none. `readiness_probe.md` lists the evidence, best first.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::{applications, declares, health_address, port_number, words};
use super::election::{has_election_flag, has_election_variable, may_lead_for_life, may_listen_late};
use super::objections::objection;
use super::ports::{Ports, Purpose, declared};
use crate::api::names;
use crate::api::readiness::{Handler, ReadinessSetting};
use crate::kubernetes::template::{Container, PodTemplate, Probe};
use crate::rules::WorkloadChange;
use crate::snapshot::ServiceTarget;

/// What the evidence says about a probe for one container.
pub(super) enum Conclusion {
    /// This probe is safe. The text names the evidence, such as "its Service".
    Probe(Handler, &'static str),
    /// A probe could do harm, or is turned off. There is a reason only if the container seems to serve.
    Unsafe(Option<String>),
    /// Nothing shows which port to probe. There is a reason only if the container has ports.
    NoEvidence(Option<String>),
}

/// Picks the container to probe and its probe, from the pod template and the Services that select it.
pub(super) struct ProbeSelector<'i, 'a> {
    change: &'i WorkloadChange<'a>,
    template: &'i PodTemplate<'a>,
    setting: Option<ReadinessSetting>,
    /// Where Services send TCP traffic on these pods.
    targets: Vec<&'i ServiceTarget>,
}

impl<'i, 'a> ProbeSelector<'i, 'a> {
    pub fn new(change: &'i WorkloadChange<'a>) -> Self {
        let (template, cluster) = (&change.new.spec.template, change.world.freshest());
        let setting = template
            .annotation(names::READINESS)
            .or_else(|| cluster.namespace_label(change.namespace, names::READINESS));
        let namespace = cluster.namespace(change.namespace).into_iter();
        let selecting = namespace.flat_map(|namespace| namespace.services_selecting(&template.metadata.labels));
        let targets = selecting.flat_map(|(_, service)| &service.tcp_targets).collect();
        Self { change, template, setting: setting.and_then(ReadinessSetting::parse), targets }
    }

    /// Whether the annotation, or else the namespace's label, says `off`.
    pub fn is_off(&self) -> bool {
        self.setting == Some(ReadinessSetting::Off)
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
        let is_served = |container| Ports::of(container, &declared(container), &self.targets).served().next().is_some();
        candidates
            .iter()
            .find(|(_, container)| candidates.len() == 1 || is_served(container))
            .or(candidates.first())
            .copied()
    }

    pub fn conclude(&self, container: &Container<'_>) -> Conclusion {
        match &self.setting {
            Some(ReadinessSetting::Off) => return Conclusion::Unsafe(None),
            Some(ReadinessSetting::Exactly(handler)) => return Conclusion::Probe(handler.clone(), "its annotation"),
            _ if may_listen_late(self.template, container) => return Conclusion::Unsafe(None),
            _ => {}
        }
        let declared = declared(container);
        let ports = Ports::of(container, &declared, &self.targets);
        let found = match (health_address(&words(container)), liveness_port(container, &ports)) {
            (Some((_, true)), _) if may_lead_for_life(container) => Err(Conclusion::Unsafe(None)),
            // The flag opens the port, but `/readyz` exists only if the program has registered a check.
            (Some((port, true)), _) => Ok((IntOrString::Int(port), "its health flag")),
            // With an election flag, the liveness probe's port answers on a standby too. Other ports often do not.
            (_, Some(port)) => Ok((port, "its liveness probe")),
            _ if has_election_flag(container) || has_election_variable(container) => Err(Conclusion::Unsafe(None)),
            _ => self.main_port(&ports).map_err(Conclusion::NoEvidence),
        };
        let (port, source) = match found {
            Ok(found) => found,
            Err(conclusion) => return conclusion,
        };
        let Some(number) = port_number(container, &port) else { return Conclusion::NoEvidence(None) };
        match objection(self.change, container, number) {
            Some(objection) => Conclusion::Unsafe(Some(objection)),
            None => Conclusion::Probe(Handler::tcp(port), source),
        }
    }

    /// The port for an injected TCP probe on `port` once there is no other evidence. The probe follows the container's
    /// declaration, since the Service may be updated later: if the port `web` moves from 80 to 8080, so does the probe.
    /// `None` means that the probe has nowhere to go.
    pub fn successor(&self, port: &IntOrString, before: &Container<'_>, now: &Container<'_>) -> Option<IntOrString> {
        let number = port_number(before, port)?;
        let (old_ports, new_ports) = (declared(before), declared(now));
        let was = old_ports.iter().find(|(old, _)| *old == number)?;
        let is @ (moved, _) = match (&*old_ports, &*new_ports) {
            ([_], [only]) => only,
            _ => new_ports.iter().find(|(_, name)| !name.is_empty() && *name == was.1)?,
        };
        let is_safe = || {
            Ports::of(now, &new_ports, &self.targets).purpose(*moved) == Purpose::Web
                && objection(self.change, now, *moved).is_none()
        };
        (is != was && is_safe()).then_some(IntOrString::Int(*moved))
    }

    /// The container's main web port, with the name of the evidence. It is the only web port, a Service uses it, and the
    /// other ports that Services use are side doors. Under `auto` it needs no Service.
    fn main_port(&self, ports: &Ports<'_>) -> Result<(IntOrString, &'static str), Option<String>> {
        let first = ports.served().map(|(number, _)| number).chain(ports.all()).next().ok_or(None)?;
        let mut web = ports.all().filter(|number| ports.purpose(*number) == Purpose::Web);
        let Some(main) = web.next() else {
            return Err(Some(format!("nothing shows that {first} is its main web or gRPC port")));
        };
        if web.next().is_some() || ports.served().any(|(number, _)| ports.purpose(number) == Purpose::Other) {
            return Err(Some("it serves on several ports".into()));
        }
        match ports.served().find(|(number, _)| *number == main) {
            Some((_, target)) => Ok((target.clone(), "its Service")),
            None if self.setting == Some(ReadinessSetting::Auto) => Ok((IntOrString::Int(main), "its declared port")),
            None => Err(Some(format!("nothing shows that it serves on port {main}"))),
        }
    }
}

/// The port of the container's liveness probe, which must open or the container is restarted. An HTTP or gRPC probe shows
/// what the port speaks, and a TCP probe does not.
fn liveness_port(container: &Container<'_>, ports: &Ports<'_>) -> Option<IntOrString> {
    let (field, action) = container.liveness_probe.as_ref().and_then(Probe::network_action)?;
    let is_web = match field {
        "tcpSocket" => ports.purpose(port_number(container, &action.port)?) == Purpose::Web,
        _ => action.scheme != "HTTPS",
    };
    (is_web && action.host.is_empty()).then_some(action.port)
}
