//! What is evidence for an inferred readiness probe, and what speaks against one.

use serde_json::Value;

use super::sim::Answer;
use super::{Sim, annotated, app, record, service, with, yaml};

const WEB: &str = "ports: [{name: web, containerPort: 80}]";
const NOT_WEB: Result<&str, &str> = Err("is its main web or gRPC port");

fn create(workload: Value, ports: &str) -> (Option<String>, Answer) {
    let mut sim = Sim::new();
    sim.put(service(ports));
    let answer = sim.send(workload);
    (record(&sim), answer)
}

/// Each row has a container's fields, its Service's ports, and the probe or else a part of the hint.
fn expect(rows: &[(&str, &str, Result<&str, &str>)]) {
    for (fields, ports, expected) in rows {
        let (record, answer) = create(app("Deployment", &format!("{{{fields}}}")), ports);
        assert_eq!(record, expected.ok().map(|handler| format!("main={handler}")), "{fields} behind {ports}");
        match expected {
            Ok(handler) => answer.warns(handler),
            Err("") => assert!(answer.rules.is_empty(), "{fields}: {answer:#?}"),
            Err(part) => answer.hints(part),
        }
    }
}

#[test]
fn a_name_a_protocol_or_a_common_number_shows_a_web_port() {
    expect(&[
        (WEB, "[{port: 8, targetPort: web}, {port: 80}, {port: 53, protocol: UDP}]", Ok("tcp:80")),
        ("ports: [{name: http, containerPort: 7001}]", "[{port: 7001, targetPort: http}]", Ok("tcp:http")),
        ("ports: [{name: grpc-api, containerPort: 7001}]", "[{port: 7001}]", Ok("tcp:7001")),
        ("ports: [{containerPort: 7001}]", "[{port: 7001, name: http}]", Ok("tcp:7001")),
        (
            "ports: [{name: door, containerPort: 7001}]",
            "[{port: 7001, appProtocol: kubernetes.io/h2c}]",
            Ok("tcp:7001"),
        ),
        ("ports: [{containerPort: 7001}]", "[{port: 80, targetPort: 7001}]", Ok("tcp:7001")),
        ("ports: [{containerPort: 8080}]", "[{port: 8080, name: p8080, appProtocol: TCP}]", Ok("tcp:8080")),
        ("image: zoo/board, ports: [{name: board, containerPort: 3000}]", "[{port: 3000}]", Ok("tcp:3000")),
        ("ports: [{name: frontend, containerPort: 8080}]", "[{port: 8080}]", Ok("tcp:8080")),
        ("ports: [{name: promo-http, containerPort: 7001}]", "[{port: 7001, name: profiles}]", Ok("tcp:7001")),
        (WEB, "[{port: 80, name: kafka-ui}, {port: 443, name: https, targetPort: 80}]", Ok("tcp:80")),
        ("command: [httpd, -p, '8080']", "[{port: 8080}]", Ok("tcp:8080")),
        ("env: [{name: PORT, value: '80'}]", "[{port: 80}]", Ok("tcp:80")),
        ("env: [{name: API_PORT, value: '80'}]", "[{port: 80}]", Err("")),
        ("args: [work, '--api=http://app:80']", "[{port: 80}]", Err("")),
        (WEB, "[]", Err("nothing shows that it serves on port 80")),
        ("ports: [{containerPort: 53, protocol: UDP}]", "[{port: 53, protocol: UDP}]", Err("")),
        ("readinessProbe: {exec: {command: ['true']}}", "[{port: 80}]", Err("")),
    ]);
}

#[test]
fn no_other_protocol_is_probed() {
    for number in [22, 25, 443, 1883, 3306, 5432, 5900, 6379, 8883] {
        for name in ["''", "gateway", "http"] {
            let fields = format!("ports: [{{name: {name}, containerPort: {number}}}]");
            expect(&[(&fields, &format!("[{{port: {number}}}]"), NOT_WEB)]);
        }
    }
    expect(&[
        ("ports: [{containerPort: 7001}]", "[{port: 7001}]", NOT_WEB),
        ("ports: [{name: vnc, containerPort: 8080}]", "[{port: 80, name: http, targetPort: 8080}]", NOT_WEB),
        ("ports: [{containerPort: 8080}]", "[{port: 8080, name: ssh}]", NOT_WEB),
        ("ports: [{containerPort: 8080}]", "[{port: 443, targetPort: 8080}]", NOT_WEB),
        ("ports: [{name: https-web, containerPort: 8080}]", "[{port: 8080}]", NOT_WEB),
        (WEB, "[{port: 80, appProtocol: https}]", NOT_WEB),
        ("ports: [{containerPort: 8080}], args: [--secure-port=8080]", "[{port: 8080}]", NOT_WEB),
        ("image: 'zoo/mysql:8', args: [--port=13306]", "[{port: 13306}]", NOT_WEB),
        ("ports: [{name: http, containerPort: 2200}]", "[{port: 22, targetPort: http}]", NOT_WEB),
        ("ports: [{name: http, containerPort: 5902}]", "[{port: 5902, name: vnc}]", NOT_WEB),
        (WEB, "[{port: 8, name: https, targetPort: 80}]", NOT_WEB),
        ("image: zoo/smtp, ports: [{name: smtp, containerPort: 5000}]", "[{port: 5000, name: smtp}]", NOT_WEB),
    ]);
}

#[test]
fn a_port_that_may_not_open_to_the_node_is_not_probed() {
    let (loopback, sleeps) = (Err("port 80 may listen on loopback only"), Err("it only sleeps"));
    for (fields, expected) in [
        ("args: ['--listen=localhost:80']", loopback),
        ("args: [--host, '::1']", loopback),
        ("env: [{name: HOST, value: 127.0.0.1}]", loopback),
        ("args: ['--database=127.0.0.1:5432']", Ok("tcp:80")),
        ("env: [{name: DB_HOST, value: localhost}], livenessProbe: {httpGet: {port: 80}}", Ok("tcp:80")),
        ("command: [/bin/sleep], args: ['3600']", sleeps),
        ("command: [sh, -c, exec sleep infinity]", sleeps),
        ("args: [tail, -f, /dev/null]", sleeps),
        ("command: [sh, -c, 'httpd; sleep infinity']", Ok("tcp:80")),
        ("env: [{name: LEADER_ELECT, value: 'true'}]", Err("")),
        ("env: [{name: LEADER_ELECT, value: 'false'}]", Ok("tcp:80")),
    ] {
        expect(&[(&format!("{WEB}, {fields}"), "[{port: 80}]", expected)]);
    }
}

#[test]
fn a_side_door_is_not_the_main_port() {
    let three = "ports: [{containerPort: 8080}, {containerPort: 8081}, {containerPort: 7000}]";
    let flagged = &format!("{three}, args: ['--metrics-addr=:8080', '--probe-addr=:8081', --webhook-addr, ':7000']");
    expect(&[
        (three, "[{port: 7000, name: p7000}]", Err("several ports")),
        (three, "[{port: 7000, name: http}]", Err("several ports")),
        (flagged, "[{port: 80, name: http, targetPort: 7000}]", NOT_WEB),
        (flagged, "[{port: 8080}]", NOT_WEB),
        ("ports: [{name: webhook, containerPort: 8080}]", "[{port: 80, appProtocol: http, targetPort: 8080}]", NOT_WEB),
        ("ports: [{containerPort: 8080}]", "[{port: 8080, name: http-metrics}]", NOT_WEB),
        ("ports: [{containerPort: 8080}], env: [{name: METRICS_PORT, value: '8080'}]", "[{port: 8080}]", NOT_WEB),
        ("ports: [{containerPort: 8080}, {containerPort: 25}]", "[{port: 8080}, {port: 25}]", Err("several ports")),
        ("args: ['--web=:80', '--admin=0.0.0.0:81']", "[{port: 80}, {port: 81}]", Ok("tcp:80")),
        (WEB, "[{port: 80}, {port: 9090, name: metrics, targetPort: web}]", Ok("tcp:80")),
    ]);
}

#[test]
fn a_liveness_probe_shows_a_port_that_speaks_http_or_grpc() {
    expect(&[
        (&format!("{WEB}, livenessProbe: {{httpGet: {{port: web}}}}"), "[{port: 9}]", Ok("tcp:web")),
        ("livenessProbe: {grpc: {port: 7001}}", "[]", Ok("tcp:7001")),
        ("livenessProbe: {tcpSocket: {port: 8080}}", "[]", Ok("tcp:8080")),
        ("livenessProbe: {tcpSocket: {port: 22}}", "[]", Err("")),
        ("livenessProbe: {httpGet: {port: 80, host: 127.0.0.1}}", "[]", Err("")),
        (&format!("{WEB}, livenessProbe: {{httpGet: {{port: 80, scheme: HTTPS}}}}"), "[{port: 80}]", NOT_WEB),
    ]);
}

#[test]
fn an_operator_is_probed_only_where_a_standby_listens() {
    let flag = "args: ['--health-probe-bind-address=:8081']";
    let for_life = "env: [{name: POD_NAME}, {name: OPERATOR_NAME}, {name: WATCH_NAMESPACE}]";
    expect(&[
        ("args: ['--health-probe-bind-address=:8081', --leader-elect], env: [{name: POD_NAME}]", "[]", Ok("tcp:8081")),
        ("command: [sh, -c, 'exec /manager --health-probe-bind-address 0.0.0.0:8081']", "[]", Ok("tcp:8081")),
        ("args: ['--health-probe-bind-address=127.0.0.1:8081']", "[]", Err("")),
        (&format!("{flag}, {for_life}"), "[]", Err("")),
        (&format!("{flag}, env: [{{name: POD_NAME}}]"), "[]", Err("")),
        (&format!("livenessProbe: {{httpGet: {{port: 80}}}}, {for_life}"), "[]", Err("")),
        (&format!("{WEB}, {for_life}"), "[{port: 80}]", Err("")),
        (&format!("{WEB}, args: [--leader-elect]"), "[{port: 80}]", Err("")),
        (&format!("{WEB}, args: [--leader-elect=false]"), "[{port: 80}]", Ok("tcp:80")),
    ]);
    for (key, value) in [("leader-gated", "true"), ("leader-lock", "configmap/op")] {
        assert_eq!(create(annotated(app("Deployment", flag), key, value), "[]").0, None);
    }
}

#[test]
fn a_port_that_a_sibling_may_serve_is_not_probed() {
    for (sibling, is_probed) in [
        ("{name: other}", false),
        ("{name: other, ports: [{containerPort: 81}], readinessProbe: {exec: {command: [/healthy]}}}", false),
        ("{name: other, ports: [{containerPort: 80}]}", false),
        ("{name: envoy, args: ['--listen=:80']}", false),
        ("{name: other, ports: [{containerPort: 81}]}", true),
        ("{name: log-sidecar}", true),
    ] {
        let mut workload = app("Deployment", WEB);
        workload["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(yaml(sibling));
        let (record, answer) = create(workload, "[{port: 80}]");
        assert_eq!(record.is_some(), is_probed, "{sibling}");
        if !is_probed {
            answer.hints("may be the one that serves");
        }
    }
}

#[test]
fn an_autoscaler_makes_pods_overlap() {
    let mut sim = Sim::new();
    sim.put(yaml(
        "{kind: HorizontalPodAutoscaler, metadata: {name: app}, spec: {scaleTargetRef: {kind: Deployment, name: app}}}",
    ));
    let workload = app("Deployment", "{livenessProbe: {httpGet: {port: 80}}, volumeMounts: [{name: data}]}");
    let patch = "spec: {strategy: {type: Recreate}, template: {spec: {volumes: [{name: data, hostPath: {path: /d}}]}}}";
    sim.send(with(workload, patch)).hints("its pods overlap");
}

#[test]
fn pods_that_overlap_on_a_writable_volume_are_not_probed() {
    let (claim, recreate) = ("persistentVolumeClaim: {claimName: data}", "strategy: {type: Recreate}");
    for (source, mount, spec, is_probed) in [
        (claim, "", "", false),
        ("hostPath: {path: /data}", "", "", false),
        ("nfs: {server: files, path: /}", "", "replicas: 0", false),
        (claim, "", "replicas: 8", false),
        (claim, "", &format!("replicas: 2, {recreate}"), false),
        (claim, "", recreate, true),
        (claim, "", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", true),
        (claim, "readOnly: true", "", true),
        ("persistentVolumeClaim: {claimName: data, readOnly: true}", "", "", true),
        ("emptyDir: {}", "", "", true),
        ("ephemeral: {volumeClaimTemplate: {}}", "", "", true),
    ] {
        let fields = format!("{{livenessProbe: {{httpGet: {{port: 80}}}}, volumeMounts: [{{name: data, {mount}}}]}}");
        let patch = format!("spec: {{template: {{spec: {{volumes: [{{name: data, {source}}}]}}}}, {spec}}}");
        let (record, answer) = create(with(app("Deployment", &fields), &patch), "[]");
        assert_eq!(record.is_some(), is_probed, "{source} {mount} {spec}");
        if !is_probed {
            answer.hints("its pods overlap on the writable volume data");
        }
    }
}

#[test]
fn terraforms_objects_get_only_the_probe_that_they_ask_for() {
    let managed =
        |manager| with(app("Deployment", WEB), &format!("metadata: {{managedFields: [{{manager: {manager}}}]}}"));
    for manager in ["Terraform", "HashiCorp", "team-opentofu"] {
        create(managed(manager), "[{port: 80}]").1.hints("Terraform manages it");
    }
    create(managed("terraform-provider-helm_v3"), "[{port: 80}]").1.warns("tcp:80");
    create(annotated(managed("Terraform"), "readiness", "tcp:80"), "[]").1.warns("tcp:80");

    let answer = Sim::new().send(annotated(managed("Terraform"), "leader-gated", "true"));
    answer.warns("rollouts will deadlock");
    assert!(answer.patch.is_empty());
}
