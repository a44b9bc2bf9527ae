//! A StatefulSet's claim templates, paired by name across an update.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::Workload;
use crate::rules::Change;

pub(super) const POINTER: &str = "/spec/volumeClaimTemplates";
/// It picks the storage class, so it is no mere metadata.
pub(super) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

pub(super) struct Claims<'c> {
    pub new: &'c [Value],
    pub old: &'c [Value],
}

pub(super) struct Pair<'c> {
    pub name: &'c str,
    /// Its place in the new list.
    pub index: usize,
    pub new: &'c Value,
    pub old: &'c Value,
}

impl<'c> Claims<'c> {
    /// `None` when they are unchanged, or when a name repeats and pairing would be a guess.
    pub fn changed(change: &Change<'c, Workload<'_>>) -> Option<Self> {
        let (new, old) = (&change.new.spec, &change.old?.spec);
        if new.volume_claim_templates == old.volume_claim_templates {
            return None;
        }
        let claims = Self { new: new.claims()?, old: old.claims()? };
        [claims.new, claims.old].iter().all(|list| by_name(list).len() == list.len()).then_some(claims)
    }

    /// In the old list's order.
    pub fn pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        let places = by_name(self.new);
        self.old.iter().filter_map(move |old| {
            let index = *places.get(name(old))?;
            Some(Pair { name: name(old), index, new: &self.new[index], old })
        })
    }
}

impl Pair<'_> {
    pub fn pointer(&self, field: &str) -> String {
        format!("{POINTER}/{}{field}", self.index)
    }
}

pub(super) fn name(claim: &Value) -> &str {
    claim["metadata"]["name"].as_str().unwrap_or_default()
}

pub(super) fn by_name(claims: &[Value]) -> HashMap<&str, usize> {
    claims.iter().enumerate().map(|(index, claim)| (name(claim), index)).collect()
}

/// A value for a message.
pub(super) fn shown(value: Option<&Value>) -> String {
    let text = match value {
        None | Some(Value::Null) => return "unset".into(),
        Some(Value::String(text)) if !text.is_empty() => text.clone(),
        Some(other) => other.to_string(),
    };
    crate::model::prose::shortened(&text, 80).into_owned()
}
