//! The description of an API resource, and the built-in ones that are not workloads.
//!
//! A workload's is in its file in `workload/`, and the orders' are in `api/`. `snapshot::Kind` lists them all.

use serde_json::Value;

use super::schema::defaults;
use super::schema::shape::WrongType;

#[derive(Clone, Copy)]
pub(crate) struct Resource {
    /// A version of the API that every supported Kubernetes version serves.
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// kubectl's abbreviation, such as `sts`.
    pub short_name: Option<&'static str>,
    pub is_namespaced: bool,
    pub role: Role,
    pub need: Need,
    /// Does to a manifest what the API server does before admission.
    pub apply_defaults: fn(&mut Value) -> Result<(), WrongType>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// The chart registers a webhook for it, and rules judge its writes. It is watched as well.
    Judged,
    /// It is only kept in the snapshot, for rules and orders to consult.
    Watched,
    /// It is not in the snapshot. `check` or a remedy reads it.
    Unwatched,
}

/// Whether rollguard can start without listing a resource.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Required,
    /// Its CRD may be missing, and then there are no such objects.
    IfInstalled,
    /// rollguard also starts if it is not allowed to list it, and does without such objects.
    Optional,
}

pub(crate) const SERVICES: Resource = Resource {
    api_version: "v1",
    kind: "Service",
    plural: "services",
    short_name: Some("svc"),
    is_namespaced: true,
    role: Role::Judged,
    need: Need::Required,
    apply_defaults: defaults::service,
};

pub(crate) const NAMESPACES: Resource = Resource {
    api_version: "v1",
    kind: "Namespace",
    plural: "namespaces",
    short_name: Some("ns"),
    is_namespaced: false,
    role: Role::Watched,
    need: Need::Required,
    apply_defaults: defaults::metadata_only,
};

pub(crate) const PODS: Resource = Resource {
    api_version: "v1",
    kind: "Pod",
    plural: "pods",
    short_name: Some("po"),
    is_namespaced: true,
    role: Role::Watched,
    need: Need::Required,
    apply_defaults: defaults::pod,
};

pub(crate) const REPLICA_SETS: Resource = Resource {
    api_version: "apps/v1",
    kind: "ReplicaSet",
    plural: "replicasets",
    short_name: Some("rs"),
    role: Role::Unwatched,
    apply_defaults: defaults::metadata_only,
    ..PODS
};

pub(crate) const REVISIONS: Resource =
    Resource { kind: "ControllerRevision", plural: "controllerrevisions", short_name: None, ..REPLICA_SETS };

pub(crate) const AUTOSCALERS: Resource = Resource {
    api_version: "autoscaling/v1",
    kind: "HorizontalPodAutoscaler",
    plural: "horizontalpodautoscalers",
    short_name: Some("hpa"),
    is_namespaced: true,
    role: Role::Watched,
    need: Need::Optional,
    apply_defaults: defaults::metadata_only,
};

pub(crate) const CLAIMS: Resource = Resource {
    api_version: "v1",
    kind: "PersistentVolumeClaim",
    plural: "persistentvolumeclaims",
    short_name: Some("pvc"),
    is_namespaced: true,
    role: Role::Judged,
    need: Need::Optional,
    apply_defaults: defaults::claim,
};

impl Resource {
    pub fn group_version(&self) -> (&'static str, &'static str) {
        group_version(self.api_version)
    }

    /// The URL path of its objects in `namespace`, or in all namespaces for `None`.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }

    /// Whether kubectl would take `word` for this resource: `sts`, `StatefulSet` or `statefulsets.apps`.
    pub fn is_called(&self, word: &str) -> bool {
        let word = word.split('.').next().unwrap_or_default();
        [self.kind, self.plural].into_iter().chain(self.short_name).any(|name| name.eq_ignore_ascii_case(word))
    }
}

/// Splits an `apiVersion`. The core group's name is empty.
pub(crate) fn group_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
