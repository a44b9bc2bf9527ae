//! `grpc`.

use hyper::{
    HeaderMap, Request, Response,
    body::{Bytes, Frame},
};
use serde_json::json;

use super::servers::{Frames, Server, http2, silent_port};
use super::{assert_fails, assert_passes, assert_times_out};

type Headers = &'static [(&'static str, &'static str)];

const GRPC: Headers = &[("content-type", "application/grpc")];
const OK: Headers = &[("grpc-status", "0")];
const SERVING: &[u8] = b"\0\0\0\0\x02\x08\x01";

/// Sends each byte of `body` in a frame of its own, since a message may be split anywhere.
fn answering(headers: Headers, body: &'static [u8], trailers: Headers) -> Server<Request<Bytes>> {
    let map = |headers: Headers| -> HeaderMap {
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    };
    http2(None, move |_| {
        let data = body.chunks(1).map(|byte| Frame::data(byte.into()));
        let trailers = (!trailers.is_empty()).then(|| Frame::trailers(map(trailers)));
        let mut response = Response::new(Box::new(data.chain(trailers)) as Frames);
        *response.headers_mut() = map(headers);
        response
    })
}

#[test]
fn the_call_names_the_service() {
    let (server, long) = (answering(GRPC, SERVING, OK), "s".repeat(300));
    for (service, message) in [
        (None, b"\0\0\0\0\0".to_vec()),
        (Some(""), b"\0\0\0\0\0".to_vec()),
        (Some("db"), b"\0\0\0\0\x04\x0a\x02db".to_vec()),
        (Some(&long), [b"\0\0\0\x01\x2f\x0a\xac\x02", long.as_bytes()].concat()),
    ] {
        assert_passes(server.port, &json!({"grpc": {"port": 1, "service": service}}));
        let request = server.requests().remove(0);
        assert_eq!(request.body(), &message);
        let call = format!("POST http://127.0.0.1:{}/grpc.health.v1.Health/Check", server.port);
        assert_eq!(format!("{} {}", request.method(), request.uri()), call);
        let headers = ["content-type", "te", "user-agent", "grpc-timeout"].map(|name| &request.headers()[name]);
        assert_eq!(headers, ["application/grpc", "trailers", "kube-probe/1.34", "60S"]);
    }
}

#[test]
fn unknown_fields_are_skipped() {
    let body = b"\0\0\0\0\x17\x12\x02\x08\x02\x08\x01\x18\x80\x01\x2112345678\x2d1234";
    assert_passes(answering(GRPC, body, OK).port, &json!({"grpc": {}}));
}

#[test]
fn anything_but_serving_fails() {
    let unimplemented = &[("content-type", "application/grpc"), ("grpc-status", "12")];
    let cases: [(Headers, &[u8], Headers, &str); 11] = [
        (GRPC, b"\0\0\0\0\0", OK, "the health status is UNKNOWN"),
        (GRPC, b"\0\0\0\0\x02\x08\x02", OK, "the health status is NOT_SERVING"),
        (GRPC, b"\0\0\0\0\x03\x08\x81\x01", OK, "the health status is 129"),
        (GRPC, b"", &[("grpc-status", "5"), ("grpc-message", "no%0Adb")], r"status 5, the service is unknown: no\ndb"),
        (unimplemented, b"", &[], "gRPC status 12, the server does not implement"),
        (GRPC, SERVING, &[("grpc-status", "13")], "gRPC status 13"),
        (GRPC, SERVING, &[], "no gRPC status"),
        (GRPC, b"", OK, "malformed"),
        (GRPC, b"\0\0\0\0\x03\x08\x01", OK, "malformed"),
        (GRPC, b"\0\0\0\0\x04\x08\x01\x12\x09", OK, "malformed"),
        (&[("content-type", "text/plain")], SERVING, OK, "with HTTP status 200, is not gRPC"),
    ];
    for (headers, body, trailers, reason) in cases {
        assert_fails(answering(headers, body, trailers).port, &json!({"grpc": {}}), reason);
    }
}

#[test]
fn an_endless_answer_fails() {
    let server = http2(None, |_| {
        let endless: Frames = Box::new(std::iter::repeat_with(|| Frame::data(vec![0; 1000].into())));
        Response::builder().header("content-type", "application/grpc").body(endless).unwrap()
    });
    assert_fails(server.port, &json!({"grpc": {}}), "too long");
}

#[test]
fn a_silent_server_times_out() {
    let (_listener, port) = silent_port();
    assert_times_out(port, &json!({"grpc": {}}));
}
