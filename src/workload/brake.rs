//! The setting that stops a workload's rollout, which is how a hold takes effect.

use super::view::WorkloadSpec;
use crate::json::Edit;

/// What the user had in the fields that brakes overwrite. A hold keeps these, to put them back when it ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct OwnValues {
    pub paused: bool,
    pub partition: Option<i32>,
}

impl OwnValues {
    /// Reads them from a spec whose brake is not rollguard's.
    pub fn of(spec: &WorkloadSpec<'_>) -> Self {
        Self { paused: spec.is_paused(), partition: spec.partition() }
    }
}

/// How one kind's rollout is stopped: `paused` on a Deployment, `partition` on a StatefulSet.
pub(crate) trait Brake: Sync {
    fn is_on(&self, spec: &WorkloadSpec<'_>) -> bool;

    /// Why this brake would not stop that spec, as a sentence for the user.
    fn cannot_stop(&self, spec: &WorkloadSpec<'_>) -> Option<&'static str>;

    fn put_on(&self) -> Edit;

    /// Gives the user's own value back to a spec whose brake is on.
    fn take_off(&self, spec: &WorkloadSpec<'_>, own: OwnValues) -> Edit;

    /// The user's own values after a write that arrives with the brake on.
    ///
    /// Such a write usually just carries rollguard's value along, and then the `recorded` ones still hold.
    /// `manifest_sets` tells whether the user's manifest is known to set the field at a pointer.
    fn own_values(&self, recorded: OwnValues, manifest_sets: &dyn Fn(&str) -> bool) -> OwnValues;

    /// Whether a pod that is lost under this brake comes back on the last revision that finished rolling out.
    /// If so, stopping a rollout half way could downgrade that pod.
    fn reverts_lost_pods(&self) -> bool;
}
