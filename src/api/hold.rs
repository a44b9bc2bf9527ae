//! The record of a hold, the request to end one, and the mark of a write that needed none.

use serde::{Deserialize, Serialize};

use super::images::Images;
use super::names;
use super::order::{InstanceKey, OrderKey};
use crate::kubernetes::version::Version;
use crate::workload::{Brake, OwnStrategy, OwnValues, Workload, WorkloadKind};

/// The JSON in `rollguard.dev/held`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// The version that waits.
    pub target: String,
    /// The user's own `spec.paused`, on a Deployment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The user's own `partition`, on a StatefulSet that had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    /// The user's own strategy, on a workload that is held by `OnDelete`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<OwnStrategy>,
    /// The images of the last template that was allowed to start.
    pub from: Images,
    /// Under `trigger: Template`, the checksum of that template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Where it has stood in its orders since the hold began. It keeps these places whatever becomes of its labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<HeldPlace>,
}

/// A held workload's place in one order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeldPlace {
    /// Such as `UpgradeOrder/shop`.
    order: String,
    pub instance: String,
    pub component: String,
}

impl HeldPlace {
    pub fn new(instance: &InstanceKey, component: &str) -> Self {
        Self { order: instance.order.to_string(), instance: instance.name.to_string(), component: component.into() }
    }

    pub fn is_in(&self, order: &OrderKey) -> bool {
        self.order.split_once('/') == Some((order.kind().resource().kind, &order.name))
    }
}

impl Hold {
    /// What the annotation says, whether or not the workload is stopped.
    pub fn recorded_on(workload: &Workload<'_>) -> Option<Self> {
        serde_json::from_str(workload.metadata.annotations.get(names::HELD)?).ok()
    }

    /// The hold, if it is recorded and really stops the rollout.
    pub fn in_force_on(kind: WorkloadKind, workload: &Workload<'_>) -> Option<Self> {
        Self::recorded_on(workload).filter(|hold| hold.brake(kind).is_some_and(|brake| brake.is_on(&workload.spec)))
    }

    /// The brake that this hold uses on a workload of that kind.
    pub fn brake(&self, kind: WorkloadKind) -> Option<&'static dyn Brake> {
        kind.spare_brake().filter(|_| self.strategy.is_some()).or(kind.brake())
    }

    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn own_values(&self) -> OwnValues {
        OwnValues { paused: self.paused, partition: self.partition, strategy: self.strategy.clone() }
    }
}

/// The value of `rollguard.dev/release`, such as `turn:4711`. It names the resourceVersion that it was written for, so
/// a copy of it in a manifest means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReleaseRequest {
    /// From the controller: end the hold if the workload's turn has come.
    Turn,
    /// From `rollguard release`: end the hold regardless.
    Force,
}

impl ReleaseRequest {
    pub fn token(self, resource_version: &str) -> String {
        match self {
            Self::Turn => format!("turn:{resource_version}"),
            Self::Force => format!("force:{resource_version}"),
        }
    }

    /// The request that `new` carries, if it was written for the resourceVersion of `old`.
    pub fn of(new: &Workload<'_>, old: &Workload<'_>) -> Option<Self> {
        let token = new.metadata.annotations.get(names::RELEASE)?;
        [Self::Turn, Self::Force].into_iter().find(|request| request.token(&old.metadata.resource_version) == token)
    }
}

/// The value of `rollguard.dev/turn` with which the write that replaces `old` may start `version`, such as `2.0@4711`.
/// Like a release request, it means nothing in any other write.
pub(crate) fn turn_stamp(version: &Version, old: &Workload<'_>) -> String {
    format!("{version}@{}", old.metadata.resource_version)
}
