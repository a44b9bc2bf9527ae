//! Reading any watched object into what the snapshot keeps of it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde::Deserialize;

use super::kind::Kind;
use super::pod::{Pod, PodSummary};
use super::summary::{Labels, ServiceSummary, WorkloadSummary};
use crate::api::names;
use crate::api::order::{Order, OrderKey};
use crate::api::order_check::Fault;
use crate::api::status::OrderStatus;
use crate::api::unknown_fields::{UnknownField, unknown_fields};
use crate::json::{Json, List, Text};
use crate::kubernetes::meta::{AnyObject, Meta};
use crate::kubernetes::service::Service;
use crate::workload::pointers::POD_TEMPLATE;
use crate::workload::{Workload, WorkloadKey, WorkloadKind};

/// One object, summarised.
#[derive(Clone, Debug)]
pub(crate) struct ObjectSummary {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub resource_version: String,
    /// `None` when nothing about the object matters.
    pub content: Option<Content>,
}

/// What the snapshot keeps of an object, by kind.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    Namespace(Labels),
    Order(Box<StoredOrder>),
    Workload(Box<WorkloadSummary>),
    Pod(PodSummary),
    Service(ServiceSummary),
    /// A HorizontalPodAutoscaler, kept as the workload that it scales.
    Autoscaler(WorkloadKey),
    /// A claim that only one node or pod can mount, with the access mode that says so.
    ExclusiveClaim(&'static str),
}

/// An order as the cluster has it, valid or not.
#[derive(Clone, Debug)]
pub(crate) struct StoredOrder {
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    /// The checked spec, or its faults. An invalid order is kept so that its status can say what is wrong.
    pub order: Result<Arc<Order>, Vec<Fault>>,
    pub status: Arc<OrderStatus>,
    /// The API server drops these, so in a cluster only kubectl's copy of the manifest still has them.
    pub unknown_fields: Vec<UnknownField>,
    /// The value of `rollguard.dev/skip`.
    pub skip: Option<Box<str>>,
}

impl StoredOrder {
    pub fn is_suspended(&self) -> bool {
        self.order.as_ref().is_ok_and(|order| order.suspend)
    }
}

/// The fields that are read from an autoscaler's spec or a claim's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct OtherSpec<'a> {
    scale_target_ref: crate::kubernetes::meta::Owner<'a>,
    access_modes: List<Text<'a>>,
}

impl ObjectSummary {
    pub fn read(kind: Kind, json: &str) -> serde_json::Result<Self> {
        let summary = |meta: &Meta<'_>, content| Self {
            kind,
            namespace: if kind.is_namespaced() { meta.namespace.to_string() } else { String::new() },
            name: meta.name.to_string(),
            resource_version: meta.resource_version.to_string(),
            content,
        };
        let other = |content: for<'a> fn(&AnyObject<'a, OtherSpec<'a>>) -> Option<Content>| {
            crate::json::read(json).map(|object: AnyObject<'_, _>| summary(&object.metadata, content(&object)))
        };
        Ok(match kind {
            Kind::Workload(kind) => {
                let workload: Workload<'_> = crate::json::read(json)?;
                let template = BuildHasherDefault::<DefaultHasher>::new().hash_one(Json::new(json).at(POD_TEMPLATE));
                let content = WorkloadSummary { template, ..WorkloadSummary::of(kind, &workload) };
                summary(&workload.metadata, Some(Content::Workload(Box::new(content))))
            }
            Kind::Pod => {
                let pod: Pod<'_> = crate::json::read(json)?;
                let empty = summary(&pod.metadata, None);
                Self { content: PodSummary::of(pod).map(Content::Pod), ..empty }
            }
            Kind::Service => {
                let service: Service<'_> = crate::json::read(json)?;
                summary(&service.metadata, ServiceSummary::of(&service).map(Content::Service))
            }
            Kind::Order(kind) => {
                let object: AnyObject<'_, (), OrderStatus> = crate::json::read(json)?;
                let empty = summary(&object.metadata, None);
                let stored = StoredOrder {
                    uid: object.metadata.uid.to_string(),
                    resource_version: empty.resource_version.clone(),
                    generation: object.metadata.generation,
                    order: Order::read(OrderKey::new(&empty.namespace, &empty.name), object.spec.text()).map(Arc::new),
                    status: Arc::new(object.status.or_default()),
                    unknown_fields: unknown_fields(kind, object.metadata.last_applied().unwrap_or(json)),
                    skip: object.metadata.annotations.get(names::SKIP).map(Into::into),
                };
                Self { content: Some(Content::Order(Box::new(stored))), ..empty }
            }
            Kind::Namespace => other(|object| Some(Content::Namespace(Labels::new(object.metadata.labels.iter()))))?,
            Kind::Autoscaler => other(|object| scaled_workload(&object.spec.or_default()))?,
            Kind::Unwatched(_) => other(|_| None)?,
            Kind::Claim => other(|object| exclusive_claim(&object.spec.or_default()))?,
        })
    }
}

fn scaled_workload(spec: &OtherSpec<'_>) -> Option<Content> {
    let target = &spec.scale_target_ref;
    let kind = WorkloadKind::all().find(|kind| kind.has_replicas() && target.kind == kind.name())?;
    Some(Content::Autoscaler(WorkloadKey::new(kind, &target.name)))
}

fn exclusive_claim(spec: &OtherSpec<'_>) -> Option<Content> {
    let only = |mode: &&str| !spec.access_modes.is_empty() && spec.access_modes.iter().all(|has| has == mode);
    ["ReadWriteOncePod", "ReadWriteOnce"].into_iter().find(only).map(Content::ExclusiveClaim)
}
