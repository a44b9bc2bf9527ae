//! Signs that a container takes part in a leader election, and that its readiness waits to win it.

use std::collections::HashSet;

use super::containers::{FlagValue, flag, health_address, port_number, words};
use crate::api::names;
use crate::api::readiness::as_text;
use crate::kubernetes::template::{Container, NetworkAction, PodTemplate, Probe};

const ELECTION_FLAGS: [&str; 4] = ["leader-elect", "enable-leader-election", "leader-election", "enable-leader-elect"];
/// The variables that mark the old operator-sdk scaffold, whose leader holds a ConfigMap lock until its pod is deleted.
const OPERATOR_VARIABLES: [&str; 3] = ["POD_NAME", "OPERATOR_NAME", "WATCH_NAMESPACE"];
const OPERATOR_READY_FILE: &str = "/tmp/operator-sdk-ready";
const VAULT_HEALTH: &str = "/v1/sys/health";
const PATRONI_LEADER_PATHS: [&str; 5] = ["/", "/leader", "/primary", "/master", "/read-write"];
const PATRONI_PORT: i32 = 8008;

/// The evidence that only the leader is Ready, worded for a message. The annotation `rollguard.dev/leader-gated`
/// decides if it is set. Otherwise a container must have a [`gated_probe`].
pub(super) fn proof(template: &PodTemplate<'_>) -> Option<&'static str> {
    match template.annotation(names::LEADER_GATED) {
        Some("true") => Some(names::LEADER_GATED),
        Some("false") => None,
        _ => template.spec.containers.iter().find_map(gated_probe),
    }
}

/// Names the container's readiness probe if it is one of those known to pass only on the leader.
pub(super) fn gated_probe(container: &Container<'_>) -> Option<&'static str> {
    let probe = container.readiness_probe.as_ref()?;
    if probe.exec.text().contains(OPERATOR_READY_FILE) {
        return Some(OPERATOR_READY_FILE);
    }
    let http = probe.http_get.get()?;
    let (path, query) = http.path.split_once('?').unwrap_or((&http.path, ""));
    if path == VAULT_HEALTH {
        return (!admits_standby(query)).then_some("Vault's health check without standbyok");
    }
    (PATRONI_LEADER_PATHS.contains(&path) && is_patroni(container, &http, path)).then_some("Patroni's leader check")
}

fn admits_standby(query: &str) -> bool {
    query.split('&').any(|parameter| match parameter.split_once('=') {
        Some(("standbycode", code)) => code.parse().is_ok_and(|code: u16| (200..400).contains(&code)),
        Some(("standbyok", value)) => !is_false(value),
        _ => parameter == "standbyok",
    })
}

/// Whether an HTTP probe asks Patroni. The two signs are Patroni's port, and its name in the container's name, image or
/// variables. One is enough for a path such as `/leader`, but every web server has a `/`, so that path needs both.
fn is_patroni(container: &Container<'_>, http: &NetworkAction<'_>, path: &str) -> bool {
    let runs_it =
        ["patroni", "spilo"].iter().any(|name| container.image.contains(name) || container.name.contains(name))
            || container.env.text().contains("\"PATRONI_");
    let on_its_port = || port_number(container, &http.port) == Some(PATRONI_PORT);
    if path == "/" { runs_it && on_its_port() } else { runs_it || on_its_port() }
}

/// A reason to suspect that this container's readiness waits for leadership. It justifies only a hint.
pub(super) fn hint(container: &Container<'_>) -> Option<&'static str> {
    let probe = container.readiness_probe.as_ref()?;
    if has_election_flag(container) {
        if checks_a_file(probe) {
            return Some("it has a leader-election flag, and its readiness probe checks a file");
        }
        if probe.network_action().is_some_and(|(_, action)| !is_health_port(container, &action)) {
            return Some("it has a leader-election flag, and its readiness probe is not on its health port");
        }
    }
    let on_health_port = || probe.network_action().is_some_and(|(_, action)| is_health_port(container, &action));
    (has_operator_variables(container) && !on_health_port())
        .then_some("its environment is that of an old Operator SDK operator, which keeps its lock until it exits")
}

/// Whether the container may wait to lead before it opens any port, even its health port. An operator that leads for
/// life does.
pub(super) fn may_listen_late(template: &PodTemplate<'_>, container: &Container<'_>) -> bool {
    template.annotation(names::LEADER_LOCK).is_some()
        || template.annotation(names::LEADER_GATED) == Some("true")
        || has_operator_variables(container)
}

/// Whether a container with a health flag may lead for life. That takes `POD_NAME`, where electing by Lease takes a flag.
pub(super) fn may_lead_for_life(container: &Container<'_>) -> bool {
    !has_election_flag(container) && container.env.or_default().iter().any(|variable| variable.name == "POD_NAME")
}

/// The advice on how to make standbys Ready, given the evidence from [`proof`]. Vault and Patroni keep their locks where
/// `rollguard.dev/leader-lock` cannot name them.
pub(super) fn standby_cure(evidence: &str) -> String {
    match [names::LEADER_GATED, OPERATOR_READY_FILE].contains(&evidence) {
        true => format!("name the lock in the pod annotation {}", names::LEADER_LOCK),
        false => "let standbys pass the readiness probe".into(),
    }
}

pub(super) fn has_election_flag(container: &Container<'_>) -> bool {
    if ![container.command.text(), container.args.text()].iter().any(|text| text.contains("leader-elect")) {
        return false;
    }
    let words = words(container);
    ELECTION_FLAGS
        .iter()
        .filter_map(|name| flag(&words, name))
        .any(|value| !matches!(value, FlagValue::Joined(value) if is_false(value)))
}

/// Whether a variable such as `LEADER_ELECT` or `ENABLE_LEADER_ELECTION` may turn an election on.
pub(super) fn has_election_variable(container: &Container<'_>) -> bool {
    container
        .env
        .or_default()
        .iter()
        .any(|variable| variable.name.contains("LEADER_ELECT") && !is_false(&variable.value))
}

fn is_false(value: &str) -> bool {
    matches!(value, "false" | "False" | "FALSE" | "f" | "F" | "0")
}

fn has_operator_variables(container: &Container<'_>) -> bool {
    if !container.env.text().contains("OPERATOR_NAME") {
        return false;
    }
    let variables = container.env.or_default();
    let names: HashSet<_> = variables.iter().map(|variable| variable.name.as_str()).collect();
    OPERATOR_VARIABLES.iter().all(|name| names.contains(name))
}

fn checks_a_file(probe: &Probe<'_>) -> bool {
    let command = probe.exec.or_default().command;
    let mut programs =
        command.iter().flat_map(|text| text.split_whitespace()).filter_map(|word| word.rsplit('/').next());
    programs.any(|program| matches!(program, "stat" | "cat" | "test" | "ls" | "["))
}

/// Whether a probe asks a health endpoint, which answers on a standby too. `--health-probe-bind-address` decides if it
/// is set. Otherwise the liveness probe's port counts, since that probe must pass on a standby, and so does a path such
/// as `/healthz` or a port with "health" in its name.
pub(super) fn is_health_port(container: &Container<'_>, action: &NetworkAction<'_>) -> bool {
    let port = port_number(container, &action.port);
    if let Some((health, _)) = health_address(&words(container)) {
        return port == Some(health);
    }
    let liveness = container.liveness_probe.as_ref().and_then(Probe::network_action);
    liveness.is_some_and(|(_, liveness)| port.is_some() && port_number(container, &liveness.port) == port)
        || ["healthz", "readyz", "livez"].iter().any(|name| action.path.contains(name))
        || as_text(&action.port).contains("health")
}
