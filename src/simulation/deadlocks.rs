//! When a deadlock is warned of.

use serde_json::Value;

use super::{Sim, annotated, app, container, with, yaml};

fn mounting(sim: &mut Sim, mode: &str) -> Value {
    sim.put(yaml(&format!(
        "{{kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {{accessModes: [{mode}]}}}}"
    )));
    let volumes = "spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}}";
    with(app("Deployment", "{}"), volumes)
}

#[test]
fn a_certain_deadlock_is_told_on_each_update_that_will_hang() {
    let mut sim = Sim::new();
    let chosen = "spec: {strategy: {rollingUpdate: {maxUnavailable: 0}}}";
    for (workload, part) in [
        (mounting(&mut sim, "ReadWriteOncePod"), "a rollout will deadlock"),
        (with(annotated(app("Deployment", "{}"), "leader-gated", "true"), chosen), "rollouts will deadlock"),
        (app("Deployment", "readinessProbe: {tcpSocket: {port: gone}}"), "cannot run"),
    ] {
        sim.put(workload.clone());
        sim.send(workload).passes();
        sim.merge("app", "metadata: {labels: {a: b}}").passes();
        sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into()).warns(part);
        sim.merge("app", "spec: {replicas: 0, template: {metadata: {labels: {a: b}}}}").passes();
    }
}

#[test]
fn a_possible_deadlock_is_told_once() {
    let mut sim = Sim::new();
    let workload = mounting(&mut sim, "ReadWriteOnce");
    sim.send(workload).warns("a rollout can deadlock");
    sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into()).passes();
}

#[test]
fn a_patch_is_advised_only_for_a_field_that_the_manifest_leaves_alone() {
    let mut sim = Sim::new();
    let workload = mounting(&mut sim, "ReadWriteOncePod");
    sim.send(workload.clone()).warns("-p 'spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}'");
    let stated = "spec: {strategy: {rollingUpdate: {maxUnavailable: 0}}, template: {metadata: {labels: {a: b}}}}";
    sim.send(with(workload, stated)).warns("set maxUnavailable to 1, in the manifest or the chart's values");
}
