//! The DaemonSet. It gets no probes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kind::{Description, PodOrigin, Rollout, WorkloadKind};
use super::on_delete::{ON_DELETE, OnDelete, amount};
use super::progress::Progress;
use super::view::Workload;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::resource::{Need, Resource, Role};
use crate::kubernetes::schema::defaults::{default, pod_defaults};
use crate::kubernetes::schema::fields::{HISTORY, METADATA, SELECTOR, SURGING_STRATEGY, TEMPLATE};
use crate::kubernetes::schema::shape::Shape::{self, Integer, Struct};
use crate::kubernetes::schema::shape::{WrongType, plain};

pub(crate) const DAEMON_SET: WorkloadKind = WorkloadKind(&Description {
    resource: Resource {
        api_version: "apps/v1",
        kind: "DaemonSet",
        plural: "daemonsets",
        short_name: Some("ds"),
        is_namespaced: true,
        role: Role::Judged,
        // Roles that were written for rollguard 0.1.0 do not name it.
        need: Need::Optional,
        apply_defaults,
    },
    progress,
    assume_finished,
    fixed_fields: &["selector"],
    rollout: Some(Rollout {
        pod_origin,
        brake: &OnDelete { is_valid },
        spare_brake: None,
        pods_come_from: None,
        names_pod_revision: false,
        has_replicas: false,
        strategy: "/spec/updateStrategy",
        non_rolling_strategy: ON_DELETE,
        keeps_data: false,
    }),
});

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DaemonStatus {
    observed_generation: Option<i64>,
    desired_number_scheduled: i32,
    current_number_scheduled: i32,
    updated_number_scheduled: i32,
    number_ready: i32,
    number_available: i32,
}

fn progress(set: &Workload<'_>) -> Progress {
    let status: DaemonStatus = set.status();
    Progress {
        observed: status.observed_generation.is_some() && status.observed_generation >= set.metadata.generation,
        desired: status.desired_number_scheduled,
        total: status.current_number_scheduled,
        updated: status.updated_number_scheduled,
        ready: status.number_ready,
        available: status.number_available,
        min_ready_seconds: set.spec.min_ready_seconds(),
        on_delete: set.spec.strategy.is_on_delete(),
        ..Progress::default()
    }
}

/// Exactly one of the two limits must be above zero.
fn is_valid(rolling: &Value) -> bool {
    let limits = amount(&rolling["maxUnavailable"], 1).zip(amount(&rolling["maxSurge"], 0));
    limits.is_some_and(|(unavailable, surge)| (unavailable > 0) != (surge > 0))
}

/// A manifest does not tell how many nodes there are, so it gets one.
fn assume_finished(set: &mut Value) {
    set["status"] = json!({
        "observedGeneration": set["metadata"].get("generation").cloned().unwrap_or(1.into()),
        "desiredNumberScheduled": 1,
        "currentNumberScheduled": 1,
        "updatedNumberScheduled": 1,
        "numberReady": 1,
        "numberAvailable": 1,
    });
}

/// An orphaning delete leaves the pods with no owner. Only a DaemonSet's have that label, and it names them after itself.
fn pod_origin<'p>(pod: &'p Meta<'_>) -> Option<PodOrigin<'p>> {
    let workload = match pod.controller() {
        Some(controller) => (controller.kind == DAEMON_SET.name()).then_some(controller.name.as_str())?,
        None => pod.generate_name.strip_suffix('-').filter(|_| pod.labels.has("pod-template-generation"))?,
    };
    Some(PodOrigin { workload, revision: pod.labels.get("controller-revision-hash")? })
}

const OBJECT: Shape = Struct(&[METADATA, plain("spec", SPEC)]);

const SPEC: Shape = Struct(&[
    SELECTOR,
    TEMPLATE,
    HISTORY,
    plain("minReadySeconds", Integer),
    plain("updateStrategy", SURGING_STRATEGY),
]);

fn apply_defaults(set: &mut Value) -> Result<(), WrongType> {
    OBJECT.conform(set)?;
    let strategy = &mut set["spec"]["updateStrategy"];
    if strategy["type"] == "RollingUpdate" {
        default(&mut strategy["rollingUpdate"]["maxUnavailable"], 1);
        default(&mut strategy["rollingUpdate"]["maxSurge"], 0);
    }
    pod_defaults(&mut set["spec"]["template"]["spec"]);
    Ok(())
}
