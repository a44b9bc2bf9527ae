//! What the kinds with `spec.replicas` have in common.

use serde::Deserialize;
use serde_json::{Value, json};

use super::progress::Progress;
use super::view::Workload;
use crate::json::{List, Text};
use crate::kubernetes::condition::Condition;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ReplicaStatus<'a> {
    observed_generation: Option<i64>,
    replicas: i32,
    updated_replicas: i32,
    ready_replicas: i32,
    available_replicas: i32,
    pub current_replicas: i32,
    pub current_revision: Text<'a>,
    pub update_revision: Text<'a>,
    pub conditions: List<Condition<'a>>,
}

impl ReplicaStatus<'_> {
    pub fn counts(&self, workload: &Workload<'_>) -> Progress {
        let min_ready_seconds = workload.spec.min_ready_seconds();
        Progress {
            observed: self.observed_generation.is_some() && self.observed_generation >= workload.metadata.generation,
            desired: workload.spec.replicas(),
            total: self.replicas,
            updated: self.updated_replicas,
            ready: self.ready_replicas,
            available: if min_ready_seconds > 0 { self.available_replicas } else { self.ready_replicas },
            min_ready_seconds,
            ..Progress::default()
        }
    }
}

pub(super) fn assume_all_ready(manifest: &mut Value) {
    if manifest["status"].get("readyReplicas").or(manifest["status"].get("updatedReplicas")).is_none() {
        let all = &manifest["spec"]["replicas"];
        manifest["status"] =
            json!({"replicas": all, "updatedReplicas": all, "readyReplicas": all, "availableReplicas": all});
    }
    manifest["status"]["observedGeneration"] = manifest["metadata"].get("generation").cloned().unwrap_or(1.into());
}
