//! The largest, deepest and widest reviews.

use std::thread;

use serde_json::{Value, json};

use crate::harness::reviews::{self, create, padded, service, update, workload};
use crate::harness::{Server, Setup, assert_mentions, request};

const LARGEST: usize = 32 << 20;
/// One pass over so many is quick. Nine hundred million steps would outlast the harness's patience.
const MANY: usize = 30_000;

fn many(item: impl Fn(usize) -> Value) -> Value {
    (1..=MANY).map(item).collect()
}

fn chunked(body: &str) -> Vec<u8> {
    let head = "POST /mutate HTTP/1.1\r\nHost: rollguard\r\nTransfer-Encoding: chunked\r\n\r\n";
    format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len()).into()
}

#[test]
fn the_largest_review_is_judged() {
    let denial = Server::start().post_both("/mutate", padded(&reviews::other_address(), LARGEST)).denial();
    assert_mentions(&denial, &["[service-address]"]);
}

#[test]
fn one_byte_more_is_refused_with_its_uid() {
    let (server, body) = (Server::start(), padded(&reviews::other_address(), LARGEST + 1));
    assert_mentions(&server.post_both("/validate", &body).complaint(), &["larger than 32 MiB"]);

    let mut connection = server.connect();
    connection.send(&chunked(&body)).unwrap();
    assert_mentions(&connection.reply().unwrap().complaint(), &["larger than 32 MiB"]);
}

#[test]
fn a_declared_excess_is_refused_before_it_arrives() {
    let server = Server::start();
    let mut connection = server.connect();
    connection.send(&request("/validate", padded(&reviews::harmless(), LARGEST + 1))[..4096]).unwrap();
    assert_mentions(&connection.reply().unwrap().complaint(), &["larger than 32 MiB"]);
}

#[test]
fn a_body_of_undeclared_length_is_read() {
    let server = Server::start();
    let mut connection = server.connect();
    for length in [1000, 1 << 20] {
        connection.send(&chunked(&padded(&reviews::other_address(), length))).unwrap();
        assert_mentions(&connection.reply().unwrap().denial(), &["[service-address]"]);
    }
}

#[test]
fn more_large_reviews_at_once_than_fit_in_memory_are_all_answered() {
    let (server, body) = (Server::start(), padded(&reviews::harmless(), 3 << 20));
    let shared = server.connect_http2();
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| server.mutate(&body).assert_untouched());
            scope.spawn(|| shared.post("/mutate", &body).assert_untouched());
        }
    });
}

#[test]
fn depth_in_managed_fields_does_not_stop_a_repair() {
    let server = Server::start();
    let mut sent = service(json!({"clusterIPs": [""]}));
    sent["metadata"]["managedFields"] = json!([{"operation": "Apply", "fieldsV1": "deep"}]);
    for depth in [5_000, 500_000] {
        let deep = format!("{}{{}}{}", r#"{"f:a":"#.repeat(depth), "}".repeat(depth));
        let body = update(&reviews::live_service(), &sent).replace(r#""deep""#, &deep);
        assert_eq!(server.mutate(body).patched(&sent)["spec"]["clusterIP"], "10.96.0.7");
    }
}

#[test]
fn depth_in_a_field_that_a_rule_reads_leaves_the_object_as_sent() {
    let server = Server::start();
    let deep = format!("{}{}", "[".repeat(5_000), "]".repeat(5_000));
    let live = workload("StatefulSet", json!([{"name": "web"}]));
    for field in ["selector", "volumeClaimTemplates"] {
        let mut sent = live.clone();
        sent["spec"][field] = "deep".into();
        let response = server.mutate(update(&live, &sent).replace(r#""deep""#, &deep)).response();
        assert!(response["allowed"] == true && response["patch"].is_null(), "{response}");
    }
}

#[test]
fn many_ports() {
    let with = |port: &dyn Fn(usize) -> Value| service(json!({"type": "NodePort", "ports": many(port)}));
    let live = with(&|n| json!({"name": format!("old-{n}"), "port": n, "nodePort": n}));
    let sent = with(&|n| json!({"name": format!("new-{n}"), "port": n}));
    let reply = Server::start().mutate(update(&live, &sent));
    assert_eq!(reply.patched(&sent)["spec"]["ports"][MANY - 1]["nodePort"], MANY);
    assert_eq!(reply.response()["warnings"].as_array().unwrap().len(), 11);
}

#[test]
fn many_claims() {
    let with = |claim: &dyn Fn(usize) -> Value| {
        let mut object = workload("StatefulSet", json!([{"name": "web"}]));
        object["spec"]["volumeClaimTemplates"] = many(claim);
        object
    };
    let claim = |n: usize, chart| json!({"metadata": {"name": format!("data-{n}"), "labels": {"chart": chart}}});
    let (live, sent) = (with(&|n| claim(n, "1.0")), with(&|n| claim(MANY + 1 - n, "2.0")));
    let stored = Server::start().mutate(update(&live, &sent)).patched(&sent);
    assert!(stored["spec"] == live["spec"]);
}

#[test]
fn many_containers() {
    let with = |port: &str| {
        let container = |n| json!({"name": format!("c{n}"), "livenessProbe": {"tcpSocket": {"port": port}}});
        workload("Deployment", many(container))
    };
    let response = Server::start().mutate(update(&with("old"), &with("new"))).response();
    assert_mentions(response["warnings"][10].as_str().unwrap(), &[&format!("and {} more", MANY - 10)]);
}

#[test]
fn many_variables_arguments_and_container_ports() {
    let server = Setup { flags: "--probe-image registry.example/rollguard:1", ..Setup::default() }.start();
    let container = json!({
        "name": "web",
        "args": many(|n| format!("--listen=127.0.0.1:{n}").into()),
        "env": many(|n| json!({"name": format!("OPERATOR_NAME_{n}"), "value": "x"})),
        "ports": many(|n| json!({"name": format!("p{n}"), "containerPort": n})),
        "volumeMounts": many(|n| json!({"name": format!("v{n}")})),
    });
    let annotated = |key: &str, value: &str| {
        let mut object = workload("Deployment", json!([container]));
        object["spec"]["template"]["metadata"]["annotations"] = json!({key: value});
        server.mutate(create(&object)).response()["auditAnnotations"].take()
    };
    assert_eq!(annotated("rollguard.dev/readiness", "auto"), Value::Null);
    assert_eq!(annotated("rollguard.dev/readiness", "tcp:p80"), json!({"readiness-probe": "repaired"}));
    assert_eq!(annotated("rollguard.dev/leader-lock", "lease/web"), json!({"leader-probes": "repaired"}));
}

#[test]
fn many_labels_in_a_selector() {
    let with = |count: usize| {
        let labels: Value = (0..count).map(|n| (format!("k{n}"), "v")).collect();
        let mut object = workload("Deployment", json!([{"name": "web"}]));
        object["spec"]["selector"] = json!({"matchLabels": labels});
        object["spec"]["template"]["metadata"]["labels"] = labels;
        object
    };
    let (live, sent) = (with(MANY), with(MANY + 1));
    let stored = Server::start().mutate(update(&live, &sent)).patched(&sent);
    assert!(stored["spec"]["selector"] == live["spec"]["selector"]);
}

#[test]
fn many_variables_of_a_job_and_many_leftovers() {
    let server = Server::start();
    let with_env = |kind, variable: &dyn Fn(usize) -> Value| {
        let mut object = workload(kind, json!([{"name": "web", "env": many(variable)}]));
        let owned = Value::from_iter((1..=MANY).map(|n| (format!(r#"k:{{"name":"V{n}"}}"#), json!({}))));
        let fields =
            json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: {"f:env": owned}}}}}});
        object["metadata"] = json!({"name": "web", "uid": "1", "creationTimestamp": "2030-01-01T00:00:00Z", "managedFields": [{"fieldsV1": fields}]});
        object["apiVersion"] = if kind == "Job" { "batch/v1" } else { "apps/v1" }.into();
        object
    };
    let variable = |n| json!({"name": format!("V{n}"), "value": "x"});
    let judged = |kind, new: &dyn Fn(usize) -> Value| {
        server.mutate(update(&with_env(kind, &variable), &with_env(kind, new))).response()["auditAnnotations"].take()
    };
    let last_changed = |n| if n < MANY { variable(n) } else { json!({"name": format!("V{n}"), "value": "y"}) };
    assert_eq!(judged("Job", &last_changed), json!({"job-template": "warned"}));
    let doubled = |n| json!({"name": format!("V{n}"), "value": "x", "valueFrom": {}});
    assert_eq!(
        judged("DaemonSet", &|n| if n == MANY { doubled(n) } else { variable(n) }),
        json!({"merge-leftovers": "repaired"})
    );
    assert_eq!(judged("DaemonSet", &doubled), Value::Null);
}
