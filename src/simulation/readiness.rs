//! Readiness injection: its evidence and its life cycle.

use serde_json::{Value, json};

use super::{Sim, annotated, app, container, with, yaml};

const LIVE_ON_80: &str = "{ports: [{name: web, containerPort: 80}], livenessProbe: {httpGet: {port: 80}}}";

fn service(ports: &str) -> Value {
    yaml(&format!("{{kind: Service, metadata: {{name: app}}, spec: {{selector: {{app: app}}, ports: {ports}}}}}"))
}

fn record(sim: &Sim) -> Option<String> {
    sim.template("app")["metadata"]["annotations"]["rollguard.dev/injected-readiness"].as_str().map(Into::into)
}

fn probe(sim: &Sim) -> Value {
    container(&mut sim.get("app"))["readinessProbe"].take()
}

fn injected(fields: &str) -> Sim {
    let mut sim = Sim::new();
    sim.send(app("Deployment", fields)).warns("added the readiness probe");
    sim
}

#[test]
fn only_evidence_gives_a_probe() {
    let (web, operator) = (
        "ports: [{name: web, containerPort: 80}]",
        "env: [{name: POD_NAME}, {name: OPERATOR_NAME}, {name: WATCH_NAMESPACE}]",
    );
    for (fields, ports, expected) in [
        ("args: ['--health-probe-bind-address=:8081', --leader-elect]", "[]", Ok("http:8081/readyz")),
        ("command: [sh, -c, 'exec /manager --health-probe-bind-address 0.0.0.0:8081']", "[]", Ok("http:8081/readyz")),
        ("args: ['--health-probe-bind-address=127.0.0.1:8081']", "[]", Err("")),
        (&format!("{web}, livenessProbe: {{httpGet: {{port: web}}}}"), "[{port: 9}]", Ok("tcp:web")),
        ("livenessProbe: {httpGet: {port: 80, host: 127.0.0.1}}", "[]", Err("")),
        ("livenessProbe: {httpGet: {port: 8200, scheme: HTTPS}}", "[]", Err("8200 is a TLS port")),
        (web, "[{port: 8, targetPort: web}, {port: 80}, {port: 53, protocol: UDP}]", Ok("tcp:80")),
        ("command: [httpd, -p, '8080']", "[{port: 8, targetPort: 8080}]", Ok("tcp:8080")),
        ("env: [{name: PORT, value: '80'}]", "[{port: 80}]", Ok("tcp:80")),
        ("args: [work, '--api=http://app:80']", "[{port: 80}]", Err("")),
        ("args: ['--web=:80', '--admin=0.0.0.0:81']", "[{port: 80}, {port: 81}]", Err("it serves on several ports")),
        (web, "[]", Err("nothing shows that it serves on port 80")),
        ("ports: [{containerPort: 53, protocol: UDP}]", "[{port: 53, protocol: UDP}]", Err("")),
        ("ports: [{containerPort: 3306}]", "[{port: 3306}]", Err("3306 is a database port")),
        ("image: 'zoo/mysql:8', args: [--port=13306]", "[{port: 13306}]", Err("13306 is a database port")),
        ("ports: [{name: pprof, containerPort: 81}]", "[{port: 81}]", Err("81 is a debug port")),
        (&format!("{web}, args: ['--listen=localhost:80']"), "[{port: 80}]", Err("port 80 listens on loopback")),
        (&format!("{web}, args: [--leader-elect]"), "[{port: 80}]", Err("")),
        (&format!("{web}, args: [--leader-elect=false]"), "[{port: 80}]", Ok("tcp:80")),
        (&format!("{web}, {operator}"), "[{port: 80}]", Err("")),
        ("readinessProbe: {exec: {command: ['true']}}", "[{port: 80}]", Err("")),
    ] {
        let mut sim = Sim::new();
        sim.put(service(ports));
        let answer = sim.send(app("Deployment", &format!("{{{fields}}}")));
        assert_eq!(record(&sim), expected.ok().map(|handler| format!("main={handler}")), "{fields}");
        match expected {
            Err("") => answer.passes(),
            Ok(part) | Err(part) => answer.warns(part),
        }
    }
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
    Sim::new().send(meshed).warns("behind Linkerd");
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
    sim.put(service("[{port: 81}]"));
    sim.send(on(80)).passes();
    assert_eq!(record(&sim).unwrap(), "main=tcp:80");
    for port in [81, 82] {
        sim.edit("app", |app| container(app)["ports"][0]["containerPort"] = port.into()).passes();
        assert_eq!(probe(&sim)["tcpSocket"]["port"], port);
    }
    sim.send(app("Deployment", "ports: [{containerPort: 1}, {containerPort: 2}]")).passes();
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));
}

#[test]
fn an_undo_restores_its_template_exactly() {
    let mut sim = injected(LIVE_ON_80);
    let first = sim.template("app");
    sim.send(app("Deployment", "args: ['--health-probe-bind-address=:8081']")).passes();
    assert_eq!(probe(&sim), yaml("{httpGet: {path: /readyz, port: 8081}, timeoutSeconds: 1}"));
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
    sim.put(service("[{port: 80}]"));
    sim.send(app("Deployment", "ports: [{containerPort: 80}, {containerPort: 81}]")).warns("tcp:80");
    sim.put(service("[{port: 81}]"));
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
    for (ports, expected) in [("[{port: 81}]", None), ("[{port: 80}, {port: 82}]", Some("main=tcp:80"))] {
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
    let mut sim = injected("args: ['--health-probe-bind-address=:8081']");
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
