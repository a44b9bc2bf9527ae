//! A check's findings as SARIF 2.1.0, for code scanning and editors.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path};

use serde_json::{Value, json};

use super::finding::Finding;
use super::{CheckReport, write_json};
use crate::rules::{Rule, glossary};

impl CheckReport<'_> {
    pub fn write_sarif(&self, out: &mut dyn Write) -> io::Result<()> {
        let rules: BTreeSet<_> = self.findings.iter().map(|finding| finding.rule.as_str()).collect();
        let rules: Vec<_> = rules.into_iter().map(descriptor).collect();
        let run = json!({
            "tool": {"driver": {"name": "rollguard", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": self.findings.iter().map(result).collect::<Value>(),
        });
        write_json(out, &json!({"version": "2.1.0", "runs": [run]}))
    }
}

fn descriptor(name: &str) -> Value {
    match Rule::named(name) {
        Some(rule) => json!({
            "id": name,
            "shortDescription": {"text": rule.summary()},
            "help": {"text": rule.page, "markdown": rule.page},
        }),
        None => json!({"id": name, "shortDescription": {"text": glossary::meaning(name).unwrap_or(name)}}),
    }
}

fn result(finding: &Finding<'_>) -> Value {
    let Finding { subject, message, way_out, .. } = finding;
    let qualified_name = format!("{}/{subject}", subject.namespace);
    let locations = finding.location.iter().map(|location| {
        json!({
            "physicalLocation": {
                "artifactLocation": {"uri": uri(location.file)},
                "region": {"startLine": location.line, "startColumn": location.column, "endColumn": location.end_column},
            },
            "logicalLocations": [{"fullyQualifiedName": qualified_name.trim_start_matches('/'), "kind": "resource"}],
        })
    });
    json!({
        "ruleId": finding.rule,
        "level": finding.outcome.severity(),
        "message": {"text": as_plain_text(&format!("{subject}: {message}; {way_out}"))},
        "locations": locations.collect::<Value>(),
        "properties": {"outcome": finding.outcome, "pointer": finding.pointer},
    })
}

/// A SARIF viewer reads `[text](target)` in a message as a link, and `{0}` as a placeholder.
fn as_plain_text(message: &str) -> String {
    message.replace("](", "] (").replace('{', "{{").replace('}', "}}")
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
