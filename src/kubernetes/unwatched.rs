//! The built-in kinds that have immutable fields and that no webhook of rollguard's sees. Only `check` reads them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::resource::{Need, Resource, Role, group_version};
use crate::json::{Edit, lookup, merge_patch};

/// A row of [`KINDS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct UnwatchedKind(u8);

pub(crate) struct Description {
    pub resource: Resource,
    /// The pointer to each field that no update can change, with the JSON of its default.
    fields: &'static [(&'static str, &'static str)],
    /// What is lost or at risk when the object is deleted and created again.
    pub cost: &'static str,
}

/// A ConfigMap or a Secret that has this set can change neither it nor its data.
pub(crate) const IMMUTABLE: &str = "/immutable";
const DATA: [&str; 2] = ["data", "binaryData"];
const UNSET: &str = "null";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const STORAGE: &str = "storage.k8s.io/v1";
const ROLE_REF: &[(&str, &str)] = &[("/roleRef/kind", UNSET), ("/roleRef/name", UNSET)];
const NO_ACCESS: &str = "its subjects lack its permissions in between";
const NO_NEW_PODS: &str = "pods that use it cannot start in between";

const fn namespaced(
    [api_version, kind, plural]: [&'static str; 3],
    fields: &'static [(&'static str, &'static str)],
    cost: &'static str,
) -> Description {
    let (role, need) = (Role::Unwatched, Need::Optional);
    let resource = Resource {
        api_version,
        kind,
        plural,
        short_name: None,
        is_namespaced: true,
        role,
        need,
        apply_defaults: |_| Ok(()),
    };
    Description { resource, fields, cost }
}

const fn cluster_wide(
    names: [&'static str; 3],
    fields: &'static [(&'static str, &'static str)],
    cost: &'static str,
) -> Description {
    let description = namespaced(names, fields, cost);
    Description { resource: Resource { is_namespaced: false, ..description.resource }, ..description }
}

static KINDS: [Description; 15] = [
    namespaced(["v1", "ConfigMap", "configmaps"], &[], NO_NEW_PODS),
    namespaced(
        ["v1", "Secret", "secrets"],
        &[("/type", r#""Opaque""#)],
        "any value that the manifest does not state is lost, so save it first",
    ),
    namespaced([RBAC, "RoleBinding", "rolebindings"], ROLE_REF, NO_ACCESS),
    cluster_wide([RBAC, "ClusterRoleBinding", "clusterrolebindings"], ROLE_REF, NO_ACCESS),
    namespaced(["apps/v1", "ReplicaSet", "replicasets"], &[("/spec/selector", UNSET)], "its pods are deleted with it"),
    namespaced(["v1", "ResourceQuota", "resourcequotas"], &[("/spec/scopes", UNSET)], "it limits nothing in between"),
    namespaced(
        ["discovery.k8s.io/v1", "EndpointSlice", "endpointslices"],
        &[("/addressType", UNSET)],
        "its endpoints are unreachable in between",
    ),
    cluster_wide(
        [STORAGE, "StorageClass", "storageclasses"],
        &[
            ("/provisioner", UNSET),
            ("/parameters", UNSET),
            ("/reclaimPolicy", r#""Delete""#),
            ("/volumeBindingMode", r#""Immediate""#),
        ],
        "the volumes that exist stay as they are",
    ),
    cluster_wide(
        [STORAGE, "VolumeAttributesClass", "volumeattributesclasses"],
        &[("/driverName", UNSET), ("/parameters", UNSET)],
        "the delete waits until no claim uses it",
    ),
    cluster_wide(
        [STORAGE, "CSIDriver", "csidrivers"],
        &[("/spec/attachRequired", "true"), ("/spec/volumeLifecycleModes", r#"["Persistent"]"#)],
        "its volumes may fail to mount in between",
    ),
    cluster_wide(
        ["v1", "PersistentVolume", "persistentvolumes"],
        &[
            ("/spec/volumeMode", r#""Filesystem""#),
            ("/spec/csi/driver", UNSET),
            ("/spec/csi/volumeHandle", UNSET),
            ("/spec/csi/volumeAttributes", UNSET),
            ("/spec/hostPath/path", UNSET),
            ("/spec/local/path", UNSET),
            ("/spec/nfs/server", UNSET),
            ("/spec/nfs/path", UNSET),
        ],
        "the delete waits until its claim is gone, and takes the data unless its reclaim policy is Retain",
    ),
    cluster_wide(
        ["scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"],
        &[("/value", "0"), ("/preemptionPolicy", r#""PreemptLowerPriority""#)],
        NO_NEW_PODS,
    ),
    cluster_wide(["node.k8s.io/v1", "RuntimeClass", "runtimeclasses"], &[("/handler", UNSET)], NO_NEW_PODS),
    cluster_wide(
        ["networking.k8s.io/v1", "IngressClass", "ingressclasses"],
        &[("/spec/controller", UNSET)],
        "its Ingresses may be unserved in between",
    ),
    cluster_wide(
        ["apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"],
        &[("/spec/scope", UNSET), ("/spec/names/kind", UNSET)],
        "every object of its kind is deleted with it, so save them first",
    ),
];

impl UnwatchedKind {
    /// Finds a kind in any version of its group.
    pub fn identify(group: &str, name: &str) -> Option<Self> {
        let is_it = |row: &Description| row.resource.kind == name && group_version(row.resource.api_version).0 == group;
        KINDS.iter().position(is_it).and_then(|index| index.try_into().ok()).map(Self)
    }

    pub fn description(self) -> &'static Description {
        &KINDS[usize::from(self.0)]
    }

    pub fn is_secret(self) -> bool {
        self.description().resource.kind == "Secret"
    }

    pub fn immutable_fields(self) -> impl Iterator<Item = &'static str> {
        self.description().fields.iter().map(|(pointer, _)| *pointer)
    }

    /// All that `check` needs of an object: its metadata, its immutable fields with their defaults, and under
    /// [`IMMUTABLE`] the data that `immutable: true` freezes. The rest can be large.
    pub fn excerpt(self, object: &Value) -> Value {
        let fields = self.description().fields.iter().map(|(pointer, default)| {
            let stated = lookup(object, pointer).filter(|value| !value.is_null() && *value != "");
            Edit::set(*pointer, stated.cloned().unwrap_or_else(|| serde_json::from_str(default).unwrap_or_default()))
        });
        let mut excerpt = merge_patch(fields);
        for field in ["labels", "annotations", "ownerReferences"] {
            excerpt["metadata"][field] = object["metadata"][field].clone();
        }
        if lookup(object, IMMUTABLE) == Some(&Value::Bool(true)) {
            excerpt["immutable"] = self.data(object);
        }
        excerpt
    }

    /// Every value of a ConfigMap or a Secret by its key, as it is stored.
    fn data(self, object: &Value) -> Value {
        let entries = |field| object[field].as_object().into_iter().flatten();
        let mut data = json!({});
        for field in DATA {
            let is_base64 = self.is_secret() || field == "binaryData";
            for (key, value) in entries(field) {
                let text = value.as_str().unwrap_or_default();
                data[key] = if is_base64 { text.replace(['\n', '\r'], "").into() } else { text.into() };
            }
        }
        for (key, value) in entries("stringData") {
            data[key] = STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
        data
    }
}
