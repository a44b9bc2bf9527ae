//! What the snapshot keeps of a pod.

use ecow::EcoString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::moment::Moment;
use crate::api::images::Images;
use crate::api::leader_probes::runs_rollguard;
use crate::api::names;
use crate::api::readiness::{Handler, InjectedReadiness};
use crate::json::{List, Text};
use crate::kubernetes::condition::Condition;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::template::{PodSpec, PodTemplate};
use crate::workload::{WorkloadKey, WorkloadKind};

/// How long Kubernetes' default probe lets a container take to start.
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(30);

/// The least time for which a running container must fail an injected probe before that is reported.
const FAILING_AFTER_SECONDS: i64 = 60;

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Pod<'a> {
    pub metadata: Meta<'a>,
    spec: PodSpec<'a>,
    status: PodStatus<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct PodStatus<'a> {
    phase: Text<'a>,
    conditions: List<Condition<'a>>,
    init_container_statuses: List<ContainerStatus<'a>>,
    container_statuses: List<ContainerStatus<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContainerStatus<'a> {
    name: Text<'a>,
    ready: Option<bool>,
    /// False until its startup probe has passed.
    started: Option<bool>,
    state: ContainerState<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContainerState<'a> {
    waiting: Condition<'a>,
    running: Running,
    terminated: Condition<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Running {
    started_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodSummary {
    pub name: EcoString,
    pub owner: WorkloadKey,
    /// The hash of the template that it came from.
    pub revision: EcoString,
    pub images: Images,
    pub created: Option<Moment>,
    pub ready: bool,
    pub ready_since: Option<Moment>,
    pub terminating: bool,
    /// Such as `CrashLoopBackOff` or `Unschedulable`.
    pub trouble: Option<Box<str>>,
    /// The value of `rollguard.dev/leader-lock`.
    pub leader_lock: Option<Box<str>>,
    pub labelled_leader: bool,
    pub failing_probe: Option<Box<FailingProbe>>,
}

/// Whether a pod of any owner is Ready and not terminating, so that a Service sends it traffic.
pub(crate) fn is_serving(pod: &str) -> bool {
    crate::json::read::<Pod<'_>>(pod).is_ok_and(|Pod { metadata, status, .. }| {
        !metadata.deletion_timestamp.is_set() && status.conditions.iter().any(|condition| condition.is("Ready", "True"))
    })
}

impl PodSummary {
    /// Whether a container crashes or cannot be started, and is not merely slow.
    pub fn has_failed(&self) -> bool {
        let is_failure = |trouble: &str| ["BackOff", "Err", "Invalid"].iter().any(|word| trouble.contains(word));
        self.trouble.as_deref().is_some_and(is_failure)
    }

    /// Whether it has failed, or has been unready for longer than a start should take.
    pub fn is_broken(&self, now: Timestamp) -> bool {
        let is_overdue = self.created.is_some_and(|created| now.duration_since(created.time()) >= TIME_TO_START);
        !self.ready && !self.terminating && (self.has_failed() || is_overdue)
    }

    /// `None` for a pod that has ended and is not being deleted, such as an evicted one. Also `None` for a pod that
    /// belongs to no workload of a kind that rolls out.
    pub(super) fn of(pod: Pod<'_>) -> Option<Self> {
        let Pod { metadata, spec, status } = pod;
        if matches!(status.phase.as_str(), "Succeeded" | "Failed") && !metadata.deletion_timestamp.is_set() {
            return None;
        }
        let template = PodTemplate { metadata, spec };
        let meta = &template.metadata;
        let (kind, origin) = WorkloadKind::all().find_map(|kind| Some((kind, (kind.rollout()?.pod_origin)(meta)?)))?;
        let ready = status.conditions.iter().find(|condition| condition.is("Ready", "True"));
        let unscheduled = status.conditions.iter().filter(|condition| condition.is("PodScheduled", "False"));
        let containers = status.init_container_statuses.iter().chain(status.container_statuses.iter());
        let stopped = containers.flat_map(|container| [&container.state.waiting, &container.state.terminated]);
        let mut reasons = unscheduled.chain(stopped).filter_map(|state| state.reason.non_empty());
        Some(Self {
            name: meta.name.as_str().into(),
            owner: WorkloadKey::new(kind, origin.workload),
            revision: origin.revision.into(),
            images: Images::of(&template),
            created: meta.created().map(Moment::of),
            ready: ready.is_some(),
            ready_since: ready.and_then(Condition::since).map(Moment::of),
            terminating: meta.deletion_timestamp.is_set(),
            trouble: reasons.find(|reason| *reason != "Completed").map(Into::into),
            leader_lock: meta.annotations.get(names::LEADER_LOCK).map(Into::into),
            labelled_leader: meta.labels.has(names::LEADER),
            failing_probe: FailingProbe::of(&template, &status).map(Box::new),
        })
    }
}

/// A readiness probe that rollguard added or wrapped, and that a running container fails.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FailingProbe {
    pub container: EcoString,
    /// The probe that was added. `None` for the user's own, which rollguard has wrapped.
    pub added: Option<Handler>,
    pub since: Timestamp,
    /// When it has failed for longer than a start should take.
    pub due: Timestamp,
}

impl FailingProbe {
    fn of(pod: &PodTemplate<'_>, status: &PodStatus<'_>) -> Option<Self> {
        let mut unready = status.container_statuses.iter().filter(|container| container.ready != Some(true));
        unready.find_map(|unready| {
            let started = unready.state.running.started_at.as_ref().filter(|_| unready.started != Some(false))?.0;
            let (_, container) = pod.container(&unready.name).filter(|_| !pod.metadata.deletion_timestamp.is_set())?;
            let added = InjectedReadiness::on(pod).filter(|record| container.name == record.container.as_str());
            if added.is_none() && !runs_rollguard(container.readiness_probe.as_ref()?) {
                return None;
            }
            let turned_unready = status.conditions.iter().find(|condition| condition.is("Ready", "False"));
            let since = turned_unready.and_then(Condition::since).map_or(started, |turned| turned.max(started));
            let patience = SignedDuration::from_secs(container.time_to_start().max(FAILING_AFTER_SECONDS));
            let (container, added) = (container.name.as_str().into(), added.map(|record| record.handler));
            Some(Self { container, added, since, due: since.checked_add(patience).ok()? })
        })
    }
}
