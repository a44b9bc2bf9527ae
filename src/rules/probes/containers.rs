//! Reading containers: which one serves, its flags and its ports.

use std::collections::HashSet;
use std::net::IpAddr;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::kubernetes::image::ImageRef;
use crate::kubernetes::template::{Container, PodTemplate};
use crate::kubernetes::well_known;

/// Parts of the names or images of containers that only assist another.
const HELPERS: [&str; 17] = [
    "sidecar",
    "exporter",
    "metrics",
    "reloader",
    "istio-proxy",
    "linkerd-proxy",
    "envoy",
    "kube-rbac-proxy",
    "oauth2-proxy",
    "sql-proxy",
    "vault-agent",
    "jaeger-agent",
    "otel-",
    "fluent",
    "filebeat",
    "promtail",
    "git-sync",
];

/// The containers that may be the application, the likeliest first. Init containers never are.
pub(super) fn applications<'t, 'a>(template: &'t PodTemplate<'a>) -> Vec<(usize, &'t Container<'a>)> {
    if let Some(named) = template.annotation(well_known::DEFAULT_CONTAINER).and_then(|name| template.container(name)) {
        return vec![named];
    }
    let is_helper = |container: &Container<'_>| {
        let image = ImageRef::parse(&container.image).base_name();
        HELPERS.iter().any(|helper| container.name.contains(helper) || image.contains(helper))
    };
    let all = template.spec.containers.iter().enumerate();
    let own: Vec<_> = all.clone().filter(|(_, container)| !is_helper(container)).collect();
    if own.is_empty() { all.take(1).collect() } else { own }
}

/// The words of the command line, also where a shell gets it as one string.
pub(super) fn words(container: &Container<'_>) -> Vec<String> {
    let (command, args) = (container.command.or_default(), container.args.or_default());
    let words = command.iter().chain(args.iter()).flat_map(|text| text.split_whitespace());
    words.map(|word| word.replace(['"', '\'', ';'], "")).collect()
}

/// The value of the last flag called `name`, with one dash or two.
pub(super) fn flag<'w>(words: &'w [String], name: &str) -> Option<FlagValue<'w>> {
    words.iter().enumerate().rev().find_map(|(index, word)| {
        let rest = word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)?;
        match rest.strip_prefix('=') {
            Some(value) => Some(FlagValue::Joined(value)),
            None => rest.is_empty().then(|| FlagValue::Bare(words.get(index + 1).map_or("", String::as_str))),
        }
    })
}

pub(super) enum FlagValue<'w> {
    /// The value in `--name=VALUE`.
    Joined(&'w str),
    /// The word after `--name`, which may not be its value. Empty if the flag is the last word.
    Bare(&'w str),
}

/// The port of `--health-probe-bind-address`, and whether the kubelet can reach it.
pub(super) fn health_address(words: &[String]) -> Option<(i32, bool)> {
    let (FlagValue::Joined(address) | FlagValue::Bare(address)) = flag(words, "health-probe-bind-address")?;
    let (host, port) = address.rsplit_once(':')?;
    Some((port.parse::<u16>().ok().filter(|port| *port > 0)?.into(), !is_loopback(host)))
}

/// The ports that the command line or a variable may tell the container to listen on, as in `-p 80`, `--listen=:80` and
/// `HTTP_PORT=80`. Each comes with the name of its flag or variable.
pub(super) fn port_settings(container: &Container<'_>) -> Vec<(i32, String)> {
    let (words, variables) = (words(container), container.env.or_default());
    let before = std::iter::once("").chain(words.iter().map(String::as_str));
    let flags = before.zip(&words).map(|(before, word)| {
        word.rsplit_once('=')
            .unwrap_or((if before.starts_with('-') && !before.contains('=') { before } else { "" }, word))
    });
    let variables = variables.iter().map(|variable| (variable.name.as_str(), variable.value.as_str()));
    let variables =
        variables.filter(|(name, _)| ["PORT", "ADDR", "LISTEN", "BIND"].iter().any(|part| name.contains(part)));
    let listened = flags.chain(variables).filter_map(|(name, value)| {
        let (host, port) = value.rsplit_once(':').unwrap_or(("", value));
        let port = port.parse().ok().filter(|_| matches!(host, "" | "0.0.0.0" | "[::]"))?;
        Some((port, name.to_owned()))
    });
    listened.collect()
}

/// The ports that show that a container itself listens, though it may declare none. Of its variables only `PORT` counts,
/// since one such as `API_PORT` may as well name another program's.
pub(super) fn configured_ports(container: &Container<'_>) -> HashSet<i32> {
    let is_own = |name: &str| name == "PORT" || !name.starts_with(|c: char| c.is_ascii_uppercase());
    port_settings(container).into_iter().filter(|(_, name)| is_own(name)).map(|(port, _)| port).collect()
}

pub(super) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Resolves a port to its number. `None` for a name that the container does not declare.
pub(super) fn port_number(container: &Container<'_>, port: &IntOrString) -> Option<i32> {
    match port {
        IntOrString::Int(number) => Some(*number),
        IntOrString::String(name) => {
            container.ports.or_default().iter().find(|port| port.name == name.as_str()).map(|port| port.container_port)
        }
    }
}

pub(super) fn declares(container: &Container<'_>, port: &IntOrString) -> bool {
    container.ports.or_default().iter().any(|declared| match port {
        IntOrString::Int(number) => declared.container_port == *number && declared.is_tcp(),
        IntOrString::String(name) => declared.name == name.as_str() && declared.is_tcp(),
    })
}
