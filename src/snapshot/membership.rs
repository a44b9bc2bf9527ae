//! Keeping each instance's members in step with the workloads, the namespaces and the orders.

use std::sync::Arc;

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;

use super::Cluster;
use super::instance::{Departure, KEEP_DEPARTED, SMALL_INSTANCE};
use super::last_completed::LastCompleted;
use super::member::Member;
use super::standings::Standings;
use super::summary::WorkloadSummary;
use crate::api::crd::OrderKind;
use crate::api::order::{ImageVersion, InstanceKey, Order, OrderKey, Place};
use crate::api::order_check::Fault;
use crate::api::status::OrderStatus;
use crate::kubernetes::version::Version;
use crate::workload::WorkloadKey;

/// The instances that a workload is in before a change, each with the record to keep if the change takes it out.
pub(crate) type Memberships = Vec<(InstanceKey, Departure)>;

impl Cluster {
    pub fn memberships(&self, namespace: &str, key: &WorkloadKey, seen_at: Option<Timestamp>) -> Memberships {
        let Some(workload) = self.workload(namespace, key) else { return Vec::new() };
        let membership = |(order, place): (&Arc<Order>, Place<'_>)| {
            (InstanceKey::new(&order.key, namespace, place.instance), Departure::of(order, place, workload, seen_at))
        };
        self.places(namespace, workload).map(membership).collect()
    }

    /// The instances that the workload `key` has left and not rejoined, each with the record of that.
    pub fn departures_of(
        &self,
        namespace: &str,
        key: &WorkloadKey,
    ) -> impl Iterator<Item = (&InstanceKey, &Departure)> {
        let left = self.departed_from.get(&(namespace.into(), key.clone())).into_iter().flatten();
        left.filter_map(move |instance| Some((instance, self.instance(instance)?.departures.get(key)?)))
    }

    /// Brings the instances up to date after a change to the workload `key` or to its pods. It leaves those of `before`
    /// in which it no longer has a place.
    pub(super) fn rejoin(
        &mut self,
        namespace: &str,
        key: &WorkloadKey,
        before: Memberships,
        seen_at: Option<Timestamp>,
    ) {
        let orders: Vec<_> = self.orders_in(namespace).cloned().collect();
        let joined: Vec<_> = orders.iter().flat_map(|order| self.join(order, namespace, key, seen_at)).collect();
        for (instance, departure) in before.into_iter().filter(|(instance, _)| !joined.contains(instance)) {
            self.depart(instance, key, departure);
        }
        self.follow_departed(namespace, key, seen_at);
        if self.workload(namespace, key).is_some_and(WorkloadSummary::bears_marks) {
            self.dirty.workloads.insert((namespace.into(), key.clone()));
        }
    }

    /// Adds a workload to its instances of `order`, and returns them.
    fn join(
        &mut self,
        order: &Order,
        namespace: &str,
        key: &WorkloadKey,
        seen_at: Option<Timestamp>,
    ) -> Vec<InstanceKey> {
        let Some(contents) = self.namespaces.get(namespace) else { return Vec::new() };
        let Some(workload) = contents.workload(key).map(|tracked| &tracked.summary) else { return Vec::new() };
        let mut joined = Vec::new();
        for place in workload.places_in(order) {
            let instance_key = InstanceKey::new(&order.key, namespace, place.instance);
            let instance = self.instances.entry(instance_key.clone()).or_default();
            instance.observe(order, place.component, workload, seen_at);
            if let Some(left) = self.departed_from.get_mut(&(namespace.into(), key.clone())) {
                left.retain(|other| *other != instance_key);
            }

            let is_new = instance.standings.is_none();
            if !is_new || instance.members.len() > SMALL_INSTANCE {
                let mut standings: Box<Standings> = instance.standings.take().unwrap_or_default();
                let changed = if is_new { &instance.members[..] } else { std::slice::from_ref(key) };
                for tracked in
                    changed.iter().filter(|key| !key.kind.runs_once()).filter_map(|key| contents.workload(key))
                {
                    let (summary, key) = (&tracked.summary, &tracked.summary.key);
                    let Some(Place { stage, .. }) = summary.place_in(order, place.instance) else { continue };
                    let (pods, completed) = (contents.pods_of(key), instance.last_completed(key, ""));
                    let member = Member::new(order, summary, Some(tracked), pods, completed, Timestamp::UNIX_EPOCH);
                    standings.set(stage, order.stages[stage].until, &member);
                }
                instance.standings = Some(standings);
            }
            self.dirty.instances.insert(instance_key.clone());
            self.dirty.workloads.insert((namespace.into(), key.clone()));
            joined.push(instance_key);
        }
        joined
    }

    fn depart(&mut self, instance: InstanceKey, key: &WorkloadKey, departure: Departure) {
        self.instances.entry(instance.clone()).or_default().remove(key, Some(departure));
        let left = self.departed_from.entry((instance.namespace.clone(), key.clone())).or_default();
        if !left.contains(&instance) {
            left.push(instance.clone());
        }
        self.dirty.instances.insert(instance);
    }

    /// Tells the instances that a workload has left of a change to it or to its pods.
    fn follow_departed(&mut self, namespace: &str, key: &WorkloadKey, seen_at: Option<Timestamp>) {
        if self.departed_from.is_empty() {
            return;
        }
        let tracked = self.namespaces.get(namespace).and_then(|contents| contents.workload(key));
        for instance_key in self.departed_from.get(&(namespace.into(), key.clone())).into_iter().flatten() {
            let departure = self.instances.get_mut(instance_key).and_then(|instance| instance.departures.get_mut(key));
            if let Some(departure) = departure {
                if !departure.finished && tracked.is_some_and(|tracked| tracked.complete) {
                    (departure.finished, departure.time) = (true, seen_at.or(departure.time));
                }
                self.dirty.instances.insert(instance_key.clone());
            }
        }
    }

    /// Makes a `change` that may move a whole namespace into or out of cluster-wide orders.
    pub(super) fn regroup(&mut self, namespace: &str, change: impl FnOnce(&mut Self)) {
        let workloads = self.workloads_in(namespace);
        for key in &workloads {
            for (instance, _) in self.memberships(namespace, key, None) {
                self.instances.entry(instance.clone()).or_default().remove(key, None);
                self.dirty.instances.insert(instance);
            }
        }
        change(self);
        for key in &workloads {
            self.rejoin(namespace, key, Vec::new(), None);
        }
    }

    /// Works out an order's members again after it has changed from `before`. `forget` also drops what is known of the
    /// past, for an order that was deleted or replaced.
    pub(super) fn rebuild_instances(
        &mut self,
        key: &OrderKey,
        before: Option<&Result<Arc<Order>, Vec<Fault>>>,
        forget: bool,
        seen_at: Option<Timestamp>,
    ) {
        let known: Vec<_> = self.instances_of(key).map(|(instance, _)| instance.clone()).collect();
        let mut former = Vec::new();
        for instance_key in known {
            let Some(mut instance) = self.instances.remove(&instance_key) else { continue };
            instance.standings = None;
            former.extend(instance.members.drain(..).map(|member| (instance_key.clone(), member)));
            if !forget {
                self.instances.insert(instance_key.clone(), instance);
            }
            self.dirty.instances.insert(instance_key);
        }
        // An invalid order has no members, so what it holds is found by looking.
        let in_scope = |name: &str| key.kind() == OrderKind::ClusterWide || *key.namespace == *name;
        if matches!(before, Some(Err(_))) {
            self.mark_workloads_dirty(in_scope);
        }
        self.dirty
            .workloads
            .extend(former.iter().map(|(instance, member)| (instance.namespace.clone(), member.clone())));

        let Some(order) = self.orders.get(key).and_then(|stored| stored.order.clone().ok()) else { return };
        let covered = |name: &&str| order.covers_namespace(name, |label| self.namespace_label(name, label));
        let namespaces: Vec<EcoString> = match key.kind() {
            OrderKind::Namespaced => vec![key.namespace.clone()],
            OrderKind::ClusterWide => self.namespaces().map(|(name, _)| name).filter(covered).map(Into::into).collect(),
        };
        for namespace in namespaces {
            for workload in self.workloads_in(&namespace) {
                self.join(&order, &namespace, &workload, None);
            }
        }
        for (instance, member) in former.into_iter().filter(|_| !forget) {
            let has_left = self.instance(&instance).is_none_or(|instance| !instance.has_member(&member));
            let left = before
                .and_then(|before| before.as_ref().ok())
                .filter(|_| has_left)
                .zip(self.workload(&instance.namespace, &member));
            if let Some(departure) = left.and_then(|(before, workload)| {
                let place = workload.place_in(before, &instance.name)?;
                let component = renamed(before, &order, place).unwrap_or(place.component);
                Some(Departure::of(before, Place { component, ..place }, workload, seen_at))
            }) {
                self.depart(instance.clone(), &member, departure);
                self.follow_departed(&instance.namespace, &member, seen_at);
            }
        }
    }

    /// Loads what an order's `status` remembers. What this process has seen for itself wins, unless the status has a
    /// later success of a Job.
    pub(super) fn recall(&mut self, key: &OrderKey, status: &OrderStatus) {
        for stored in &status.remembered {
            let Some(last_completed) = LastCompleted::recalled(stored) else { continue };
            let instance = InstanceKey::new(key, &stored.namespace, &stored.instance);
            let LastCompleted { workload, component, image, time, orphaned, .. } = last_completed.clone();
            self.instances.entry(instance.clone()).or_default().remember(last_completed, |_, _| true);
            self.recall_departure(instance, &workload, || Departure {
                component,
                image,
                time: Some(time),
                orphaned,
                finished: false,
            });
        }
    }

    /// Notes the members that a `status` lists, in case they left while no rollguard was watching.
    pub(super) fn recall_members(&mut self, key: &OrderKey, status: &OrderStatus) {
        for listed in &status.instances {
            for (stage, member) in
                listed.stages.iter().flat_map(|stage| stage.members.iter().map(move |member| (stage, member)))
            {
                let departure = || Departure {
                    component: stage.components.first().map_or("", String::as_str).into(),
                    image: ImageVersion {
                        version: Version::parse(&member.version),
                        repository: "".into(),
                        foreign: false,
                    },
                    time: None,
                    orphaned: false,
                    finished: false,
                };
                let instance = InstanceKey::new(key, &listed.namespace, &listed.name);
                self.recall_departure(instance, &WorkloadKey::new(member.kind, &member.name), departure);
            }
        }
    }

    /// A workload that a status names has left, unless it is a member. One that is yet to be listed joins later.
    fn recall_departure(&mut self, instance: InstanceKey, key: &WorkloadKey, departure: impl FnOnce() -> Departure) {
        let is_known =
            self.instance(&instance).is_some_and(|known| known.has_member(key) || known.departures.contains_key(key));
        if !is_known && !key.kind.runs_once() {
            self.depart(instance.clone(), key, departure());
            self.follow_departed(&instance.namespace, key, None);
        }
    }

    /// Drops what time has made useless or has shown to be wrong. No watch event prompts that.
    pub fn tidy(&mut self, now: Timestamp) {
        if self.stale_kind().is_some() {
            return;
        }
        self.forget_departed(now);
        let mut changed = Vec::new();
        for (key, instance) in &self.instances {
            let Some(contents) = self.namespaces.get_mut(&key.namespace) else { continue };
            let workloads = instance.members.iter().chain(instance.departures.keys());
            let forgot = workloads.filter(|workload| contents.forget_disputed(workload, now));
            changed.extend(forgot.map(|workload| (key.namespace.clone(), workload.clone())));
        }
        for (namespace, workload) in changed {
            self.rejoin(&namespace, &workload, Vec::new(), Some(now));
        }
    }

    /// Drops what is known of members that have been gone for [`KEEP_DEPARTED`] and have no pod left, and the instances
    /// that this leaves empty. A Job's version is kept for as long as its instance has any member.
    fn forget_departed(&mut self, now: Timestamp) {
        let is_recent = |time: Timestamp| now.duration_since(time) < KEEP_DEPARTED;
        self.instances.retain(|key, instance| {
            let contents = self.namespaces.get(&key.namespace);
            let order = self.orders.get(&key.order).and_then(|stored| stored.order.as_ref().ok());
            let are_awaited = order.is_some_and(|order| instance.rests_on_holds(order, &key.name, contents));
            instance.departures.retain(|workload, departure| {
                let has_pods = contents.is_some_and(|contents| !contents.pods_of(workload).is_empty());
                are_awaited || departure.time.is_some_and(is_recent) || (has_pods && !departure.finished)
            });
            let mut completions = std::mem::take(&mut instance.completions);
            let known = completions.len();
            completions.retain(|LastCompleted { workload, time, .. }| {
                let in_use = match workload.kind.runs_once() {
                    true => !instance.members.is_empty(),
                    false => instance.has_member(workload) || instance.departures.contains_key(workload),
                };
                in_use || is_recent(*time)
            });
            if completions.len() < known {
                self.dirty.orders.insert(key.order.clone());
            }
            instance.completions = completions;
            !(instance.members.is_empty() && instance.completions.is_empty() && instance.departures.is_empty())
        });
        self.departed_from.retain(|(_, workload), left| {
            left.retain(|key| {
                self.instances.get(key).is_some_and(|instance| instance.departures.contains_key(workload))
            });
            !left.is_empty()
        });
    }

    fn workloads_in(&self, namespace: &str) -> Vec<WorkloadKey> {
        let workloads = self.namespace(namespace).into_iter().flat_map(|contents| contents.workloads());
        workloads.map(|tracked| tracked.summary.key.clone()).collect()
    }
}

/// The name that has replaced a component's in its stage. That may be a typo, so its members count there as departed.
/// A component that is simply removed stops counting at once, since that is how a broken one is taken out of an order.
fn renamed<'o>(before: &Order, after: &'o Order, place: Place<'_>) -> Option<&'o str> {
    let stage = after.stages.get(place.stage).filter(|_| after.stage_of(place.component).is_none())?;
    stage.components.iter().map(String::as_str).find(|component| before.stage_of(component).is_none())
}
