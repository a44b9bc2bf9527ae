//! The StatefulSet.

use serde_json::{Value, json};

use super::brake::{Brake, OwnValues};
use super::kind::{Description, PodOrigin, Rollout, WorkloadKind};
use super::progress::Progress;
use super::replicas::{ReplicaStatus, assume_all_ready};
use super::view::{Workload, WorkloadSpec};
use crate::json::Edit;
use crate::kubernetes::meta::{Meta, Owner};
use crate::kubernetes::resource::{Need, Resource, Role};
use crate::kubernetes::schema::defaults::{default, items, pod_defaults};
use crate::kubernetes::schema::fields::{CLAIM, HISTORY, MAX_UNAVAILABLE, METADATA, REPLICAS, SELECTOR, TEMPLATE};
use crate::kubernetes::schema::shape::Shape::{self, Integer, List, Struct, Text};
use crate::kubernetes::schema::shape::{WrongType, plain, pointer};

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
    rollout: Some(Rollout {
        pod_origin,
        brake: &Partition,
        strategy: "/spec/updateStrategy",
        non_rolling_strategy: ON_DELETE,
        keeps_data: true,
        waits_for_broken_pods: true,
    }),
});

const ON_DELETE: &str = "OnDelete";
const ROLLING_UPDATE: &str = "/spec/updateStrategy/rollingUpdate";
const PARTITION: &str = "/spec/updateStrategy/rollingUpdate/partition";
/// The partition of a held StatefulSet. One equal to `replicas` would not do, because a scale-up would then start pods
/// on the held version.
const HOLDING_PARTITION: i32 = i32::MAX;

fn progress(set: &Workload<'_>) -> Progress {
    let status: ReplicaStatus<'_> = set.status();
    Progress {
        revision: status.update_revision.as_str().into(),
        between_revisions: status.current_revision != status.update_revision,
        partition: set.spec.partition().unwrap_or(0),
        first_ordinal: set.spec.first_ordinal(),
        on_delete: set.spec.strategy.name() == ON_DELETE,
        ..status.counts(set)
    }
}

fn pod_origin<'p>(pod: &'p Meta<'_>, controller: &'p Owner<'_>) -> Option<PodOrigin<'p>> {
    let revision = pod.labels.get("controller-revision-hash").unwrap_or_default();
    (controller.kind == STATEFUL_SET.name()).then_some(PodOrigin { workload: &controller.name, revision })
}

/// A StatefulSet updates only the pods whose ordinal, less `ordinals.start`, is at or above its partition.
struct Partition;

impl Brake for Partition {
    fn is_on(&self, spec: &WorkloadSpec<'_>) -> bool {
        spec.strategy.is_rolling() && spec.partition() == Some(HOLDING_PARTITION)
    }

    fn cannot_stop(&self, spec: &WorkloadSpec<'_>) -> Option<&'static str> {
        (spec.strategy.name() == ON_DELETE).then_some("an OnDelete StatefulSet cannot be held")
    }

    fn put_on(&self) -> Edit {
        Edit::set(PARTITION, HOLDING_PARTITION)
    }

    fn take_off(&self, spec: &WorkloadSpec<'_>, own: OwnValues) -> Edit {
        let has_more = spec.strategy.rolling_update.as_ref().is_some_and(|rolling| rolling.max_unavailable.is_set());
        match own.partition {
            Some(partition) => Edit::set(PARTITION, partition),
            None if has_more => Edit::remove(PARTITION),
            // The API server would fill an empty `rollingUpdate` with a partition that the user never had.
            None => Edit::remove(ROLLING_UPDATE),
        }
    }

    /// No user picks the holding partition, so a write that has it says nothing about the user's own.
    fn own_values(&self, recorded: OwnValues, _: &dyn Fn(&str) -> bool) -> OwnValues {
        OwnValues { paused: false, partition: recorded.partition }
    }

    fn reverts_lost_pods(&self) -> bool {
        true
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
