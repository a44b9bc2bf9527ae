//! A create or an update, read and ready for the rules.

use serde::Deserialize;

use crate::json::{self, Json, Text};
use crate::kubernetes::meta::Meta;
use crate::policy::Sender;
use crate::rules::Objects;
use crate::snapshot::Kind;

pub(crate) struct Request<'a> {
    pub kind: Kind,
    /// Empty for a ClusterUpgradeOrder.
    pub namespace: Text<'a>,
    pub sender: Sender<'a>,
    pub objects: Objects<'a>,
    pub new_json: Json<'a>,
    pub old_json: Json<'a>,
    /// The new object as its author wrote it, with no defaults. Only `check` can know that.
    pub manifest: Option<Json<'a>>,
    /// The request deletes an order, which is given as the new object.
    pub deletes: bool,
}

impl<'a> Request<'a> {
    /// Reads a request from the JSON of the new and the old object. Its sender is empty.
    pub fn read(kind: Kind, namespace: &'a str, new: &'a str, old: Option<&'a str>) -> serde_json::Result<Self> {
        fn both<'a, T: Deserialize<'a>>(
            new: &'a str,
            old: Option<&'a str>,
            objects: impl FnOnce(T, Option<T>) -> Objects<'a>,
        ) -> serde_json::Result<Objects<'a>> {
            Ok(objects(json::read(new)?, old.map(json::read).transpose()?))
        }
        let objects = match kind {
            Kind::Service => both(new, old, Objects::Service),
            Kind::Workload(kind) => both(new, old, |new, old| Objects::Workload(kind, new, old)),
            Kind::Order(kind) => both(new, old, |new, old| Objects::Order(kind, new, old)),
            Kind::Namespace | Kind::Pod | Kind::Autoscaler | Kind::Claim | Kind::Unwatched(_) => {
                both(new, old, Objects::Other)
            }
        }?;
        Ok(Self {
            kind,
            namespace: namespace.into(),
            sender: Sender::default(),
            objects,
            new_json: Json::new(new),
            old_json: Json::new(old.unwrap_or("null")),
            manifest: None,
            deletes: false,
        })
    }

    pub fn metadata(&self) -> &Meta<'a> {
        match &self.objects {
            Objects::Service(new, _) => &new.metadata,
            Objects::Workload(_, new, _) => &new.metadata,
            Objects::Order(_, new, _) | Objects::Other(new, _) => &new.metadata,
        }
    }

    pub fn old_metadata(&self) -> Option<&Meta<'a>> {
        match &self.objects {
            Objects::Service(_, old) => old.as_ref().map(|old| &old.metadata),
            Objects::Workload(_, _, old) => old.as_ref().map(|old| &old.metadata),
            Objects::Order(_, _, old) | Objects::Other(_, old) => old.as_ref().map(|old| &old.metadata),
        }
    }
}
