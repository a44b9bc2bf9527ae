//! What a remedy reads of a workload's pods, revisions and PVCs. A DaemonSet may have thousands, so little is kept.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use serde::Deserialize;
use serde_json::Value;

use super::call::Call;
use crate::json::Json;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::resource::{CLAIMS, PODS, Resource};
use crate::snapshot::{Content, Kind, ObjectSummary, PodSummary};
use crate::workload::WorkloadKey;

/// The objects of one resource to read, in the workload's namespace.
pub(crate) struct Listing {
    pub resource: &'static Resource,
    /// A label selector in kubectl's notation. It is empty for PVCs, which keep the labels of an earlier selector.
    pub selector: String,
}

#[derive(Clone)]
pub(crate) struct Dependent {
    pub(super) resource: &'static Resource,
    pub(super) metadata: Metadata,
    /// `None` unless it is a pod that has not ended.
    pub(super) pod: Option<PodSummary>,
    pub(super) subdomain: String,
    /// The names of a pod's volumes that are PVCs, each with its PVC.
    pub(super) claims: BTreeMap<String, String>,
    /// A PVC whole, and `null` for anything else.
    pub(super) claim: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<Time>,
    pub labels: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
}

impl Dependent {
    /// Adds an object that a listing for the workload `key` has returned, unless it cannot be that workload's
    /// or is there already.
    pub fn add(
        all: &mut Vec<Self>,
        key: &WorkloadKey,
        resource: &'static Resource,
        text: &str,
    ) -> serde_json::Result<()> {
        let json = Json::new(text);
        let metadata: Metadata = serde_json::from_str(json.at("/metadata").unwrap_or("{}"))?;
        let (name, is_claim) = (key.name.as_str(), resource.kind == CLAIMS.kind);
        let is_related = if resource.kind == PODS.kind {
            let meta: Meta<'_> = json.value_at("/metadata").unwrap_or_default();
            key.kind.rollout().and_then(|rollout| (rollout.pod_origin)(&meta)).is_some_and(|it| it.workload == name)
        } else if is_claim {
            metadata.name.contains(name)
        } else {
            // A revision is named after its workload, whose name is cut short if it is long.
            metadata
                .name
                .rsplit_once('-')
                .is_some_and(|(stem, _)| stem == name || (stem.len() > 200 && name.starts_with(stem)))
        };
        let place =
            all.binary_search_by_key(&(resource.kind, &metadata.name), |it| (it.resource.kind, &it.metadata.name));
        let (Err(place), true) = (place, is_related) else { return Ok(()) };
        let summary = (resource.kind == PODS.kind).then(|| ObjectSummary::read(Kind::Pod, text)).transpose()?;
        let volumes: Vec<Value> = json.value_at("/spec/volumes").unwrap_or_default();
        let claim_of = |volume: &Value| {
            Some((volume["name"].as_str()?.into(), volume["persistentVolumeClaim"]["claimName"].as_str()?.into()))
        };
        let dependent = Self {
            resource,
            metadata,
            pod: summary.and_then(|it| if let Some(Content::Pod(pod)) = it.content { Some(pod) } else { None }),
            subdomain: json.value_at("/spec/subdomain").unwrap_or_default(),
            claims: volumes.iter().filter_map(claim_of).collect(),
            claim: if is_claim { serde_json::from_str(text)? } else { Value::Null },
        };
        all.insert(place, dependent);
        Ok(())
    }

    pub(super) fn is_claim(&self) -> bool {
        self.resource.kind == CLAIMS.kind
    }

    pub(super) fn is_owned_by(&self, uid: &str) -> bool {
        self.metadata.owner_references.iter().any(|owner| owner.uid == uid)
    }

    /// Whether it is a pod or a revision that a new workload could adopt.
    pub(super) fn is_orphan(&self) -> bool {
        let has_controller = self.metadata.owner_references.iter().any(|owner| owner.controller == Some(true));
        !self.is_claim() && !has_controller && self.metadata.deletion_timestamp.is_none()
    }

    /// `verb` starts the call's purpose.
    pub(super) fn patch(&self, verb: &str, body: Value) -> Call {
        let Metadata { name, resource_version, .. } = &self.metadata;
        Call::patch(self.resource, [name, resource_version], body, format!("{verb} {}/{name}", self.resource.kind))
    }
}
