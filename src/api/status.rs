//! An order's status. It is stored data: fields may be added, never renamed or given a new meaning.
//!
//! After rollguard is rolled back, it reads a status that a later rollguard release wrote. So an unknown phase, state
//! or reason reads as `Unknown`, an entry that cannot be read is left out of its list, and the schema lists no enum's
//! values.

use std::sync::Arc;

use ecow::EcoString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::order::InstanceKey;
use crate::json::{Lazy, List};
use crate::workload::WorkloadKind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OrderStatus {
    /// The generation of the order that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling and Stalled; Suspended while the order is, and Mismatch while it does not fit its workloads.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "readable_entries")]
    pub conditions: Vec<Condition>,
    /// How many instances the order has, listed or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance_count: Option<u32>,
    /// A bounded list of instances: stalled ones first, then those in progress.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "readable_entries")]
    pub instances: Vec<InstanceStatus>,
    /// Completed versions that the cluster's objects no longer show.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "readable_entries")]
    pub remembered: Vec<Remembered>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InstanceStatus {
    /// The value of the instance label; empty for members that lack it.
    pub name: String,
    pub namespace: String,
    /// Complete, Progressing or Stalled.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// The cause of the phase in one word, such as Holding or PodFailing.
    #[schemars(with = "String")]
    pub reason: Reason,
    pub message: String,
    /// When any member last moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_progress_time: Option<Time>,
    /// When a member's requested version last changed, or under the trigger Template its held template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_change_time: Option<Time>,
    #[serde(deserialize_with = "readable_entries")]
    pub stages: Vec<StageStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StageStatus {
    pub components: Arc<[String]>,
    /// The state of its least advanced member, or Missing or Skipped if it has none.
    #[schemars(with = "String")]
    pub state: State,
    /// What a held or lagging stage waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "readable_entries")]
    pub members: Vec<MemberStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MemberStatus {
    #[schemars(with = "String")]
    pub kind: WorkloadKind,
    #[schemars(with = "String")]
    pub name: EcoString,
    /// Failed, Rolling, Held, Soaking, Behind or Complete.
    #[schemars(with = "String")]
    pub state: State,
    /// The version that its template asks for.
    #[schemars(with = "String")]
    pub version: EcoString,
    /// The other versions that its pods run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<String>,
    pub desired: i32,
    pub updated: i32,
    pub ready: i32,
    /// While it rolls: the revision of its template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// While it is held under the trigger Template: a hash of the template that waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// While it rolls: when it last advanced. Its stall is measured from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_progress_time: Option<Time>,
    /// While it soaks: when that began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak_start_time: Option<Time>,
    /// A StatefulSet's partition, when it is above zero and not a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    /// True when a Deployment is paused, and not by a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
    /// True when a StatefulSet or a DaemonSet has the strategy OnDelete, and not by a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_delete: Option<bool>,
    /// True when it has completed this version, and rolls only because its replica count changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scaling: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remembered {
    pub namespace: String,
    pub instance: String,
    pub component: String,
    pub kind: String,
    /// Empty for Jobs, whose names change from run to run.
    pub name: String,
    pub version: String,
    pub repository: String,
    /// True when no container matched `versions.image`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign: Option<bool>,
    /// For Jobs whose tags have no order, such as commit hashes: the last versions that ran before this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub previous_versions: Vec<String>,
    /// True when the workload was deleted, and its pods were left running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub orphaned: Option<bool>,
    /// For Jobs: when the last one to succeed with this version was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    pub time: Time,
}

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Phase {
    Stalled,
    Progressing,
    Complete,
    #[serde(other)]
    Unknown,
}

/// Least advanced first, so that a stage is in the least of its members' states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum State {
    Failed,
    Rolling,
    Held,
    Soaking,
    Missing,
    Behind,
    Complete,
    Skipped,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reason {
    Complete,
    PartlyUpgraded,
    Rolling,
    Holding,
    Soaking,
    Suspended,
    Partition,
    PodFailing,
    Paused,
    OnDelete,
    JobFailed,
    Blocked,
    OutOfOrder,
    NoProgress,
    StaleCache,
    #[serde(other)]
    Unknown,
}

fn readable_entries<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(List::<Lazy<'de, T>>::deserialize(deserializer)?.iter().filter_map(Lazy::get).collect())
}

impl InstanceStatus {
    pub fn members(&self) -> impl Iterator<Item = &MemberStatus> {
        self.stages.iter().flat_map(|stage| &stage.members)
    }
}

impl OrderStatus {
    pub fn instance(&self, key: &InstanceKey) -> Option<&InstanceStatus> {
        self.instances.iter().find(|instance| *instance.namespace == *key.namespace && *instance.name == *key.name)
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }
}
