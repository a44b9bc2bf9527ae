//! `--client-ca`.

use rustls::AlertDescription;

use crate::harness::{Authority, Connection, Setup, assert_mentions, reviews};

const FLAGS: &str = "--client-ca callers.crt";

#[test]
fn only_callers_that_the_ca_signed_get_an_answer() {
    let callers = Authority::new();
    let server = Setup { flags: FLAGS, files: &[("callers.crt", &callers.pem())], ..Setup::default() }.start();
    let open = |own| Connection::open(server.address(), server.authority.caller(own)).unwrap();
    open(Some(&callers)).post("/mutate", reviews::harmless()).assert_untouched();

    // Under TLS 1.3 a caller hears of its refusal after its own half of the handshake.
    for (own, alert) in
        [(None, AlertDescription::CertificateRequired), (Some(&server.authority), AlertDescription::DecryptError)]
    {
        let error = open(own).reply().unwrap_err();
        assert_eq!(error.downcast::<rustls::Error>().unwrap(), rustls::Error::AlertReceived(alert));
    }
    assert_eq!(server.admin("/readyz").status, 200);
}

#[test]
fn a_file_without_a_certificate_stops_the_start() {
    let mut server = Setup { flags: FLAGS, files: &[("callers.crt", "nothing")], ..Setup::default() }.spawn();
    assert_eq!(server.await_exit().code(), Some(2));
    assert_mentions(&server.read("stderr"), &["callers.crt"]);
}
