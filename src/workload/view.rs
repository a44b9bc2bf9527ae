//! The view of a workload of any kind. The fields that a kind does not have read as absent.

use k8s_openapi::api::apps::v1::StatefulSetOrdinals;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::on_delete::ON_DELETE;
use crate::json::{Lazy, Text};
use crate::kubernetes::claim::Claim;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::template::PodTemplate;

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Workload<'a> {
    pub metadata: Meta<'a>,
    pub spec: WorkloadSpec<'a>,
    status: Lazy<'a, IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct WorkloadSpec<'a> {
    replicas: Option<i32>,
    pub selector: Lazy<'a, LabelSelector>,
    pub template: PodTemplate<'a>,
    #[serde(alias = "updateStrategy")]
    pub strategy: Strategy<'a>,
    paused: Option<bool>,
    pub suspend: Option<bool>,
    min_ready_seconds: Option<i32>,
    pub service_name: Text<'a>,
    pod_management_policy: Text<'a>,
    pub revision_history_limit: Option<i32>,
    pub volume_claim_templates: Lazy<'a, Vec<Claim<'a>>>,
    ordinals: Lazy<'a, StatefulSetOrdinals>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Strategy<'a> {
    r#type: Text<'a>,
    pub rolling_update: Option<RollingUpdate<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct RollingUpdate<'a> {
    pub partition: Option<i32>,
    pub max_unavailable: Lazy<'a, IntOrString>,
    pub max_surge: Lazy<'a, IntOrString>,
}

impl<'a> Workload<'a> {
    /// The status, which each kind reads as a type of its own.
    pub(super) fn status<T: Deserialize<'a> + Default>(&self) -> T {
        self.status.cast().or_default()
    }

    /// A label of the workload or, failing that, of its pod template.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).or_else(|| self.spec.template.metadata.labels.get(key))
    }
}

impl WorkloadSpec<'_> {
    pub fn replicas(&self) -> i32 {
        self.replicas.unwrap_or(1)
    }

    pub fn min_ready_seconds(&self) -> i32 {
        self.min_ready_seconds.unwrap_or(0)
    }

    pub fn is_paused(&self) -> bool {
        self.paused == Some(true)
    }

    pub fn partition(&self) -> Option<i32> {
        self.strategy.rolling_update.as_ref()?.partition
    }

    pub fn first_ordinal(&self) -> i32 {
        self.ordinals.get().and_then(|ordinals| ordinals.start).unwrap_or(0)
    }

    pub fn pod_management_policy(&self) -> &str {
        self.pod_management_policy.non_empty().unwrap_or("OrderedReady")
    }
}

impl Strategy<'_> {
    pub fn name(&self) -> &str {
        self.r#type.non_empty().unwrap_or("RollingUpdate")
    }

    pub fn is_rolling(&self) -> bool {
        self.name() == "RollingUpdate"
    }

    pub fn is_on_delete(&self) -> bool {
        self.name() == ON_DELETE
    }
}
