//! Ending a hold from outside admission, as the controller and `rollguard release` do.
//!
//! The caller writes only a [`request`], and the mutating webhook answers it by ending the hold in the same write.
//! Writing `partition` directly would make rollguard the field's owner, and the user's next server-side apply would
//! conflict. If no webhook saw the request, the caller falls back on [`unaided`].

use serde_json::Value;

use crate::api::crd::WhenEarly;
use crate::api::hold::{Hold, ReleaseRequest};
use crate::api::names;
use crate::api::order::InstanceKey;
use crate::json::{Edit, merge_patch};
use crate::kubernetes::meta::{Meta, annotation};
use crate::snapshot::{Cluster, WorkloadSummary};
use crate::workload::{Progress, Workload, WorkloadKind};

/// Whether a hold should end: the workload has its turn under every order that covers it and holds or denies, or no
/// such order is left. Nothing is due while one of its orders is invalid, or while the snapshot may be out of date.
pub(crate) fn is_due(
    cluster: &Cluster,
    namespace: &str,
    workload: &WorkloadSummary,
    has_turn: impl Fn(&InstanceKey) -> bool,
) -> bool {
    let mut binding = cluster.places(namespace, workload).filter(|(order, _)| order.when_early != WhenEarly::Warn);
    workload.hold.is_some()
        && cluster.stale_kind().is_none()
        && cluster.invalid_order_holding(namespace, workload).is_none()
        && binding.all(|(order, place)| has_turn(&InstanceKey::new(&order.key, namespace, place.instance)))
}

/// Whether a held workload wants pods and has none, and is of a kind that may have lost the revision to make them from.
///
/// A paused Deployment only scales the ReplicaSets that it has. After a restore from a backup, or a scale to zero under
/// `revisionHistoryLimit: 0`, it has none. Such a hold keeps nothing running, so it is ended out of turn.
pub(crate) fn may_be_empty(cluster: &Cluster, namespace: &str, workload: &WorkloadSummary) -> bool {
    let Progress { observed, desired, total, .. } = workload.progress;
    workload.hold.is_some()
        && workload.key.kind.rollout().is_some_and(|rollout| rollout.pods_come_from.is_some())
        && (observed && desired > 0 && total == 0)
        && cluster.stale_kind().is_none()
        && cluster.namespace(namespace).is_some_and(|contents| contents.pods_of(&workload.key).is_empty())
}

/// The merge patch that asks for a release of the object at `resource_version`.
pub(crate) fn request(request: ReleaseRequest, resource_version: &str) -> Value {
    merge_patch([token(request, resource_version)])
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reply {
    /// The hold has ended.
    Released,
    /// The webhook read the other stages afresh, and found a reason to wait.
    StillHeld,
    /// The request is still on the object, so the webhook did not see it.
    Unanswered,
}

impl Reply {
    /// Reads the reply from the object that the API server returned for the request.
    pub fn of(stored: &Meta<'_>) -> Self {
        match [names::RELEASE, names::HELD].map(|key| stored.annotations.has(key)) {
            [true, _] => Self::Unanswered,
            [false, true] => Self::StillHeld,
            [false, false] => Self::Released,
        }
    }
}

/// The merge patch that ends a hold without the mutating webhook. It repeats the request, so that the validating
/// webhook can still tell a release from any other write.
pub(crate) fn unaided(kind: WorkloadKind, stored: &Workload<'_>, request: ReleaseRequest) -> Value {
    let hold = Hold::in_force_on(kind, stored);
    let brake = hold.and_then(|hold| Some(hold.brake(kind)?.take_off(&stored.spec, hold.own_values())));
    let annotations = [token(request, &stored.metadata.resource_version), Edit::remove(annotation(names::HELD))];
    merge_patch(annotations.into_iter().chain(brake.into_iter().flatten()))
}

fn token(request: ReleaseRequest, resource_version: &str) -> Edit {
    Edit::set(annotation(names::RELEASE), request.token(resource_version))
}
