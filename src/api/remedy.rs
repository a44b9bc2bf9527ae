//! The remedies, and the record of what an update asked for and its workload could not take.
//!
//! While a remedy is pending, the stored workload has its live values in the fields that cannot change, and the
//! requested ones in the annotation `rollguard.dev/remedy`. [`Requested::fulfil`] turns it into the object that was asked
//! for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::names;
use crate::json::{Edit, Json};
use crate::kubernetes::meta::{Meta, annotation};
use crate::kubernetes::well_known::HELM_RELEASE_NAMESPACE;
use crate::workload::pointers::{MIN_READY_SECONDS, TIME_TO_LIVE};
use crate::workload::{Brake, OwnStrategy, OwnValues, Workload, WorkloadKind, WorkloadSpec};

/// How many claim templates one request may add or grow. That bounds the work of a review.
pub(crate) const MOST_CLAIMS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Remedy {
    GrowVolumes,
    RecreateWorkloads,
    RecreateJobs,
    ReplaceStuckPods,
}

impl Remedy {
    pub const ALL: [Self; 4] = [Self::GrowVolumes, Self::RecreateWorkloads, Self::RecreateJobs, Self::ReplaceStuckPods];

    /// Its name in the policy, which is also that of its rule.
    pub const fn name(self) -> &'static str {
        match self {
            Self::GrowVolumes => "grow-volumes",
            Self::RecreateWorkloads => "recreate-workloads",
            Self::RecreateJobs => "recreate-jobs",
            Self::ReplaceStuckPods => "replace-stuck-pods",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|remedy| remedy.name() == name)
    }
}

/// The JSON in `rollguard.dev/remedy`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Requested {
    /// The object that it was recorded on. A copy on any other means nothing.
    pub uid: String,
    /// The names of the remedies that it needs.
    pub remedies: Vec<String>,
    /// The requested value of each field of the spec that kept its live one. `null` stands for an absent field.
    pub spec: Map<String, Value>,
    /// The same for the pod labels that the live selector needs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pod_labels: BTreeMap<String, Option<String>>,
    /// The `emptyDir` volumes that stand in for new claims, so that the stored pod template is valid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stand_ins: Vec<String>,
    /// The pod template from before the request, if it has stand-ins. A withdrawal puts it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_template: Option<Value>,
    /// Set while a brake stops the rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brake: Option<Braked>,
    /// The user's own `minReadySeconds`, while the stored one is a second longer. That raises the generation of a workload
    /// whose spec would not change otherwise, so that its clients can be kept waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<i32>,
    /// A Job's `ttlSecondsAfterFinished`, which would delete it before it could be replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<i64>,
    /// The value of `meta.helm.sh/release-namespace`. Helm 3 sends nothing for a rollback that equals the stored object,
    /// so this annotation is taken off to give it something to send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_namespace: Option<String>,
    /// The field manager that sent it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub manager: String,
    /// The time of that manager's last write that the webhook saw, as `managedFields` has it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub seen: String,
}

/// The user's own values in the fields that the brake overwrites. The brake is `OnDelete` if there is a `strategy`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Braked {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<OwnStrategy>,
}

impl Requested {
    /// What the annotation says, whichever object it was written for.
    pub fn copied_to(meta: &Meta<'_>) -> Option<Self> {
        serde_json::from_str(meta.annotations.get(names::REMEDY)?).ok()
    }

    pub fn on(meta: &Meta<'_>) -> Option<Self> {
        // A manifest that is sent whole may have no UID.
        Self::copied_to(meta).filter(|requested| meta.uid.is_empty() || meta.uid == requested.uid.as_str())
    }

    pub fn record(&self) -> Edit {
        Edit::set(annotation(names::REMEDY), serde_json::json!(self).to_string())
    }

    pub fn needs(&self, remedy: Remedy) -> bool {
        self.remedies.iter().any(|name| name == remedy.name())
    }

    /// Whether its manager has written the object since, and the webhook has missed that. The API server admits such a
    /// write only if it has the live values, so the request has been taken back.
    pub fn is_outdated(&self, meta: &Meta<'_>) -> bool {
        !self.seen.is_empty() && meta.last_write_by(&self.manager) > self.seen
    }

    /// Takes the brake off `spec`. `revise` may correct the recorded values, for a write that has brought its own.
    pub fn brake_off(
        &self,
        kind: WorkloadKind,
        spec: &WorkloadSpec<'_>,
        revise: impl FnOnce(&dyn Brake, OwnValues) -> OwnValues,
    ) -> Vec<Edit> {
        let take_off = |Braked { partition, strategy }| {
            let brake =
                kind.spare_brake().filter(|_| strategy.is_some()).or(kind.brake()).filter(|it| it.is_on(spec))?;
            Some(brake.take_off(spec, revise(brake, OwnValues { partition, strategy, ..OwnValues::default() })))
        };
        let own = self.min_ready_seconds.filter(|own| own.checked_add(1) == Some(spec.min_ready_seconds()));
        let seconds = own.map(|own| Edit::set_or_remove(MIN_READY_SECONDS, (own > 0).then_some(own)));
        self.brake.clone().and_then(take_off).into_iter().flatten().chain(seconds).collect()
    }

    /// Gives back what was only put aside, apart from the brake's fields.
    pub fn restore(&self) -> Vec<Edit> {
        let ttl = self.ttl.map(|seconds| Edit::set(TIME_TO_LIVE, seconds));
        let helm = self.helm_namespace.as_deref().map(|name| Edit::set(annotation(HELM_RELEASE_NAMESPACE), name));
        [Some(Edit::remove(annotation(names::REMEDY))), ttl, helm].into_iter().flatten().collect()
    }

    /// Puts the requested values into a stored `object`.
    pub fn fulfil(&self, kind: WorkloadKind, object: &mut Value) {
        let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) else { return };
        for (field, value) in self.spec.iter().filter(|(field, _)| kind.fixed_fields().contains(&field.as_str())) {
            match value {
                Value::Null => spec.remove(field),
                _ => spec.insert(field.clone(), value.clone()),
            };
        }
        if let Some(labels) = object.pointer_mut("/spec/template/metadata/labels").filter(|it| it.is_object()) {
            json_patch::merge(labels, &serde_json::json!(self.pod_labels));
        }
        if let Some(volumes) = object.pointer_mut("/spec/template/spec/volumes").and_then(Value::as_array_mut) {
            volumes.retain(|volume| !self.stands_in(volume));
        }
    }

    pub fn stands_in(&self, volume: &Value) -> bool {
        self.stand_ins.iter().any(|name| *volume == stand_in(name))
    }
}

pub(crate) fn stand_in(claim: &str) -> Value {
    serde_json::json!({"name": claim, "emptyDir": {}})
}

/// Whether a remedy keeps this object from going, until its dependents are safe.
pub(crate) fn has_finalizer(meta: &Meta<'_>) -> bool {
    meta.finalizers.iter().any(|finalizer| *finalizer == names::REMEDY)
}

/// Whether a remedy has yet to re-create this workload, or has done so and its pods are not yet as requested.
pub(crate) fn is_under_remedy(meta: &Meta<'_>) -> bool {
    meta.annotations.has(names::REMEDY) || meta.annotations.has(names::RECREATED_FROM) || has_finalizer(meta)
}

/// Why this object must not be deleted and created again, if someone else has a say in that.
pub(crate) fn other_party(meta: &Meta<'_>) -> Option<String> {
    let owner = meta.owner_references.first().map(|owner| format!("it belongs to {}/{}", owner.kind, owner.name));
    let is_foreign = |name: &str| name != names::REMEDY && !(name == "orphan" && meta.deletion_timestamp.is_set());
    let finalizer = meta.finalizers.iter().find(|finalizer| is_foreign(finalizer));
    owner.or(finalizer.map(|finalizer| format!("it has the finalizer {finalizer}")))
}

/// Whether a workload's replica count is not its manifest's, as under an autoscaler. Its manifest would create one replica.
pub(crate) fn is_scaled(meta: &Meta<'_>) -> bool {
    let sets = meta.field_sets();
    let is_manifest =
        |set: &Value| ["/f:spec/f:selector", "/f:spec/f:replicas"].iter().all(|it| set.pointer(it).is_some());
    !sets.is_empty() && !sets.iter().any(is_manifest)
}

/// Why a StatefulSet could lose PVCs if its manifest were sent in the instant that it is away, and no webhook saw that.
/// `managed` is the metadata that has its field managers.
pub(crate) fn risk_to_claims(set: &Workload<'_>, json: Json<'_>, managed: &Meta<'_>) -> Option<String> {
    let deletes = json.at("/spec/persistentVolumeClaimRetentionPolicy/whenScaled") == Some("\"Delete\"");
    (deletes && set.spec.replicas() > 1 && is_scaled(managed)).then(|| {
        "it has been scaled apart from its manifest, which under whenScaled: Delete would delete PVCs if it were sent while the StatefulSet is away".into()
    })
}
