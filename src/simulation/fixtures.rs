//! Every case under `tests/cases`, with a snapshot of what its sender reads.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use super::sim::{Answer, Sim};
use crate::api::remedy::Remedy;
use crate::rules::Rule;

/// What the API server allocates on create.
pub fn allocate(service: &mut Value) {
    let spec = &mut service["spec"];
    let (kind, is_local) =
        (spec["type"].as_str().unwrap_or("ClusterIP").to_owned(), spec["externalTrafficPolicy"] == "Local");
    let is_dual = spec["ipFamilyPolicy"].as_str().is_some_and(|policy| policy.ends_with("DualStack"));
    let fill =
        |field: &mut Value, value: Value| *field = if field.is_null() || *field == "" { value } else { field.take() };
    fill(&mut spec["clusterIP"], "10.96.0.9".into());
    let addresses = [spec["clusterIP"].clone(), "fd00::9".into()];
    fill(&mut spec["clusterIPs"], json!(addresses[..=usize::from(is_dual)]));
    fill(&mut spec["ipFamilies"], json!(["IPv4", "IPv6"][..=usize::from(is_dual)]));
    if kind == "LoadBalancer" && is_local {
        fill(&mut spec["healthCheckNodePort"], 31999.into());
    }
    if kind != "ClusterIP" && spec["allocateLoadBalancerNodePorts"] != false {
        for (port, number) in spec["ports"].as_array_mut().unwrap().iter_mut().zip(31000..) {
            fill(&mut port["nodePort"], number.into());
        }
    }
}

/// Sends each document in turn, and returns the answer to the last.
fn replay(text: &str) -> Answer {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    let last = documents.pop().unwrap();
    let mut sim = Sim::new();
    for mut document in documents {
        if document["kind"] == "Service" {
            allocate(&mut document);
        }
        assert_eq!(sim.send(document).denial, None);
    }
    sim.send(last)
}

fn cases(folder: &str) -> Vec<(String, String)> {
    let files = std::fs::read_dir(format!("{}/tests/cases/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap().flatten();
    let mut cases: Vec<_> = files
        .filter_map(|file| {
            Some((
                file.file_name().to_str()?.strip_suffix(".yaml")?.to_owned(),
                std::fs::read_to_string(file.path()).unwrap(),
            ))
        })
        .collect();
    cases.sort();
    cases
}

#[test]
fn every_case_has_its_outcome_and_every_rule_a_case() {
    let mut covered = BTreeSet::new();
    for folder in ["immutable", "rules"] {
        let mut transcript = String::new();
        for (name, text) in cases(folder) {
            let answer = replay(&text);
            match text.lines().next().unwrap().strip_prefix("# Expect: ").unwrap() {
                "deny" => assert!(answer.denial.is_some(), "{name}: {answer:#?}"),
                "repair" => assert!(
                    answer.denial.is_none() && !answer.patch.is_empty() && !answer.warnings.is_empty(),
                    "{name}: {answer:#?}"
                ),
                "warn" | "refused" => assert!(
                    answer.denial.is_none() && answer.patch.is_empty() && !answer.warnings.is_empty(),
                    "{name}: {answer:#?}"
                ),
                "hint" => answer.hints(""),
                _ if folder == "rules" => answer.passes(),
                _ => assert!(answer.denial.is_none(), "{name}: {answer:#?}"),
            }
            writeln!(transcript, "{name}").unwrap();
            let patch = answer.patch.iter().map(|step| {
                format!(
                    "{} {} {}",
                    step["op"].as_str().unwrap(),
                    step["path"].as_str().unwrap(),
                    step.get("value").map(Value::to_string).unwrap_or_default()
                )
            });
            let said = answer
                .denial
                .iter()
                .map(|text| format!("denied: {text}"))
                .chain(answer.warnings.iter().map(|text| format!("warning: {text}")))
                .chain(answer.hints.iter().map(|text| format!("hint: {text}")));
            said.chain(patch).for_each(|line| writeln!(transcript, "  {}", line.trim_end()).unwrap());
            covered.extend(answer.rules);
        }
        insta::assert_snapshot!(folder, transcript);
    }
    // These need a server's version or a rollout's history, and have tests of their own.
    covered.extend(["revision-history", "upgrade-recreate", "upgrade-orphans", "order-release"]);
    // So do these, which need pods or a patch.
    covered.extend(["stuck-pod", "service-endpoints", "merge-leftovers", "lost-ports"]);
    // And these, which are off by default.
    covered.extend(Remedy::ALL.map(Remedy::name).into_iter().chain(["remedy-request", "remedy-brake"]));
    assert_eq!(covered, Rule::of_admission().map(|rule| rule.name).collect());
}

#[test]
fn the_history_limit_is_kept_only_where_the_server_freezes_it() {
    for (version, kept) in [(Some((1, 32)), 3), (Some((1, 33)), 5), (None, 5)] {
        let mut sim = Sim::new();
        sim.cluster.server_version = version;
        sim.send(super::with(super::app("StatefulSet", "{}"), "spec: {revisionHistoryLimit: 3}")).passes();
        let answer = sim.merge("app", "spec: {revisionHistoryLimit: 5}");
        assert_eq!(
            (&sim.get("app")["spec"]["revisionHistoryLimit"], answer.warnings.len()),
            (&json!(kept), usize::from(kept == 3))
        );
    }
}

#[test]
fn a_repair_stays_listed_until_a_manifest_no_longer_needs_it() {
    let set = |label| {
        super::with(
            super::app("StatefulSet", "{}"),
            &format!("spec: {{volumeClaimTemplates: [{{metadata: {{name: data, labels: {{tier: {label}}}}}}}]}}"),
        )
    };
    let listed = |sim: &Sim| sim.get("app")["metadata"]["annotations"]["rollguard.dev/repaired"].take();
    let mut sim = Sim::new();
    sim.send(set("a")).passes();
    sim.send(set("b")).warns("tier a (sent b)");
    sim.merge("app", "spec: {replicas: 3}").passes();
    assert_eq!(listed(&sim), "claim-metadata");
    sim.merge("app", "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}}").passes();
    assert_eq!(listed(&sim), Value::Null);
}

#[test]
fn a_value_that_a_patch_carries_over_is_no_leftover() {
    let balancer = "{kind: Service, metadata: {name: s}, spec: {type: LoadBalancer, loadBalancerClass: a, clusterIP: 10.0.0.1, externalTrafficPolicy: Local, healthCheckNodePort: 30001, ports: [{port: 80, nodePort: 30002}]}}";
    for change in ["{type: NodePort}", "{type: ExternalName}", "{externalTrafficPolicy: Cluster}"] {
        let mut sim = Sim::new();
        sim.put(super::yaml(balancer));
        let answer = sim.send(super::with(
            super::yaml(balancer),
            &format!("{{metadata: {{creationTimestamp: '2030-01-01T00:00:00Z'}}, spec: {change}}}"),
        ));
        assert!(answer.rules.is_empty(), "{change}: {answer:?}");
    }
}

fn service(spec: &str) -> Value {
    super::yaml(&format!("{{kind: Service, metadata: {{name: s}}, spec: {{{spec}}}}}"))
}

#[test]
fn only_what_a_service_once_had_is_a_leftover() {
    let with_class = || service("type: NodePort, loadBalancerClass: a");
    let mut sim = Sim::new();
    sim.put(service("type: NodePort"));
    assert!(sim.send(with_class()).rules.is_empty());
    sim.put(service("type: LoadBalancer, loadBalancerClass: a"));
    for _ in 0..2 {
        sim.send(with_class()).warns("dropped spec.loadBalancerClass");
    }

    sim.put(service("clusterIP: 10.0.0.1, ipFamilyPolicy: SingleStack"));
    sim.send(service("type: ExternalName, ipFamilyPolicy: SingleStack")).warns("spec.ipFamilyPolicy does not fit");
}

#[test]
fn a_patch_that_asks_a_headless_service_for_an_address_is_warned() {
    let mut sim = Sim::new();
    sim.put(service("clusterIP: None, clusterIPs: [None]"));
    sim.send(service("clusterIPs: [None]")).passes();
    let patched = super::with(service("clusterIPs: [None]"), "metadata: {creationTimestamp: '2030-01-01T00:00:00Z'}");
    sim.send(patched).warns("still headless");
}
