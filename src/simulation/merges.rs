//! What a client's merge gets wrong. The cluster tests show that real clients send such objects.

use serde_json::{Value, json};

use super::{Sim, app, container, service, with, yaml};
use crate::kubernetes::well_known::LAST_APPLIED;
use crate::snapshot::Kind;

fn with_container(fields: &str) -> Sim {
    let mut sim = Sim::new();
    sim.put(app("Deployment", fields));
    sim
}

fn patch_container(sim: &Sim, fields: &str) -> Value {
    let mut workload = sim.get("app");
    json_patch::merge(container(&mut workload), &yaml(fields));
    workload
}

#[test]
fn the_new_half_is_kept() {
    for (live, merged, kept) in [
        (
            "env: [{name: a, value: x}]",
            "env: [{name: b}, {name: a, value: x, valueFrom: {secretKeyRef: {}}}]",
            "env: [{name: b}, {name: a, valueFrom: {secretKeyRef: {}}}]",
        ),
        (
            "env: [{name: a, valueFrom: {fieldRef: {}}}]",
            "env: [{name: a, value: x, valueFrom: {fieldRef: {}}}]",
            "env: [{name: a, value: x}]",
        ),
        (
            "env: [{name: a, valueFrom: {fieldRef: {}}}]",
            "env: [{name: a, valueFrom: {fieldRef: {}, secretKeyRef: {}}}]",
            "env: [{name: a, valueFrom: {secretKeyRef: {}}}]",
        ),
        ("startupProbe: {tcpSocket: {port: 1}}", "startupProbe: {grpc: {port: 2}}", "startupProbe: {grpc: {port: 2}}"),
        ("lifecycle: {preStop: {exec: {}}}", "lifecycle: {preStop: {sleep: {}}}", "lifecycle: {preStop: {sleep: {}}}"),
        (
            "ports: [{name: a, containerPort: 1}]",
            "ports: [{name: a, containerPort: 2}, {name: a, containerPort: 1}]",
            "ports: [{name: a, containerPort: 2}]",
        ),
    ] {
        let mut sim = with_container(live);
        sim.send(patch_container(&sim, merged)).warns("[merge-leftovers]");
        assert_eq!(sim.template("app"), app("Deployment", kept)["spec"]["template"], "{merged}");
    }
}

#[test]
fn a_volume_that_holds_data_is_never_dropped() {
    let volume = |sources: &str| format!("spec: {{template: {{spec: {{volumes: [{{name: data, {sources}}}]}}}}}}");
    let (claim, scratch) = ("persistentVolumeClaim: {claimName: data}", "emptyDir: {}");
    let both = format!("{claim}, {scratch}");
    for (live, stored, warning) in [(scratch, claim, "dropped the live emptyDir"), (claim, &both, "will refuse this")] {
        let mut sim = Sim::new();
        sim.put(with(app("Deployment", "{}"), &volume(live)));
        sim.merge("app", &volume(&both)).warns(warning);
        assert_eq!(
            sim.template("app")["spec"]["volumes"],
            yaml(&volume(stored))["spec"]["template"]["spec"]["volumes"]
        );
    }
}

#[test]
fn two_halves_that_are_both_new_or_both_the_senders_are_left_to_the_api_server() {
    let both = "env: [{name: a, value: x, valueFrom: {secretKeyRef: {}}}]";
    let variable = json!({r#"k:{"name":"a"}"#: {"f:value": {}, "f:valueFrom": {}}});
    let fields =
        json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {r#"k:{"name":"main"}"#: {"f:env": variable}}}}}});
    let sim = || with_container("env: [{name: a, value: x}]");
    let merged = |metadata: Value| with(patch_container(&sim(), both), &json!({"metadata": metadata}).to_string());
    for sent in [
        app("Deployment", both),
        patch_container(&sim(), "env: [{name: a, value: z, valueFrom: {secretKeyRef: {}}}]"),
        merged(json!({"managedFields": [{"manager": "helm", "fieldsV1": fields}]})),
        merged(json!({"annotations": {LAST_APPLIED: app("Deployment", both).to_string()}})),
    ] {
        assert_eq!(sim().send(sent.clone()).rules, [""; 0], "{sent}");
    }
}

/// The ports that are stored when an apply of `manifest`, after one of `last`, has merged `live` into `merged`.
fn ports_after([last, live, manifest, merged]: [&str; 4]) -> Value {
    let applied = |manifest, ports| {
        let mut object =
            with(service(ports), "{metadata: {creationTimestamp: '2030-01-01T00:00:00Z'}, spec: {type: NodePort}}");
        object["metadata"]["annotations"][LAST_APPLIED] = service(manifest).to_string().into();
        object
    };
    let mut sim = Sim::new();
    sim.put(applied(last, live));
    assert_eq!(sim.send(applied(manifest, merged)).denial, None);
    sim.objects[&(Kind::Service, "app".into())]["spec"]["ports"].clone()
}

#[test]
fn a_lost_port_comes_back_beside_node_ports_and_ports_added_by_hand() {
    let udp = "{name: udp, port: 53, protocol: UDP, targetPort: 53, nodePort: 30053}";
    let tcp = "{name: tcp, port: 53, protocol: TCP, targetPort: 53}";
    let debug = "{name: debug, port: 6060, nodePort: 30060}";
    let stored = ports_after([
        "[{name: udp, port: 53, protocol: UDP}]",
        &format!("[{debug}, {udp}]"),
        "[{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]",
        &format!("[{debug}, {{name: tcp, port: 53, protocol: TCP, targetPort: 53, nodePort: 30053}}]"),
    ]);
    assert_eq!(stored, yaml(&format!("[{tcp}, {udp}, {debug}]")));
}

#[test]
fn a_port_that_someone_else_removes_stays_removed() {
    let pair = "[{name: tcp, port: 53, targetPort: 53}, {name: udp, port: 53, protocol: UDP, targetPort: 53}]";
    let edited = "[{name: tcp, port: 53, targetPort: 53}]";
    assert_eq!(ports_after([pair, pair, pair, edited]), yaml(edited));
}

#[test]
fn a_containers_lost_port_comes_back_only_with_a_write_that_rolls_its_pods() {
    let tcp = "{containerPort: 53, protocol: TCP}";
    let pair = format!("ports: [{tcp}, {{containerPort: 53, protocol: UDP}}]");
    let applied = |sim: &Sim, fields: &str, revision: i32| {
        let manifest = with(app("DaemonSet", fields), &format!("metadata: {{labels: {{revision: '{revision}'}}}}"));
        with(sim.get("app"), &json!({"metadata": {"annotations": {LAST_APPLIED: manifest.to_string()}}}).to_string())
    };
    let mut sim = Sim::new();
    sim.put(app("DaemonSet", &format!("ports: [{tcp}]")));
    sim.put(applied(&sim, &pair, 1));
    sim.send(applied(&sim, &pair, 2)).passes();
    let mut upgrade = applied(&sim, &pair, 3);
    container(&mut upgrade)["image"] = "zoo/app:2.0".into();
    sim.send(upgrade).warns("[lost-ports]");
    assert_eq!(container(&mut sim.get("app"))["ports"], yaml(&pair)["ports"]);
}
