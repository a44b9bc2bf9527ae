//! The cases that the cluster tests replay on a real API server, with no cluster.

use std::collections::BTreeMap;
use std::fs;

use super::{among, example, read, upgrade};

#[test]
fn immutable_cases_give_their_outcome() {
    let mut checked = 0;
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/immutable")).unwrap().flatten() {
        let text = fs::read_to_string(file.path()).unwrap();
        let Some((old, new)) = text.split_once("\n---\n") else { continue };
        let expected = match text.lines().next().unwrap().strip_prefix("# Expect: ").unwrap() {
            "allow" => (0, "admitted", text.contains("LEAVE and warn")),
            "repair" => (0, "repaired", true),
            "deny" => (1, "denied", true),
            _ => continue,
        };
        let run = upgrade(old, new);
        let report = run.json();
        let outcome = (run.code, report["objects"][0]["verdict"].as_str().unwrap(), !run.findings().is_empty());
        assert_eq!(outcome, expected, "{:?}: {}", file.file_name(), run.stdout);
        assert!(!run.stdout.contains("214748364"), "a stand-in port shows: {}", run.stdout);
        checked += 1;
    }
    assert!(checked >= 80, "only {checked} cases");
}

#[test]
fn rule_cases_give_their_outcome() {
    let mut checked = 0;
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/rules")).unwrap().flatten() {
        let text = fs::read_to_string(file.path()).unwrap();
        let Some(expected) = text.lines().next().unwrap().strip_prefix("# Expect: ") else { continue };
        let mut documents: Vec<_> = text.split("\n---\n").collect();
        let new = documents.pop().unwrap();
        let identity = |document: &str| {
            ["kind: ", "  name: "].map(|key| document.lines().find(|line| line.starts_with(key)).map(str::to_owned))
        };
        let latest: BTreeMap<_, _> = documents.into_iter().map(|document| (identity(document), document)).collect();
        let run = match Vec::from_iter(latest.into_values()).join("\n---\n") {
            old if old.is_empty() => among(&[("new.yaml", new)], "check new.yaml --output json"),
            old => upgrade(&old, new),
        };
        let outcome = match run.json()["objects"][0]["verdict"].as_str().unwrap() {
            "denied" => "deny",
            "repaired" | "held" => "repair",
            _ if run.findings().is_empty() => "allow",
            _ => "warn",
        };
        assert_eq!(
            outcome,
            expected.replace("hint", "warn").replace("refused", "deny"),
            "{:?}: {}",
            file.file_name(),
            run.stdout
        );
        checked += 1;
    }
    assert!(checked >= 20, "only {checked} cases");
}

#[test]
fn an_order_keeps_its_empty_lists_and_loses_its_nulls() {
    let order = read("tests/cases/rules/order-spec.yaml").replace("componentLabel: component", "componentLabel:");
    let report = among(&[("new.yaml", &order)], "check new.yaml --output json").json();
    let pointers: Vec<_> = report["findings"].as_array().unwrap().iter().map(|finding| &finding["pointer"]).collect();
    assert!(pointers.contains(&&"/spec/stages/2/components".into()), "{pointers:?}");
}

#[test]
fn a_pin_of_an_unknown_allocation_is_a_warning() {
    let (pinned, unpinned) = example("elasticsearch");
    let service = |release: &str| release.split("---\n").next().unwrap().to_owned();
    let run = upgrade(&service(&unpinned), &service(&pinned));
    assert_eq!((run.code, run.findings()), (0, vec!["warned unknown-allocation search".into()]));

    let skip = "\nmetadata:\n  annotations: {rollguard.dev/skip: unknown-allocation}\n";
    let run = upgrade(&service(&unpinned), &service(&pinned).replacen("\nmetadata:\n", skip, 1));
    assert_eq!((run.code, run.findings()), (0, vec![]));
}
