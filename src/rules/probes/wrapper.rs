//! The command lines that stand in for a readiness probe, and the way back from them to the user's own.
//!
//! An exec probe's command follows `--`. An HTTP, TCP or gRPC probe becomes an exec probe that has the handler and its
//! timeout as arguments, so a wrapped probe always says what it was.

use serde_json::{Map, Value, json};

use super::containers::port_number;
use crate::api::leader_probes::{BINARY, runs_rollguard};
use crate::json::{Edit, Text};
use crate::kubernetes::lock::Lock;
use crate::kubernetes::template::{Container, Probe};
use crate::rules::WorkloadChange;
use crate::workload::pointers::container_pointer;

const NETWORK_HANDLERS: [&str; 3] = ["httpGet", "tcpSocket", "grpc"];
/// What a wrapped network probe's `timeoutSeconds` has beyond the user's own, for starting the wrapper and reading the
/// lock. The sum is an uncommon value on purpose: a patch that leaves it in place is not taken for the user's choice.
const EXTRA_SECONDS: i64 = 31;

/// A readiness probe of the user's that connects to a port.
#[derive(PartialEq)]
pub(super) struct NetworkProbe {
    /// The handler's field, such as `httpGet`.
    field: &'static str,
    action: Value,
    pub timeout: i64,
}

impl NetworkProbe {
    /// The probe that a wrapper's arguments describe.
    fn wrapped_in(probe: &Option<Probe<'_>>) -> Option<Self> {
        let command = command(probe);
        let [binary, _probe, _ready, _, _lock, _, _port, _, timeout, flag, handler] = &command[..] else { return None };
        let handler = serde_json::from_str(handler).ok().filter(|_| *binary == BINARY && *flag == "--handler")?;
        Self::in_handler(&handler, timeout.parse::<i32>().ok()?.into())
    }

    fn in_handler(handler: &Map<String, Value>, timeout: i64) -> Option<Self> {
        let (field, action) = NETWORK_HANDLERS
            .into_iter()
            .find_map(|field| Some((field, handler.get(field).filter(|action| action.is_object())?)))?;
        Some(Self { field, action: action.clone(), timeout })
    }

    /// The user's own probe on the container at `index`, wrapped or not. A patch brings their handler back beside the
    /// wrapper, and then that one counts.
    pub fn of(change: &WorkloadChange<'_>, index: usize) -> Option<Self> {
        let container = change.new.spec.template.spec.containers.get(index)?;
        let (probe, wrapped) = (container.readiness_probe.as_ref()?, Self::wrapped_in(&container.readiness_probe));
        let timeout = own_timeout(change, container);
        let Some(mut sent) = Self::in_handler(&fields(change, index)?, timeout) else {
            return wrapped.map(|wrapped| Self { timeout, ..wrapped });
        };
        // A patch of one field, such as the path, has no port. Its other fields are defaults, and change nothing.
        if let Some(Self { action: mut whole, .. }) =
            wrapped.filter(|wrapped| wrapped.field == sent.field && sent.action["port"] == 0)
        {
            let defaults = json!({"port": 0, "path": "/", "scheme": "HTTP", "service": ""});
            let stated = sent.action.as_object()?.iter().filter(|(field, value)| defaults[field] != **value);
            stated.for_each(|(field, value)| whole[field] = value.clone());
            sent.action = whole;
        }
        // Two handlers of the user's own are the API server's to refuse.
        (probe.handler_count() == 1 + usize::from(runs_rollguard(probe))).then_some(sent)
    }

    /// The number of the probe's port, if the container has it and it is valid.
    pub fn port(&self, container: &Container<'_>) -> Option<i32> {
        let port = port_number(container, &serde_json::from_value(self.action["port"].clone()).ok()?);
        port.filter(|port| (1..=65535).contains(port))
    }

    /// The edits that run this probe through `rollguard probe ready`. `port` is its port's number.
    pub fn wrap(&self, index: usize, lock: &Lock, port: i32) -> Vec<Edit> {
        // The kubelet would expand `$(NAME)` in a command, and does not in a handler.
        let handler = json!({self.field: self.action}).to_string().replace('$', "\\u0024");
        let arguments = ["--port", &port.to_string(), "--timeout", &self.timeout.to_string(), "--handler", &handler];
        vec![
            Edit::remove(at(index, self.field)),
            Edit::set(at(index, "exec/command"), probe_command("ready", lock, arguments)),
            self.raise_timeout(index),
        ]
    }

    /// The edits that undo a patch which has only brought back what the wrapper runs already, if this is one.
    pub fn keep_wrapper(&self, index: usize, container: &Container<'_>) -> Option<Vec<Edit>> {
        Self::wrapped_in(&container.readiness_probe).filter(|wrapped| wrapped == self)?;
        // A port's name may stand for another number now.
        let port = self.port(container)?.to_string();
        command(&container.readiness_probe).windows(2).find(|pair| pair[0] == "--port" && pair[1] == port.as_str())?;
        Some(vec![Edit::remove(at(index, self.field)), self.raise_timeout(index)])
    }

    fn raise_timeout(&self, index: usize) -> Edit {
        Edit::set(at(index, "timeoutSeconds"), self.timeout + EXTRA_SECONDS)
    }

    /// The edits that make this probe the container's own again.
    pub fn restore(&self, index: usize) -> Vec<Edit> {
        vec![
            Edit::remove(at(index, "exec")),
            Edit::set(at(index, self.field), self.action.clone()),
            Edit::set(at(index, "timeoutSeconds"), self.timeout),
        ]
    }
}

/// The readiness timeout that the user has set, where a wrapped network probe may have left its own.
pub(super) fn own_timeout(change: &WorkloadChange<'_>, container: &Container<'_>) -> i64 {
    let timeout = container.readiness_probe.as_ref().and_then(|probe| probe.timeout_seconds).map_or(1, i64::from);
    // A patch to an exec probe overwrites the wrapper's arguments, and leaves its timeout.
    let live = || {
        let (_, live) =
            change.old?.spec.template.container(&container.name).filter(|_| !change.new.metadata.is_sent_whole())?;
        NetworkProbe::wrapped_in(&live.readiness_probe)
    };
    let wrapped = NetworkProbe::wrapped_in(&container.readiness_probe).or_else(live);
    wrapped.map(|wrapped| wrapped.timeout).filter(|own| own + EXTRA_SECONDS == timeout).unwrap_or(timeout)
}

/// The container's readiness probe as it would be without the wrapper, if that wraps a network probe.
pub(super) fn unwrapped_network_probe(change: &WorkloadChange<'_>, index: usize) -> Option<Value> {
    NetworkProbe::wrapped_in(&change.new.spec.template.spec.containers.get(index)?.readiness_probe)?;
    let (own, mut probe) = (NetworkProbe::of(change, index)?, fields(change, index)?);
    probe.remove("exec");
    probe.extend([(own.field.into(), own.action), ("timeoutSeconds".into(), own.timeout.into())]);
    Some(probe.into())
}

/// The user's own exec command: what follows `rollguard probe ready --lock LOCK --`, or all of an unwrapped command. It
/// is empty for any other kind of probe.
pub(super) fn own_command<'a>(probe: &Option<Probe<'a>>) -> Vec<Text<'a>> {
    let command = command(probe);
    match &command[..] {
        [binary, _probe, _ready, _, _lock, separator, own @ ..] if *binary == BINARY && *separator == "--" => {
            own.to_vec()
        }
        _ if NetworkProbe::wrapped_in(probe).is_some() => Vec::new(),
        _ => command,
    }
}

/// The command line of `rollguard probe VERB`.
pub(super) fn probe_command<'w>(verb: &str, lock: &Lock, arguments: impl IntoIterator<Item = &'w str>) -> Value {
    let start = [BINARY, "probe", verb, "--lock", &lock.to_string()].map(Value::from);
    start.into_iter().chain(arguments.into_iter().map(Value::from)).collect()
}

/// The pointer to a field of a container's readiness probe.
pub(super) fn at(index: usize, field: &str) -> String {
    container_pointer(index, &format!("readinessProbe/{field}"))
}

fn command<'a>(probe: &Option<Probe<'a>>) -> Vec<Text<'a>> {
    probe.as_ref().map(|probe| probe.exec.or_default().command.to_vec()).unwrap_or_default()
}

fn fields(change: &WorkloadChange<'_>, index: usize) -> Option<Map<String, Value>> {
    change.new_json.value_at(&container_pointer(index, "readinessProbe"))
}
