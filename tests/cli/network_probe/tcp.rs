//! `tcpSocket`.

use std::net::TcpListener;

use serde_json::json;

use super::servers::{closed_port, silent_port};
use super::{assert_fails, assert_passes};

#[test]
fn a_connection_is_enough() {
    let (_listener, port) = silent_port();
    assert_passes(port, &json!({"tcpSocket": {"port": "db"}}));
}

#[test]
fn a_closed_port_fails_every_kind() {
    let (_socket, port) = closed_port();
    for kind in ["tcpSocket", "httpGet", "grpc"] {
        assert_fails(port, &json!({kind: {}}), "Connection refused");
    }
}

#[test]
fn a_host_takes_the_place_of_the_pods_ip() {
    let (_socket, port) = closed_port();
    let _listener = TcpListener::bind(("127.0.0.3", port)).unwrap();
    assert_passes(port, &json!({"tcpSocket": {"host": "127.0.0.3"}}));
}

#[test]
fn a_host_can_be_a_name() {
    let (_listener, port) = silent_port();
    assert_passes(port, &json!({"tcpSocket": {"host": "localhost"}}));
}
