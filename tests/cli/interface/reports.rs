//! The fields of `check`'s reports, and the words that they choose from.

use std::collections::BTreeSet;

use super::fields::fields;
use super::lists::assert_kept;
use super::rollguard;

/// Some outcomes exist only in warn mode.
fn reported(format: &str) -> BTreeSet<String> {
    let check = |flags| rollguard(&format!("check --old old.yaml new.yaml --output {format} {flags}")).json();
    ["", "--config warn.yaml"].into_iter().flat_map(|flags| fields(&check(flags))).collect()
}

#[test]
fn the_fields_of_json_are_kept() {
    let today = reported("json");
    assert_kept("check-json", |line| today.contains(line));
}

#[test]
fn the_fields_of_sarif_are_kept() {
    let today = reported("sarif");
    assert_kept("check-sarif", |line| today.contains(line));
}
