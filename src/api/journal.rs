//! The `RemedyJournal`, which says how far a remedy has come and outlives the workload that it deletes.
//!
//! It is a resource of its own, because rollguard creates what a journal holds. Anyone who may write a ConfigMap could
//! otherwise have it create workloads. The doc comments of the spec are what `kubectl explain` shows.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::resource::{Need, REPLICA_SETS, Resource};
use crate::text::checksum;
use crate::workload::{WorkloadKey, WorkloadKind};

pub(crate) const JOURNALS: Resource = Resource {
    api_version: "rollguard.dev/v1alpha1",
    kind: "RemedyJournal",
    plural: "remedyjournals",
    short_name: None,
    need: Need::IfInstalled,
    ..REPLICA_SETS
};

/// How far a remedy has come. Only rollguard writes it, and it deletes it at the end.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "rollguard.dev", version = "v1alpha1", kind = "RemedyJournal", namespaced, category = "rollguard")]
#[kube(doc = "The journal of a remedy that is under way.")]
#[kube(printcolumn = r#"{"name": "Remedies", "type": "string", "jsonPath": ".spec.remedies"}"#)]
#[kube(printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".spec.phase"}"#)]
#[kube(printcolumn = r#"{"name": "Blocked", "type": "boolean", "jsonPath": ".spec.blocked"}"#)]
#[kube(printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".spec.startTime"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".spec.message"}"#)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Journal {
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
    /// The UID of the object that is replaced.
    pub uid: String,
    /// The remedies that are applied.
    pub remedies: Vec<String>,
    /// Preparing, Deleting, Creating or Finishing.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// When the remedy began.
    pub start_time: Time,
    /// The remedy cannot go on until something changes. It is tried again.
    #[serde(default)]
    pub blocked: bool,
    /// What the remedy waits for, or why it is blocked.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The replaced object as it was last stored, in JSON.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object: String,
    /// The pods must be replaced even if their template stays, for a new DNS name or other volumes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces_pods: bool,
    /// The new workload has pods to roll.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolls_pods: bool,
    /// The UID that an earlier remedy replaced, if this one began before that had finished.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub earlier_uid: String,
    /// The selectors that its pods and revisions may match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// Nothing has been deleted. If the workload goes now, someone else has deleted it.
    Preparing,
    /// The create has passed a dry run, and the workload may have been deleted.
    Deleting,
    /// The journal has the workload's last state, and the workload may be gone.
    Creating,
    /// The new workload exists. If it goes now, someone else has deleted it.
    Finishing,
    /// A later release wrote the journal, so it is left alone.
    #[serde(other)]
    Unknown,
}

impl Journal {
    /// The JSON of the old workload, if that may have been deleted and the new one is yet to be seen.
    pub fn replaced(self) -> Option<String> {
        matches!(self.phase, Phase::Deleting | Phase::Creating).then_some(self.object)
    }

    pub fn workload(&self) -> Option<WorkloadKey> {
        Some(WorkloadKey::new(WorkloadKind::named(&self.kind)?, &self.name))
    }
}

/// The name of a workload's journal, such as `statefulset.db`.
pub(crate) fn name_for(workload: &WorkloadKey) -> String {
    let name = if workload.name.len() > 200 { checksum(&workload.name) } else { workload.name.to_string() };
    format!("{}.{name}", workload.kind.name().to_lowercase())
}
