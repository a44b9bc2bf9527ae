//! The alert rules and the dashboard, against promtool and against what pods serve.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{replicas, tool};
use crate::harness::{Cmd, Namespace, assert_mentions, repo_path};

fn read(path: &str) -> String {
    fs::read_to_string(repo_path(path)).unwrap()
}

fn alerts() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read("charts/rollguard/files/alerts.yaml")).unwrap();
    file["groups"][0]["rules"].as_array().unwrap().clone()
}

/// Every query of the alerts and the dashboard.
fn queries() -> Vec<String> {
    let dashboard = read("charts/rollguard/files/dashboard.json");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let query =
        |owner: &Value| owner["expr"].as_str().unwrap().replace("$__rate_interval", "5m").replace("$__range", "1d");
    targets.chain(&alerts()).map(query).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The labels that a query groups or filters by, but for those that Prometheus adds.
fn labels(query: &str) -> BTreeSet<&str> {
    let lists = query.split(" by (").skip(1);
    let grouped = lists.flat_map(|rest| words(rest.split(')').next().unwrap()));
    let selectors = query.split('{').skip(1);
    let matchers = selectors.flat_map(|rest| rest.split('}').next().unwrap().split(','));
    let filtered = matchers.filter_map(|matcher| words(matcher).next());
    grouped.chain(filtered).filter(|&label| label != "job").collect()
}

/// Call this while an upgrade is stalled, so that every metric has a sample.
pub(super) fn assert_uses_only_what_is_served(home: &Namespace) {
    let Some(promtool) = tool("promtool", "promtool") else {
        return;
    };
    let mut served = String::new();
    for pod in replicas(home) {
        let address = pod["status"]["podIP"].as_str().unwrap();
        let url = format!("http://{address}:8080/metrics");
        let text = home.cluster.http_get(&url).unwrap();
        Cmd::new(&promtool).words("check metrics").stdin(&text).ok();
        served += &text;
    }
    for query in queries() {
        let metric = words(&query).find(|word| word.starts_with("rollguard_"));
        let sample = served.lines().find(|line| line.split(['{', ' ']).next() == metric);
        let sample = sample.unwrap_or_else(|| panic!("nothing is served for {query}:\n{served}"));
        let has: BTreeSet<_> = words(sample).collect();
        assert!(labels(&query).is_subset(&has), "{query}\n{sample}");
    }
    let manual = read("docs/monitoring.md");
    for line in served.lines() {
        if let Some(declared) = line.strip_prefix("# TYPE rollguard_") {
            let name = words(declared).next().unwrap();
            assert_mentions(&manual, &[&format!("| `{name}` |")]);
        }
    }
}

#[test]
fn each_alert_fires_on_its_fault_and_none_on_a_healthy_install() {
    let Some(promtool) = tool("promtool", "promtool") else {
        return;
    };
    let cases = "tests/cluster/install/alerts.test.yaml";
    let promtool = Cmd::new(promtool).words("test rules");
    promtool.arg(repo_path(cases)).ok();
    let (cases, manual) = (read(cases), read("docs/monitoring.md"));
    for alert in alerts() {
        let name = alert["alert"].as_str().unwrap();
        assert_mentions(&cases, &[name]);
        assert_mentions(&manual, &[name]);
    }
}

#[test]
fn every_query_parses() {
    let Some(promtool) = tool("promtool", "promtool") else {
        return;
    };
    let rule = |(index, query)| json!({"record": format!("query:{index}"), "expr": query});
    let rules: Vec<_> = queries().into_iter().enumerate().map(rule).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    let groups = json!({"groups": [{"name": "queries", "rules": rules}]});
    fs::write(&file, groups.to_string()).unwrap();
    Cmd::new(promtool).words("check rules").arg(file.path()).ok();
}

#[test]
fn the_namespace_panel_counts_the_first_finding_of_a_series() {
    let Some(promtool) = tool("promtool", "promtool") else {
        return;
    };
    let query = queries().into_iter().find(|query| query.contains("namespace_findings")).unwrap();
    let series = |name, values| json!({"series": format!("rollguard_namespace_findings_total{{job='a', object_namespace='{name}'}}"), "values": values});
    let sample = |name, value| json!({"labels": format!("{{object_namespace='{name}'}}"), "value": value});
    let test = json!({"tests": [{
        "interval": "1h",
        "input_series": [series("new", "_x40 1x10"), series("old", "5x40 8x10"), series("idle", "5x50")],
        "promql_expr_test": [
            {"expr": query.replace("$job", "a"), "eval_time": "48h", "exp_samples": [sample("new", 1), sample("old", 3)]},
        ],
    }]});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, test.to_string()).unwrap();
    Cmd::new(promtool).words("test rules").arg(file.path()).ok();
}
