//! `rollguard check`, `audit` and `init`, held against what real clusters do.

mod audit;
mod check;
mod helm_plugin;
mod init;
mod nowhere;
mod refusals;

use std::fs;

use serde_json::Value;

use crate::harness::{Output, repo_path};

fn read(path: &str) -> String {
    fs::read_to_string(repo_path(path)).unwrap()
}

/// The findings of a JSON report.
#[track_caller]
fn findings(output: &Output) -> Vec<Value> {
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output}"));
    report["findings"].as_array().unwrap().clone()
}

fn text<'v>(object: &'v Value, field: &str) -> &'v str {
    object[field].as_str().unwrap()
}
