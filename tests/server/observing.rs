//! Audit annotations, metrics and logs.

use serde_json::{Value, json};

use crate::harness::reviews::{self, create, service, update, workload};
use crate::harness::{Server, Setup, assert_mentions, eventually};

#[test]
fn audit_annotations_name_the_rule_and_its_outcome() {
    let server = Server::start();
    for (body, outcome) in [(reviews::blank_address(), "repaired"), (reviews::other_address(), "denied")] {
        assert_eq!(server.mutate(body).response()["auditAnnotations"], json!({"service-address": outcome}));
    }
}

#[test]
fn metrics_count_reviews_and_findings() {
    let server = Server::start();
    let unknown = create(&json!({"apiVersion": "example.com/v1", "kind": "Anything"}));
    for body in [reviews::harmless(), reviews::harmless(), reviews::blank_address(), reviews::other_address(), unknown]
    {
        server.mutate(body).response();
    }
    server.connect().post("/validate", "{");

    for (series, count) in [
        (r#"rollguard_reviews_total{kind="Service",outcome="allowed",webhook="mutate"}"#, 2.0),
        (r#"rollguard_reviews_total{kind="Service",outcome="patched",webhook="mutate"}"#, 1.0),
        (r#"rollguard_reviews_total{kind="Service",outcome="denied",webhook="mutate"}"#, 1.0),
        (r#"rollguard_reviews_total{kind="other",outcome="allowed",webhook="mutate"}"#, 1.0),
        (r#"rollguard_reviews_total{kind="other",outcome="error",webhook="mutate"}"#, 0.0),
        (r#"rollguard_reviews_total{kind="other",outcome="error",webhook="validate"}"#, 1.0),
        (r#"rollguard_findings_total{outcome="repaired",rule="service-address"}"#, 1.0),
        (r#"rollguard_findings_total{outcome="denied",rule="service-address"}"#, 1.0),
        (r#"rollguard_review_duration_seconds_count{webhook="mutate"}"#, 5.0),
    ] {
        assert_eq!(server.metric(series), Some(count), "{series}");
    }
    assert!(!server.admin("/metrics").body.contains("Anything"), "a caller chose a label's value");
}

#[test]
fn a_finding_is_one_json_line_and_a_harmless_review_is_none() {
    let server = Server::start();
    let before = server.read("stderr");
    server.mutate(reviews::harmless()).assert_untouched();
    assert_eq!(server.read("stderr"), before);

    server.mutate(reviews::other_address()).denial();
    let [line] = &server.logged("finding")[..] else { panic!("{}", server.read("stderr")) };
    let fields = ["level", "kind", "namespace", "name", "user", "rule", "outcome"].map(|field| &line[field]);
    assert_eq!(fields, ["INFO", "Service", "shop", "web", "deployer", "service-address", "denied"]);
}

#[test]
fn json_logs_escape_control_characters_and_keep_their_meaning() {
    const HOSTILE: &str = "a\u{1b}[2J\u{7f}\u{9b}\u{200f}\u{202e}";
    let review = reviews::other_address().replace(r#""deployer""#, &json!(HOSTILE).to_string());
    let is_clean = |log: &str| log.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~'));

    let server = Server::start();
    server.mutate(&review).denial();
    assert_eq!(server.logged("finding")[0]["user"], HOSTILE);
    assert!(is_clean(&server.read("stderr")), "{:?}", server.read("stderr"));
}

#[test]
fn text_logs_have_a_message_and_then_its_fields() {
    let server = Setup { flags: "--log-format text", ..Setup::default() }.spawn();
    eventually("the server", || server.read("stderr").contains("INFO ready"));
    assert_mentions(&server.read("stderr"), &["INFO listening webhook=127.0.0.1:"]);
}

#[test]
fn logs_hold_no_body_or_variable_at_any_level() {
    const SECRET: &str = "hunter2";
    let server = Setup { log_level: Some("trace"), ..Setup::default() }.start();
    let container = json!({
        "name": "web", "image": "registry.example/web:1", "args": [format!("--password={SECRET}")],
        "env": [{"name": "PASSWORD", "value": SECRET}], "livenessProbe": {"tcpSocket": {"port": 8080}},
    });
    let mut deployment = workload("Deployment", json!([container]));
    deployment["metadata"]["annotations"] = json!({"token": SECRET});
    let mut reselected = deployment.clone();
    reselected["spec"]["template"]["metadata"]["labels"] = json!({"app": "other"});
    reselected["spec"]["selector"]["matchLabels"] = json!({"app": "other"});

    server.post_both("/mutate", create(&deployment)).patched(&deployment);
    server.post_both("/mutate", update(&deployment, &reselected)).denial();
    server.post_both("/mutate", create(&deployment).trim_end_matches('}')).complaint();
    // A parser's own message quotes the value that it could not use.
    server.post_both("/mutate", create(&service(json!({"ports": SECRET})))).complaint();
    server.post_both("/mutate", format!("{SECRET:?}"));

    assert_eq!([server.logged("finding").len(), server.logged("unreadable review").len()], [4, 6]);
    for line in server.read("stderr").lines() {
        assert!(!line.contains(SECRET), "{line}");
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|line| line["timestamp"].is_string()), "{line}");
    }
}
