//! Wrapping HTTP, TCP and gRPC readiness probes for a leader election.

use serde_json::{Value, json};

use super::{Sim, annotated, app, container, probe, record, with, yaml};

const HTTP: &str = "httpGet: {path: /readyz, port: health}";

fn operator(probe: &str) -> Value {
    let fields = format!("{{ports: [{{name: health, containerPort: 8081}}], readinessProbe: {{{probe}}}}}");
    annotated(app("Deployment", &fields), "leader-lock", "lease/op")
}

fn wrapped(probe: &str) -> Sim {
    let mut sim = Sim::new();
    sim.send(operator(probe)).warns("(readiness and liveness); its service account");
    sim
}

/// The wrapper's port, timeout and handler.
fn arguments(sim: &Sim) -> (String, String, Value) {
    let command: Vec<String> = serde_json::from_value(probe(sim)["exec"]["command"].take()).unwrap();
    assert_eq!(command[..6], ["/.rollguard/rollguard", "probe", "ready", "--lock", "lease/op", "--port"]);
    assert_eq!([&command[7], &command[9]], ["--timeout", "--handler"]);
    assert!(!command[10].contains('$'), "the kubelet would expand {}", command[10]);
    (command[6].clone(), command[8].clone(), serde_json::from_str(&command[10]).unwrap())
}

fn patch(sim: &mut Sim, probe: &str) -> super::sim::Answer {
    sim.edit("app", |app| json_patch::merge(&mut container(app)["readinessProbe"], &yaml(&format!("{{{probe}}}"))))
}

#[test]
fn every_kind_is_wrapped_once_and_comes_back_whole() {
    let https = "httpGet: {port: 8081, scheme: HTTPS, httpHeaders: [{name: X-Key, value: $(KEY)$$}]}";
    for handler in [HTTP, https, "tcpSocket: {port: health}", "grpc: {port: 8081, service: op}"] {
        let own = format!("{handler}, timeoutSeconds: 2, periodSeconds: 4");
        let mut sim = wrapped(&own);
        assert_eq!(arguments(&sim), ("8081".into(), "2".into(), yaml(handler)));
        assert_eq!(with(probe(&sim), "exec: null"), yaml("{timeoutSeconds: 33, periodSeconds: 4}"));

        let template = sim.template("app");
        sim.probe_image = Some("zoo/rollguard:2");
        sim.send(operator(&own)).passes();
        patch(&mut sim, &own).passes();
        patch(&mut sim, handler).passes();
        assert_eq!(sim.template("app"), template);

        sim.merge("app", "spec: {template: {metadata: {annotations: null}}}").passes();
        let mut plain = Sim::new();
        plain.put(with(operator(&own), "spec: {template: {metadata: {annotations: null}}}"));
        assert_eq!(sim.template("app"), plain.template("app"));
    }
}

#[test]
fn a_patch_changes_the_probe_as_it_would_unwrapped() {
    let mut sim = wrapped(HTTP);
    patch(&mut sim, "timeoutSeconds: 3").passes();
    patch(&mut sim, "httpGet: {path: /leader-ok, port: 0, scheme: HTTP}").passes();
    sim.edit("app", |app| container(app)["ports"][0]["containerPort"] = 9440.into()).passes();
    assert_eq!(arguments(&sim), ("9440".into(), "3".into(), yaml("httpGet: {path: /leader-ok, port: health}")));

    patch(&mut sim, "tcpSocket: {port: 80}").passes();
    assert_eq!(arguments(&sim), ("80".into(), "3".into(), yaml("tcpSocket: {port: 80}")));
    patch(&mut sim, "exec: {command: ['true']}").passes();
    assert_eq!((&probe(&sim)["exec"]["command"][6], &probe(&sim)["timeoutSeconds"]), (&json!("true"), &json!(3)));
}

#[test]
fn an_exec_probes_raised_timeout_is_not_taken_for_a_network_probes_own() {
    let mut sim = wrapped("exec: {command: ['true']}");
    patch(&mut sim, &format!("exec: null, {HTTP}")).warns("added");
    assert_eq!(arguments(&sim).1, "1");
}

#[test]
fn with_the_rule_skipped_an_apply_is_valid_and_restarts_nothing() {
    let mut sim = wrapped(HTTP);
    let template = sim.template("app");
    sim.merge("app", "metadata: {annotations: {rollguard.dev/skip: leader-probes}}").passes();
    patch(&mut sim, &format!("{HTTP}, timeoutSeconds: 1")).passes();
    assert_eq!(sim.template("app"), template);

    sim.edit("app", |app| {
        container(app)["ports"][0]["containerPort"] = 9440.into();
        json_patch::merge(&mut container(app)["readinessProbe"], &yaml(HTTP));
    })
    .passes();
    assert_eq!(probe(&sim), yaml(&format!("{{{HTTP}, timeoutSeconds: 1}}")));
}

#[test]
fn with_the_rule_skipped_removing_the_annotation_still_removes_everything() {
    let (mut sim, mut plain) = (wrapped(HTTP), Sim::new());
    let unannotated = "spec: {template: {metadata: {annotations: null}}}";
    sim.merge("app", "metadata: {annotations: {rollguard.dev/skip: leader-probes}}").passes();
    let mut applied = with(sim.get("app"), unannotated);
    json_patch::merge(&mut container(&mut applied)["readinessProbe"], &yaml(HTTP));
    sim.edit("app", |app| *app = applied.clone()).passes();
    plain.put(with(operator(HTTP), unannotated));
    assert_eq!(sim.template("app"), plain.template("app"));
}

#[test]
fn a_stated_liveness_timeout_is_not_taken_for_rollguards() {
    let mut sim = wrapped(HTTP);
    let own = yaml("{tcpSocket: {port: 80}, timeoutSeconds: 7}");
    let mut manifest = operator(HTTP);
    container(&mut manifest)["livenessProbe"] = own.clone();
    sim.edit("app", |app| {
        app["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            manifest.to_string().into();
        json_patch::merge(&mut container(app)["livenessProbe"], &own);
    })
    .passes();
    assert_eq!(container(&mut sim.get("app"))["livenessProbe"], own);
}

#[test]
fn a_requested_probe_is_wrapped_and_an_inferred_one_is_not() {
    let asking = |handler| annotated(with_no_probe(), "readiness", handler);
    let mut sim = Sim::new();
    assert_eq!(sim.send(asking("http:8081/readyz")).rules, ["readiness-probe", "leader-probes"]);
    let template = sim.template("app");
    sim.send(asking("http:8081/readyz")).passes();
    assert_eq!(sim.template("app"), template);
    sim.send(annotated(sim.get("app"), "readiness", "tcp:8082")).passes();
    assert_eq!((record(&sim).unwrap(), arguments(&sim).2), ("main=tcp:8082".into(), yaml("tcpSocket: {port: 8082}")));
    sim.send(annotated(sim.get("app"), "readiness", "off")).passes();
    assert_eq!((record(&sim), probe(&sim)), (None, Value::Null));

    Sim::new().send(with_no_probe()).warns("(liveness only)");
}

fn with_no_probe() -> Value {
    annotated(app("Deployment", "args: ['--health-probe-bind-address=:8081']"), "leader-lock", "lease/op")
}

/// 0.1.0 added only the liveness probe, and its binary cannot check a network probe.
#[test]
fn an_earlier_releases_probe_is_wrapped_by_the_next_rollout_with_a_current_image() {
    let mut sim = Sim::new();
    sim.probe_image = Some("zoo/rollguard:0.1.0");
    sim.send(with_no_probe()).warns("(liveness only)");
    let own = |mut workload: Value| {
        container(&mut workload)["readinessProbe"] = yaml("httpGet: {path: /readyz, port: 8081}");
        workload
    };
    sim.put(own(sim.get("app")));
    let template = sim.template("app");

    sim.probe_image = Some("zoo/rollguard:2");
    sim.send(own(with_no_probe())).passes();
    assert_eq!(sim.template("app"), template);

    sim.merge("app", "spec: {template: {metadata: {annotations: {restartedAt: now}}}}").warns("readiness and liveness");
    assert_eq!(arguments(&sim).0, "8081");
    assert_eq!(sim.template("app")["spec"]["initContainers"][0]["image"], "zoo/rollguard:2");
}
