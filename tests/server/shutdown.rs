//! SIGTERM.

use std::sync::Barrier;
use std::thread;

use crate::harness::{Server, eventually, request, reviews};

#[test]
fn busy_callers_are_asked_to_leave_and_lose_no_call() {
    const CALLERS: usize = 4;
    let mut server = Server::start();
    let calling = Barrier::new(CALLERS + 1);
    thread::scope(|scope| {
        for _ in 0..CALLERS {
            scope.spawn(|| {
                let mut connection = server.connect();
                calling.wait();
                // As the API server does, it uses a connection until told not to, and never retries.
                loop {
                    let reply = connection.post("/mutate", reviews::harmless());
                    reply.assert_untouched();
                    if reply.closes {
                        break;
                    }
                }
            });
        }
        calling.wait();
        server.terminate();
    });
    assert_eq!(server.await_exit().code(), Some(0));
}

#[test]
fn it_fails_readiness_first_and_still_takes_new_callers() {
    let server = Server::start();
    server.terminate();
    eventually("/readyz to fail", || server.admin("/readyz").status == 503);
    server.mutate(reviews::harmless()).assert_untouched();
}

#[test]
fn a_call_in_flight_is_answered_after_idle_connections_are_closed() {
    let mut server = Server::start();
    let (mut idle, mut busy) = (server.connect(), server.connect());
    idle.post("/mutate", reviews::harmless()).assert_untouched();
    let whole = request("/mutate", reviews::harmless());
    busy.send(&whole[..200]).unwrap();

    server.terminate();
    idle.await_close();
    busy.send(&whole[200..]).unwrap();
    busy.reply().unwrap().assert_untouched();
    assert_eq!(server.await_exit().code(), Some(0));
}

#[test]
fn idle_connections_of_any_kind_do_not_delay_the_exit() {
    let mut server = Server::start();
    let (_unused, http2) = (server.connect(), server.connect_http2());
    http2.post("/mutate", reviews::harmless()).assert_untouched();
    server.terminate();
    assert_eq!(server.await_exit().code(), Some(0));
    assert!(server.logged("closing connections that are still busy").is_empty());
}
