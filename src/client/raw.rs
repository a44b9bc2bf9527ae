//! An object of any watched resource as its JSON text, so that one reader serves reviews and watches.

use std::borrow::Cow;

use kube::api::ObjectMeta;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::Json;
use crate::kubernetes::meta::Meta;
use crate::snapshot::{ObjectSummary, Resource};

#[derive(Clone, Debug)]
pub(crate) struct Raw {
    /// Only what a watcher needs.
    meta: ObjectMeta,
    json: Box<RawValue>,
}

impl Raw {
    /// The items of a list have no `apiVersion` or `kind`.
    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn record(&self, resource: Resource) -> Result<ObjectSummary, kube::Error> {
        ObjectSummary::read(resource, self.json()).map_err(kube::Error::SerdeError)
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
    type DynamicType = Resource;
    type Scope = kube::core::DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        resource.names().1.into()
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.names().0.split_once('/').map_or("", |(group, _)| group).into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.names().0.rsplit('/').next().unwrap_or_default().into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
