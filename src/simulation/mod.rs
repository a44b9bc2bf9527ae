//! Tests of the rules, the orders and the controller that need no cluster. `Sim`, in `sim.rs`, is a small API server
//! that sends each write through the real engine and returns an `Answer`. `pods.rs` gives its workloads pods, and
//! `controller.rs` drives the real reconciler against it. This file has the objects that the tests share, and the other files are the tests, by subject.

mod brakes;
mod clients;
mod controller;
mod daemon_sets;
mod deadlocks;
mod departures;
mod escapes;
mod evidence;
mod failing_probes;
mod fixtures;
mod generated;
mod holds;
mod interleavings;
mod jobs;
mod kept_selectors;
mod large;
mod leaders;
mod merges;
mod mismatches;
mod network_probes;
mod orders;
mod other_kinds;
mod other_tools;
mod pages;
mod pods;
mod policies;
mod progress;
mod readiness;
mod reconciling;
mod released;
mod remedies;
mod sim;
mod stranded;
mod stuck_pods;
mod suspension;
mod templates;
mod versions;
mod ways_out;

use serde_json::{Value, json};

use self::sim::Sim;

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// `base` with `patch`, a YAML merge patch, laid over it.
fn with(mut base: Value, patch: &str) -> Value {
    json_patch::merge(&mut base, &yaml(patch));
    base
}

/// A workload named "app" whose one container has these `fields`.
fn app(kind: &str, fields: &str) -> Value {
    let container = with(json!({"name": "main", "image": "zoo/app:1.0"}), fields);
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "app"},
        "spec": {
            "selector": {"matchLabels": {"app": "app"}},
            "template": {"metadata": {"labels": {"app": "app"}}, "spec": {"containers": [container]}},
        },
    })
}

/// A Service with these `ports` that selects the pods of [`app`].
fn service(ports: &str) -> Value {
    yaml(&format!("{{kind: Service, metadata: {{name: app}}, spec: {{selector: {{app: app}}, ports: {ports}}}}}"))
}

/// The record of the readiness probe that was injected into [`app`].
fn record(sim: &Sim) -> Option<String> {
    sim.template("app")["metadata"]["annotations"]["rollguard.dev/injected-readiness"].as_str().map(Into::into)
}

fn probe(sim: &Sim) -> Value {
    container(&mut sim.get("app"))["readinessProbe"].take()
}

fn annotated(mut workload: Value, key: &str, value: &str) -> Value {
    workload["spec"]["template"]["metadata"]["annotations"][format!("rollguard.dev/{key}")] = value.into();
    workload
}

fn container(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}

/// A member of the order "shop". Names that start with "db" are StatefulSets, "agent" is a DaemonSet and "schema" a Job.
fn member(name: &str, tag: &str) -> Value {
    let kind = match name {
        "schema" => "Job",
        "agent" => "DaemonSet",
        _ if name.starts_with("db") => "StatefulSet",
        _ => "Deployment",
    };
    let mut workload = app(kind, "{}");
    container(&mut workload)["image"] = if tag.contains('/') { tag.into() } else { format!("zoo/shop:{tag}").into() };
    workload["metadata"] = json!({"name": name, "labels": {"app": "shop", "component": name.split('-').next()}});
    if kind != "DaemonSet" {
        workload["spec"]["replicas"] = 2.into();
    }
    workload
}

fn order(spec: &str) -> Value {
    let stages = ["db", "api", "web"].map(|component| json!({"components": [component]}));
    let base = json!({"selector": {"matchLabels": {"app": "shop"}}, "componentLabel": "component", "stages": stages});
    json!({"apiVersion": "rollguard.dev/v1alpha1", "kind": "UpgradeOrder", "metadata": {"name": "shop"}, "spec": with(base, spec)})
}

/// db, api and web, complete on `tag`, under an order with this `spec`.
fn shop(tag: &str, spec: &str) -> Sim {
    running(&["db", "api", "web"], tag, order(spec))
}

/// These members, complete on `tag`, under `order`.
fn running(names: &[&str], tag: &str, order: Value) -> Sim {
    let mut sim = Sim::new();
    sim.send(order).passes();
    for name in names {
        sim.send(member(name, tag)).passes();
        sim.complete(name);
    }
    sim
}
