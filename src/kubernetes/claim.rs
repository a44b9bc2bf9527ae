//! The view of a StatefulSet's claim template.

use serde::Deserialize;
use serde_json::Value;

use crate::json::{Lazy, Text, TextMap};

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Claim<'a> {
    pub metadata: ClaimMeta<'a>,
    pub spec: Lazy<'a, Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct ClaimMeta<'a> {
    pub name: Text<'a>,
    pub labels: Lazy<'a, TextMap<'a>>,
    pub annotations: Lazy<'a, TextMap<'a>>,
}

impl Claim<'_> {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }
}
