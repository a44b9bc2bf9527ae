//! The controller's decisions. They are pure: the snapshot and the time go in, and [`Effect`]s come out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::effects::{Effect, GaugeUpdate, Target, WorkloadJob, Write};
use super::fits::Fits;
use super::lanes::{Lane, Lanes, Rank};
use super::pod_labels::{PodLabels, QueuedPods};
use super::probes::ProbeWarnings;
use crate::api::order::{InstanceKey, OrderKey};
use crate::controller::events::Announcement;
use crate::controller::queue::{Outcome, WorkQueue};
use crate::order::hold::release;
use crate::order::{InstanceView, Plan, WaitEnd, order_status};
use crate::policy::Policy;
use crate::snapshot::{Cluster, Dirty, SMALL_INSTANCE, WorkloadSummary};
use crate::workload::WorkloadKey;

/// An Event that cannot be written is tried for about a minute.
const EVENT_ATTEMPTS: u32 = 16;

/// How long a large instance's plan stands, for each of its members. Planning takes time for every member, and each
/// member's rollout asks for it several times, so without this the work would grow with the square of their number.
const PLAN_REST_PER_MEMBER: Duration = Duration::from_micros(500);

/// How long a watch may be broken before the orders' statuses say so. Most breaks are mended sooner.
const STALE_AFTER: Duration = Duration::from_secs(10);

/// The controller's jobs, most urgent first. A workload is named with its namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    /// Works out an instance's status, and which of its holds may end. It writes nothing itself.
    Plan(InstanceKey),
    /// Compares an order with its workloads, for its status. It writes nothing itself either.
    Fit(OrderKey),
    Release(EcoString, WorkloadKey),
    /// Takes `rollguard.dev/upgrading` off a workload, so that its clients stop waiting.
    EndWait(EcoString, WorkloadKey),
    /// Has a member's overdue status written.
    Nudge(InstanceKey, WorkloadKey),
    /// Gives a pod of this workload the labels of its requested selector. The pod is named last.
    LabelPod(EcoString, WorkloadKey, EcoString),
    /// Writes the Event that has this number in `Reconciler::announcements`.
    Announce(u64),
    Status(OrderKey),
    Label(EcoString, WorkloadKey),
    /// Warns of a pod of this workload that keeps failing an injected probe.
    WarnOfProbe(EcoString, WorkloadKey),
}

#[derive(Clone, Copy)]
pub(crate) struct Now {
    /// For soaks and stalls, whose times are stored.
    pub time: Timestamp,
    /// For retries and timers, which must not jump when the clock is set.
    pub instant: Instant,
}

impl Now {
    /// The moment for a timer that is to run out at `time`.
    fn instant_of(self, time: Option<Timestamp>) -> Option<Instant> {
        self.instant.checked_add(time?.duration_since(self.time).unsigned_abs())
    }
}

/// Decides what the controller writes, and when. Its state can be rebuilt from the cluster, so a new leader starts with
/// the default.
#[derive(Default)]
pub(crate) struct Reconciler {
    /// The workloads that have changed. Few of them need a write, so they are looked at before they become tasks.
    unseen: BTreeSet<(EcoString, WorkloadKey)>,
    /// The same for the workloads that keep a selector, whose pods may need labels.
    keeping: BTreeSet<(EcoString, WorkloadKey)>,
    queued_pods: QueuedPods,
    queue: WorkQueue<Task>,
    /// The tasks that are due, and wait for room to write.
    lanes: Lanes<Task>,
    plans: BTreeMap<InstanceKey, Box<Plan>>,
    /// When each large instance may next be planned.
    rested_at: HashMap<InstanceKey, Instant>,
    stale_since: Option<Instant>,
    /// The Events that have yet to be written, by number.
    announcements: HashMap<u64, Announcement>,
    announced: u64,
    probe_warnings: ProbeWarnings,
    fits: Fits,
}

impl Reconciler {
    /// Queues the tasks that changes in the snapshot, and expired timers, call for.
    pub fn notice(&mut self, mut dirty: Dirty, now: Now) {
        self.queue.wake(now.instant);
        dirty.instances.into_iter().for_each(|key| self.queue.add(Task::Plan(key)));
        dirty.fits.into_iter().for_each(|key| self.queue.add(Task::Fit(key)));
        dirty.orders.into_iter().for_each(|key| self.queue.add(Task::Status(key)));
        if self.unseen.len() < dirty.workloads.len() {
            std::mem::swap(&mut self.unseen, &mut dirty.workloads);
        }
        self.unseen.extend(dirty.workloads);
        self.keeping.extend(dirty.kept_selectors);
        for (namespace, workload) in dirty.failing_probes {
            self.queue.add(Task::WarnOfProbe(namespace, workload));
        }
    }

    /// Does the most urgent task, or gives `None` if none is due. Planning goes on when there is no room for a write,
    /// so that slow writes hide no step of an upgrade.
    pub fn step(&mut self, cluster: &Cluster, policy: &Policy, now: Now) -> Option<Vec<Effect>> {
        self.stale_since = cluster.stale_kind().map(|_| self.stale_since.unwrap_or(now.instant));
        if let Some((namespace, key)) = self.keeping.pop_first() {
            for pod in self.queued_pods.take_new(cluster, policy, (&namespace, &key)) {
                self.queue.add(Task::LabelPod(namespace.clone(), key.clone(), pod));
            }
            return Some(Vec::new());
        }
        if let Some((namespace, key)) = self.unseen.pop_first() {
            let workload = find(cluster, &namespace, &key);
            let needs_label = label(cluster, policy, &namespace, &key).is_some();
            let release = (workload.is_some_and(|it| it.hold.is_some()), Task::Release(namespace.clone(), key.clone()));
            let wait =
                (workload.is_some_and(|it| it.labelled_upgrading), Task::EndWait(namespace.clone(), key.clone()));
            for (is_needed, task) in [release, wait, (needs_label, Task::Label(namespace, key))] {
                if is_needed { self.queue.add(task) } else { self.queue.needless(&task) }
            }
            return Some(Vec::new());
        }
        while let Some(task) = self.queue.take_if(|_| true) {
            match &task {
                Task::Plan(key) => return Some(self.replan(cluster, key, now)),
                Task::Fit(key) => {
                    let look = self.fits.look(cluster, policy, key, now.instant);
                    self.queue.set_timer(&task, look.again_at);
                    self.queue.add(Task::Status(key.clone()));
                    return Some(Vec::from_iter(look.announcement.map(|announcement| self.announce(announcement))));
                }
                _ => {}
            }
            let (lane, rank) = self.lane_of(&task);
            self.lanes.add(task, lane, rank);
        }
        let (task, lane) = self.lanes.take(now.instant)?;
        let mut effects = Vec::new();
        let write = match &task {
            Task::Plan(_) | Task::Fit(_) => None,
            Task::Release(namespace, key) => self.release(cluster, namespace, key),
            Task::EndWait(namespace, key) => self.end_wait(cluster, policy, namespace, key),
            Task::Nudge(instance, key) => self.nudge(cluster, instance, key),
            Task::LabelPod(namespace, key, pod) => {
                PodLabels::of(cluster, policy, (namespace, key), pod).map(Write::PodLabels)
            }
            Task::Announce(id) => self.announcements.get(id).cloned().map(Write::Event),
            Task::Status(key) => self.status(cluster, policy, key, now.time, &mut effects),
            Task::Label(namespace, key) => label(cluster, policy, namespace, key),
            Task::WarnOfProbe(namespace, key) => {
                let (warning, look_again_at) = self.probe_warnings.next(cluster, policy, (namespace, key), now.time);
                self.queue.set_timer(&task, now.instant_of(look_again_at));
                warning.map(Write::ProbeEvent)
            }
        };
        match write {
            Some(write) => {
                self.queue.started(&task);
                self.lanes.started(&task, lane, now.instant);
                effects.push(Effect::Write(task, write));
            }
            None => self.queue.needless(&task),
        }
        Some(effects)
    }

    pub fn finished(&mut self, task: Task, outcome: Outcome, now: Now) {
        self.lanes.finished(&task);
        if let Task::Announce(id) = &task
            && (matches!(outcome, Outcome::Done(_)) || self.queue.failures(&task) >= EVENT_ATTEMPTS)
        {
            self.announcements.remove(id);
        }
        if let Task::WarnOfProbe(namespace, key) = &task {
            if !matches!(outcome, Outcome::Done(_)) {
                self.probe_warnings.failed(namespace, key);
            }
            // A write cancels its task's timer, so the task runs once more to set it.
            self.queue.add(task.clone());
        }
        self.queue.finished(task, outcome, now.instant);
    }

    /// When the next timer runs out, which can make a task due with no change in the cluster.
    pub fn next_timer(&self) -> Option<Instant> {
        self.queue.next_timer().into_iter().chain(self.lanes.next_room()).min()
    }

    pub fn plan(&self, instance: &InstanceKey) -> Option<&Plan> {
        self.plans.get(instance).map(Box::as_ref)
    }

    fn lane_of(&self, task: &Task) -> (Lane, Rank) {
        let (namespace, writes_workloads, rank) = match task {
            Task::Plan(key) => (&*key.namespace, false, 0),
            Task::Release(namespace, _) => (&**namespace, true, 0),
            Task::LabelPod(namespace, ..) | Task::EndWait(namespace, _) => (&**namespace, true, 1),
            Task::Nudge(instance, _) => (&*instance.namespace, true, 1),
            Task::Status(order) | Task::Fit(order) => (&*order.namespace, false, 1),
            Task::Announce(id) => (self.announcements.get(id).map_or("", |it| &it.instance.namespace), false, 2),
            Task::Label(namespace, _) => (&**namespace, true, 3),
            Task::WarnOfProbe(namespace, _) => (&**namespace, false, 4),
        };
        (Lane { namespace: namespace.into(), writes_workloads }, rank)
    }

    fn replan(&mut self, cluster: &Cluster, key: &InstanceKey, now: Now) -> Vec<Effect> {
        let not_before = self.stale_since.map(|since| since + STALE_AFTER).max(self.rested_at.get(key).copied());
        if not_before.is_some_and(|moment| moment > now.instant) {
            self.queue.set_timer(&Task::Plan(key.clone()), not_before);
            return Vec::new();
        }
        let members = cluster.instance(key).map_or(0, |instance| instance.members.len());
        if members > SMALL_INSTANCE {
            self.rested_at.insert(key.clone(), now.instant + PLAN_REST_PER_MEMBER.mul_f64(members as f64));
        } else {
            self.rested_at.remove(key);
        }
        let before = self.plans.remove(key);
        let mut effects = Vec::new();
        if let Some(stored) = cluster.order(&key.order).filter(|_| members > 0)
            && let Ok(order) = &stored.order
        {
            let previous = before.as_ref().map(|plan| &plan.status).or_else(|| stored.status.instance(key));
            let mut view = InstanceView::of(cluster, order, key.clone(), now.time);
            let plan = if let Some(before) = &before { view.plan_after(before) } else { view.plan(previous) };
            for announcement in Announcement::between(key, &stored.uid, previous, &plan) {
                effects.push(self.announce(announcement));
            }
            for workload in plan.release.keys() {
                self.queue.add(Task::Release(key.namespace.clone(), workload.clone()));
            }
            for workload in plan.wait_end.iter().flat_map(|end| end.members()) {
                self.queue.add(Task::EndWait(key.namespace.clone(), workload.clone()));
            }
            for (workload, _) in plan.lags.iter().filter(|(_, lag)| lag.needs_nudge) {
                self.queue.add(Task::Nudge(key.clone(), workload.clone()));
            }
            self.plans.insert(key.clone(), Box::new(plan));
        }
        let plan = self.plan(key);
        effects.push(Effect::Gauge(GaugeUpdate::stall(key, before.as_deref(), plan)));
        let look_again_at = plan.and_then(|plan| plan.look_again_at);
        self.queue.set_timer(&Task::Plan(key.clone()), now.instant_of(look_again_at));
        self.queue.add(Task::Status(key.order.clone()));
        effects
    }

    /// Queues the Event, and gives its line for the log.
    fn announce(&mut self, announcement: Announcement) -> Effect {
        self.announced += 1;
        self.announcements.insert(self.announced, announcement.clone());
        self.queue.add(Task::Announce(self.announced));
        Effect::Log(announcement)
    }

    fn release(&self, cluster: &Cluster, namespace: &str, key: &WorkloadKey) -> Option<Write> {
        let workload = find(cluster, namespace, key)?;
        let has_turn = |instance: &InstanceKey| {
            self.plan(instance).is_some_and(|plan| plan.release.get(key) == Some(&workload.template))
        };
        let job = match release::is_due(cluster, namespace, workload, has_turn) {
            true => Some(WorkloadJob::Release),
            false => release::may_be_empty(cluster, namespace, workload).then_some(WorkloadJob::ReleaseIfEmpty),
        };
        Some(Write::Workload(Target::of(namespace, workload), job?))
    }

    fn end_wait(&self, cluster: &Cluster, policy: &Policy, namespace: &str, key: &WorkloadKey) -> Option<Write> {
        let workload = find(cluster, namespace, key).filter(|it| it.labelled_upgrading && !it.under_remedy)?;
        let is_due = policy.exempts_namespace(namespace)
            || WaitEnd::is_due(cluster, namespace, workload, |instance| self.plan(instance)?.wait_end.as_deref());
        is_due.then(|| Write::Workload(Target::of(namespace, workload), WorkloadJob::EndWait))
    }

    fn nudge(&self, cluster: &Cluster, instance: &InstanceKey, key: &WorkloadKey) -> Option<Write> {
        let workload = find(cluster, &instance.namespace, key)?;
        let lag = self.plan(instance)?.lags.get(key)?;
        let is_due = lag.needs_nudge && lag.resource_version == workload.resource_version;
        is_due.then(|| Write::Workload(Target::of(&instance.namespace, workload), WorkloadJob::Nudge))
    }

    fn status(
        &self,
        cluster: &Cluster,
        policy: &Policy,
        key: &OrderKey,
        now: Timestamp,
        effects: &mut Vec<Effect>,
    ) -> Option<Write> {
        let plans =
            self.plans.range(InstanceKey::new(key, "", "")..).take_while(|(instance, _)| instance.order == *key);
        let instances = plans.map(|(_, plan)| &plan.status);
        let Some(stored) = cluster.order(key) else {
            effects.push(Effect::Gauge(GaugeUpdate::OrderGone(key.clone())));
            return None;
        };
        effects.push(Effect::Gauge(GaugeUpdate::counts(key, instances.clone())));
        let size = instances.clone().map(|instance| 1 + instance.members().count() / 2).sum();
        let status = order_status(cluster, key, stored, instances, self.fits.of(cluster, policy, key), now);
        // The two are compared as JSON, because stored times are cut to the second.
        let status = json!(status);
        (status != json!(*stored.status)).then(|| Write::Status {
            order: key.clone(),
            resource_version: stored.resource_version.clone(),
            status,
            size,
        })
    }
}

fn label(cluster: &Cluster, policy: &Policy, namespace: &str, key: &WorkloadKey) -> Option<Write> {
    let workload = find(cluster, namespace, key)?;
    let is_member = cluster.places(namespace, workload).next().is_some();
    // Without the label nothing guards a hold, so in doubt it stays.
    let may_lose_it = cluster.invalid_order_holding(namespace, workload).is_none() && cluster.stale_kind().is_none();
    let wanted = (is_member || (workload.labelled_ordered && !may_lose_it)) && !policy.exempts_namespace(namespace);
    (wanted != workload.labelled_ordered)
        .then(|| Write::Workload(Target::of(namespace, workload), WorkloadJob::Label(wanted)))
}

fn find<'c>(cluster: &'c Cluster, namespace: &str, key: &WorkloadKey) -> Option<&'c WorkloadSummary> {
    cluster.workload(namespace, key).filter(|workload| !workload.deleting && !key.kind.runs_once())
}
