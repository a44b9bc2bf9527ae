//! The view of an object's metadata.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::well_known;
use crate::json::{Json, Lazy, List, Text, TextMap, pointer_to_key, segments};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Meta<'a> {
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub generation: Option<i64>,
    pub creation_timestamp: Lazy<'a, Time>,
    pub deletion_timestamp: Lazy<'a, Time>,
    pub labels: TextMap<'a>,
    pub annotations: TextMap<'a>,
    pub owner_references: List<Owner<'a>>,
    pub finalizers: List<Text<'a>>,
    managed_fields: Lazy<'a, List<FieldManager<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Owner<'a> {
    pub kind: Text<'a>,
    pub name: Text<'a>,
    controller: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct FieldManager<'a> {
    manager: Text<'a>,
    operation: Text<'a>,
    subresource: Text<'a>,
    time: Text<'a>,
    fields_v1: Lazy<'a, IgnoredAny>,
}

impl<'a> Meta<'a> {
    /// The name, or else the `generateName` prefix, since the mutating phase runs before a name is generated.
    pub fn display_name(&self) -> &str {
        self.name.non_empty().unwrap_or(&self.generate_name)
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.creation_timestamp.get().map(|time| time.0)
    }

    pub fn controller(&self) -> Option<&Owner<'a>> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    /// Whether it is being deleted with `--cascade=orphan`.
    pub fn is_orphaning(&self) -> bool {
        self.deletion_timestamp.is_set() && self.finalizers.iter().any(|finalizer| *finalizer == "orphan")
    }

    /// Whether the user's manifest is known to set the field at `pointer`, which must not lead into an array.
    ///
    /// Objects arrive defaulted, so only the traces of an apply can tell: the last-applied annotation, or
    /// managedFields. Helm 3 and a replace leave neither, and then the answer is no.
    pub fn states(&self, pointer: &str) -> bool {
        let in_last_applied = |manifest| Json::new(manifest).at(pointer).is_some();
        if self.last_applied().is_some_and(in_last_applied) {
            return true;
        }
        self.applied(&managed_field(pointer))
    }

    /// Whether this write applies a manifest that gives the field at `pointer` the JSON `value`, which it had before too.
    ///
    /// That a manifest states the field is not enough: it may state another value, and this write may be another
    /// manager's, or one that only hands a client-side apply's fields to a server-side one.
    pub fn restates(&self, pointer: &str, value: Option<&str>, old: &Self) -> bool {
        if let Some(stated) = self.last_applied().and_then(|manifest| Json::new(manifest).at(pointer)) {
            return Some(stated) == value && self.reapplied_since(old);
        }
        let field = managed_field(pointer);
        let owns = |fields: &str| Json::new(fields).at(&field).is_some();
        let updaters = |meta: &Self| meta.updaters_of(pointer).len();
        let earlier = old.applies();
        self.applies().iter().any(|apply| owns(apply.1) && !earlier.contains(apply)) && updaters(self) >= updaters(old)
    }

    /// Whether this write is an apply whose manifest is known to lack the field at `pointer`, which it changes. Every
    /// other kind of write becomes the owner of a field that it changes, even through a default.
    pub fn omits(&self, pointer: &str, old: &Self) -> bool {
        if let Some(manifest) = self.last_applied().filter(|manifest| Some(*manifest) != old.last_applied()) {
            return Json::new(manifest).at(pointer).is_none();
        }
        let (managers, field) = (self.managed_fields.or_default(), managed_field(pointer));
        !self.applies().is_empty()
            && managers.iter().all(|manager| Json::new(manager.fields_v1.text()).at(&field).is_none())
    }

    /// Whether Terraform or OpenTofu compares this object with a configuration. Their Kubernetes provider writes as
    /// `Terraform` or `HashiCorp`. Their Helm provider does not count, since it compares only the release's values.
    pub fn is_managed_by_terraform(&self) -> bool {
        let managers = self.managed_fields.or_default();
        let names =
            managers.iter().map(|manager| manager.manager.as_str()).chain(self.labels.get(well_known::MANAGED_BY));
        names.map(str::to_ascii_lowercase).any(|name| {
            (name == "hashicorp" || name.contains("terraform") || name.contains("tofu")) && !name.contains("helm")
        })
    }

    /// Whether a field that the object has comes from a manifest, and not from the live object under a patch.
    pub fn is_from_manifest(&self, pointer: &str) -> bool {
        self.is_sent_whole() || self.states(pointer)
    }

    /// Whether a server-side apply owns the field at `pointer`, in managedFields' notation, such as `/f:spec/f:paused`.
    pub fn applied(&self, pointer: &str) -> bool {
        self.applies().iter().any(|(_, fields)| Json::new(fields).at(pointer).is_some())
    }

    /// The fields that each manager owns, in managedFields' notation. What a webhook has added belongs to none.
    pub fn field_sets(&self) -> Vec<Value> {
        self.managed_fields.or_default().iter().map(|manager| manager.fields_v1.cast().or_default()).collect()
    }

    /// The managers that own the field at `pointer` by a write other than a server-side apply.
    pub fn updaters_of(&self, pointer: &str) -> Vec<String> {
        let (managers, field) = (self.managed_fields.or_default(), managed_field(pointer));
        let owns =
            |it: &&FieldManager<'_>| it.operation != "Apply" && Json::new(it.fields_v1.text()).at(&field).is_some();
        managers.iter().filter(owns).map(|owner| owner.manager.to_string()).collect()
    }

    /// The [`Self::field_sets`] that own containers, as a manifest's does and a queue controller's patch does not. `None`
    /// for a manifest that was never stored, and so has stated all that it has.
    pub fn stored_field_sets(&self) -> Option<Vec<Value>> {
        let places = ["/f:spec/f:containers", "/f:spec/f:template/f:spec/f:containers"];
        let is_manifest = |set: &Value| places.iter().any(|place| set.pointer(place).is_some());
        (!self.uid.is_empty()).then(|| self.field_sets().into_iter().filter(is_manifest).collect())
    }

    /// Whether `manager` owns the field at `pointer`.
    pub fn is_managed_by(&self, manager: &str, pointer: &str) -> bool {
        let (managers, field) = (self.managed_fields.or_default(), managed_field(pointer));
        managers.iter().any(|it| it.manager == manager && Json::new(it.fields_v1.text()).at(&field).is_some())
    }

    /// Whether `manager` writes this object by server-side apply.
    pub fn is_applied_by(&self, manager: &str) -> bool {
        self.managed_fields.or_default().iter().any(|it| it.manager == manager && it.operation == "Apply")
    }

    /// When `manager` last changed the object itself, in a form that sorts by time. It is empty if that is unknown.
    pub fn last_write_by(&self, manager: &str) -> String {
        let managers = self.managed_fields.or_default();
        let own = managers.iter().filter(|it| it.manager == manager && it.subresource.is_empty());
        own.map(|it| it.time.to_string()).max().unwrap_or_default()
    }

    /// The manifest of the last client-side apply.
    pub fn last_applied(&self) -> Option<&str> {
        self.annotations.get(well_known::LAST_APPLIED)
    }

    /// Whether a server-side apply owns a field called `name`, at any depth.
    pub fn applied_any(&self, name: &str) -> bool {
        let key = format!("\"f:{name}\"");
        self.applies().iter().any(|(_, fields)| fields.contains(&key))
    }

    /// Whether the object is a manifest sent whole. A patch is merged into the live object, and so arrives with a
    /// `creationTimestamp`.
    pub fn is_sent_whole(&self) -> bool {
        !self.creation_timestamp.is_set()
    }

    /// Whether a new manifest was applied since `old`. The signs are a change in the last-applied annotation, in Helm's
    /// chart label, or in a server-side apply's managedFields.
    pub fn reapplied_since(&self, old: &Self) -> bool {
        let chart = |meta: &Self| ["helm.sh/chart", "chart"].map(|key| meta.labels.get(key).map(str::to_owned));
        self.last_applied() != old.last_applied() || chart(self) != chart(old) || self.applies() != old.applies()
    }

    /// The time and the fields of each server-side apply.
    fn applies(&self) -> Vec<(Text<'a>, &'a str)> {
        let managers = self.managed_fields.or_default();
        let applies = managers.iter().filter(|manager| manager.operation == "Apply");
        applies.map(|manager| (manager.time.clone(), manager.fields_v1.text())).collect()
    }
}

/// Any object, with its spec and status left for later.
#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct AnyObject<'a, Spec = IgnoredAny, Status = IgnoredAny> {
    #[serde(default)]
    pub metadata: Meta<'a>,
    #[serde(default = "Lazy::default")]
    pub spec: Lazy<'a, Spec>,
    #[serde(default = "Lazy::default")]
    pub status: Lazy<'a, Status>,
}

/// A pointer in managedFields' notation.
pub(crate) fn managed_field(pointer: &str) -> String {
    segments(pointer).fold(String::new(), |path, key| pointer_to_key(&path, &format!("f:{key}")))
}

/// The pointer to one of an object's annotations.
pub(crate) fn annotation(key: &str) -> String {
    pointer_to_key("/metadata/annotations", key)
}

/// The pointer to one of an object's labels.
pub(crate) fn label(key: &str) -> String {
    pointer_to_key("/metadata/labels", key)
}
