//! The fields of an order's manifest that its CRD does not have. The API server drops them, so they have no effect.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::crd::{self, OrderKind};
use super::limits;
use crate::json::{self, Lazy, field_path, pointer_to_key};
use crate::text::{nearest, shortened};

/// The schemas of the namespaced and the cluster-wide order, as JSON.
static SCHEMAS: LazyLock<[Value; 2]> = LazyLock::new(|| {
    let [namespaced, cluster_wide, _] = crd::definitions();
    [namespaced, cluster_wide].map(|it| serde_json::json!(it.spec.versions[0].schema)["openAPIV3Schema"].take())
});

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnknownField {
    pub pointer: String,
    /// The path of the field that was probably meant.
    pub meant: Option<String>,
}

/// The first few unknown fields in the JSON of an order. Its metadata and status are not looked at.
pub(crate) fn unknown_fields(kind: OrderKind, manifest: &str) -> Vec<UnknownField> {
    let schema = &SCHEMAS[usize::from(kind == OrderKind::ClusterWide)];
    let fields: BTreeMap<String, Lazy<'_, Value>> = json::read(manifest).unwrap_or_default();
    let written =
        fields.into_iter().filter(|(name, _)| !["apiVersion", "kind", "metadata", "status"].contains(&&**name));
    let read = |value: Lazy<'_, Value>| limits::check_size(value.text()).ok().and_then(|()| value.get());
    let object = written.map(|(name, value)| (name, read(value).unwrap_or_default())).collect();
    let mut search = Search { root: schema, found: Vec::new() };
    search.visit(&Value::Object(object), schema, "");
    search.found
}

struct Search<'s> {
    root: &'s Value,
    found: Vec<UnknownField>,
}

impl Search<'_> {
    fn visit(&mut self, value: &Value, schema: &Value, pointer: &str) {
        for (index, item) in value.as_array().filter(|_| schema["items"].is_object()).into_iter().flatten().enumerate()
        {
            self.visit(item, &schema["items"], &format!("{pointer}/{index}"));
        }
        let Some((fields, known)) = value.as_object().zip(schema["properties"].as_object()) else { return };
        for (name, field) in fields {
            let at = |name: &str| pointer_to_key(pointer, &shortened(name, limits::FAULT_LENGTH));
            match known.get(name) {
                Some(schema) => self.visit(field, schema, &at(name)),
                None if self.found.len() < limits::FAULTS => {
                    // A right name in the wrong place is a slip of the indentation.
                    let misplaced = path_to(name, &self.root["properties"]["spec"], "spec");
                    let misspelt = || nearest(name, known.keys().map(String::as_str)).map(|it| field_path(&at(it)));
                    self.found.push(UnknownField { pointer: at(name), meant: misplaced.or_else(misspelt) });
                }
                None => return,
            }
        }
    }
}

/// The path of a field called `name` in `schema`, which is at `path`.
fn path_to(name: &str, schema: &Value, path: &str) -> Option<String> {
    if schema["items"].is_object() {
        return path_to(name, &schema["items"], &format!("{path}[]"));
    }
    let known = schema["properties"].as_object()?;
    let own = known.contains_key(name).then(|| format!("{path}.{name}"));
    // The last first, so that `selector` comes before `namespaceSelector`.
    own.or_else(|| known.iter().rev().find_map(|(field, schema)| path_to(name, schema, &format!("{path}.{field}"))))
}
