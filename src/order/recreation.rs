//! A create that brings back a member which was deleted, or that takes another's place.
//!
//! After `kubectl delete --cascade=orphan`, the new workload adopts the old pods and replaces them. That is an update
//! in all but name, so it is judged as one, from the version that those pods were last created with.

use super::update::{Membership, Update, WorkloadWrite};
use crate::api::order::{InstanceKey, Place};
use crate::kubernetes::version::Version;
use crate::snapshot::{Departure, EXPECTED_BACK, Moment, WorkloadSummary};
use crate::workload::{Progress, WorkloadKey};

pub(crate) struct Recreation<'a> {
    /// The create, as an update of the member that was deleted.
    pub update: Update<'a>,
    pub old_pods: OldPods,
}

/// What has become of the deleted member's pods.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OldPods {
    /// They still run, so holding or denying the create takes nothing down.
    Orphaned,
    /// They were deleted with it.
    Gone,
    /// The snapshot has yet to show the delete. A hold is safe even so, since it does not keep a workload without pods
    /// from starting. A denial is not.
    Unknown,
}

impl<'a> WorkloadWrite<'a> {
    /// This write as a [`Recreation`]. `None` for an update, a first install, and a reinstall of the whole instance.
    pub fn recreation(self) -> Option<Recreation<'a>> {
        let Self { cluster, namespace, now, .. } = self;
        cluster.orders_in(namespace).next().filter(|_| self.old.is_none())?;
        let key = WorkloadKey::new(self.kind, &self.new.metadata.name);
        let left = self.departures(&key);
        let (_, departure) = left.iter().max_by_key(|(_, departure)| departure.time)?;

        let is_recent = departure.time.is_some_and(|time| now.duration_since(time) < EXPECTED_BACK);
        // After any other delete, the pods outlive their owner by a moment.
        let adopts_pods = (departure.orphaned || !is_recent)
            && cluster.namespace(namespace)?.pods_of(&key).iter().any(|pod| !pod.terminating);
        let is_unseen = cluster.workload(namespace, &key).is_some_and(|cached| !cached.deleting);
        let is_older = |member| {
            cluster.workload(namespace, member).is_some_and(|it| it.created.map(Moment::time) < departure.time)
        };
        let instances = left.iter().filter_map(|(instance, _)| cluster.instance(instance));
        let has_outlived_it = || instances.flat_map(|instance| &instance.members).any(is_older);
        let old_pods = match (is_unseen, adopts_pods) {
            (true, _) => OldPods::Unknown,
            (false, true) => OldPods::Orphaned,
            (false, false) => (is_recent && has_outlived_it()).then_some(OldPods::Gone)?,
        };

        let before = left.iter().filter_map(|(instance, Departure { component, .. })| {
            let stage = cluster.order(&instance.order)?.order.as_ref().ok()?.stage_of(component)?;
            Some((instance.order.clone(), Place { instance: &instance.name, component, stage }))
        });
        let places = self.memberships(&before.collect::<Vec<_>>());
        let new = WorkloadSummary::of(self.kind, self.new);
        Some(Recreation { update: self.as_update_from(&departure.image.version, new, places), old_pods })
    }

    /// A create under a new name, as an update of a member of its component that has completed another version of the
    /// same image. That is how a chart renames a workload.
    pub fn succession(self) -> Option<(Update<'a>, &'a WorkloadKey)> {
        let places = self.old.is_none().then(|| self.memberships(&[])).filter(|places| !places.is_empty())?;
        let (cluster, new) = (self.cluster, WorkloadSummary::of(self.kind, self.new));
        let forerunner = places.iter().find_map(|place| {
            let (instance, target) = (cluster.instance(&place.instance)?, place.order.template_version(&new.images));
            instance.completions.iter().find(|known| {
                *known.component == *place.component
                    && known.image.version != target.version
                    && known.image.shares_repository(&target)
                    && instance.has_member(&known.workload)
            })
        })?;
        Some((self.as_update_from(&forerunner.image.version, new, places), &forerunner.workload))
    }

    fn as_update_from(self, version: &Version, new: WorkloadSummary, places: Vec<Membership<'a>>) -> Update<'a> {
        let images = new.images.stating(version);
        let old = WorkloadSummary { images, hold: None, progress: Progress::default(), ..new.clone() };
        Update { write: self, old, new, places, templates: None }
    }

    /// The instances that the workload `key` was a member of when it was deleted. The snapshot may be a moment behind,
    /// and still show it.
    fn departures(self, key: &WorkloadKey) -> Vec<(InstanceKey, Departure)> {
        let Self { cluster, namespace, now, .. } = self;
        match cluster.workload(namespace, key) {
            Some(_) => cluster.memberships(namespace, key, Some(now)),
            None => {
                let left = cluster.departures_of(namespace, key).filter(|(_, departure)| !departure.finished);
                left.map(|(instance, departure)| (instance.clone(), departure.clone())).collect()
            }
        }
    }
}
