//! The record of a hold, and the request to end one.

use serde::{Deserialize, Serialize};

use super::images::Images;
use super::names;
use crate::workload::{OwnValues, Workload, WorkloadKind};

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
    /// The images of the last template that was allowed to start.
    pub from: Images,
}

impl Hold {
    /// What the annotation says, whether or not the workload is stopped.
    pub fn recorded_on(workload: &Workload<'_>) -> Option<Self> {
        serde_json::from_str(workload.metadata.annotations.get(names::HELD)?).ok()
    }

    /// The hold, if it is recorded and really stops the rollout.
    pub fn in_force_on(kind: WorkloadKind, workload: &Workload<'_>) -> Option<Self> {
        Self::recorded_on(workload).filter(|_| kind.brake().is_some_and(|brake| brake.is_on(&workload.spec)))
    }

    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn own_values(&self) -> OwnValues {
        OwnValues { paused: self.paused, partition: self.partition }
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
