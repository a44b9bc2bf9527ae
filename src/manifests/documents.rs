//! Splits a file into documents, leaving out what Helm prints around them.

use std::ops::Range;

use serde::de::IgnoredAny;

/// How the lines begin that Helm prints before the first document, on either output stream.
const HELM_PREAMBLE: [&str; 12] = [
    "NAME: ",
    "Release \"",
    "Pulled: ",
    "Digest: ",
    "WARNING: ",
    "level=",
    "Hang tight ",
    "Getting updates ",
    "Saving ",
    "Downloading ",
    "Deleting outdated charts",
    "HOOKS:",
];

/// The byte range of each document. As in kubectl, each is parsed on its own, so an anchor
/// reaches no further than its document.
pub(super) fn split(text: &str) -> Vec<Range<usize>> {
    json_values(text).unwrap_or_else(|| yaml_documents(text))
}

/// JSON values may follow each other with nothing between them, as `jq` prints them.
fn json_values(text: &str) -> Option<Vec<Range<usize>>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut values = Vec::new();
    let mut end = 0;
    while let Some(value) = stream.next() {
        value.ok()?;
        let start = text.len() - text[end..].trim_start().len();
        end = stream.byte_offset();
        values.push(start..end);
    }
    Some(values)
}

fn yaml_documents(text: &str) -> Vec<Range<usize>> {
    let mut documents = Vec::new();
    let (mut start, mut end) = (0, 0);
    let mut in_helm_report = false;
    for line in text.split_inclusive('\n') {
        if starts_document(line) || (in_helm_report && line.trim_end() == "MANIFEST:") {
            if start == 0 && is_helm_preamble(&text[..end]) {
                in_helm_report = true;
            } else {
                documents.push(start..end);
            }
            start = end + if line.starts_with("---") { "---".len() } else { line.len() };
        } else if in_helm_report && line.trim_end() == "NOTES:" {
            break;
        } else if line.starts_with("%YAML ") && start == end {
            start += line.len();
        }
        end += line.len();
    }
    documents.push(start..end);
    documents
}

fn starts_document(line: &str) -> bool {
    line.strip_prefix("---")
        .is_some_and(|rest| rest.chars().next().is_none_or(|next| next == '#' || next.is_whitespace()))
}

fn is_helm_preamble(text: &str) -> bool {
    let from_helm = |line: &str| {
        let logged = line.split_once(".go:").is_some_and(|(file, _)| !file.contains(' '));
        logged || HELM_PREAMBLE.iter().any(|start| line.starts_with(start))
    };
    // `--debug` prints the chart's values, which may have keys of any name.
    let before_values = text.split("USER-SUPPLIED VALUES:").next().unwrap_or(text);
    before_values.lines().any(from_helm) && !before_values.lines().any(|line| line.starts_with("kind:"))
}
