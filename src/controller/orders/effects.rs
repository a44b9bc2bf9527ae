//! What the reconciler asks for, as values. The loop carries them out, and so does the simulator.

use std::time::Duration;

use serde_json::{Value, json};

use super::pod_labels::PodLabels;
use super::reconciler::Task;
use crate::api::hold::ReleaseRequest;
use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::{InstanceStatus, Phase, State};
use crate::api::{names, upgrading};
use crate::controller::events::{Announcement, ProbeWarning};
use crate::controller::queue::Outcome;
use crate::kubernetes::meta::Meta;
use crate::order::hold::release::{self, Reply};
use crate::order::{Diagnosis, Plan};
use crate::snapshot::WorkloadSummary;
use crate::workload::WorkloadKey;

/// How long a task pauses after a write, so that the cache shows the write and it is not sent twice.
const REST: Duration = Duration::from_millis(100);

pub(crate) enum Effect {
    /// A write to send. Its outcome must be passed to `Reconciler::finished` with this task.
    Write(Task, Write),
    Log(Announcement),
    Gauge(GaugeUpdate),
}

pub(crate) enum Write {
    Workload(Target, WorkloadJob),
    /// `size` is a measure of the work that the status took: its instances, and half its members.
    Status {
        order: OrderKey,
        resource_version: String,
        status: Value,
        size: usize,
    },
    Event(Announcement),
    ProbeEvent(ProbeWarning),
    PodLabels(PodLabels),
}

/// The version of a workload that a write was decided for. The write fails if the workload has changed since.
pub(crate) struct Target {
    pub namespace: String,
    pub workload: WorkloadKey,
    pub resource_version: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WorkloadJob {
    Release,
    /// Ends a hold out of turn, but only if the workload has no revision to make pods from.
    ReleaseIfEmpty,
    /// Puts `rollguard.dev/ordered` on, or takes it off.
    Label(bool),
    EndWait,
    Nudge,
}

impl Target {
    pub(super) fn of(namespace: &str, workload: &WorkloadSummary) -> Self {
        let resource_version = workload.resource_version.to_string();
        Self { namespace: namespace.into(), workload: workload.key.clone(), resource_version }
    }
}

impl Write {
    /// The outcome of this write if it has its effect.
    pub fn done(&self) -> Outcome {
        match self {
            // A status costs work for every instance and member, so a large order's is written less often.
            Self::Status { size, .. } => Outcome::Done(REST.max(Duration::from_millis((*size).min(5000) as u64))),
            Self::Workload(..) | Self::Event(_) | Self::ProbeEvent(_) | Self::PodLabels(_) => Outcome::Done(REST),
        }
    }
}

impl WorkloadJob {
    /// The outcome of [`Self::ReleaseIfEmpty`] for a workload that does have a revision. Its pods are on their way, or
    /// something else keeps them from being created.
    pub const NOT_EMPTY: Outcome = Outcome::Done(Duration::from_secs(2));

    pub fn merge_patch(self, target: &Target) -> Value {
        match self {
            Self::Release => release::request(ReleaseRequest::Turn, &target.resource_version),
            Self::ReleaseIfEmpty => release::request(ReleaseRequest::Force, &target.resource_version),
            Self::Label(wanted) => json!({"metadata": {"labels": {names::ORDERED: wanted.then_some("true")}}}),
            Self::EndWait => upgrading::end_wait(),
            Self::Nudge => upgrading::nudge(&target.resource_version),
        }
    }

    /// Whether the webhook undid the patch, judged from the object that the API server returned.
    pub fn was_undone(self, stored: &Meta<'_>) -> bool {
        match self {
            Self::Release | Self::ReleaseIfEmpty => Reply::of(stored) == Reply::StillHeld,
            // A replica that still knows a deleted order puts the label back.
            Self::Label(wanted) => stored.labels.has(names::ORDERED) != wanted,
            Self::EndWait => upgrading::is_labelled(stored),
            Self::Nudge => false,
        }
    }
}

pub(crate) enum GaugeUpdate {
    /// An order's instances in each phase, and its held members.
    Counts {
        order: OrderKey,
        instances: [usize; PHASES.len()],
        held: usize,
    },
    OrderGone(OrderKey),
    /// Why an instance was stalled, and why it is now.
    Stall {
        instance: InstanceKey,
        before: Option<Diagnosis>,
        after: Option<Diagnosis>,
    },
}

pub(super) const PHASES: [Phase; 3] = [Phase::Stalled, Phase::Progressing, Phase::Complete];

impl GaugeUpdate {
    pub(super) fn counts<'s>(order: &OrderKey, all: impl Iterator<Item = &'s InstanceStatus> + Clone) -> Self {
        let instances = PHASES.map(|phase| all.clone().filter(|instance| instance.phase == phase).count());
        let held = all.flat_map(InstanceStatus::members).filter(|member| member.state == State::Held).count();
        Self::Counts { order: order.clone(), instances, held }
    }

    pub(super) fn stall(instance: &InstanceKey, before: Option<&Plan>, after: Option<&Plan>) -> Self {
        let cause = |plan: Option<&Plan>| plan.filter(|plan| plan.status.phase == Phase::Stalled)?.trouble.clone();
        Self::Stall { instance: instance.clone(), before: cause(before), after: cause(after) }
    }
}
