//! `httpGet` over TLS.

use std::{iter, sync::Arc};

use hyper::{Response, body::Frame};
use rcgen::{BasicConstraints, CertificateParams, CustomExtension, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::{
    ServerConfig,
    version::{TLS12, TLS13},
};
use serde_json::{Value, json};

use super::servers::{Frames, fixed, http1, http2, redirect, silent_port, status, tcp, tls};
use super::{assert_fails, assert_passes, assert_times_out};

fn get(path: &str) -> Value {
    json!({"httpGet": {"scheme": "HTTPS", "path": path}})
}

/// It is self-signed, and for another name.
fn certificate(key: &KeyPair, change: impl FnOnce(&mut CertificateParams)) -> Vec<u8> {
    let mut params = CertificateParams::new(["other.example".to_owned()]).unwrap();
    change(&mut params);
    params.self_signed(key).unwrap().der().to_vec()
}

fn speaking(protocols: &[&str]) -> Option<Arc<ServerConfig>> {
    let key = KeyPair::generate().unwrap();
    tls(certificate(&key, |_| ()), &key, &TLS13, protocols)
}

/// rcgen writes only version 3. One of version 1 has neither extensions nor the field for the version.
fn version_1(key: &KeyPair) -> Vec<u8> {
    let mut der = certificate(key, |params| {
        params.subject_alt_names.clear();
        // With a long name, the lengths of the certificate and of its signed part each take two bytes.
        params.distinguished_name.push(DnType::OrganizationName, "o".repeat(60));
    });
    assert_eq!(Vec::from_iter(der.drain(8..13)), [0xa0, 3, 2, 1, 2]);
    for at in [2, 6] {
        let length = u16::from_be_bytes([der[at], der[at + 1]]) - 5;
        der[at..at + 2].copy_from_slice(&length.to_be_bytes());
    }
    let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
    assert_eq!((parsed.version().0, parsed.extensions().len()), (0, 0));
    der
}

#[test]
fn any_certificate_passes() {
    let key = KeyPair::generate().unwrap();
    let mut unknown = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
    unknown.set_criticality(true);
    for certificate in [
        certificate(&key, |params| params.not_after = date_time_ymd(2001, 1, 1)),
        certificate(&key, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)),
        certificate(&key, |params| params.custom_extensions.push(unknown)),
        version_1(&key),
    ] {
        for version in [&TLS12, &TLS13] {
            let tls = tls(certificate.clone(), &key, version, &[]);
            assert_passes(http1(tls, |_, wire| wire.write_all(status(200).as_bytes())).port, &get("/"));
        }
    }
}

#[test]
fn a_server_may_close_without_ending_tls_unless_that_cuts_the_body_short() {
    let server = http1(speaking(&["http/1.1"]), |target, wire| match target {
        "/whole" => write!(wire, "HTTP/1.0 200 OK\r\n\r\nok"),
        _ => write!(wire, "HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nok"),
    });
    assert_passes(server.port, &get("/whole"));
    assert_fails(server.port, &get("/short"), "end of file before message length reached");
}

#[test]
fn a_server_may_choose_http2() {
    let server = http2(speaking(&["h2"]), |request| {
        let endless: Frames = Box::new(iter::repeat_with(|| Frame::data(vec![0; 1000].into())));
        Response::builder().status(&request.uri().path()[1..]).body(endless).unwrap()
    });
    let mut handler = get("/200?a");
    handler["httpGet"]["httpHeaders"] =
        json!([{"name": "Host", "value": "app"}, {"name": "Connection", "value": "close"}]);
    assert_passes(server.port, &handler);
    let request = server.requests().remove(0);
    assert_eq!(request.uri(), "https://app/200?a");
    let headers: Vec<_> =
        request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    assert!(headers.len() == 2 && headers.contains(&("user-agent", "kube-probe/1.34")), "{headers:?}");

    assert_fails(server.port, &get("/500"), "HTTP status 500");
}

#[test]
fn a_redirect_may_lead_to_https() {
    let end = http1(speaking(&[]), |_, wire| wire.write_all(status(503).as_bytes()));
    let location = format!("https://127.0.0.1:{}/", end.port);
    assert_fails(fixed(redirect(308, &location)).port, &super::get("/"), &format!("{location}: HTTP status 503"));
}

#[test]
fn a_server_without_tls_fails() {
    let plain = tcp::<()>(|mut stream, _| std::io::Write::write_all(&mut stream, status(400).as_bytes()));
    assert_fails(plain.port, &get("/"), "the TLS handshake failed");
    let (_listener, port) = silent_port();
    assert_times_out(port, &get("/"));
}
