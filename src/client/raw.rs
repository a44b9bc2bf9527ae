//! An object of any watched resource as its JSON text, so that one reader serves reviews and watches.

use std::borrow::Cow;

use kube::api::ObjectMeta;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::Json;
use crate::kubernetes::meta::Meta;
use crate::snapshot::{Kind, ObjectSummary};

#[derive(Clone, Debug)]
pub(crate) struct Raw {
    /// Only the name, namespace and resourceVersion, which are what a watch needs.
    meta: ObjectMeta,
    json: Box<RawValue>,
}

impl Raw {
    /// The object's JSON. It has no `apiVersion` or `kind` if the object came as an item of a list.
    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn summary(&self, kind: Kind) -> Result<ObjectSummary, kube::Error> {
        ObjectSummary::read(kind, self.json()).map_err(kube::Error::SerdeError)
    }

    pub fn metadata(&self) -> Meta<'_> {
        metadata(self.json()).unwrap_or_default()
    }
}

fn metadata(json: &str) -> serde_json::Result<Meta<'_>> {
    serde_json::from_str(Json::new(json).at("/metadata").unwrap_or("{}"))
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let view = metadata(json.get()).map_err(serde::de::Error::custom)?;
        let meta = ObjectMeta {
            name: view.name.non_empty().map(Into::into),
            namespace: view.namespace.non_empty().map(Into::into),
            resource_version: view.resource_version.non_empty().map(Into::into),
            ..ObjectMeta::default()
        };
        Ok(Self { meta, json })
    }
}

impl kube::Resource for Raw {
    type DynamicType = Kind;
    type Scope = kube::core::DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name().into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.resource().group_version().0.into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.resource().group_version().1.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
