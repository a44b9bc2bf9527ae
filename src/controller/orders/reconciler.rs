//! The leader's plans, and the writes that follow from them.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::gauges::Metrics;
use super::writer::{Target, Write};
use crate::api::order::{InstanceKey, OrderKey};
use crate::cache::SharedCluster;
use crate::controller::events::Announcement;
use crate::controller::queue::{Outcome, Task, WorkQueue};
use crate::order::hold::release::is_due;
use crate::order::{InstanceView, PeerReads, Plan, order_status};
use crate::policy::Policy;
use crate::snapshot::{Cluster, Dirty, WorkloadSummary};
use crate::workload::WorkloadKey;

/// An Event that cannot be written is tried for about a minute.
const EVENT_ATTEMPTS: u32 = 16;

pub(super) struct Reconciler<'m> {
    pub queue: WorkQueue,
    plans: BTreeMap<InstanceKey, Plan>,
    announcements: HashMap<u64, Announcement>,
    announced: u64,
    metrics: &'m Metrics,
}

impl<'m> Reconciler<'m> {
    pub fn new(metrics: &'m Metrics) -> Self {
        Self {
            queue: WorkQueue::default(),
            plans: BTreeMap::new(),
            announcements: HashMap::new(),
            announced: 0,
            metrics,
        }
    }

    pub fn absorb(&mut self, snapshot: &SharedCluster, dirty: Dirty) {
        self.queue.wake();
        for key in dirty.instances {
            self.plan(&snapshot.read(), key);
        }
        for key in dirty.orders {
            self.queue.add(Task::Status(key));
        }
        for (namespace, workload) in dirty.workloads.into_iter().filter(|(_, workload)| !workload.kind.runs_once()) {
            self.queue.add(Task::Release(namespace.clone(), workload.clone()));
            self.queue.add(Task::Label(namespace, workload));
        }
    }

    /// The most urgent write that the snapshot calls for now.
    pub fn next_write(&mut self, snapshot: &SharedCluster, policy: &Policy) -> Option<(Task, Write)> {
        loop {
            let task = self.queue.take()?;
            let cluster = snapshot.read();
            let write = match &task {
                Task::Plan(key) => {
                    self.plan(&cluster, key.clone());
                    None
                }
                Task::Release(namespace, key) => self.release(&cluster, namespace, key),
                Task::Announce(id) => self.announcements.get(id).cloned().map(Write::Event),
                Task::Status(key) => self.status(&cluster, key),
                Task::Label(namespace, key) => label(&cluster, policy, namespace, key),
            };
            match write {
                Some(write) => {
                    self.queue.started(&task);
                    return Some((task, write));
                }
                None => self.queue.needless(&task),
            }
        }
    }

    pub fn finished(&mut self, task: Task, outcome: Outcome) {
        if let Task::Announce(id) = &task
            && (matches!(outcome, Outcome::Done(_)) || self.queue.failures(&task) >= EVENT_ATTEMPTS)
        {
            self.announcements.remove(id);
        }
        self.queue.finished(task, outcome);
    }

    fn plan(&mut self, cluster: &Cluster, key: InstanceKey) {
        let (now, before) = (Timestamp::now(), self.plans.remove(&key));
        let has_members = cluster.instance(&key).is_some_and(|instance| !instance.members.is_empty());
        let mut plan = None;
        if let Some(stored) = cluster.order(&key.order).filter(|_| has_members)
            && let Ok(order) = &stored.order
        {
            let previous = before.as_ref().map(|plan| &plan.status).or_else(|| stored.status.instance(&key));
            let next = InstanceView::of(cluster, order, key.clone(), &PeerReads::Cached, now).plan(previous);
            for announcement in Announcement::between(&key, &stored.uid, previous, &next) {
                announcement.log();
                self.announced += 1;
                self.announcements.insert(self.announced, announcement);
                self.queue.add(Task::Announce(self.announced));
            }
            for workload in &next.release {
                self.queue.add(Task::Release(key.namespace.clone(), workload.clone()));
            }
            plan = Some(next);
        }
        self.metrics.replace_stall(&key, before.as_ref(), plan.as_ref());
        self.queue.add(Task::Status(key.order.clone()));
        let wait = plan.as_ref().and_then(|plan| plan.look_again_at).map(|at| at.duration_since(now).unsigned_abs());
        self.queue.add_after(&Task::Plan(key.clone()), wait);
        self.plans.extend(plan.map(|plan| (key, plan)));
    }

    /// A hold ends when an order says that its turn has come, or when no order wants it any more.
    fn release(&self, cluster: &Cluster, namespace: &str, key: &WorkloadKey) -> Option<Write> {
        let workload = find(cluster, namespace, key)?;
        let has_turn = |instance: &InstanceKey| self.plans.get(instance).is_some_and(|plan| plan.release.contains(key));
        is_due(cluster, namespace, workload, has_turn).then(|| Write::Release(Target::of(namespace, workload)))
    }

    fn status(&self, cluster: &Cluster, key: &OrderKey) -> Option<Write> {
        let plans =
            self.plans.range(InstanceKey::new(key, "", "")..).take_while(|(instance, _)| instance.order == *key);
        let instances = plans.map(|(_, plan)| &plan.status);
        let Some(stored) = cluster.order(key) else {
            self.metrics.forget_order(key);
            return None;
        };
        self.metrics.count_order(key, instances.clone());
        let status = order_status(cluster, key, stored, instances, Timestamp::now());
        // Compared as stored, where times are cut to the second.
        let (count, status) = (status.instance_count.unwrap_or(0), json!(status));
        (status != json!(*stored.status)).then(|| Write::Status {
            order: key.clone(),
            resource_version: stored.resource_version.clone(),
            status,
            instances: count,
        })
    }
}

fn label(cluster: &Cluster, policy: &Policy, namespace: &str, key: &WorkloadKey) -> Option<Write> {
    let workload = find(cluster, namespace, key)?;
    let is_member = cluster.orders_in(namespace).any(|order| order.place(|label| workload.labels.get(label)).is_some());
    let wanted = is_member && !policy.exempts_namespace(namespace);
    (wanted != workload.labelled_ordered).then(|| Write::Label { target: Target::of(namespace, workload), wanted })
}

fn find<'c>(cluster: &'c Cluster, namespace: &str, key: &WorkloadKey) -> Option<&'c WorkloadSummary> {
    Some(&*cluster.namespace(namespace)?.workload(key)?.summary).filter(|workload| !workload.deleting)
}
