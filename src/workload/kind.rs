//! What there is to say about a kind of workload, and the handle that stands for one.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use ecow::EcoString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::brake::Brake;
use super::progress::Progress;
use super::view::Workload;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::resource::Resource;

/// All that sets one kind of workload apart from the others.
pub(crate) struct Description {
    pub resource: Resource,
    /// Reads how far an object of this kind has come.
    pub progress: fn(&Workload<'_>) -> Progress,
    /// Gives a manifest the status of a finished rollout, for `check --old`. An exported status is kept.
    pub assume_finished: fn(&mut Value),
    /// The fields of its spec that no update can change.
    pub fixed_fields: &'static [&'static str],
    /// `None` for a kind that runs once and is then replaced, as a Job is.
    pub rollout: Option<Rollout>,
}

/// How a kind replaces its pods when its template changes.
pub(crate) struct Rollout {
    /// Tells from a pod's metadata whether the pod belongs to a workload of this kind.
    pub pod_origin: for<'p> fn(&'p Meta<'_>) -> Option<PodOrigin<'p>>,
    pub brake: &'static dyn Brake,
    /// The brake for a rollout that the first would not stop, or would harm. A kind has one if the first brings a lost
    /// pod back on the last revision that finished rolling out, which is a downgrade half way through a rollout.
    pub spare_brake: Option<&'static dyn Brake>,
    /// The resource, in its own API group, through which it makes pods. Its brake keeps it from creating one of those.
    pub pods_come_from: Option<&'static str>,
    /// Its status names the revision with which the pods of its template are labelled.
    pub names_pod_revision: bool,
    /// It has `spec.replicas`, and not a pod for each node.
    pub has_replicas: bool,
    /// The pointer to its update strategy.
    pub strategy: &'static str,
    /// The strategy's type under which the API server refuses a `rollingUpdate`.
    pub non_rolling_strategy: &'static str,
    /// Its pods' data outlives them. At zero replicas a new version has not migrated that data, and so does not count
    /// as having run.
    pub keeps_data: bool,
}

pub(crate) struct PodOrigin<'p> {
    /// The name of the workload that the pod belongs to.
    pub workload: &'p str,
    /// The hash of the template that the pod was made from.
    pub revision: &'p str,
}

/// A kind of workload. It prints and is stored as its name, such as `StatefulSet`.
#[derive(Clone, Copy)]
pub(crate) struct WorkloadKind(pub(super) &'static Description);

impl WorkloadKind {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied()
    }

    /// The kinds that roll out, and so can be held.
    pub fn rolling() -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(|kind| !kind.runs_once())
    }

    /// The kind of a member that an order's status names.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name() == name)
    }

    pub fn has_replicas(self) -> bool {
        self.rollout().is_some_and(|rollout| rollout.has_replicas)
    }

    pub fn name(self) -> &'static str {
        self.0.resource.kind
    }

    pub fn resource(self) -> &'static Resource {
        &self.0.resource
    }

    pub fn rollout(self) -> Option<&'static Rollout> {
        self.0.rollout.as_ref()
    }

    pub fn runs_once(self) -> bool {
        self.rollout().is_none()
    }

    pub fn brake(self) -> Option<&'static dyn Brake> {
        Some(self.rollout()?.brake)
    }

    pub fn spare_brake(self) -> Option<&'static dyn Brake> {
        self.rollout()?.spare_brake
    }

    pub fn fixed_fields(self) -> &'static [&'static str] {
        self.0.fixed_fields
    }

    pub fn progress(self, workload: &Workload<'_>) -> Progress {
        (self.0.progress)(workload)
    }

    pub fn assume_finished(self, manifest: &mut Value) {
        (self.0.assume_finished)(manifest);
    }

    fn rank(self) -> Option<usize> {
        Self::all().position(|kind| kind == self)
    }
}

impl PartialEq for WorkloadKind {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for WorkloadKind {}

impl Hash for WorkloadKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl Ord for WorkloadKind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for WorkloadKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for WorkloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for WorkloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for WorkloadKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for WorkloadKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| de::Error::custom(format!("unknown kind of workload `{name}`")))
    }
}

/// Names a workload within its namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkloadKey {
    pub kind: WorkloadKind,
    pub name: EcoString,
}

impl WorkloadKey {
    pub fn new(kind: WorkloadKind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }
}

impl fmt::Display for WorkloadKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}
