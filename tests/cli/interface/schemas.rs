//! The fields of the CRDs, and the chart's values.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::fields;
use super::lists::assert_kept;
use super::rollguard;
use crate::check::read;

/// Each field that `schema` declares under `path`, and each value that it enumerates, spelled as `fields` does.
fn declared(path: &str, schema: &Value, root: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        lines.extend(declared(&path, field, root));
        lines.insert(path);
    }
    for value in schema["enum"].as_array().into_iter().flatten() {
        lines.insert(format!("{path}={}", value.as_str().map_or_else(|| value.to_string(), String::from)));
    }
    if let Some(items) = schema.get("items") {
        lines.extend(declared(&format!("{path}[]"), items, root));
    }
    let target = schema["$ref"].as_str().map(|target| root.pointer(target.trim_start_matches('#')).unwrap());
    let branches = ["then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
    let parts = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    lines.extend(target.into_iter().chain(branches).chain(parts).flat_map(|part| declared(path, part, root)));
    lines
}

/// The lines of both kinds, each after its kind and version.
fn served(definitions: &str) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for definition in serde_saphyr::from_multiple::<Value>(definitions).unwrap() {
        let spec = &definition["spec"];
        for version in spec["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
            let [kind, name] = [&spec["names"]["kind"], &version["name"]].map(|text| text.as_str().unwrap());
            let schema = &version["schema"]["openAPIV3Schema"];
            let all = declared("", schema, schema).into_iter();
            lines.extend(all.map(|line| format!("{kind}/{name} {line}")));
            lines.extend(fields(spec).iter().map(|line| format!("{kind} {line}")));
        }
    }
    lines
}

#[test]
fn the_fields_of_the_printed_crds_are_kept() {
    let today = served(&rollguard("crds").stdout);
    assert_kept("crds", |line| today.contains(line));
}

#[test]
fn the_charts_values_are_kept() {
    let today = fields(&serde_saphyr::from_str(&read("charts/rollguard/values.yaml")).unwrap());
    assert_kept("chart-values", |line| today.contains(line));
}

#[test]
fn the_charts_schema_admits_what_it_did() {
    let schema = serde_json::from_str(&read("charts/rollguard/values.schema.json")).unwrap();
    let today = declared("", &schema, &schema);
    assert_kept("chart-schema", |line| today.contains(line));
}
