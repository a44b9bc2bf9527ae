//! Prints a draft. It is written by hand because a serializer writes no comments.

use serde_json::Value;

use super::draft::Draft;
use crate::api::crd::{OrderKind, UpgradeOrderSpec};
use crate::text::{printable_json, shortened};

const WIDTH: usize = 118;
/// How many workloads are named for one reason to leave them out.
const NAMED: usize = 20;
/// The fields that are printed even when they have their default, in this order. Any other follows if it has not.
const FIELDS: [&str; 6] = ["selector", "instanceLabel", "componentLabel", "stages", "whenEarly", "clientsWait"];
/// The keys that lead an object. The rest follow by the alphabet.
const LEADING: [&str; 2] = ["matchLabels", "image"];

/// `spec` is the draft's spec as JSON.
pub(super) fn write(draft: &Draft, spec: &Value) -> String {
    let order = OrderKind::Namespaced.resource();
    let mut out = header(draft);
    out += &format!("apiVersion: {}\nkind: {}\n", order.api_version, order.kind);
    out += &format!("metadata:\n  name: {}\n", scalar(&draft.name));
    out.extend(draft.namespace.iter().map(|name| format!("  namespace: {}\n", scalar(name))));
    out += "spec:\n";

    let bare: UpgradeOrderSpec =
        serde_json::from_str(r#"{"selector": {}, "stages": []}"#).expect("the rest is optional");
    let defaults = serde_json::to_value(bare).expect("a spec is JSON");
    let others = entries(spec).map(|(key, _)| key).filter(|key| !FIELDS.contains(key));
    let others = others.filter(|key| spec[key] != defaults[key] || draft.notes.contains_key(key));
    for field in FIELDS.into_iter().chain(others) {
        out.extend(draft.notes.get(field).map(|note| comment("  # ", "  # ", note)));
        match (field, &spec[field]) {
            ("stages", Value::Array(stages)) => {
                out += "  stages:\n";
                for (stage, note) in stages.iter().zip(&draft.stage_notes) {
                    let lines = Vec::from_iter(entries(stage).map(|(key, value)| format!("{key}: {}", flow(value))));
                    out += &format!("    - {} # {}\n", lines[0], plain(note));
                    out.extend(lines[1..].iter().map(|line| format!("      {line}\n")));
                }
            }
            ("versions", versions) => {
                let mut stated = versions.as_object().cloned().unwrap_or_default();
                stated.retain(|key, value| key == "coupling" || *value != defaults[field][key]);
                block(&mut out, 1, field, &stated.into());
            }
            // A flag that is off is left out of the JSON.
            (_, Value::Null) => block(&mut out, 1, field, &false.into()),
            (_, value) => block(&mut out, 1, field, value),
        }
    }
    out
}

fn header(draft: &Draft) -> String {
    let mut paragraphs = Vec::from_iter(draft.header.iter().map(|text| comment("# ", "# ", text)));
    if !draft.left_out.is_empty() {
        let reasons = draft.left_out.iter().map(|(reason, workloads)| {
            let mut names = workloads[..workloads.len().min(NAMED)].join(", ");
            if workloads.len() > NAMED {
                names += &format!(" and {} more", workloads.len() - NAMED);
            }
            comment("# - ", "#   ", &format!("{reason}: {names}"))
        });
        paragraphs.push(format!("# Left out, and so not ordered:\n{}", String::from_iter(reasons)));
    }
    if !draft.others.is_empty() {
        let flags = String::from_iter(draft.others.iter().map(|flag| format!("#   {}\n", plain(flag))));
        paragraphs
            .push(format!("# For an order of another application among them, run the command again with:\n{flags}"));
    }
    paragraphs.join("#\n")
}

/// `text` as wrapped comment lines. The first starts with `first`, and the others with `next`.
fn comment(first: &str, next: &str, text: &str) -> String {
    let mut lines = vec![first.to_owned()];
    for word in plain(text).split(' ').map(|word| shortened(word, 320)) {
        match lines.last_mut() {
            Some(line) if line == first => *line += &word,
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("{next}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// `text` in printable ASCII. YAML has line breaks beyond `\n`, and characters that it refuses even in a comment.
fn plain(text: &str) -> String {
    text.chars().map(|c| if matches!(c, ' '..='~') { c.to_string() } else { c.escape_default().to_string() }).collect()
}

fn block(out: &mut String, depth: usize, key: &str, value: &Value) {
    let (indent, key) = ("  ".repeat(depth), scalar(key));
    match value {
        Value::Object(fields) if fields.is_empty() => {}
        Value::Object(_) => {
            *out += &format!("{indent}{key}:\n");
            entries(value).for_each(|(key, value)| block(out, depth + 1, key, value));
        }
        Value::Array(items) => {
            *out += &format!("{indent}{key}:\n");
            out.extend(items.iter().map(|item| format!("{indent}  - {}\n", flow(item))));
        }
        _ => *out += &format!("{indent}{key}: {}\n", flow(value)),
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::Object(_) => {
            let fields = entries(value).map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        _ => value.to_string(),
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let mut entries = Vec::from_iter(object.as_object().into_iter().flatten().map(|(key, value)| (&**key, value)));
    entries.sort_by_key(|(key, _)| (!LEADING.contains(key), *key));
    entries.into_iter()
}

/// `text` as a YAML string. It is quoted unless every version of YAML reads it as one, which `on` and `1.0` are not.
pub(super) fn scalar(text: &str) -> String {
    const OTHER_TYPES: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._/-".contains(c))
        && !OTHER_TYPES.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { text.into() } else { printable_json(&Value::from(text).to_string()).into_owned() }
}
