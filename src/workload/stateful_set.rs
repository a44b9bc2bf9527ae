//! The StatefulSet.

use serde_json::{Value, json};

use super::brake::{Brake, OwnValues};
use super::kind::{Description, PodOrigin, Rollout, WorkloadKind};
use super::on_delete::{ON_DELETE, OnDelete, ROLLING_UPDATE, amount};
use super::progress::{Progress, Unfinished};
use super::replicas::{ReplicaStatus, assume_all_ready};
use super::view::{Workload, WorkloadSpec};
use crate::json::{Edit, Json};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::resource::{Need, Resource, Role};
use crate::kubernetes::schema::defaults::{default, items, pod_defaults};
use crate::kubernetes::schema::fields::{CLAIM, HISTORY, MAX_UNAVAILABLE, METADATA, REPLICAS, SELECTOR, TEMPLATE};
use crate::kubernetes::schema::shape::Shape::{self, Integer, List, Struct, Text};
use crate::kubernetes::schema::shape::{WrongType, plain, pointer};
use crate::kubernetes::well_known::POD_NAME;

pub(crate) const STATEFUL_SET: WorkloadKind = WorkloadKind(&Description {
    resource: Resource {
        api_version: "apps/v1",
        kind: "StatefulSet",
        plural: "statefulsets",
        short_name: Some("sts"),
        is_namespaced: true,
        role: Role::Judged,
        need: Need::Required,
        apply_defaults,
    },
    progress,
    assume_finished: assume_all_ready,
    fixed_fields: &["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"],
    rollout: Some(Rollout {
        pod_origin,
        brake: &Partition,
        spare_brake: Some(&OnDelete { is_valid }),
        pods_come_from: None,
        names_pod_revision: true,
        has_replicas: true,
        strategy: "/spec/updateStrategy",
        non_rolling_strategy: ON_DELETE,
        keeps_data: true,
    }),
});

const PARTITION: &str = "/spec/updateStrategy/rollingUpdate/partition";
/// The partition of a held StatefulSet. One equal to `replicas` would not do, because a scale-up would then start pods
/// on the held version.
const HOLDING_PARTITION: i32 = i32::MAX;

fn progress(set: &Workload<'_>) -> Progress {
    let status: ReplicaStatus<'_> = set.status();
    let current = &status.current_revision;
    let unfinished = || Box::new(Unfinished { from: current.as_str().into(), left: status.current_replicas });
    Progress {
        revision: status.update_revision.as_str().into(),
        unfinished: (*current != status.update_revision).then(unfinished),
        partition: set.spec.partition().unwrap_or(0),
        first_ordinal: set.spec.first_ordinal(),
        on_delete: set.spec.strategy.is_on_delete(),
        waits_for_broken_pods: set.spec.pod_management_policy() == "OrderedReady",
        ..status.counts(set)
    }
}

fn is_valid(rolling: &Value) -> bool {
    amount(&rolling["partition"], 0).is_some() && amount(&rolling["maxUnavailable"], 1) > Some(0)
}

/// An orphaning delete leaves the pods with no owner. Their name label still says whose they were.
fn pod_origin<'p>(pod: &'p Meta<'_>) -> Option<PodOrigin<'p>> {
    let workload = match pod.controller() {
        Some(controller) => (controller.kind == STATEFUL_SET.name()).then_some(controller.name.as_str())?,
        None => pod.labels.get(POD_NAME).filter(|name| pod.name == *name)?.rsplit_once('-')?.0,
    };
    Some(PodOrigin { workload, revision: pod.labels.get("controller-revision-hash").unwrap_or_default() })
}

/// A StatefulSet updates only the pods whose ordinal, less `ordinals.start`, is at or above its partition.
struct Partition;

impl Brake for Partition {
    fn is_on(&self, spec: &WorkloadSpec<'_>) -> bool {
        spec.strategy.is_rolling() && spec.partition() == Some(HOLDING_PARTITION)
    }

    fn stops(&self, spec: &WorkloadSpec<'_>) -> bool {
        spec.strategy.is_rolling()
    }

    fn put_on(&self) -> Vec<Edit> {
        vec![Edit::set(PARTITION, HOLDING_PARTITION)]
    }

    fn take_off(&self, spec: &WorkloadSpec<'_>, own: OwnValues) -> Vec<Edit> {
        let has_more = spec.strategy.rolling_update.as_ref().is_some_and(|rolling| rolling.max_unavailable.is_set());
        vec![match own.partition {
            Some(partition) => Edit::set(PARTITION, partition),
            None if has_more => Edit::remove(PARTITION),
            // The API server would fill an empty `rollingUpdate` with a partition that the user never had.
            None => Edit::remove(ROLLING_UPDATE),
        }]
    }

    fn read(&self, spec: &WorkloadSpec<'_>, _: Json<'_>) -> OwnValues {
        OwnValues { partition: spec.partition(), ..OwnValues::default() }
    }

    /// No user picks the holding partition, so a write that has it says nothing about the user's own.
    fn own_values(&self, recorded: OwnValues, _: OwnValues, _: &dyn Fn(&str) -> bool) -> OwnValues {
        OwnValues { partition: recorded.partition, ..OwnValues::default() }
    }
}

const OBJECT: Shape = Struct(&[METADATA, plain("spec", SPEC)]);

const SPEC: Shape = Struct(&[
    REPLICAS,
    SELECTOR,
    TEMPLATE,
    HISTORY,
    plain("minReadySeconds", Integer),
    pointer("serviceName", Text).or_text(""),
    plain("podManagementPolicy", Text).or_text("OrderedReady"),
    plain("volumeClaimTemplates", List(&CLAIM)),
    plain(
        "updateStrategy",
        Struct(&[
            plain("type", Text),
            pointer("rollingUpdate", Struct(&[MAX_UNAVAILABLE, pointer("partition", Integer)])),
        ]),
    ),
    plain(
        "persistentVolumeClaimRetentionPolicy",
        Struct(&[plain("whenDeleted", Text).or_text("Retain"), plain("whenScaled", Text).or_text("Retain")]),
    ),
]);

fn apply_defaults(stateful_set: &mut Value) -> Result<(), WrongType> {
    OBJECT.conform(stateful_set)?;
    let spec = &mut stateful_set["spec"];
    let strategy = &mut spec["updateStrategy"];
    // The API server adds `rollingUpdate` only when it also defaults the type, not for a stated `type: RollingUpdate`.
    if strategy.get("type").is_none() {
        strategy["type"] = "RollingUpdate".into();
        default(&mut strategy["rollingUpdate"], json!({}));
    }
    if strategy["type"] == "RollingUpdate" && strategy.get("rollingUpdate").is_some() {
        default(&mut strategy["rollingUpdate"]["partition"], 0);
    }
    for claim in items(spec, "volumeClaimTemplates") {
        claim["apiVersion"] = "v1".into();
        claim["kind"] = "PersistentVolumeClaim".into();
    }
    pod_defaults(&mut spec["template"]["spec"]);
    Ok(())
}
