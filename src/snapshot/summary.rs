//! What the snapshot keeps of an object: a few hundred bytes, never the object.

use std::fmt;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::api::hold::Hold;
use crate::api::names;
use crate::json::{List, Text};
use crate::kubernetes::image::Images;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::service::Service;
use crate::kubernetes::template::{PodSpec, PodTemplate};
use crate::kubernetes::version::Version;
use crate::text::shortened;
use crate::workload::{Condition, Workload};

/// Labels in one allocation. Neither a key nor a value can hold a comma or an equals sign.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Labels(Box<str>);

impl Labels {
    /// The first value of a key wins.
    pub fn new<'l>(pairs: impl Iterator<Item = (&'l str, &'l str)>) -> Self {
        let mut seen = std::collections::HashSet::new();
        let unique = pairs.filter(|(key, _)| seen.insert(*key));
        Self(unique.flat_map(|(key, value)| [key, "=", value, ","]).collect::<String>().into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkloadKey {
    pub kind: Kind,
    pub name: Box<str>,
}

impl WorkloadKey {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }
}

impl fmt::Display for WorkloadKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkloadSummary {
    pub key: WorkloadKey,
    pub resource_version: Box<str>,
    pub generation: Option<i64>,
    pub created: Option<Timestamp>,
    /// Its own, then its pod template's.
    pub labels: Labels,
    pub images: Images,
    pub hold: Option<Box<Hold>>,
    pub override_version: Option<Box<str>>,
    pub labelled_ordered: bool,
    /// Another controller would undo a hold.
    pub owned: bool,
    pub deleting: bool,
    /// Its pods will outlive it.
    pub orphaning: bool,
    pub desired: i32,
    pub paused: bool,
    pub partition: i32,
    pub on_delete: bool,
    /// The counts below describe the current spec.
    pub observed: bool,
    pub total: i32,
    pub updated: i32,
    pub ready: i32,
    /// A StatefulSet would bring a lost pod below its partition back on an older template.
    pub between_revisions: bool,
    /// Of its template, as its controller last saw it.
    pub revision: Box<str>,
    /// When Helm runs it, if it is a hook.
    pub helm_hook: Option<Box<str>>,
    /// When a Job succeeded.
    pub succeeded: Option<Timestamp>,
    /// When a Job failed.
    pub failed: Option<Timestamp>,
    /// Why a Job failed, or why a Deployment cannot create pods.
    pub failure: Option<Box<str>>,
}

impl WorkloadSummary {
    pub fn of(kind: Kind, workload: &Workload<'_>) -> Self {
        let (meta, spec, status) = (&workload.metadata, &workload.spec, workload.status.or_default());
        let condition = |name| status.conditions.iter().find(|condition| condition.is(name, "True"));
        let created = meta.creation_timestamp.get().map(|time| time.0);
        let ended = |name| condition(name).map(|end| end.since().or(created).unwrap_or_default());
        Self {
            key: WorkloadKey::new(kind, meta.display_name()),
            resource_version: meta.resource_version.as_str().into(),
            generation: meta.generation,
            created,
            labels: Labels::new(meta.labels.iter().chain(spec.template.metadata.labels.iter())),
            images: Images::of(&spec.template),
            hold: Hold::in_force_on(kind, workload).map(Box::new),
            override_version: meta.annotations.get(names::OVERRIDE).map(|version| version.trim().into()),
            labelled_ordered: meta.labels.get(names::ORDERED) == Some("true"),
            owned: meta.controller().is_some(),
            deleting: meta.deletion_timestamp.is_set(),
            orphaning: meta.is_orphaning(),
            desired: spec.replicas(),
            paused: spec.is_paused(),
            partition: spec.partition().unwrap_or(0),
            on_delete: spec.strategy.name() == "OnDelete",
            observed: status.observed_generation.is_some() && status.observed_generation >= meta.generation,
            total: status.replicas,
            updated: status.updated_replicas,
            ready: status.ready_replicas,
            between_revisions: status.current_revision != status.update_revision,
            revision: meta.annotations.get(names::DEPLOYMENT_REVISION).unwrap_or(&status.update_revision).into(),
            helm_hook: meta.annotations.get(names::HELM_HOOK).map(Into::into),
            succeeded: ended("Complete"),
            failed: ended("Failed"),
            failure: condition("Failed").or(condition("ReplicaFailure")).map(Condition::cause),
        }
    }

    /// Complete by its own status, which does not count terminating pods.
    pub fn reports_complete(&self) -> bool {
        self.observed && self.hold.is_none() && [self.total, self.updated, self.ready] == [self.desired; 3]
    }

    /// Whether its template's version counts as one that it has run. With no replicas that holds for a
    /// Deployment only: a StatefulSet's volumes are still as the last pods left them.
    pub fn has_run_its_template(&self) -> bool {
        self.reports_complete() && (self.desired > 0 || self.key.kind == Kind::Deployment)
    }

    pub fn overrides(&self, version: &Version) -> bool {
        self.override_version.as_deref().is_some_and(|admitted| Version::parse(admitted) == *version)
    }

    /// The newest template that is free to start.
    pub fn started_images(&self) -> &Images {
        self.hold.as_ref().map_or(&self.images, |hold| &hold.from)
    }
}

impl Condition<'_> {
    fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }

    fn cause(&self) -> Box<str> {
        match self.message.non_empty() {
            Some(message) => format!("{}: {}", self.reason, shortened(message, 160)).into(),
            None => self.reason.as_str().into(),
        }
    }
}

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
    state: ContainerState<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContainerState<'a> {
    waiting: Condition<'a>,
    terminated: Condition<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodSummary {
    pub name: Box<str>,
    pub owner: WorkloadKey,
    /// The hash of the template that it came from.
    pub revision: Box<str>,
    pub images: Images,
    pub created: Option<Timestamp>,
    pub ready: bool,
    pub ready_since: Option<Timestamp>,
    pub terminating: bool,
    /// Such as `CrashLoopBackOff` or `Unschedulable`.
    pub trouble: Option<Box<str>>,
    /// The value of `rollguard.dev/leader-lock`.
    pub leader_lock: Option<Box<str>>,
    pub labelled_leader: bool,
}

impl PodSummary {
    /// `None` for a pod that has ended and stays, as an evicted one does, or that no Deployment or StatefulSet owns.
    pub(super) fn of(pod: Pod<'_>) -> Option<Self> {
        let Pod { metadata, spec, status } = pod;
        if matches!(status.phase.as_str(), "Succeeded" | "Failed") && !metadata.deletion_timestamp.is_set() {
            return None;
        }
        let template = PodTemplate { metadata, spec };
        let (meta, controller) = (&template.metadata, template.metadata.controller()?);
        let (owner, revision) = match controller.kind.as_str() {
            "StatefulSet" => {
                (WorkloadKey::new(Kind::StatefulSet, &controller.name), meta.labels.get("controller-revision-hash"))
            }
            // A Deployment names its ReplicaSets NAME-HASH, which spares a watch on them.
            "ReplicaSet" => {
                let hash = meta.labels.get("pod-template-hash")?;
                (WorkloadKey::new(Kind::Deployment, controller.name.strip_suffix(hash)?.strip_suffix('-')?), Some(hash))
            }
            _ => return None,
        };
        let ready = status.conditions.iter().find(|condition| condition.is("Ready", "True"));
        let unscheduled = status.conditions.iter().filter(|condition| condition.is("PodScheduled", "False"));
        let containers = status.init_container_statuses.iter().chain(status.container_statuses.iter());
        let stopped = containers.flat_map(|container| [&container.state.waiting, &container.state.terminated]);
        let mut reasons = unscheduled.chain(stopped).filter_map(|state| state.reason.non_empty());
        Some(Self {
            name: meta.name.as_str().into(),
            owner,
            revision: revision.unwrap_or_default().into(),
            images: Images::of(&template),
            created: meta.creation_timestamp.get().map(|time| time.0),
            ready: ready.is_some(),
            ready_since: ready.and_then(Condition::since),
            terminating: meta.deletion_timestamp.is_set(),
            trouble: reasons.find(|reason| *reason != "Completed").map(Into::into),
            leader_lock: meta.annotations.get(names::LEADER_LOCK).map(Into::into),
            labelled_leader: meta.labels.has(names::LEADER),
        })
    }
}

/// Where a Service sends TCP traffic.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServiceSummary {
    pub selector: Labels,
    pub tcp_targets: Vec<IntOrString>,
}

impl ServiceSummary {
    /// `None` for a Service that selects no pods.
    pub fn of(service: &Service<'_>) -> Option<Self> {
        let selector = Labels::new(service.spec.selector.get()?.iter());
        selector.iter().next()?;
        let tcp = service.spec.ports.iter().filter(|port| port.protocol() == "TCP");
        let tcp_targets = tcp.map(|port| port.target_port.get().unwrap_or(IntOrString::Int(port.port))).collect();
        Some(Self { selector, tcp_targets })
    }
}
