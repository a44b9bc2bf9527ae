//! The setting that stops a workload's rollout, which is how a hold takes effect.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::on_delete::ON_DELETE;
use super::view::WorkloadSpec;
use crate::json::{Edit, Json};

/// What the user had in the fields that brakes overwrite. A hold stores these, to put them back when it ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OwnValues {
    pub paused: bool,
    pub partition: Option<i32>,
    pub strategy: Option<OwnStrategy>,
}

/// The parts of an `updateStrategy` that the `OnDelete` brake overwrites.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OwnStrategy {
    pub r#type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolling_update: Option<Value>,
}

impl OwnStrategy {
    pub fn is_rolling(&self) -> bool {
        self.r#type == "RollingUpdate"
    }

    pub fn is_on_delete(&self) -> bool {
        self.r#type == ON_DELETE
    }
}

/// One way to stop a rollout: `paused` on a Deployment, `partition` on a StatefulSet, and `OnDelete` on a DaemonSet or a
/// half-rolled StatefulSet.
pub(crate) trait Brake: Sync {
    /// Whether `helm --wait` passes over a workload that has this brake on, whatever its status says.
    fn hides_from_helm(&self) -> bool {
        false
    }

    fn is_on(&self, spec: &WorkloadSpec<'_>) -> bool;

    /// Whether putting this brake on would stop the rollout of that spec.
    fn stops(&self, spec: &WorkloadSpec<'_>) -> bool;

    fn put_on(&self) -> Vec<Edit>;

    /// Whether the API server would take these values back. It validates those that a brake leaves in the object itself.
    fn can_restore(&self, _own: &OwnValues) -> bool {
        true
    }

    /// Gives the user's own values back to a spec whose brake is on.
    fn take_off(&self, spec: &WorkloadSpec<'_>, own: OwnValues) -> Vec<Edit>;

    /// Reads the fields that this brake overwrites, from a spec and the JSON of its whole object.
    fn read(&self, spec: &WorkloadSpec<'_>, object: Json<'_>) -> OwnValues;

    /// The user's own values after a write that arrives with the brake on, and has `sent` in the brake's fields.
    ///
    /// Such a write usually just carries rollguard's value along, and then the `recorded` ones still hold.
    /// `manifest_sets` tells whether the user's manifest is known to set the field at a pointer.
    fn own_values(&self, recorded: OwnValues, sent: OwnValues, manifest_sets: &dyn Fn(&str) -> bool) -> OwnValues;
}
