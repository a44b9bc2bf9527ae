//! The Deployment.

use serde_json::Value;

use super::brake::{Brake, OwnValues};
use super::kind::{Description, PodOrigin, Rollout, WorkloadKind};
use super::progress::Progress;
use super::replicas::{ReplicaStatus, assume_all_ready};
use super::view::{Workload, WorkloadSpec};
use crate::json::{Edit, Json};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::resource::{Need, Resource, Role};
use crate::kubernetes::schema::defaults::{default, pod_defaults};
use crate::kubernetes::schema::fields::{HISTORY, METADATA, REPLICAS, SELECTOR, SURGING_STRATEGY, TEMPLATE};
use crate::kubernetes::schema::shape::Shape::{self, Boolean, Integer, Struct};
use crate::kubernetes::schema::shape::{WrongType, plain, pointer};

pub(crate) const DEPLOYMENT: WorkloadKind = WorkloadKind(&Description {
    resource: Resource {
        api_version: "apps/v1",
        kind: "Deployment",
        plural: "deployments",
        short_name: Some("deploy"),
        is_namespaced: true,
        role: Role::Judged,
        need: Need::Required,
        apply_defaults,
    },
    progress,
    assume_finished: assume_all_ready,
    fixed_fields: &["selector"],
    rollout: Some(Rollout {
        pod_origin,
        brake: &Paused,
        spare_brake: None,
        pods_come_from: Some("replicasets"),
        names_pod_revision: false,
        has_replicas: true,
        strategy: "/spec/strategy",
        non_rolling_strategy: "Recreate",
        keeps_data: false,
    }),
});

const PAUSED: &str = "/spec/paused";

fn progress(deployment: &Workload<'_>) -> Progress {
    let status: ReplicaStatus<'_> = deployment.status();
    let failure = status.conditions.iter().find(|condition| condition.is("ReplicaFailure", "True"));
    Progress {
        revision: deployment.metadata.annotations.get("deployment.kubernetes.io/revision").unwrap_or_default().into(),
        paused: deployment.spec.is_paused(),
        failure: failure.map(|condition| condition.cause()),
        ..status.counts(deployment)
    }
}

/// A Deployment names its ReplicaSets NAME-HASH, so its pods can be found without watching the ReplicaSets.
fn pod_origin<'p>(pod: &'p Meta<'_>) -> Option<PodOrigin<'p>> {
    let controller = pod.controller().filter(|controller| controller.kind == "ReplicaSet")?;
    let revision = pod.labels.get("pod-template-hash")?;
    Some(PodOrigin { workload: controller.name.strip_suffix(revision)?.strip_suffix('-')?, revision })
}

/// A paused Deployment starts no new ReplicaSet, and still scales the ones that it has.
struct Paused;

impl Brake for Paused {
    fn hides_from_helm(&self) -> bool {
        true
    }

    fn is_on(&self, spec: &WorkloadSpec<'_>) -> bool {
        spec.is_paused()
    }

    fn stops(&self, _: &WorkloadSpec<'_>) -> bool {
        true
    }

    fn put_on(&self) -> Vec<Edit> {
        vec![Edit::set(PAUSED, true)]
    }

    fn take_off(&self, _: &WorkloadSpec<'_>, own: OwnValues) -> Vec<Edit> {
        vec![Edit::set_or_remove(PAUSED, own.paused.then_some(true))]
    }

    fn read(&self, spec: &WorkloadSpec<'_>, _: Json<'_>) -> OwnValues {
        OwnValues { paused: spec.is_paused(), ..OwnValues::default() }
    }

    fn own_values(&self, recorded: OwnValues, _: OwnValues, manifest_sets: &dyn Fn(&str) -> bool) -> OwnValues {
        OwnValues { paused: recorded.paused || manifest_sets(PAUSED), ..OwnValues::default() }
    }
}

const OBJECT: Shape = Struct(&[METADATA, plain("spec", SPEC)]);

const SPEC: Shape = Struct(&[
    REPLICAS,
    SELECTOR,
    TEMPLATE,
    HISTORY,
    plain("paused", Boolean),
    plain("minReadySeconds", Integer),
    pointer("progressDeadlineSeconds", Integer).or_integer(600),
    plain("strategy", SURGING_STRATEGY),
]);

fn apply_defaults(deployment: &mut Value) -> Result<(), WrongType> {
    OBJECT.conform(deployment)?;
    let strategy = &mut deployment["spec"]["strategy"];
    if strategy["type"] == "RollingUpdate" {
        default(&mut strategy["rollingUpdate"]["maxUnavailable"], "25%");
        default(&mut strategy["rollingUpdate"]["maxSurge"], "25%");
    }
    pod_defaults(&mut deployment["spec"]["template"]["spec"]);
    Ok(())
}
