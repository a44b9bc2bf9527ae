//! Reading any watched object into what the snapshot keeps of it.

use std::sync::Arc;

use serde::Deserialize;

use super::summary::{Labels, Pod, PodSummary, ServiceSummary, WorkloadKey, WorkloadSummary};
use crate::api::order::{Order, OrderKey};
use crate::api::order_check::Fault;
use crate::api::status::OrderStatus;
use crate::json::{List, Text};
use crate::kubernetes::kind::Kind;
use crate::kubernetes::meta::{AnyObject, Meta};
use crate::kubernetes::service::Service;
use crate::workload::Workload;

/// What the snapshot is made from. Old servers have every one of these API versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Resource {
    Namespaces,
    UpgradeOrders,
    ClusterUpgradeOrders,
    Deployments,
    StatefulSets,
    Jobs,
    Pods,
    Services,
    Autoscalers,
    Claims,
}

impl Resource {
    pub const ALL: [Self; 10] = [
        Self::Namespaces,
        Self::UpgradeOrders,
        Self::ClusterUpgradeOrders,
        Self::Deployments,
        Self::StatefulSets,
        Self::Jobs,
        Self::Pods,
        Self::Services,
        Self::Autoscalers,
        Self::Claims,
    ];

    /// The `apiVersion`, the `kind` and the plural.
    pub fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Namespaces => ("v1", "Namespace", "namespaces"),
            Self::UpgradeOrders => ("rollguard.dev/v1alpha1", "UpgradeOrder", "upgradeorders"),
            Self::ClusterUpgradeOrders => ("rollguard.dev/v1alpha1", "ClusterUpgradeOrder", "clusterupgradeorders"),
            Self::Deployments => ("apps/v1", "Deployment", "deployments"),
            Self::StatefulSets => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::Jobs => ("batch/v1", "Job", "jobs"),
            Self::Pods => ("v1", "Pod", "pods"),
            Self::Services => ("v1", "Service", "services"),
            Self::Autoscalers => ("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
            Self::Claims => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
        }
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    /// By group and kind, since the fields read here are the same in every version.
    pub fn identify(api_version: &str, kind: &str) -> Option<Self> {
        let group = |api_version: &'_ str| api_version.split_once('/').map_or(0, |(group, _)| group.len());
        Self::ALL.into_iter().find(|resource| {
            let (known_version, known_kind, _) = resource.names();
            known_kind == kind && known_version[..group(known_version)] == api_version[..group(api_version)]
        })
    }

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Service => Self::Services,
            Kind::Deployment => Self::Deployments,
            Kind::StatefulSet => Self::StatefulSets,
            Kind::Job => Self::Jobs,
            Kind::UpgradeOrder => Self::UpgradeOrders,
            Kind::ClusterUpgradeOrder => Self::ClusterUpgradeOrders,
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Namespaces | Self::ClusterUpgradeOrders)
    }

    pub(super) fn workload_kind(self) -> Option<Kind> {
        [Kind::Deployment, Kind::StatefulSet, Kind::Job].into_iter().find(|kind| Self::of(*kind) == self)
    }
}

/// One object, summarised.
#[derive(Clone, Debug)]
pub(crate) struct ObjectSummary {
    pub resource: Resource,
    pub namespace: String,
    pub name: String,
    pub resource_version: String,
    /// `None` when nothing about the object matters.
    pub content: Option<Content>,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Namespace(Labels),
    Order(Box<StoredOrder>),
    Workload(Box<WorkloadSummary>),
    Pod(PodSummary),
    Service(ServiceSummary),
    /// The workload that it scales.
    Autoscaler(WorkloadKey),
    /// A claim that only one node or pod can mount, with the access mode that says so.
    ExclusiveClaim(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct StoredOrder {
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    /// A bad order is kept, so that its status can say what is wrong.
    pub order: Result<Arc<Order>, Vec<Fault>>,
    pub status: Arc<OrderStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct OtherSpec<'a> {
    scale_target_ref: crate::kubernetes::meta::Owner<'a>,
    access_modes: List<Text<'a>>,
}

impl ObjectSummary {
    pub fn read(resource: Resource, json: &str) -> serde_json::Result<Self> {
        let record = |meta: &Meta<'_>, content| Self {
            resource,
            namespace: if resource.is_namespaced() { meta.namespace.to_string() } else { String::new() },
            name: meta.name.to_string(),
            resource_version: meta.resource_version.to_string(),
            content,
        };
        if let Some(kind) = resource.workload_kind() {
            let workload: Workload<'_> = crate::json::read(json)?;
            return Ok(record(
                &workload.metadata,
                Some(Content::Workload(Box::new(WorkloadSummary::of(kind, &workload)))),
            ));
        }
        Ok(match resource {
            Resource::Pods => {
                let pod: Pod<'_> = crate::json::read(json)?;
                let empty = record(&pod.metadata, None);
                Self { content: PodSummary::of(pod).map(Content::Pod), ..empty }
            }
            Resource::Services => {
                let service: Service<'_> = crate::json::read(json)?;
                record(&service.metadata, ServiceSummary::of(&service).map(Content::Service))
            }
            Resource::UpgradeOrders | Resource::ClusterUpgradeOrders => {
                let object: AnyObject<'_, (), OrderStatus> = crate::json::read(json)?;
                let empty = record(&object.metadata, None);
                let stored = StoredOrder {
                    uid: object.metadata.uid.to_string(),
                    resource_version: empty.resource_version.clone(),
                    generation: object.metadata.generation,
                    order: Order::read(OrderKey::new(&empty.namespace, &empty.name), object.spec.text()).map(Arc::new),
                    status: Arc::new(object.status.or_default()),
                };
                Self { content: Some(Content::Order(Box::new(stored))), ..empty }
            }
            _ => {
                let object: AnyObject<'_, OtherSpec<'_>> = crate::json::read(json)?;
                let content = match resource {
                    Resource::Autoscalers => scaled_workload(&object.spec.or_default()),
                    Resource::Claims => exclusive_claim(&object.spec.or_default()),
                    _ => Some(Content::Namespace(Labels::new(object.metadata.labels.iter()))),
                };
                record(&object.metadata, content)
            }
        })
    }
}

fn scaled_workload(spec: &OtherSpec<'_>) -> Option<Content> {
    let target = &spec.scale_target_ref;
    let kind = Kind::identify("apps", "v1", &target.kind)?;
    Some(Content::Autoscaler(WorkloadKey::new(kind, &target.name)))
}

fn exclusive_claim(spec: &OtherSpec<'_>) -> Option<Content> {
    let only = |mode: &&str| !spec.access_modes.is_empty() && spec.access_modes.iter().all(|has| has == mode);
    ["ReadWriteOncePod", "ReadWriteOnce"].into_iter().find(only).map(Content::ExclusiveClaim)
}
