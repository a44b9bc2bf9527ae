//! Keeps the example on each rule's page true. `cases.rs` runs the rule's [`Case`], and this file holds each code block
//! under the page's `## Example` against it:
//!
//! | Block | It must be |
//! |---|---|
//! | `yaml` | Part of an object of the case |
//! | `diff` | Part of a live object, and of the update of that object |
//! | `yaml` that starts with `# As stored` | Part of what is stored in the end |
//! | `text` | A whole message of the case that names the rule. Only its line breaks may differ |

mod cases;

use serde_json::Value;

use self::cases::Case;
use super::yaml;
use crate::rules::{RULES, Rule};

const STORED: &str = "# As stored\n";

/// The language and the text of each code block in the page's example.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let example = page.split("\n## ").find(|section| section.starts_with("Example\n")).unwrap_or_default();
    example.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

/// Whether `whole` has every field of `part`, and the items of each list in the same order.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, part)| contains(&whole[key], part)),
        (Value::Array(items), Value::Array(parts)) => {
            let mut items = items.iter();
            parts.iter().all(|part| items.any(|item| contains(item, part)))
        }
        _ => whole == part,
    }
}

/// Whether `diff` leads from `live` to `sent`. Each marked line must be true of its own side alone.
fn is_change(diff: &str, live: &Value, sent: &Value) -> bool {
    let with_context = |is_marked: &dyn Fn(&str) -> bool| {
        let lines = diff.lines().filter(|line| line.starts_with(' ') || is_marked(line));
        yaml(&Vec::from_iter(lines.map(|line| &line[1..])).join("\n"))
    };
    [('-', live, sent), ('+', sent, live)].into_iter().all(|(mark, own, other)| {
        let mut marked = diff.lines().filter(|line| line.starts_with(mark));
        contains(own, &with_context(&|line| line.starts_with(mark)))
            && !marked.any(|one| contains(other, &with_context(&|line| line == one)))
    })
}

fn is_true(rule: &Rule, case: &Case, (language, text): (&str, &str)) -> bool {
    match language {
        "yaml" if text.starts_with(STORED) => case.stored.iter().any(|object| contains(object, &yaml(text))),
        "yaml" => case.live.iter().chain(&case.sent).any(|object| contains(object, &yaml(text))),
        "diff" => case.updates().any(|(live, sent)| is_change(text, live, sent)),
        "text" => {
            text.contains(&format!("[{}]", rule.name))
                && case.said.iter().any(|said| said.split_whitespace().eq(text.split_whitespace()))
        }
        _ => false,
    }
}

fn faults(rule: &Rule, page: &str) -> Vec<String> {
    let (case, blocks) = (cases::of(rule.name), blocks(page));
    let is_result = |(language, text): &(&str, &str)| *language == "text" || text.starts_with(STORED);
    let is_whole = blocks.iter().any(is_result) && !blocks.iter().all(is_result);
    let untrue = blocks.into_iter().filter(|block| !is_true(rule, &case, *block)).map(|block| match block {
        ("text", _) => format!("{rule:?} shows another message than its case gives:\n{}", case.said.join("\n\n")),
        (_, text) => format!("{rule:?} shows what its case does not have:\n{text}"),
    });
    untrue.chain((!is_whole).then(|| format!("{rule:?} needs an example with a manifest and its result"))).collect()
}

#[test]
fn each_page_shows_its_case_and_what_the_user_sees() {
    let faults: Vec<_> = RULES.iter().flat_map(|rule| faults(rule, rule.page)).collect();
    assert!(faults.is_empty(), "\n---\n{}\n---", faults.join("\n---\n"));
}

#[test]
fn a_page_that_differs_from_its_case_is_noticed() {
    for (name, true_part, untrue_part) in [
        ("service-address", "## Example", "## Sample"),
        ("service-address", "+  clusterIP: 10.96.0.54", "+  clusterIP: 10.96.0.55"),
        ("service-address", "or keep 10.96.0.53", "or keep it"),
        ("service-type", " kind: Service", "-kind: Service"),
        ("probe-port", "{port: http}", "{port: web}"),
        ("order-label", "ordered: \"true\"", "ordered: \"yes\""),
    ] {
        let rule = Rule::named(name).unwrap();
        assert_eq!(faults(rule, &rule.page.replace(true_part, untrue_part)).len(), 1, "{untrue_part}");
    }
}

#[test]
fn each_page_starts_with_its_name_and_a_summary_that_the_manual_lists() {
    let manual = cases::read("docs/rules.md");
    for rule in RULES {
        assert!(manual.contains(&format!("{}.md) | {} |", rule.name.replace('-', "_"), rule.summary())), "{rule:?}");
        assert!(rule.page.starts_with(&format!("# {}\n\n", rule.name)) && rule.summary().ends_with('.'), "{rule:?}");
    }
}
