//! The table of every kind of object that rollguard reads.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::api::crd::OrderKind;
use crate::kubernetes::resource::{self, Resource, Role, group_version};
use crate::kubernetes::schema::shape::WrongType;
use crate::kubernetes::unwatched::UnwatchedKind;
use crate::workload::WorkloadKind;

/// A kind of object that rollguard reads. Reports sort objects in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Namespace,
    Service,
    Workload(WorkloadKind),
    Order(OrderKind),
    Pod,
    Autoscaler,
    Claim,
    /// Only `check` reads these.
    Unwatched(UnwatchedKind),
}

impl Kind {
    /// Every watched kind, in the order in which to list them. Pods follow workloads, so that no pod is older than the
    /// status of its workload.
    pub fn all() -> impl Iterator<Item = Self> {
        let first = [Self::Namespace, Self::Order(OrderKind::Namespaced), Self::Order(OrderKind::ClusterWide)];
        let last = [Self::Pod, Self::Service, Self::Autoscaler, Self::Claim];
        first.into_iter().chain(WorkloadKind::all().map(Self::Workload)).chain(last)
    }

    pub fn resource(self) -> &'static Resource {
        match self {
            Self::Namespace => &resource::NAMESPACES,
            Self::Service => &resource::SERVICES,
            Self::Workload(kind) => kind.resource(),
            Self::Order(kind) => kind.resource(),
            Self::Pod => &resource::PODS,
            Self::Autoscaler => &resource::AUTOSCALERS,
            Self::Claim => &resource::CLAIMS,
            Self::Unwatched(kind) => &kind.description().resource,
        }
    }

    /// Finds a kind in any version of its group. Knative's `Service` and OpenKruise's `StatefulSet` give `None`.
    pub fn identify(api_version: &str, name: &str) -> Option<Self> {
        let (group, _) = group_version(api_version);
        let watched = Self::all().find(|kind| kind.name() == name && kind.resource().group_version().0 == group);
        watched.or_else(|| UnwatchedKind::identify(group, name).map(Self::Unwatched))
    }

    /// Finds the kind of an admission request, if the engine answers it. Of a Namespace it reads only rollguard's labels.
    pub fn judged(group: &str, version: &str, name: &str) -> Option<Self> {
        let found = Self::all().find(|kind| kind.name() == name && kind.resource().group_version() == (group, version));
        found.filter(|kind| kind.is_judged() || *kind == Self::Namespace)
    }

    /// Brings a manifest or a live object into the one form in which `check` compares them.
    pub fn normalise(self, object: &mut Value) -> Result<(), WrongType> {
        if let Self::Unwatched(kind) = self {
            *object = kind.excerpt(object);
        }
        (self.resource().apply_defaults)(object)
    }

    /// Whether `check` looks for changes to its immutable fields, which no webhook of rollguard's sees.
    pub fn is_only_checked(self) -> bool {
        matches!(self, Self::Pod | Self::Unwatched(_))
    }

    pub fn name(self) -> &'static str {
        self.resource().kind
    }

    pub fn plural(self) -> &'static str {
        self.resource().plural
    }

    pub fn is_namespaced(self) -> bool {
        self.resource().is_namespaced
    }

    pub fn is_judged(self) -> bool {
        self.resource().role == Role::Judged
    }

    pub fn workload(self) -> Option<WorkloadKind> {
        if let Self::Workload(kind) = self { Some(kind) } else { None }
    }

    /// Whether it is a workload that runs once, such as a Job.
    pub fn runs_once(self) -> bool {
        self.workload().is_some_and(WorkloadKind::runs_once)
    }
}

impl From<WorkloadKind> for Kind {
    fn from(kind: WorkloadKind) -> Self {
        Self::Workload(kind)
    }
}

impl From<OrderKind> for Kind {
    fn from(kind: OrderKind) -> Self {
        Self::Order(kind)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
