//! The `UpgradeOrder` and `ClusterUpgradeOrder` resources as users write them.
//! The doc comments of the specs are what `kubectl explain` shows.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journal::RemedyJournal;
use super::status::OrderStatus;
use crate::kubernetes::resource::{Need, Resource, Role};
use crate::kubernetes::schema::defaults::custom_resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum OrderKind {
    Namespaced,
    ClusterWide,
}

const UPGRADE_ORDERS: Resource = Resource {
    api_version: "rollguard.dev/v1alpha1",
    kind: "UpgradeOrder",
    plural: "upgradeorders",
    short_name: None,
    is_namespaced: true,
    role: Role::Judged,
    need: Need::IfInstalled,
    apply_defaults: custom_resource,
};

const CLUSTER_UPGRADE_ORDERS: Resource =
    Resource { kind: "ClusterUpgradeOrder", plural: "clusterupgradeorders", is_namespaced: false, ..UPGRADE_ORDERS };

impl OrderKind {
    pub fn resource(self) -> &'static Resource {
        match self {
            Self::Namespaced => &UPGRADE_ORDERS,
            Self::ClusterWide => &CLUSTER_UPGRADE_ORDERS,
        }
    }
}

/// The order in which an application's components may change version.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "rollguard.dev",
    version = "v1alpha1",
    kind = "UpgradeOrder",
    namespaced,
    status = "OrderStatus",
    category = "rollguard",
    doc = "The order in which an application's components may change version, in one namespace."
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UpgradeOrderSpec {
    /// Picks the members: Deployments, StatefulSets, DaemonSets and Jobs, by their own labels, then their pod template's.
    pub selector: LabelSelector,
    /// Each value of this label is ordered on its own.
    #[serde(default = "default_instance_label")]
    pub instance_label: String,
    /// The label whose values the stages list.
    #[serde(default = "default_component_label")]
    pub component_label: String,
    /// The stages, first to last.
    pub stages: Vec<StageSpec>,
    /// What happens to a change that comes before its turn.
    #[serde(default)]
    pub when_early: WhenEarly,
    /// Whether helm --wait, kubectl rollout status and Argo CD wait for the whole upgrade, soaks included.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clients_wait: bool,
    /// Whether to stop: no member starts a new version. What is rolling goes on, and a return stays allowed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// Version, the default, orders the changes of a member's version. Template also orders every other change of its pod template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Trigger")]
    pub trigger: Option<Trigger>,
    /// How long an upgrade may go without progress before it is reported as stalled.
    #[serde(default = "default_stall_after")]
    pub stall_after: String,
    /// Under Hold, how long to wait in case the same upgrade also changes another stage. It applies only where versions cannot show that, as under Independent coupling. Under clientsWait, also how long a complete upgrade keeps its clients waiting.
    #[serde(default = "default_settle")]
    pub settle: String,
    /// Where versions are read, and which moves between them are legal.
    #[serde(default)]
    pub versions: VersionsSpec,
}

/// An UpgradeOrder for many namespaces. Each namespace is ordered on its own.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "rollguard.dev",
    version = "v1alpha1",
    kind = "ClusterUpgradeOrder",
    status = "OrderStatus",
    category = "rollguard",
    doc = "The order in which an application's components may change version, in many namespaces."
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterUpgradeOrderSpec {
    /// Picks the namespaces. The default is all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    #[serde(flatten)]
    pub order: UpgradeOrderSpec,
}

// The schema states no default inside this list. A server-side apply owns a list whole, so Argo CD would take the values
// that the API server fills in for drift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StageSpec {
    /// Values of the component label. These components move together.
    pub components: Vec<String>,
    /// Whether later stages wait when this one has no members. By default it is skipped. Stating this, true or false, also ends the warning about components that no workload has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    pub required: Option<bool>,
    /// How long the stage must stay complete before the next may start, such as 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<String>,
    /// How far the stage must get before the next may start. The default is Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Until")]
    pub until: Option<Until>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VersionsSpec {
    /// Read the version from the container whose image repository ends with this. By default it is the pod's default container, or else the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Lockstep when all components share one version line, Independent when each has its own.
    pub coupling: Coupling,
    /// Reverse runs a downgrade from the last stage to the first. Deny refuses it.
    pub downgrade: Downgrade,
    /// Minor forbids skipping a minor version, Major a major one. The default is no limit.
    // As an Option it would put a null in the schema's enum, which clients of old servers refuse to send.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Step")]
    pub max_step: Option<Step>,
    /// Major forbids leaving the running major version, Minor the running minor one. The default is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Step")]
    pub stay_within: Option<Step>,
    /// Versions that an upgrade must pass through.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waypoints: Vec<WaypointSpec>,
    /// Moves that are never admitted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<DeniedSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct WaypointSpec {
    /// This version and later ones are only reached from `reach` or later.
    pub before: String,
    /// The version to run first.
    pub reach: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct DeniedSpec {
    /// The running version, or a series such as 2.4. The default is any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The requested version, or a series.
    pub to: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) enum WhenEarly {
    #[default]
    Deny,
    Hold,
    Warn,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Trigger {
    #[default]
    Version,
    Template,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Until {
    #[default]
    Ready,
    Started,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Coupling {
    #[default]
    Lockstep,
    Independent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Downgrade {
    #[default]
    Reverse,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Step {
    Minor,
    Major,
}

pub(crate) fn default_instance_label() -> String {
    "app.kubernetes.io/instance".into()
}

fn default_component_label() -> String {
    "app.kubernetes.io/component".into()
}

fn default_stall_after() -> String {
    "10m".into()
}

fn default_settle() -> String {
    "5s".into()
}

pub(crate) fn definitions() -> [CustomResourceDefinition; 3] {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceColumnDefinition as Column;

    let columns = [
        ("When early", "string", ".spec.whenEarly", 0),
        ("Instances", "integer", ".status.instanceCount", 0),
        ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, 0),
        ("Stalled", "string", r#".status.conditions[?(@.type=="Stalled")].status"#, 0),
        ("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#, 0),
        ("Mismatch", "string", r#".status.conditions[?(@.type=="Mismatch")].reason"#, 0),
        ("Age", "date", ".metadata.creationTimestamp", 0),
        ("Message", "string", r#".status.conditions[?(@.type=="Ready")].message"#, 1),
    ]
    .map(|(name, kind, path, priority)| Column {
        name: name.into(),
        type_: kind.into(),
        json_path: path.into(),
        priority: (priority > 0).then_some(priority),
        ..Column::default()
    });
    let [orders, cluster_orders] = [UpgradeOrder::crd(), ClusterUpgradeOrder::crd()].map(|mut definition| {
        for version in &mut definition.spec.versions {
            version.additional_printer_columns = Some(columns.to_vec());
        }
        definition
    });
    [orders, cluster_orders, RemedyJournal::crd()]
}
