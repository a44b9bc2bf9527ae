//! Callers that stop halfway, or take every file descriptor.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use crate::harness::reviews::{self, padded};
use crate::harness::{Connection, PATIENCE, Server, Setup, assert_mentions, eventually, request};

const ERRORS: &str = r#"rollguard_reviews_total{kind="other",outcome="error",webhook="mutate"}"#;

/// Connections that each send the first `sent` bytes of a review of `length`.
fn stall(server: &Server, count: usize, sent: usize, length: usize) -> Vec<Connection> {
    let whole = request("/mutate", padded(&reviews::harmless(), length));
    let start = |_| {
        let mut connection = server.connect();
        connection.send(&whole[..sent]).unwrap();
        connection
    };
    (0..count).map(start).collect()
}

fn assert_serves(server: &Server) {
    server.mutate(reviews::harmless()).assert_untouched();
    server.mutate(padded(&reviews::harmless(), 1 << 20)).assert_untouched();
}

fn assert_dropped(stalled: Vec<Connection>) {
    for mut connection in stalled {
        assert_mentions(&connection.reply().unwrap().complaint(), &["did not arrive in time"]);
        connection.await_close();
    }
}

#[test]
fn stalled_handshakes_are_dropped_and_starve_nobody() {
    let server = Server::start();
    let mut stalled: Vec<_> = (0..40).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    for socket in &mut stalled[..20] {
        socket.write_all(b"\x16\x03\x01\x02\x00\x01").unwrap();
    }
    assert_serves(&server);
    for mut socket in stalled {
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn stalled_bodies_are_dropped_and_starve_nobody() {
    let server = Server::start();
    let stalled = [stall(&server, 20, 500, 1000), stall(&server, 20, 500, 16 << 20)];
    assert_serves(&server);
    assert_eq!(server.metric(ERRORS), Some(0.0), "the real calls had to wait for the stalled ones to go");
    stalled.into_iter().for_each(assert_dropped);
}

#[test]
fn large_bodies_that_stall_hold_only_what_they_sent() {
    let server = Server::start();
    // Had each been given what it declared, the real call would wait past its deadline as they went one by one.
    let stalled = stall(&server, 16, 200 << 10, 16 << 20);
    assert_serves(&server);
    assert_dropped(stalled);
}

#[test]
fn a_caller_that_hangs_up_gives_its_memory_back() {
    let server = Server::start();
    for _ in 0..8 {
        stall(&server, 1, 6 << 20, 16 << 20);
    }
    assert_serves(&server);
}

#[test]
fn out_of_file_descriptors_it_drops_the_stalled_and_keeps_real_callers() {
    let server = Setup { open_files: Some(40), ..Setup::default() }.start();
    let mut established = server.connect();
    established.post("/mutate", reviews::harmless()).assert_untouched();

    let address = server.address();
    let _stalled: Vec<_> = (0..100).map(|_| TcpStream::connect_timeout(&address, PATIENCE).unwrap()).collect();
    eventually("the shortage", || server.read("stderr").contains("cannot accept a connection"));

    established.post("/mutate", reviews::harmless()).assert_untouched();
    assert_serves(&server);
    assert_eq!(server.admin("/healthz").status, 200);
}

#[test]
#[ignore = "takes 100 s"]
fn idle_connections_outlive_the_api_servers() {
    let server = Server::start();
    let (mut used, mut unused, http2) = (server.connect(), server.connect(), server.connect_http2());
    used.post("/mutate", reviews::harmless()).assert_untouched();
    thread::sleep(Duration::from_secs(100));
    used.post("/mutate", reviews::harmless()).assert_untouched();
    unused.post("/mutate", reviews::harmless()).assert_untouched();
    http2.post("/mutate", reviews::harmless()).assert_untouched();
}
