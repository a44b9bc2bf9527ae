//! The life cycle of an injected readiness probe.

use serde_json::{Value, json};

use super::{Sim, annotated, app, container, probe, record, service, with, yaml};

const LIVE_ON_80: &str = "{ports: [{name: web, containerPort: 80}], livenessProbe: {httpGet: {port: 80}}}";

fn injected(fields: &str) -> Sim {
    let mut sim = Sim::new();
    sim.send(app("Deployment", fields)).warns("added the readiness probe");
    sim
}

#[test]
fn some_workloads_and_containers_are_left_alone() {
    let helper = yaml("{name: log-exporter, image: x, livenessProbe: {tcpSocket: {port: 9100}}}");
    let mut with_helper = app("Deployment", "{}");
    with_helper["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().insert(0, helper);
    for workload in [
        app("StatefulSet", LIVE_ON_80),
        with(app("Deployment", LIVE_ON_80), "metadata: {ownerReferences: [{controller: true}]}"),
        annotated(app("Deployment", LIVE_ON_80), "readiness", "off"),
        with_helper,
    ] {
        let answer = Sim::new().send(workload);
        assert!(answer.rules.is_empty(), "{answer:?}");
    }
    let meshed = with(
        app("Deployment", LIVE_ON_80),
        "spec: {template: {metadata: {annotations: {linkerd.io/inject: enabled}}}}",
    );
    Sim::new().send(meshed).hints("behind Linkerd");
}

#[test]
fn the_namespace_speaks_for_deployments_and_the_annotation_wins() {
    let ports = "ports: [{containerPort: 5432}, {containerPort: 80}]";
    for (label, workload, expected) in [
        ("auto", app("Deployment", ports), Some("main=tcp:80")),
        ("auto", app("StatefulSet", ports), None),
        ("off", app("Deployment", LIVE_ON_80), None),
        ("off", annotated(app("StatefulSet", ports), "readiness", "grpc:5432"), Some("main=grpc:5432")),
    ] {
        let mut sim = Sim::new();
        sim.put(
            json!({"kind": "Namespace", "metadata": {"name": "zoo", "labels": {"rollguard.dev/readiness": label}}}),
        );
        sim.send(workload);
        assert_eq!(record(&sim).as_deref(), expected);
    }
}

#[test]
fn an_existing_workload_gets_a_probe_only_when_it_asks_and_rolls_anyway() {
    let mut sim = Sim::new();
    sim.put(app("Deployment", LIVE_ON_80));
    sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into()).passes();
    sim.put(annotated(app("Deployment", LIVE_ON_80), "readiness", "http:web/up"));
    sim.merge("app", "spec: {replicas: 3}").passes();
    assert_eq!(record(&sim), None);
    sim.edit("app", |app| container(app)["image"] = "zoo/app:3".into()).warns("http:web/up");
    sim.merge("app", "spec: {template: {metadata: {annotations: {rollguard.dev/readiness: null}}}}").passes();
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}

#[test]
fn a_probe_follows_its_port_whichever_object_arrives_first() {
    let on = |port: u16| app("Deployment", &format!("ports: [{{containerPort: {port}}}]"));
    let mut sim = Sim::new();
    sim.put(service("[{port: 80}]"));
    sim.send(on(80)).warns("from its Service");
    sim.put(service("[{port: 80, targetPort: 81}]"));
    sim.send(on(80)).passes();
    assert_eq!(record(&sim).unwrap(), "main=tcp:80");
    for port in [81, 8080] {
        sim.edit("app", |app| container(app)["ports"][0]["containerPort"] = port.into()).passes();
        assert_eq!(probe(&sim)["tcpSocket"]["port"], port);
    }
    sim.send(app("Deployment", "ports: [{containerPort: 1}, {containerPort: 2}]")).warns("removed");
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}

#[test]
fn an_undo_restores_its_template_exactly() {
    let mut sim = injected(LIVE_ON_80);
    let first = sim.template("app");
    sim.send(app("Deployment", "args: ['--health-probe-bind-address=:8081']")).passes();
    assert_eq!(probe(&sim), yaml("{tcpSocket: {port: 8081}, timeoutSeconds: 1}"));
    sim.edit("app", |app| app["spec"]["template"] = first.clone()).passes();
    assert_eq!(sim.template("app"), first);
    sim.edit("app", |app| container(app)["readinessProbe"] = json!({"timeoutSeconds": 1})).passes();
    assert_eq!(sim.template("app"), first);
}

#[test]
fn the_users_own_probe_wins() {
    for own in [
        "{httpGet: {port: 80}}",
        "{exec: {command: ['true']}}",
        "{tcpSocket: {port: 81}}",
        "{tcpSocket: {port: 80}, periodSeconds: 2}",
    ] {
        let mut sim = injected(LIVE_ON_80);
        sim.edit("app", |app| json_patch::merge(&mut container(app)["readinessProbe"], &yaml(own))).passes();
        assert_eq!((record(&sim), probe(&sim)), (None, with(yaml(own), "timeoutSeconds: 1")));
    }
}

#[test]
fn a_port_that_moved_outside_the_template_is_followed_when_the_pods_roll() {
    let mut sim = Sim::new();
    sim.put(service("[{port: 80, targetPort: 82}]"));
    sim.send(app("Deployment", "ports: [{containerPort: 81}, {containerPort: 82}]")).warns("tcp:82");
    sim.put(service("[{port: 80, targetPort: 81}]"));
    sim.merge("app", "spec: {template: {metadata: {annotations: {checksum/config: new}}}}").passes();
    assert_eq!(record(&sim).unwrap(), "main=tcp:81");
}

#[test]
fn an_undeclared_port_that_moves_before_its_service_takes_the_probe_away() {
    let mut sim = Sim::new();
    sim.put(service("[{port: 80}]"));
    sim.send(app("Deployment", "args: [--port=80]")).warns("tcp:80");
    sim.edit("app", |app| container(app)["args"] = json!(["--port=81"])).warns("removed the injected readiness probe");
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}

#[test]
fn a_stated_probe_is_the_users_however_like_ours() {
    let own = app("Deployment", "readinessProbe: {tcpSocket: {port: 80}}");
    let fields = r#"{f:spec: {f:template: {f:spec: {f:containers: {'k:{"name":"main"}': {f:readinessProbe: {f:tcpSocket: {}}}}}}}}"#;
    for metadata in [
        json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": own.to_string()}}),
        json!({"managedFields": [{"operation": "Apply", "fieldsV1": yaml(fields)}]}),
    ] {
        let mut sim = injected(LIVE_ON_80);
        let mut sent = annotated(sim.get("app"), "readiness", "off");
        json_patch::merge(&mut sent["metadata"], &metadata);
        sim.send(sent).passes();
        assert_eq!((record(&sim), &probe(&sim)["tcpSocket"]["port"]), (None, &json!(80)));
    }
}

fn applied(mut live: Value, manifest: &Value) -> Value {
    live["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = manifest.to_string().into();
    live
}

#[test]
fn a_patch_that_wipes_the_annotations_changes_nothing() {
    let mut sim = injected(LIVE_ON_80);
    let template = sim.template("app");
    sim.merge("app", "spec: {template: {metadata: {annotations: null}}}").passes();
    assert_eq!(sim.template("app"), template);
}

#[test]
fn an_undo_of_the_users_own_probe_brings_ours_back_as_ours() {
    let mut sim = injected(LIVE_ON_80);
    let first = sim.template("app");
    let own = app("Deployment", "readinessProbe: {httpGet: {port: 80}}");
    sim.send(applied(own.clone(), &own)).passes();
    sim.edit("app", |app| app["spec"]["template"] = first.clone()).passes();
    assert_eq!(sim.template("app"), first);
    sim.merge("app", "spec: {template: {metadata: {annotations: {restartedAt: now}}}}").passes();
    sim.edit("app", |app| container(app)["readinessProbe"]["httpGet"] = json!({"port": 80})).passes();
    assert_eq!(probe(&sim), yaml("{httpGet: {port: 80}, timeoutSeconds: 1}"));
}

#[test]
fn a_port_that_is_merely_still_declared_keeps_no_probe() {
    for (ports, expected) in [("[{port: 81}]", None), ("[{port: 80}, {port: 82, name: metrics}]", Some("main=tcp:80"))]
    {
        let mut sim = Sim::new();
        sim.put(service("[{port: 80}]"));
        sim.send(app("Deployment", "ports: [{containerPort: 80}, {containerPort: 82}]")).warns("tcp:80");
        sim.put(service(ports));
        let answer = sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into());
        assert_eq!((record(&sim).as_deref(), answer.warnings.is_empty()), (expected, expected.is_some()));
    }
    let mut sim = injected("{ports: [{containerPort: 8081}], args: ['--health-probe-bind-address=:8081']}");
    sim.edit("app", |app| container(app)["args"] = json!(["--health-probe-bind-address=127.0.0.1:8081"]))
        .warns("removed");
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}

#[test]
fn the_probe_moves_to_the_container_whose_port_the_annotation_names() {
    let mut sim = injected(LIVE_ON_80);
    let mut sent = annotated(sim.get("app"), "readiness", "http:proxy/ready");
    let proxy = yaml("{name: proxy, image: zoo/proxy, ports: [{name: proxy, containerPort: 81}]}");
    sent["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(proxy);
    sim.send(sent).warns("http:proxy/ready to proxy");
    assert_eq!((record(&sim).as_deref(), probe(&sim)), (Some("proxy=http:proxy/ready"), Value::Null));
}

#[test]
fn our_path_does_not_leak_into_a_probe_that_states_none() {
    let mut sim = Sim::new();
    sim.send(annotated(app("Deployment", "{}"), "readiness", "http:8081/readyz")).warns("from its annotation");
    let mut sent = applied(sim.get("app"), &app("Deployment", "readinessProbe: {httpGet: {port: 8080}}"));
    container(&mut sent)["readinessProbe"]["httpGet"]["port"] = 8080.into();
    sim.send(sent).passes();
    assert_eq!(probe(&sim)["httpGet"], json!({"port": 8080}));
}

#[test]
fn an_exported_manifest_gives_the_same_template_every_time() {
    let mut sim = injected(LIVE_ON_80);
    let mut export = sim.get("app");
    container(&mut export)["livenessProbe"]["httpGet"]["port"] = 81.into();
    for _ in 0..2 {
        sim.send(applied(export.clone(), &export)).passes();
        assert_eq!(sim.template("app"), export["spec"]["template"]);
    }
}

#[test]
fn a_record_for_no_container_gives_way_to_the_live_one() {
    let mut sim = injected(LIVE_ON_80);
    let template = sim.template("app");
    sim.send(annotated(app("Deployment", LIVE_ON_80), "injected-readiness", "other=tcp:1")).passes();
    assert_eq!(sim.template("app"), template);
}

#[test]
fn each_way_to_turn_it_off_works_and_is_named() {
    Sim::new()
        .send(app("Deployment", LIVE_ON_80))
        .warns("to turn it off, set the pod annotation or the namespace label rollguard.dev/readiness=off");
    let mut sim = injected(LIVE_ON_80);
    sim.send(annotated(sim.get("app"), "readiness", "off")).passes();
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));

    let mut sim = injected(LIVE_ON_80);
    sim.put(yaml("{kind: Namespace, metadata: {name: zoo, labels: {rollguard.dev/readiness: 'off'}}}"));
    sim.merge("app", "spec: {template: {metadata: {annotations: {restartedAt: now}}}}").passes();
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}

#[test]
fn the_users_own_probe_is_accepted_with_the_rule_skipped() {
    let mut sim = injected(LIVE_ON_80);
    sim.merge("app", "metadata: {annotations: {rollguard.dev/skip: readiness-probe}}").passes();
    sim.edit("app", |app| container(app)["readinessProbe"]["httpGet"] = json!({"port": 80})).passes();
    assert_eq!((record(&sim), probe(&sim)), (None, yaml("{httpGet: {port: 80}, timeoutSeconds: 1}")));
}

#[test]
fn a_lagging_cache_changes_no_probe() {
    let web = || app("Deployment", "ports: [{containerPort: 8080}]");
    let mut sim = Sim::new();
    sim.lags = true;
    sim.put(service("[{port: 8080}]"));
    sim.send(web()).warns("tcp:8080");

    let mut sim = Sim::new();
    sim.put(service("[{port: 8080}]"));
    sim.lags = true;
    sim.put(yaml("{kind: Namespace, metadata: {name: zoo, labels: {rollguard.dev/readiness: 'off'}}}"));
    sim.send(web()).passes();
    assert_eq!(record(&sim), None);
}

/// 0.1.0 injected probes that this build would not.
#[test]
fn an_earlier_releases_probe_stays_until_the_template_changes() {
    let mirror = |workload: &mut Value| {
        container(workload)["image"] = "mirror.test/zoo/app:1.0@sha256:ab".into();
        container(workload)["env"] = yaml("[{name: ADDED_BY_A_LATER_WEBHOOK}]");
    };
    for (fields, handler, injected, successor) in [
        ("ports: [{containerPort: 22}]", "tcp:22", "tcpSocket: {port: 22}", None),
        (
            "args: ['--health-probe-bind-address=:8081']",
            "http:8081/readyz",
            "httpGet: {port: 8081, path: /readyz}",
            Some("main=tcp:8081"),
        ),
    ] {
        let mut sim = Sim::new();
        sim.put(service("[{port: 22}]"));
        let mut stored = annotated(app("Deployment", fields), "injected-readiness", &format!("main={handler}"));
        container(&mut stored)["readinessProbe"] = yaml(injected);
        sim.put(stored.clone());
        let (template, old_probe) = (sim.template("app"), probe(&sim));
        sim.send(app("Deployment", fields)).passes();
        sim.merge("app", "spec: {replicas: 3}").passes();
        assert_eq!(sim.template("app"), template);

        mirror(&mut stored);
        sim.put(stored);
        sim.send(app("Deployment", fields)).passes();
        assert_eq!(probe(&sim), old_probe);

        let answer = sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into());
        assert_eq!((record(&sim).as_deref(), answer.warnings.len()), (successor, usize::from(successor.is_none())));
    }
}

#[test]
fn the_off_switch_works_while_the_rule_is_relaxed() {
    let mut sim = injected(LIVE_ON_80);
    sim.merge("app", "metadata: {annotations: {rollguard.dev/skip: readiness-probe}}").passes();
    sim.merge("app", "spec: {template: {metadata: {annotations: {rollguard.dev/readiness: 'off'}}}}").passes();
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}
