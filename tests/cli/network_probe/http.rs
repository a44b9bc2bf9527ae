//! `httpGet` over plain HTTP: what is sent, and which answers pass.

use std::io::{self, Read, Write};

use serde_json::{Value, json};

use super::servers::{closed_port, fixed, http1, silent_port, status, tcp};
use super::{PATIENT, assert_fails, assert_passes, assert_times_out, get, outcome, probe};

fn with_headers(headers: &[(&str, &str)]) -> Value {
    let headers: Vec<_> = headers.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    json!({"httpGet": {"httpHeaders": headers}})
}

#[test]
fn statuses_from_200_to_399_pass() {
    for code in [200, 204, 299, 302, 304, 399] {
        assert_passes(fixed(status(code)).port, &get("/"));
    }
    for code in [101, 400, 404, 503] {
        assert_fails(fixed(status(code)).port, &get("/"), &format!("HTTP status {code}"));
    }
}

#[test]
fn a_header_need_not_be_ascii() {
    assert_passes(fixed(status(200)).port, &with_headers(&[("X-Name", "é")]));
}

#[test]
fn headers_are_the_kubelets_unless_the_user_sets_them() {
    let server = fixed(status(200));
    let own_host = format!("Host: 127.0.0.1:{}", server.port);
    let (host, agent, accept, close) = (&*own_host, "User-Agent: kube-probe/1.34", "Accept: */*", "Connection: close");
    let cases: [(&[_], &[_]); 6] = [
        (&[], &[accept, close, host, agent]),
        (
            &[("accept", "a/b"), ("HOST", "app"), ("user-agent", "me")],
            &["Accept: a/b", close, "Host: app", "User-Agent: me"],
        ),
        (&[("Accept", ""), ("Host", ""), ("User-Agent", ""), ("X-A", "")], &[close, host, "X-A: "]),
        (
            &[("X-A", "1"), ("x-a", " 2 "), ("Accept", "a"), ("Accept", "b")],
            &["Accept: a", "Accept: b", close, host, agent, "X-A: 1", "X-A: 2"],
        ),
        (
            &[("Host", "a"), ("Host", "b"), ("User-Agent", "c"), ("User-Agent", "d")],
            &[accept, close, "Host: a", "User-Agent: c"],
        ),
        (
            &[("Content-Length", "5"), ("Transfer-Encoding", "chunked"), ("Connection", "close")],
            &[accept, close, host, agent],
        ),
    ];
    for (own, expected) in cases {
        assert_passes(server.port, &with_headers(own));
        let mut sent = server.requests().remove(0).split_off(1);
        sent.sort();
        assert_eq!(sent, expected, "{own:?}");
    }
    assert_fails(server.port, &with_headers(&[("X-A", "1\r\nX-B: 2")]), "the header X-A is invalid");
}

#[test]
fn a_path_is_sent_as_the_kubelet_sends_it() {
    let server = fixed(status(200));
    for (path, sent) in [
        ("", "/"),
        ("healthz", "/healthz"),
        ("?full", "/?full"),
        ("/ready?a=1&b=%2F|{x}%#part", "/ready?a=1&b=%2F|{x}%"),
        ("/ready?a=b c", "/ready?a=b%20c"),
        ("/a b/é", "/a%20b/%C3%A9"),
        ("/a%2Fb(1)", "/a%2Fb(1)"),
        ("/a%2Fb (1)", "/a/b%20%281%29"),
        ("/100%?a", "/100%25%3Fa"),
        ("/a\n", "/a%0A"),
        ("/a/../b//c:d", "/a/../b//c:d"),
        (":8080/ready", "/:8080/ready"),
        ("//127.0.0.3/ready", "/ready"),
        ("https://127.0.0.3:1/ready?a", "/ready?a"),
    ] {
        assert_passes(server.port, &get(path));
        assert_eq!(server.requests()[0][0], format!("GET {sent} HTTP/1.1"), "{path:?}");
    }
}

#[test]
fn proxy_variables_are_not_used() {
    let (server, (_socket, proxy)) = (fixed(status(200)), closed_port());
    let variables = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    let mut command = probe(server.port, PATIENT, &get("/"));
    command.envs(variables.map(|name| (name, format!("http://127.0.0.1:{proxy}"))));
    assert_eq!((outcome(&mut command).0, server.requests().len()), (0, 1));
}

#[test]
fn old_and_loose_servers_pass() {
    for answer in [
        "HTTP/1.0 200 OK\r\nContent-type: text/html\r\n\r\nends when the connection does",
        "HTTP/1.1 200\n\n",
        "HTTP/1.1 200 OK\r\nA : b\r\nC: d\r\n e\r\n\r\n",
        "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        &format!("HTTP/1.1 200 OK\r\n{}\r\n", "A: b\r\n".repeat(200)),
    ] {
        assert_passes(fixed(answer).port, &get("/"));
    }
}

#[test]
fn a_server_may_answer_before_it_is_asked() {
    let server = tcp::<()>(|mut stream, _| {
        stream.write_all(status(200).as_bytes())?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    });
    // Whether the answer comes first is a race, so one run would show little.
    for _ in 0..20 {
        assert_passes(server.port, &get("/"));
    }
}

#[test]
fn a_broken_answer_fails() {
    for (answer, reason) in [
        ("", "connection closed before message completed"),
        ("SSH-2.0-server\r\n", "invalid HTTP version"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nok", "end of file before message length reached"),
    ] {
        assert_fails(fixed(answer).port, &get("/"), reason);
    }
}

#[test]
fn the_first_10_kib_of_an_endless_body_must_arrive_in_time() {
    let server = http1(None, |target, wire| {
        write!(wire, "HTTP/1.1 200 OK\r\n\r\n{}", "x".repeat(target[1..].parse().unwrap()))?;
        io::copy(wire, &mut io::sink()).map(drop)
    });
    assert_passes(server.port, &get("/10240"));
    assert_times_out(server.port, &get("/10239"));
}

#[test]
fn a_silent_server_times_out() {
    let (_listener, port) = silent_port();
    assert_times_out(port, &get("/"));
}
