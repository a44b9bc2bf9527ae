//! The deadlock guard and the leader-election probes.

use serde_json::{Value, json};

use super::{Sim, annotated, app, container, with, yaml};

const GATED: &str = "readinessProbe: {exec: {command: [stat, /tmp/operator-sdk-ready]}}";

fn max_unavailable(sim: &Sim) -> Value {
    sim.get("app")["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"].take()
}

fn locked(lock: &str) -> Value {
    annotated(app("Deployment", GATED), "leader-lock", lock)
}

#[test]
fn proof_mutates_and_a_hint_does_not() {
    let http = |rest: &str| format!("readinessProbe: {{httpGet: {{{rest}}}}}");
    let (guard, hint) = ("set maxUnavailable to 100%", "may deadlock");
    for (fields, expected) in [
        (GATED.into(), guard),
        (http("port: 8200, path: /v1/sys/health"), guard),
        (http("port: 8200, path: '/v1/sys/health?standbycode=429'"), guard),
        (http("port: 8200, path: '/v1/sys/health?standbycode=204'"), ""),
        (http("port: 8200, path: '/v1/sys/health?sealedcode=204&standbyok=true'"), ""),
        (http("port: 8008, path: /primary"), guard),
        (http("port: 8008, path: /") + ", image: zoo/patroni", guard),
        (http("port: 8008, path: /readiness") + ", image: zoo/patroni", ""),
        (http("port: 8008, path: /"), ""),
        (http("port: 8081, path: /readyz") + ", args: [--leader-elect]", ""),
        (http("port: 8080") + ", args: [--leader-elect, '--health-probe-bind-address=:8081']", hint),
        ("readinessProbe: {exec: {command: [cat, /tmp/up]}}, args: [--leader-elect=true]".into(), hint),
        ("readinessProbe: {exec: {command: [cat, /tmp/up]}}, args: [--leader-elect=false]".into(), ""),
        (http("port: 80") + ", env: [{name: POD_NAME}, {name: OPERATOR_NAME}, {name: WATCH_NAMESPACE}]", hint),
    ] {
        let mut sim = Sim::new();
        let answer = sim.send(app("Deployment", &format!("{{{fields}}}")));
        if expected.is_empty() {
            assert!(answer.rules.is_empty(), "{answer:?}")
        } else if expected == hint {
            answer.hints(hint)
        } else {
            answer.warns(expected)
        }
        assert_eq!(max_unavailable(&sim) == "100%", expected == guard, "{fields}");
        sim.merge("app", "metadata: {labels: {a: b}}").passes();
    }
}

#[test]
fn a_chosen_strategy_is_left_alone() {
    let applied = r#"metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":"25%"}}}}'}}"#;
    for (patch, is_stuck) in [
        ("spec: {strategy: {rollingUpdate: {maxUnavailable: 0}}}", true),
        ("spec: {replicas: 4, strategy: {rollingUpdate: {maxUnavailable: 3}}}", true),
        (applied, true),
        ("spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}", false),
        ("spec: {strategy: {rollingUpdate: {maxSurge: 0}}}", false),
        ("spec: {strategy: {type: Recreate}}", false),
    ] {
        let answer = Sim::new().send(with(app("Deployment", GATED), patch));
        if is_stuck {
            answer.warns("rollouts will deadlock")
        } else {
            answer.passes()
        }
        assert!(answer.patch.is_empty());
    }
}

#[test]
fn the_guard_comes_with_any_write_and_goes_with_its_evidence() {
    let mut sim = Sim::new();
    sim.put(app("Deployment", GATED));
    let template = sim.template("app");
    sim.merge("app", "metadata: {labels: {a: b}}").warns("set maxUnavailable");
    sim.send(app("Deployment", GATED)).passes();
    assert_eq!((max_unavailable(&sim), sim.template("app")), (json!("100%"), template));
    sim.edit("app", |app| container(app)["readinessProbe"]["exec"]["command"] = json!(["true"])).passes();
    assert_eq!((max_unavailable(&sim), &sim.get("app")["metadata"]["annotations"]), (json!("25%"), &Value::Null));
}

#[test]
fn a_lock_wraps_the_probe_in_place_of_the_guard_and_leaves_no_trace() {
    let mut sim = Sim::new();
    sim.send(app("Deployment", GATED)).warns("set maxUnavailable");
    let plain = sim.template("app");
    sim.send(annotated(sim.get("app"), "leader-lock", "lease/op")).warns("added leader-election probes for lease/op");
    assert_eq!(max_unavailable(&sim), "25%");
    sim.send(annotated(sim.get("app"), "leader-lock", "configmap/op")).passes();
    let main = container(&mut sim.get("app")).take();
    assert_eq!(
        main["readinessProbe"]["exec"]["command"],
        yaml("[/.rollguard/rollguard, probe, ready, --lock, configmap/op, --, stat, /tmp/operator-sdk-ready]")
    );
    assert_eq!(main["livenessProbe"], Value::Null);
    sim.merge("app", "spec: {template: {metadata: {annotations: {rollguard.dev/leader-lock: null}}}}")
        .warns("set maxUnavailable");
    assert_eq!(sim.template("app"), plain);
}

#[test]
fn a_new_rollguard_arrives_with_the_applications_next_image() {
    let image = |sim: &Sim| sim.template("app")["spec"]["initContainers"][0]["image"].take();
    let mut sim = Sim::new();
    sim.send(locked("lease/op")).warns("added");
    let first = sim.template("app");
    sim.probe_image = Some("zoo/rollguard:2");
    sim.send(locked("lease/op")).passes();
    assert_eq!(sim.template("app"), first);
    sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into()).passes();
    assert_eq!(image(&sim), "zoo/rollguard:2");
    sim.edit("app", |app| app["spec"]["template"] = first.clone()).passes();
    assert_eq!(sim.template("app"), first);
}

#[test]
fn the_users_own_liveness_probe_wins_with_its_own_timings() {
    for own in ["{httpGet: {port: 80}}", "{exec: {command: ['true']}}", "{tcpSocket: {port: 80}, timeoutSeconds: 5}"] {
        let mut sim = Sim::new();
        sim.send(locked("lease/op")).warns("added");
        sim.edit("app", |app| json_patch::merge(&mut container(app)["livenessProbe"], &yaml(own))).passes();
        assert_eq!(container(&mut sim.get("app"))["livenessProbe"], with(yaml("timeoutSeconds: 1"), own));
    }
}

#[test]
fn without_an_image_the_guard_steps_in() {
    let mut sim = Sim::new();
    sim.probe_image = None;
    let answer = sim.send(locked("lease/op"));
    assert!(answer.warnings[0].contains("--probe-image"), "{answer:?}");
    assert_eq!(max_unavailable(&sim), "100%");
}

#[test]
fn with_the_wrapper_relaxed_the_guard_steps_in() {
    let mut sim = Sim::new();
    sim.send(with(locked("lease/op"), "metadata: {annotations: {rollguard.dev/skip: leader-probes}}"))
        .warns("set maxUnavailable");
}

#[test]
fn a_probe_that_stays_wrapped_without_its_lock_gets_no_guard() {
    let mut sim = Sim::new();
    sim.send(locked("lease/op")).warns("added");
    let unguarded = max_unavailable(&sim);
    // The annotation goes while rollguard is away.
    sim.put(with(sim.get("app"), "spec: {template: {metadata: {annotations: {rollguard.dev/leader-lock: null}}}}"));
    sim.merge("app", "metadata: {labels: {a: b}}").passes();
    assert_eq!(container(&mut sim.get("app"))["readinessProbe"]["exec"]["command"][0], "/.rollguard/rollguard");
    assert_eq!(max_unavailable(&sim), unguarded);
}

#[test]
fn a_timing_that_was_always_the_users_is_kept() {
    let mut manifest = locked("lease/op");
    container(&mut manifest)["livenessProbe"] = yaml("{tcpSocket: {port: 80}, timeoutSeconds: 7}");
    let mut sim = Sim::new();
    sim.send(manifest.clone()).warns("added");
    let template = sim.template("app");
    sim.send(manifest).passes();
    assert_eq!(sim.template("app"), template);
}

#[test]
fn removing_the_lock_with_the_last_annotation_removes_everything() {
    let mut sim = Sim::new();
    sim.send(locked("lease/op")).warns("added");
    sim.merge("app", "spec: {template: {metadata: {annotations: null}}}").warns("set maxUnavailable");
    let mut plain = Sim::new();
    plain.put(app("Deployment", GATED));
    assert_eq!(sim.template("app"), plain.template("app"));
}

#[test]
fn an_undo_after_rollguards_own_upgrade_makes_no_new_revision() {
    let mut sim = Sim::new();
    sim.send(locked("lease/op")).warns("added");
    let first = sim.template("app");
    sim.edit("app", |app| container(app)["image"] = "zoo/app:2".into()).passes();
    sim.probe_image = Some("zoo/rollguard:2");
    sim.edit("app", |app| app["spec"]["template"] = first.clone()).passes();
    assert_eq!(sim.template("app"), first);
}

#[test]
fn a_lock_hides_no_other_deadlock_and_its_removal_brings_the_warning_back() {
    let mut on_host = locked("lease/op");
    container(&mut on_host)["ports"] = yaml("[{containerPort: 80, hostPort: 80}]");
    let answer = Sim::new().send(on_host);
    assert_eq!(answer.rules, ["leader-probes", "surge-deadlock"]);

    let mut sim = Sim::new();
    sim.send(with(locked("lease/op"), "spec: {strategy: {rollingUpdate: {maxUnavailable: 0}}}")).warns("added");
    sim.merge("app", "spec: {template: {metadata: {annotations: {rollguard.dev/leader-lock: null}}}}")
        .warns("rollouts will deadlock");
}

#[test]
fn the_lock_is_not_offered_where_it_cannot_be_named() {
    let vault = app("Deployment", "readinessProbe: {httpGet: {port: 8200, path: /v1/sys/health}}");
    Sim::new().send(vault).warns("to avoid that, let standbys pass the readiness probe");
}

#[test]
fn a_probe_that_is_no_longer_wrapped_gets_its_timeout_back() {
    let mut sim = Sim::new();
    sim.send(locked("lease/op")).warns("added");
    let network = yaml("{exec: null, tcpSocket: {port: gone}}");
    sim.edit("app", |app| json_patch::merge(&mut container(app)["readinessProbe"], &network)).warns("[probe-port]");
    assert_eq!(container(&mut sim.get("app"))["readinessProbe"], yaml("{tcpSocket: {port: gone}, timeoutSeconds: 1}"));
}

#[test]
fn an_exported_manifest_with_a_new_image_rolls_once() {
    let mut sim = Sim::new();
    sim.send(locked("lease/op")).warns("added");
    let mut export = sim.get("app");
    container(&mut export)["image"] = "zoo/app:2".into();
    sim.probe_image = Some("zoo/rollguard:2");
    sim.send(export.clone()).passes();
    let template = sim.template("app");
    sim.send(export).passes();
    assert_eq!(sim.template("app"), template);
}
