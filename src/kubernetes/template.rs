//! The view of a pod template, which is also the shape of a pod.

use k8s_openapi::api::core::v1::Affinity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::Value;

use super::meta::Meta;
use super::well_known;
use crate::json::{Lazy, List, Text};

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct PodTemplate<'a> {
    pub metadata: Meta<'a>,
    pub spec: PodSpec<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct PodSpec<'a> {
    pub containers: List<Container<'a>>,
    pub init_containers: List<Container<'a>>,
    pub volumes: Lazy<'a, List<Volume<'a>>>,
    pub affinity: Lazy<'a, Affinity>,
    pub host_network: Option<bool>,
    pub automount_service_account_token: Option<bool>,
    pub security_context: Lazy<'a, SecurityContext>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub command: Lazy<'a, List<Text<'a>>>,
    pub args: Lazy<'a, List<Text<'a>>>,
    pub env: Lazy<'a, List<EnvVar<'a>>>,
    pub ports: Lazy<'a, List<ContainerPort<'a>>>,
    pub readiness_probe: Option<Probe<'a>>,
    pub liveness_probe: Option<Probe<'a>>,
    pub startup_probe: Option<Probe<'a>>,
    pub lifecycle: Lazy<'a, Value>,
    pub volume_mounts: Lazy<'a, List<VolumeMount<'a>>>,
    pub volume_devices: Lazy<'a, List<VolumeMount<'a>>>,
    pub resources: Lazy<'a, Value>,
    pub security_context: Lazy<'a, SecurityContext>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct VolumeMount<'a> {
    pub name: Text<'a>,
    pub read_only: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct EnvVar<'a> {
    pub name: Text<'a>,
    pub value: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct ContainerPort<'a> {
    pub name: Text<'a>,
    pub container_port: i32,
    pub host_port: Option<i32>,
    protocol: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Volume<'a> {
    pub name: Text<'a>,
    pub persistent_volume_claim: Option<ClaimReference<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct ClaimReference<'a> {
    pub claim_name: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SecurityContext {
    pub run_as_user: Option<i64>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Probe<'a> {
    pub exec: Lazy<'a, ExecAction<'a>>,
    pub http_get: Lazy<'a, NetworkAction<'a>>,
    pub tcp_socket: Lazy<'a, NetworkAction<'a>>,
    pub grpc: Lazy<'a, NetworkAction<'a>>,
    pub timeout_seconds: Option<i32>,
    initial_delay_seconds: Option<i32>,
    period_seconds: Option<i32>,
    success_threshold: Option<i32>,
    failure_threshold: Option<i32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct ExecAction<'a> {
    pub command: List<Text<'a>>,
}

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct NetworkAction<'a> {
    pub port: IntOrString,
    #[serde(default)]
    pub path: Text<'a>,
    #[serde(default)]
    pub host: Text<'a>,
    #[serde(default)]
    pub scheme: Text<'a>,
}

impl<'a> PodTemplate<'a> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key)
    }

    /// The index of the container that kubectl would pick.
    pub fn default_container(&self) -> usize {
        self.annotation(well_known::DEFAULT_CONTAINER)
            .and_then(|name| self.container(name))
            .map_or(0, |(index, _)| index)
    }

    pub fn container(&self, name: &str) -> Option<(usize, &Container<'a>)> {
        self.spec.containers.iter().enumerate().find(|(_, container)| container.name == name)
    }
}

impl Container<'_> {
    /// How many seconds its own probes give it to become Ready. Until then it may simply be starting.
    pub fn time_to_start(&self) -> i64 {
        [&self.startup_probe, &self.readiness_probe]
            .into_iter()
            .flatten()
            .map(Probe::patience)
            .fold(0, i64::saturating_add)
    }
}

impl ContainerPort<'_> {
    pub fn is_tcp(&self) -> bool {
        matches!(self.protocol.as_str(), "" | "TCP")
    }
}

impl<'a> Probe<'a> {
    pub fn handler_count(&self) -> usize {
        [self.exec.is_set(), self.http_get.is_set(), self.tcp_socket.is_set(), self.grpc.is_set()]
            .into_iter()
            .filter(|set| *set)
            .count()
    }

    /// Whether any timing or threshold differs from Kubernetes' default.
    pub fn has_own_timings(&self) -> bool {
        let timings = [
            self.initial_delay_seconds,
            self.timeout_seconds,
            self.period_seconds,
            self.success_threshold,
            self.failure_threshold,
        ];
        timings
            .into_iter()
            .zip([0, 1, 10, 1, 3])
            .any(|(timing, default)| timing.is_some_and(|timing| timing != default))
    }

    /// How many seconds the kubelet lets this probe fail at a container's start.
    fn patience(&self) -> i64 {
        let [delay, period, failures] =
            [(self.initial_delay_seconds, 0), (self.period_seconds, 10), (self.failure_threshold, 3)]
                .map(|(timing, default)| i64::from(timing.unwrap_or(default)));
        delay + period * failures
    }

    /// The handler that connects to a port, with its field's name.
    pub fn network_action(&self) -> Option<(&'static str, NetworkAction<'a>)> {
        [("httpGet", &self.http_get), ("tcpSocket", &self.tcp_socket), ("grpc", &self.grpc)]
            .into_iter()
            .find_map(|(field, action)| Some((field, action.get()?)))
    }
}
