//! Findings as SARIF 2.1.0, for code scanning and editors.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path};

use serde_json::{Value, json};

use super::finding::Finding;
use super::write_json;
use crate::rules::Rule;

pub(super) fn write(out: &mut dyn Write, findings: &[Finding<'_>]) -> io::Result<()> {
    let rules = findings.iter().filter_map(|finding| finding.rule);
    let rules: BTreeMap<_, _> = rules.map(|rule| (rule.name, rule)).collect();
    let rules: Vec<_> = rules.into_values().map(descriptor).collect();
    let run = json!({
        "tool": {"driver": {"name": "rollguard", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": findings.iter().map(result).collect::<Value>(),
    });
    write_json(out, &json!({"version": "2.1.0", "runs": [run]}))
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.summary()},
        "help": {"text": rule.page, "markdown": rule.page},
    })
}

fn result(finding: &Finding<'_>) -> Value {
    let Finding { subject, message, way_out, .. } = finding;
    let qualified_name = format!("{}/{subject}", subject.namespace);
    let qualified_name = qualified_name.trim_start_matches('/');
    let mut place = json!({"logicalLocations": [{"fullyQualifiedName": qualified_name, "kind": "resource"}]});
    match &finding.location {
        Some(location) if is_stream(location.file) => {}
        Some(location) => {
            place["physicalLocation"] = json!({
                "artifactLocation": {"uri": uri(location.file)},
                "region": {"startLine": location.line, "startColumn": location.column, "endColumn": location.end_column},
            })
        }
        // An object of a cluster has no file, but code scanning shows only results that name one.
        None => place["physicalLocation"] = json!({"artifactLocation": {"uri": uri(qualified_name)}}),
    }
    json!({
        "ruleId": finding.rule_name,
        "level": finding.outcome.severity(),
        "message": {"text": as_plain_text(&format!("{subject}: {message}; {way_out}"))},
        "locations": [place],
        "properties": {"outcome": finding.outcome, "pointer": finding.pointer},
    })
}

/// A SARIF viewer reads `[text](target)` in a message as a link, and `{0}` as a placeholder.
fn as_plain_text(message: &str) -> String {
    message.replace("](", "] (").replace('{', "{{").replace('}', "}}")
}

/// Whether `file` is `<stdin>`, Helm's `<manifest>` or the like, or a shell's `<(...)`, which a viewer cannot open.
fn is_stream(file: &str) -> bool {
    (file.starts_with('<') && file.ends_with('>'))
        || ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|at| Path::new(file).starts_with(at))
}

fn uri(file: &str) -> String {
    let path = file.replace(MAIN_SEPARATOR, "/");
    let encode = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = path.trim_start_matches("./").bytes().map(encode).collect();
    if Path::new(file).is_absolute() { format!("file:///{}", encoded.trim_start_matches('/')) } else { encoded }
}
