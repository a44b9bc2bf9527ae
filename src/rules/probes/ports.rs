//! What a container's port is for, judged by its names, its `appProtocol` and its number.
//!
//! A bare TCP connection is harmless only to a web or gRPC server. Others log it as an attack, or block the caller, which
//! here is the whole node. So a port is never taken for a web port unless something says that it is one.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::{configured_ports, port_number, port_settings};
use crate::kubernetes::image::ImageRef;
use crate::kubernetes::template::{Container, Probe};
use crate::snapshot::ServiceTarget;

const WEB_WORDS: [&str; 11] = ["http", "httpd", "httpport", "http2", "h2c", "grpc", "web", "www", "ui", "rest", "ws"];
const WEB_NUMBERS: [i32; 8] = [80, 3000, 5000, 8000, 8080, 8081, 8888, 50051];
/// Words in a port's name that say nothing about its protocol.
const PLAIN_WORDS: [&str; 13] = [
    "p",
    "port",
    "frontend",
    "backend",
    "tcp",
    "main",
    "default",
    "app",
    "api",
    "server",
    "service",
    "svc",
    "container",
];
/// Parts of the names of side doors. A program may open one late, or only when it is configured to.
const SIDE_DOORS: [&str; 19] = [
    "metric",
    "hook",
    "admin",
    "debug",
    "pprof",
    "profiler",
    "profiling",
    "health",
    "probe",
    "stats",
    "status",
    "monitor",
    "telemetry",
    "prometh",
    "export",
    "mgmt",
    "management",
    "console",
    "internal",
];
/// Protocols whose name, on the port or on its Service, outweighs any sign of a web port.
const OTHER_WORDS: [&str; 22] = [
    "ssh",
    "sftp",
    "ftp",
    "smtp",
    "imap",
    "pop3",
    "ldap",
    "mqtt",
    "amqp",
    "stomp",
    "xmpp",
    "irc",
    "vnc",
    "rdp",
    "mysql",
    "mariadb",
    "postgres",
    "postgresql",
    "redis",
    "mongodb",
    "memcached",
    "kafka",
];
const TLS_WORDS: [&str; 6] = ["https", "grpcs", "wss", "tls", "ssl", "secure"];
/// Chart scaffolds call every port `http`, so a name does not outweigh these numbers of databases, brokers, remote
/// desktops, debuggers and TLS. Nor does it outweigh a system port other than 80 to 89.
const OTHER_NUMBERS: [i32; 31] = [
    1025, 1433, 1521, 1883, 2022, 2181, 2222, 2345, 2525, 3306, 3389, 4222, 5005, 5432, 5671, 5672, 5900, 5901, 6379,
    6443, 8443, 8883, 9042, 9092, 9229, 9443, 11211, 25565, 26379, 27017, 33060,
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// It serves HTTP or gRPC, without TLS, and is no side door.
    Web,
    /// It serves something beside the container's main work, such as metrics.
    SideDoor,
    /// It speaks another protocol, or nothing shows which.
    Other,
}

/// What is known of one port.
#[derive(Default)]
struct Port<'p> {
    name: &'p str,
    /// The flags and variables that set it.
    settings: Vec<String>,
    /// The ports of Services that lead to it.
    targets: Vec<&'p ServiceTarget>,
}

/// The TCP ports of one container.
pub(super) struct Ports<'p> {
    /// The ports that it declares. If it declares none, those that it is told to listen on and that a Service targets.
    own: BTreeMap<i32, Port<'p>>,
    /// The container's name and image. A port that is named after them is its main one.
    own_words: HashSet<String>,
    /// The port of an HTTPS liveness probe.
    tls: Option<i32>,
}

impl<'p> Ports<'p> {
    pub fn of(container: &Container<'_>, declared: &'p [(i32, String)], targets: &[&'p ServiceTarget]) -> Self {
        let mut own = BTreeMap::new();
        for (number, name) in declared {
            own.entry(*number).or_insert_with(|| Port { name, ..Port::default() });
        }
        let by_name: HashMap<_, _> = declared.iter().map(|(number, name)| (name.as_str(), *number)).collect();
        // A container can serve without declaring a port, but a worker that only shares the Service's labels declares
        // none either. To tell them apart, the port must appear on the command line or in `PORT`.
        let told =
            if declared.is_empty() && !targets.is_empty() { configured_ports(container) } else { HashSet::new() };
        for target in targets {
            let number = match &target.target_port {
                IntOrString::Int(number) => Some(*number),
                IntOrString::String(name) => by_name.get(name.as_str()).copied(),
            };
            if let Some(number) = number.filter(|number| own.contains_key(number) || told.contains(number)) {
                own.entry(number).or_default().targets.push(*target);
            }
        }
        for (number, setting) in port_settings(container) {
            own.entry(number).and_modify(|port| port.settings.push(setting));
        }
        let own_words =
            [&container.name, ImageRef::parse(&container.image).base_name()].into_iter().flat_map(words).collect();
        let liveness = container.liveness_probe.as_ref().and_then(Probe::network_action);
        let tls = liveness
            .filter(|(_, action)| action.scheme == "HTTPS")
            .and_then(|(_, action)| port_number(container, &action.port));
        Self { own, own_words, tls }
    }

    pub fn all(&self) -> impl Iterator<Item = i32> {
        self.own.keys().copied()
    }

    /// The ports that a Service sends traffic to, each with that Service's `targetPort`, which may be a name.
    pub fn served(&self) -> impl Iterator<Item = (i32, &'p IntOrString)> {
        let first = |port: &Port<'p>| {
            port.targets
                .iter()
                .map(|target| &target.target_port)
                .min_by_key(|target| matches!(target, IntOrString::String(_)))
        };
        self.own.iter().filter_map(move |(number, port)| Some((*number, first(port)?)))
    }

    pub fn purpose(&self, number: i32) -> Purpose {
        let unknown = Port::default();
        let Port { name, settings, targets } = self.own.get(&number).unwrap_or(&unknown);
        // One port can serve both the application and its metrics, through two Services.
        let main: Vec<_> = targets.iter().filter(|target| !is_side_door(&target.name)).collect();
        if is_side_door(name)
            || (main.is_empty() && !targets.is_empty())
            || (!settings.is_empty() && settings.iter().all(|name| is_side_door(name)))
        {
            return Purpose::SideDoor;
        }
        let protocols = || main.iter().map(|target| &*target.app_protocol).filter(|protocol| !self.is_plain(protocol));
        let is_other = self.tls == Some(number)
            || is_other_number(number)
            || settings.iter().any(|setting| is_tls(setting))
            || is_other_name(name)
            || (!main.is_empty()
                && main.iter().all(|target| is_other_name(&target.name) || is_other_number(target.port)))
            || protocols().any(|protocol| !is_web(protocol));
        let service_names = || main.iter().map(|target| &*target.name).filter(|name| !self.is_plain(name));
        let numbers = || main.iter().map(|target| target.port);
        // The most specific evidence that there is decides.
        let is_web = if is_other {
            false
        } else if protocols().next().is_some() {
            true
        } else if !self.is_plain(name) {
            is_web(name)
        } else if service_names().next().is_some() {
            service_names().any(is_web)
        } else {
            numbers().any(|port| port == 80) || (WEB_NUMBERS.contains(&number) && !numbers().any(is_other_number))
        };
        if is_web { Purpose::Web } else { Purpose::Other }
    }

    /// Whether a name says nothing about the protocol, as with `tcp-8080` or the application's own name.
    fn is_plain(&self, name: &str) -> bool {
        !is_web(name)
            && words(name).all(|word| {
                let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
                stem.is_empty() || PLAIN_WORDS.contains(&stem) || self.own_words.contains(&word)
            })
    }
}

/// The number and the name of each TCP port that a container declares.
pub(super) fn declared(container: &Container<'_>) -> Vec<(i32, String)> {
    let ports = container.ports.or_default();
    ports.iter().filter(|port| port.is_tcp()).map(|port| (port.container_port, port.name.to_string())).collect()
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_ascii_lowercase)
}

fn is_web(name: &str) -> bool {
    words(name).any(|word| WEB_WORDS.contains(&word.as_str())) && !is_tls(name)
}

fn is_tls(name: &str) -> bool {
    words(name).any(|word| TLS_WORDS.contains(&word.as_str()))
}

/// A name with a web word too, such as `kafka-ui`, is that of a web interface to the other protocol.
fn is_other_name(name: &str) -> bool {
    is_tls(name) || (!is_web(name) && words(name).any(|word| OTHER_WORDS.contains(&word.as_str())))
}

fn is_side_door(name: &str) -> bool {
    words(name).any(|word| word == "prom" || SIDE_DOORS.iter().any(|part| word.contains(part)))
}

fn is_other_number(number: i32) -> bool {
    (number < 1024 && !(80..90).contains(&number)) || OTHER_NUMBERS.contains(&number)
}
