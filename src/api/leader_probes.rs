//! The value of `rollguard.dev/injected-leader-probes`.

use serde::{Deserialize, Serialize};

use super::names;
use crate::kubernetes::template::{PodTemplate, Probe};

/// Where the application's container finds the rollguard binary.
pub(crate) const BINARY: &str = "/.rollguard/rollguard";
/// The name of both the init container that copies the binary and the volume that it lands in.
pub(crate) const DELIVERY: &str = "rollguard-probe";

/// Whether one of the probe's handlers is rollguard's command.
pub(crate) fn runs_rollguard(probe: &Probe<'_>) -> bool {
    probe.exec.or_default().command.first().is_some_and(|binary| *binary == BINARY)
}

/// Whether a readiness probe of this template runs through `rollguard probe ready`, which lets standbys pass.
pub(crate) fn is_wrapped(template: &PodTemplate<'_>) -> bool {
    template.spec.containers.iter().filter_map(|container| container.readiness_probe.as_ref()).any(runs_rollguard)
}

/// What rollguard changed in a pod template for its leader-election probes, so that it can take them out again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InjectedLeaderProbes {
    pub container: String,
    /// The rollguard image that the probes are copied from.
    pub image: String,
    /// The application's image at the time when `image` was chosen. `image` changes only when the application's does,
    /// so that upgrading rollguard restarts no pod.
    pub application_image: String,
    /// The readiness probe's own timeout, if rollguard raised it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i32>,
    /// rollguard added the liveness probe.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub liveness: bool,
    /// The wrapped readiness probe is an HTTP, TCP or gRPC one. That shows that `image` can run those, which 0.1.0 cannot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
}

impl InjectedLeaderProbes {
    pub fn on(template: &PodTemplate<'_>) -> Option<Self> {
        serde_json::from_str(template.annotation(names::INJECTED_LEADER_PROBES)?).ok()
    }

    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
