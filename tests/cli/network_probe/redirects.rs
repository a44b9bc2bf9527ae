//! Which redirects are followed, and with what.

use serde_json::json;

use super::servers::{Server, fixed, http1, redirect, silent_port, status};
use super::{assert_fails, assert_passes, assert_times_out, get};

const START: &str = "/a/b?start";

/// Redirects [`START`] to `location`, and answers the rest with 503.
fn redirecting(code: u16, location: &str) -> Server<Vec<String>> {
    let moved = redirect(code, location);
    http1(None, move |target, wire| {
        wire.write_all(if target == START { moved.clone() } else { status(503) }.as_bytes())
    })
}

#[test]
fn the_end_of_a_redirect_on_the_same_host_decides() {
    for (code, location, target) in [
        (301, "/c", "/c"),
        (302, "c d?e#f", "/a/c%20d?e"),
        (303, "../../c/./d/..", "/c/"),
        (307, "?e", "/a/b?e"),
        (308, "./", "/a/"),
    ] {
        let server = redirecting(code, location);
        let reason = format!("redirected to http://127.0.0.1:{}{target}: HTTP status 503", server.port);
        assert_fails(server.port, &get(START), &reason);
        assert_eq!(server.requests()[1][0], format!("GET {target} HTTP/1.1"));
    }
}

#[test]
fn other_hosts_and_other_statuses_pass_without_a_second_request() {
    let other = fixed(status(503));
    for (code, location) in [
        (302, format!("http://localhost:{}/", other.port)),
        (302, format!("//localhost:{}/", other.port)),
        (300, format!("http://127.0.0.1:{}/", other.port)),
    ] {
        assert_passes(redirecting(code, &location).port, &get(START));
    }
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn the_tenth_redirect_fails() {
    let server = http1(None, |target, wire| match target[1..].parse::<u8>().unwrap() {
        0 => wire.write_all(status(200).as_bytes()),
        left => wire.write_all(redirect(302, &format!("/{}", left - 1)).as_bytes()),
    });
    assert_passes(server.port, &get("/9"));
    assert_eq!(server.requests().len(), 10);
    assert_fails(server.port, &get("/10"), "stopped after 10 redirects");
}

#[test]
fn headers_follow_a_redirect_but_the_users_host_only_a_relative_one() {
    let headers = json!([{"name": "Host", "value": "app"}, {"name": "Authorization", "value": "a"}]);
    let end = fixed(status(200));
    for (scheme, host) in [("", "Host: app".to_owned()), ("http:", format!("Host: 127.0.0.1:{}", end.port))] {
        let start = redirecting(302, &format!("{scheme}//127.0.0.1:{}", end.port));
        assert_passes(start.port, &json!({"httpGet": {"path": START, "httpHeaders": headers}}));
        let sent = end.requests().remove(0);
        for line in [host, "Authorization: a".into(), format!("Referer: http://127.0.0.1:{}{START}", start.port)] {
            assert!(sent.contains(&line), "no {line} in {sent:?}");
        }
    }
}

#[test]
fn a_location_that_cannot_be_requested_fails() {
    assert_fails(redirecting(302, "/%zz").port, &get(START), "redirected to an invalid location, /%zz");
    assert_fails(redirecting(302, "ftp://127.0.0.1/").port, &get(START), "neither HTTP nor HTTPS");
}

#[test]
fn the_timeout_covers_the_redirects() {
    let (_listener, port) = silent_port();
    assert_times_out(redirecting(302, &format!("http://127.0.0.1:{port}/")).port, &get(START));
}
