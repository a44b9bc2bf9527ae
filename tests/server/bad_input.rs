//! Requests that no API server should send, and those that are none of rollguard's business.

use serde_json::{Value, json};

use crate::harness::reviews::{self, live_service, review, service, update, with_request, workload};
use crate::harness::{Server, assert_mentions};

const SERVICE: &str = r#""kind":{"group":"","version":"v1","kind":"Service"}"#;

#[test]
fn without_a_uid_the_answer_is_400() {
    let server = Server::start();
    let nested = "[".repeat(100_000);
    let bodies: [(&[u8], &str); 11] = [
        (b"", "not an AdmissionReview"),
        (b"hello", "not an AdmissionReview"),
        (b"null", "not an AdmissionReview"),
        (b"42", "not an AdmissionReview"),
        (b"\xff\xfe{}", "not UTF-8"),
        (nested.as_bytes(), "not an AdmissionReview"),
        (b"{}", "has no request"),
        (br#"{"request":null}"#, "has no request"),
        (br#"{"request":{"uid":""}}"#, "has no request.uid"),
        (br#"{"request":{"uid":7}}"#, "expected a string"),
        (br#"{"request":{"uid":"4f1c"#, "not an AdmissionReview"),
    ];
    for (body, reason) in bodies {
        for path in ["/mutate", "/validate"] {
            let reply = server.post_both(path, body);
            assert_eq!(reply.status, 400, "{reply:?}");
            assert_mentions(&reply.body, &[reason]);
        }
    }
}

#[test]
fn with_a_uid_mutate_fails_open_and_validate_fails_closed() {
    let server = Server::start();
    let whole = reviews::blank_address();
    let bodies: [(Vec<u8>, &str); 10] = [
        (whole[..whole.len() - 40].into(), "EOF"),
        (format!("{whole} and more").into(), "trailing characters"),
        ([&whole.as_bytes()[..200], b"\xff", &whole.as_bytes()[200..]].concat(), "not UTF-8"),
        (with_request(r#""operation":"CREATE""#).into(), "has no request.kind"),
        (with_request(SERVICE).into(), "has no request.operation"),
        (with_request(&format!(r#"{SERVICE},"operation":"CREATE""#)).into(), "has no request.object"),
        (review("UPDATE", &live_service(), &Value::Null).into(), "has no request.oldObject"),
        (with_request(&format!(r#"{SERVICE},"operation":"CREATE","object":7"#)).into(), "invalid type"),
        (reviews::create(&service(json!({"ports": "80"}))).into(), "invalid type"),
        (reviews::create(&service(json!({"ports": [{"port": 1_u64 << 40}]}))).into(), "invalid value"),
    ];
    for (body, reason) in bodies {
        let (mutate, validate) = (server.post_both("/mutate", &body), server.post_both("/validate", &body));
        assert_mentions(&mutate.complaint(), &[reason]);
        assert_eq!(mutate.complaint(), validate.complaint());
        assert_eq!([&mutate, &validate].map(|reply| reply.response()["allowed"] == true), [true, false]);
        assert_mentions(mutate.response()["warnings"][0].as_str().unwrap(), &[reason, "left as sent"]);
    }
}

#[test]
fn what_no_rule_judges_passes_untouched() {
    let server = Server::start();
    let odd = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": 1, "spec": [true]});
    let subresource = |review: String| review.replace(r#""operation""#, r#""subResource":"status","operation""#);
    for body in [
        reviews::create(&odd("v1", "ConfigMap")),
        reviews::create(&odd("serving.knative.dev/v1", "Service")),
        reviews::create(&odd("apps.kruise.io/v1beta1", "StatefulSet")),
        reviews::create(&odd("apps/v2", "Deployment")),
        subresource(reviews::other_address()),
        subresource(reviews::create(&odd("v1", "Service"))),
        review("DELETE", &Value::Null, &live_service()),
        review("CONNECT", &odd("v1", "Service"), &Value::Null),
    ] {
        server.post_both("/mutate", &body).assert_untouched();
        server.post_both("/validate", &body).assert_untouched();
    }
}

#[test]
fn unknown_fields_survive_a_repair() {
    let mut sent = service(json!({"clusterIPs": [""], "future": {"list": [1.5, null, {"é": "\u{0}"}]}}));
    sent["metadata"]["future"] = json!(u64::MAX);
    let body = update(&live_service(), &sent).replace(r#""operation""#, r#""future":[{}],"operation""#);
    let stored = Server::start().post_both("/mutate", body).patched(&sent);
    assert_eq!(stored["spec"]["clusterIP"], "10.96.0.7");
    assert_eq!(stored["spec"]["future"], sent["spec"]["future"]);
    assert_eq!(stored["metadata"]["future"], u64::MAX);
}

#[test]
fn key_order_and_white_space_do_not_matter() {
    let server = Server::start();
    let sorted = format!("{:#}", serde_json::from_str::<Value>(&reviews::blank_address()).unwrap());
    assert_eq!(server.mutate(sorted).body, server.mutate(reviews::blank_address()).body);
}

#[test]
fn an_old_review_gets_an_answer_of_its_own_version() {
    let reply = Server::start().mutate(reviews::harmless().replace("k8s.io/v1", "k8s.io/v1beta1"));
    reply.assert_untouched();
    assert_mentions(&reply.body, &[r#""apiVersion":"admission.k8s.io/v1beta1""#]);
}

#[test]
fn control_characters_never_reach_a_warning() {
    let probe = json!({"tcpSocket": {"port": "gone"}});
    let mut deployment = workload("Deployment", json!([{"name": "a\nb\u{1b}[2J", "readinessProbe": probe}]));
    deployment["metadata"]["name"] = "c\r\u{7}".into();
    let response = Server::start().mutate(reviews::create(&deployment)).response();
    let warning = response["warnings"][0].as_str().unwrap();
    assert!(warning.ends_with("[probe-port]") && !warning.contains(char::is_control), "{warning:?}");
}

#[test]
fn wrong_paths_methods_and_protocols_leave_it_serving() {
    let server = Server::start();
    assert_eq!(server.post_both("/metrics", "").status, 404);
    for (request, status) in [("GET /mutate HTTP/1.1\r\nHost: a\r\n\r\n", 405), ("\0\0\0 garbage\r\n\r\n", 400)] {
        let mut connection = server.connect();
        connection.send(request.as_bytes()).unwrap();
        assert_eq!(connection.reply().unwrap().status, status);
    }
    server.connect().post("/mutate?timeout=10s", reviews::harmless()).assert_untouched();
}

#[test]
fn a_connection_is_good_after_a_bad_review() {
    let server = Server::start();
    let mut connection = server.connect();
    assert_eq!(connection.post("/mutate", "{").status, 400);
    connection.post("/mutate", reviews::harmless()).assert_untouched();
}
