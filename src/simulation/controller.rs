//! Drives the real reconciler, with the simulator as its API server.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Event;
use serde_json::Value;

use super::sim::{NAMESPACE, Sim};
use crate::api::order::{InstanceKey, OrderKey};
use crate::controller::orders::effects::{Effect, GaugeUpdate, WorkloadJob, Write};
use crate::controller::orders::reconciler::{Now, Reconciler};
use crate::controller::queue::Outcome;
use crate::kubernetes::meta::AnyObject;
use crate::order::Plan;
use crate::snapshot::Kind;

pub struct Controller {
    reconciler: Reconciler,
    pub instant: Instant,
    /// Each Event that was written, as `Reason: message`.
    pub events: Vec<String>,
    /// How many writes were sent, and whether the API server fails them.
    pub writes: usize,
    pub writes_fail: bool,
    /// How many members were planned, in all the plans together.
    pub planned: usize,
    /// The writes of workloads in these namespaces never return.
    pub hangs_in: Vec<&'static str>,
    /// Whether a Deployment with no pods still has a ReplicaSet.
    pub keeps_replica_sets: bool,
}

impl Controller {
    pub fn new() -> Self {
        Self {
            reconciler: Reconciler::default(),
            instant: Instant::now(),
            events: Vec::new(),
            writes: 0,
            writes_fail: false,
            planned: 0,
            hangs_in: Vec::new(),
            keeps_replica_sets: true,
        }
    }
}

impl Sim {
    /// One turn of the controller, and then its plan for the order "shop".
    pub fn reconcile(&mut self) -> Plan {
        self.turn();
        let instance = InstanceKey::new(&OrderKey::new(NAMESPACE, "shop"), NAMESPACE, "");
        self.controller.reconciler.plan(&instance).unwrap().clone()
    }

    /// Does every task that is due. What its own writes change is left for the next turn.
    pub fn turn(&mut self) {
        // This ends the pauses that follow the last turn's writes, without moving the time of soaks and stalls.
        self.controller.instant += Duration::from_millis(100);
        let now = Now { time: self.now, instant: self.controller.instant };
        self.controller.reconciler.notice(self.cluster.take_dirty(), now);
        while let Some(effects) = self.controller.reconciler.step(&self.cluster, &self.policy, now) {
            for effect in effects {
                match effect {
                    Effect::Write(_, Write::Workload(target, _))
                        if self.controller.hangs_in.contains(&&*target.namespace) => {}
                    Effect::Write(task, write) => {
                        let outcome = self.perform(write);
                        self.controller.reconciler.finished(task, outcome, now);
                    }
                    Effect::Gauge(GaugeUpdate::Stall { instance, .. }) => {
                        let plan = self.controller.reconciler.plan(&instance);
                        self.controller.planned += plan.map_or(0, |plan| plan.status.members().count());
                    }
                    Effect::Gauge(_) | Effect::Log(_) => {}
                }
            }
        }
    }

    fn perform(&mut self, write: Write) -> Outcome {
        self.controller.writes += 1;
        if self.controller.writes_fail {
            return Outcome::Failed;
        }
        let done = write.done();
        match write {
            Write::Workload(target, job) => {
                let name = &target.workload.name;
                let Some(mut object) = self.at_version(target.workload.kind.into(), name, &target.resource_version)
                else {
                    return Outcome::Again;
                };
                if job == WorkloadJob::ReleaseIfEmpty && self.controller.keeps_replica_sets {
                    return WorkloadJob::NOT_EMPTY;
                }
                json_patch::merge(&mut object, &job.merge_patch(&target));
                // These writes are tried again, so a lost call to `/mutate` would only delay them.
                let loses_mutate = std::mem::take(&mut self.loses_mutate);
                self.send(object).passes();
                self.loses_mutate = loses_mutate;
                if job == WorkloadJob::EndWait {
                    // The workload's own controller answers by writing its status again.
                    let mut workload = self.get(name);
                    workload["status"]["observedGeneration"] = workload["metadata"]["generation"].clone();
                    self.send_status(workload);
                }
                let stored = self.get(name).to_string();
                if job.was_undone(&serde_json::from_str::<AnyObject<'_>>(&stored).unwrap().metadata) {
                    return Outcome::Again;
                }
            }
            Write::Status { order, resource_version, status, .. } => {
                let Some(mut object) = self.at_version(order.kind().into(), &order.name, &resource_version) else {
                    return Outcome::Again;
                };
                object["status"] = status;
                self.put(object);
            }
            Write::PodLabels(labels) => {
                let Some(mut pod) = self.objects.get(&(Kind::Pod, labels.pod.to_string())).cloned() else {
                    return done;
                };
                let metadata = pod["metadata"].to_string();
                if let Some(patch) = labels.merge_patch(&serde_json::from_str(&metadata).unwrap()) {
                    json_patch::merge(&mut pod, &patch);
                    self.put(pod);
                }
            }
            Write::Event(announcement) => self.record(announcement.into_event(self.now)),
            Write::ProbeEvent(warning) => self.record(warning.event("", self.now)),
        }
        done
    }

    fn record(&mut self, event: Event) {
        self.controller.events.push(format!("{}: {}", event.reason.unwrap(), event.message.unwrap()));
    }

    /// The stored object, unless a write for that version of it would conflict.
    fn at_version(&self, kind: Kind, name: &str, resource_version: &str) -> Option<Value> {
        let object = self.objects.get(&(kind, name.into()))?;
        (object["metadata"]["resourceVersion"] == resource_version).then(|| object.clone())
    }
}
