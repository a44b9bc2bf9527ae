//! A JSON document as the lines that a list of its fields can hold.

use std::collections::BTreeSet;

use serde_json::Value;

/// Each field's path, such as `.findings[].rule`, and each scalar, such as `.findings[].rule=selector`.
pub(crate) fn fields(document: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    collect("", document, &mut lines);
    lines
}

fn collect(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                collect(&path, value, lines);
                lines.insert(path);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect(&format!("{path}[]"), item, lines)),
        Value::String(text) => lines.extend([format!("{path}={text}")]),
        scalar => lines.extend([format!("{path}={scalar}")]),
    }
}
