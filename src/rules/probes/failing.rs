//! The words for a running pod that keeps failing an injected probe. The controller's Event and `audit` share them.

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::api::names;
use crate::rules::shell::object;
use crate::snapshot::Cluster;
use crate::workload::{STATEFUL_SET, WorkloadKey};

pub(crate) struct FailingProbeReport {
    /// The revision of the pod that it is about.
    pub revision: EcoString,
    /// When the pod will have failed for long enough to report it.
    pub due: Timestamp,
    pub message: String,
    pub way_out: String,
}

impl FailingProbeReport {
    /// The report on the workload's pod that is due first.
    pub fn first(cluster: &Cluster, namespace: &str, workload: &WorkloadKey) -> Option<Self> {
        let pods = cluster.namespace(namespace)?.pods_of(workload).iter();
        let (pod, probe) =
            pods.filter_map(|pod| Some((pod, pod.failing_probe.as_ref()?))).min_by_key(|(_, probe)| probe.due)?;
        let (name, container, since) = (&pod.name, &probe.container, probe.since);
        let (what, way_out) = match &probe.added {
            Some(handler) => {
                let patch = json!({"spec": {"template": {"metadata": {"annotations": {names::READINESS: "off"}}}}});
                let workload_name = object(workload.kind.name(), &workload.name, namespace);
                // A StatefulSet does not replace a pod that has never been Ready.
                let then = if workload.kind == STATEFUL_SET { ", then delete the pod" } else { "" };
                (
                    format!("the readiness probe {handler} that rollguard added to {container}"),
                    format!(
                        "if it is healthy, remove the probe with `kubectl patch {workload_name} -p '{patch}'`{then}"
                    ),
                )
            }
            None => (
                format!("the readiness probe of {container} that rollguard wrapped"),
                format!(
                    "`kubectl describe pod {name} -n {namespace}` shows why; removing the pod annotation {} unwraps it",
                    names::LEADER_LOCK
                ),
            ),
        };
        let message = format!("pod {name} is running, but has failed {what} since {since}");
        Some(Self { revision: pod.revision.clone(), due: probe.due, message, way_out })
    }
}
