//! The values of `rollguard.dev/readiness` and `rollguard.dev/injected-readiness`.

use std::fmt;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::names;
use crate::kubernetes::template::{PodTemplate, Probe};

pub(crate) const FORMS: &str = "http:PORT/PATH, tcp:PORT, grpc:PORT, auto or off";

/// How a probe reaches a container, written as `http:8080/ready`, `tcp:5000` or `grpc:9000`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Handler {
    pub protocol: Protocol,
    pub port: IntOrString,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Protocol {
    Http { path: String },
    Tcp,
    Grpc,
}

/// What `rollguard.dev/readiness` asks for, as a pod template's annotation or as a namespace's label.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReadinessSetting {
    Exactly(Handler),
    Auto,
    Off,
}

/// The record of an injected probe, written `CONTAINER=HANDLER`. It is kept in the pod template, so that
/// `kubectl rollout undo` brings it back together with the probe.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InjectedReadiness {
    pub container: String,
    pub handler: Handler,
}

impl InjectedReadiness {
    pub fn on(template: &PodTemplate<'_>) -> Option<Self> {
        let (container, handler) = template.annotation(names::INJECTED_READINESS)?.split_once('=')?;
        Some(Self { container: container.into(), handler: Handler::parse(handler)? })
    }

    pub fn to_annotation(&self) -> String {
        format!("{}={}", self.container, self.handler)
    }
}

impl ReadinessSetting {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "auto" => Some(Self::Auto),
            "off" => Some(Self::Off),
            _ => Handler::parse(text).map(Self::Exactly),
        }
    }
}

impl Handler {
    pub fn tcp(port: IntOrString) -> Self {
        Self { protocol: Protocol::Tcp, port }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (protocol, rest) = text.split_once(':')?;
        let (port, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let port = parse_port(port)?;
        let protocol = match (protocol, path, &port) {
            ("http", "", _) => Protocol::Http { path: "/".into() },
            ("http", _, _) if path.chars().all(|c| c.is_ascii_graphic()) => Protocol::Http { path: path.into() },
            ("tcp", "", _) => Protocol::Tcp,
            ("grpc", "", IntOrString::Int(_)) => Protocol::Grpc,
            _ => return None,
        };
        Some(Self { protocol, port })
    }

    pub fn field(&self) -> &'static str {
        match self.protocol {
            Protocol::Http { .. } => "httpGet",
            Protocol::Tcp => "tcpSocket",
            Protocol::Grpc => "grpc",
        }
    }

    pub fn json(&self) -> Value {
        match &self.protocol {
            Protocol::Http { path } => json!({"path": path, "port": self.port}),
            _ => json!({"port": self.port}),
        }
    }

    /// Whether this is one of the probe's handlers. A probe can have two, when a patch merges the user's handler into
    /// an injected probe.
    pub fn is_in(&self, probe: &Probe<'_>) -> bool {
        let (action, path) = match &self.protocol {
            Protocol::Http { path } => (&probe.http_get, path.as_str()),
            Protocol::Tcp => (&probe.tcp_socket, ""),
            Protocol::Grpc => (&probe.grpc, ""),
        };
        action.get().is_some_and(|action| {
            action.port == self.port && action.path == path && action.host.is_empty() && action.scheme != "HTTPS"
        })
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = as_text(&self.port);
        match &self.protocol {
            Protocol::Http { path } => write!(f, "http:{port}{path}"),
            Protocol::Tcp => write!(f, "tcp:{port}"),
            Protocol::Grpc => write!(f, "grpc:{port}"),
        }
    }
}

/// A port or a percentage as a manifest spells it.
pub(crate) fn as_text(value: &IntOrString) -> String {
    match value {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(name) => name.clone(),
    }
}

/// A number, or a name as Kubernetes allows them for ports.
pub(crate) fn parse_port(text: &str) -> Option<IntOrString> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse::<u16>().ok().filter(|port| *port > 0).map(|port| IntOrString::Int(port.into()));
    }
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_name =
        text.len() <= 15 && text.split('-').all(is_word) && text.bytes().any(|byte| byte.is_ascii_lowercase());
    is_name.then(|| IntOrString::String(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_is_written_as_it_is_read() {
        for text in ["http:8080/ready?full=1", "http:web/", "tcp:5000", "tcp:admin-1", "grpc:65535"] {
            assert_eq!(Handler::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn what_the_api_server_would_refuse_is_no_handler() {
        for text in [
            "",
            "8080",
            "tcp:",
            "tcp:0",
            "tcp:65536",
            "tcp:+80",
            "tcp:80/x",
            "grpc:api",
            "udp:53",
            "http:80/a b",
            "tcp:Web",
            "tcp:a--b",
        ] {
            assert_eq!(Handler::parse(text), None, "{text}");
        }
    }
}
