//! Which workloads make up each instance of an order, and what they last completed.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::Cluster;
use super::last_completed::LastCompleted;
use super::summary::WorkloadSummary;
use crate::api::crd::OrderKind;
use crate::api::order::{InstanceKey, Order, OrderKey};
use crate::workload::WorkloadKey;

/// How long a deleted member's version is kept, so that a create that follows can be compared with it.
pub(crate) const KEEP_DEPARTED: SignedDuration = SignedDuration::from_hours(24);

/// The members of one instance, and the versions that they last completed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Instance {
    /// The members that exist now, sorted.
    pub members: Vec<WorkloadKey>,
    /// One entry for each workload that has completed a version, and one for each component whose Jobs have succeeded.
    /// An entry outlives its workload.
    pub completions: Vec<LastCompleted>,
}

impl Instance {
    pub fn last_completed(&self, workload: &WorkloadKey, component: &str) -> Option<&LastCompleted> {
        self.completions.iter().find(|last_completed| last_completed.is_about(workload, component))
    }

    /// Stores a completion, unless `is_better(known, new)` prefers the one that is already known. Successes of Jobs are
    /// merged by time instead, and `is_better` only breaks a tie.
    fn remember(&mut self, last_completed: LastCompleted, is_better: impl Fn(&LastCompleted, &LastCompleted) -> bool) {
        match self
            .completions
            .iter_mut()
            .find(|known| known.is_about(&last_completed.workload, &last_completed.component))
        {
            Some(known) if known.workload.kind.runs_once() => {
                let wins_tie = !is_better(known, &last_completed);
                known.add_success(last_completed, wins_tie);
            }
            Some(known) if is_better(known, &last_completed) => {}
            Some(known) => *known = last_completed,
            None => self.completions.push(last_completed),
        }
    }

    /// Adds to a Job's new success the versions that the later stages last completed from the same repository. A
    /// rollback would return to those, even if no Job was ever seen to run them.
    fn with_what_ran_before(&self, order: &Order, mut success: LastCompleted) -> LastCompleted {
        if self.last_completed(&success.workload, &success.component).is_none_or(|known| known.time < success.time) {
            let (stage, image) = (order.stage_of(&success.component), success.image.clone());
            let follows = |other: &&LastCompleted| {
                !other.workload.kind.runs_once()
                    && order.stage_of(&other.component) > stage
                    && other.image.shares_repository(&image)
            };
            success.add_previous(self.completions.iter().filter(follows).map(|other| other.image.version.clone()));
        }
        success
    }

    /// Adds `workload` to the members, and remembers its version if it has completed it.
    fn observe(&mut self, order: &Order, component: &str, workload: &WorkloadSummary, seen_at: Option<Timestamp>) {
        if let Err(position) = self.members.binary_search(&workload.key) {
            self.members.insert(position, workload.key.clone());
        }
        let last_completed = |key, time, began| {
            let (component, image) = (component.into(), order.template_version(&workload.images));
            LastCompleted { workload: key, component, image, time, began, previous: Vec::new(), orphaned: false }
        };
        let kind = workload.key.kind;
        let completion = if kind.runs_once() {
            let success = |time| last_completed(WorkloadKey::new(kind, ""), time, workload.created);
            workload.progress.succeeded.map(|time| self.with_what_ran_before(order, success(time)))
        } else {
            let time = seen_at.or(workload.created).unwrap_or_default();
            workload.has_run_its_template().then(|| last_completed(workload.key.clone(), time, None))
        };
        if let Some(last_completed) = completion {
            self.remember(last_completed, |known, new| known.image == new.image);
        }
        if let Some(last_completed) =
            self.completions.iter_mut().find(|last_completed| last_completed.workload == workload.key)
        {
            last_completed.orphaned = workload.orphaning && workload.progress.desired > 0;
        }
    }
}

impl Cluster {
    pub(super) fn join_instances(&mut self, namespace: &str, key: &WorkloadKey, seen_at: Option<Timestamp>) {
        let orders: Vec<_> = self.orders_in(namespace).cloned().collect();
        for order in orders {
            self.join(&order, namespace, key, seen_at);
        }
        let workload = self.namespace(namespace).and_then(|contents| contents.workload(key));
        if workload.is_some_and(|tracked| tracked.summary.labelled_ordered || tracked.summary.hold.is_some()) {
            self.dirty.workloads.insert((namespace.into(), key.clone()));
        }
    }

    fn join(&mut self, order: &Order, namespace: &str, key: &WorkloadKey, seen_at: Option<Timestamp>) {
        let Some(tracked) = self.namespaces.get(namespace).and_then(|contents| contents.workload(key)) else { return };
        let Some(place) = order.place(|label| tracked.summary.labels.get(label)) else { return };
        let instance = InstanceKey::new(&order.key, namespace, place.instance);
        self.instances.entry(instance.clone()).or_default().observe(order, place.component, &tracked.summary, seen_at);
        self.dirty.instances.insert(instance);
        self.dirty.workloads.insert((namespace.into(), key.clone()));
    }

    pub(super) fn leave_instances(&mut self, namespace: &str, key: &WorkloadKey, seen_at: Option<Timestamp>) {
        let Some(tracked) = self.namespace(namespace).and_then(|contents| contents.workload(key)) else { return };
        let place = |order: &Order| {
            Some(InstanceKey::new(
                &order.key,
                namespace,
                order.place(|label| tracked.summary.labels.get(label))?.instance,
            ))
        };
        let left: Vec<_> = self.orders_in(namespace).filter_map(|order| place(order)).collect();
        for instance_key in left {
            if let Some(instance) = self.instances.get_mut(&instance_key) {
                instance.members.retain(|member| member != key);
                if let Some(last_completed) =
                    instance.completions.iter_mut().find(|last_completed| last_completed.workload == *key)
                {
                    last_completed.time = seen_at.unwrap_or(last_completed.time);
                }
            }
            self.dirty.instances.insert(instance_key);
        }
    }

    /// Makes a `change` that may move a whole namespace into or out of cluster-wide orders.
    pub(super) fn regroup(&mut self, namespace: &str, change: impl FnOnce(&mut Self)) {
        let workloads = self.workloads_in(namespace);
        for key in &workloads {
            self.leave_instances(namespace, key, None);
        }
        change(self);
        for key in &workloads {
            self.join_instances(namespace, key, None);
        }
    }

    /// Works out an order's members again after the order has changed. `forget` also drops the completed versions, for
    /// an order that was deleted or replaced.
    pub(super) fn rebuild_instances(&mut self, key: &OrderKey, forget: bool) {
        let known: Vec<_> = self.instances_of(key).map(|(instance, _)| instance.clone()).collect();
        for instance_key in known {
            let Some(mut instance) = self.instances.remove(&instance_key) else { continue };
            self.dirty
                .workloads
                .extend(instance.members.drain(..).map(|member| (instance_key.namespace.clone(), member)));
            if !forget {
                self.instances.insert(instance_key.clone(), instance);
            }
            self.dirty.instances.insert(instance_key);
        }
        let Some(order) = self.orders.get(key).and_then(|stored| stored.order.clone().ok()) else { return };
        let covered = |name: &&str| order.covers_namespace(name, |label| self.namespace_label(name, label));
        let namespaces: Vec<Box<str>> = match key.kind() {
            OrderKind::Namespaced => vec![key.namespace.clone()],
            OrderKind::ClusterWide => self.namespaces().map(|(name, _)| name).filter(covered).map(Into::into).collect(),
        };
        for namespace in namespaces {
            for workload in self.workloads_in(&namespace) {
                self.join(&order, &namespace, &workload, None);
            }
        }
    }

    /// Loads the completed versions in an order's `status.remembered`. What this process has seen for itself wins,
    /// unless the status has a later success of a Job.
    pub(super) fn recall(&mut self, key: &OrderKey) {
        let Some(status) = self.orders.get(key).map(|stored| stored.status.clone()) else { return };
        for stored in &status.remembered {
            let Some(last_completed) = LastCompleted::recalled(stored) else { continue };
            let instance =
                self.instances.entry(InstanceKey::new(key, &stored.namespace, &stored.instance)).or_default();
            instance.remember(last_completed, |_, _| true);
        }
    }

    /// Drops the versions of members that have been gone for [`KEEP_DEPARTED`], and the instances that this leaves
    /// empty. A Job's version is kept for as long as its instance has any member.
    pub fn forget_departed(&mut self, now: Timestamp) {
        self.instances.retain(|key, Instance { members, completions }| {
            let known = completions.len();
            completions.retain(|last_completed| {
                let in_use = match last_completed.workload.kind.runs_once() {
                    true => !members.is_empty(),
                    false => members.binary_search(&last_completed.workload).is_ok(),
                };
                in_use || now.duration_since(last_completed.time) < KEEP_DEPARTED
            });
            if completions.len() < known {
                self.dirty.orders.insert(key.order.clone());
            }
            !(members.is_empty() && completions.is_empty())
        });
    }

    fn workloads_in(&self, namespace: &str) -> Vec<WorkloadKey> {
        let workloads = self.namespace(namespace).into_iter().flat_map(|contents| contents.workloads());
        workloads.map(|tracked| tracked.summary.key.clone()).collect()
    }
}
