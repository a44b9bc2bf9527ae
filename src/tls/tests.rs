//! Identities that need no cluster, checked by real handshakes. `tests/cluster` covers the managed Secret.

use std::fs;

use clap::Parser;
use rustls::ClientConfig;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{PrivateKeyDer, ServerName, UnixTime};
use time::Duration;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::issue::Pair;
use super::*;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    tls: Args,
}

fn parse(flags: &[&str]) -> Result<Args, clap::Error> {
    Flags::try_parse_from([&["serve"], flags].concat()).map(|flags| flags.tls)
}

fn der(pem: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()
}

fn roots(bundle: &str) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let certs = CertificateDer::pem_slice_iter(bundle.as_bytes());
    roots.add_parsable_certificates(certs.map(Result::unwrap));
    Arc::new(roots)
}

pub(super) fn is_trusted(leaf: &str, bundle: &str, name: &str, now: OffsetDateTime) -> bool {
    let now = UnixTime::since_unix_epoch((now - OffsetDateTime::UNIX_EPOCH).unsigned_abs());
    let name = ServerName::try_from(name).unwrap();
    WebPkiServerVerifier::builder_with_provider(roots(bundle), provider())
        .build()
        .unwrap()
        .verify_server_cert(&der(leaf), &[], &name, &[], now)
        .is_ok()
}

/// A CA, and a folder in which the test plays the one who renews the files.
struct Issuer {
    ca: Pair,
    folder: tempfile::TempDir,
}

impl Issuer {
    fn new() -> Self {
        Self { ca: issue::ca(OffsetDateTime::now_utc(), Duration::WEEK).unwrap(), folder: tempfile::tempdir().unwrap() }
    }

    fn leaf(&self, lifetime: Duration) -> Pair {
        issue::leaf(&self.ca, "localhost", OffsetDateTime::now_utc(), lifetime).unwrap()
    }

    fn write(&self, name: &str, content: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    fn flags(&self, cert: &str, key: &str, more: &[&str]) -> Args {
        let (cert, key) = (self.write("tls.crt", cert), self.write("tls.key", key));
        parse(&[&["--tls-cert", &cert, "--tls-key", &key], more].concat()).unwrap()
    }

    /// The certificate that the server showed, or why it refused the client.
    async fn handshake(
        &self,
        server: &Arc<ServerConfig>,
        client: Option<(&str, &str)>,
    ) -> Result<CertificateDer<'static>, String> {
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots(&self.ca.cert));
        let config = match client {
            Some((cert, key)) => {
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
                config.with_client_auth_cert(vec![der(cert)], key).unwrap()
            }
            None => config.with_no_client_auth(),
        };
        let (near, far) = tokio::io::duplex(1 << 16);
        let (connected, accepted) = tokio::join!(
            TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), near),
            TlsAcceptor::from(server.clone()).accept(far),
        );
        accepted.map_err(|error| error.to_string())?;
        Ok(connected.unwrap().get_ref().1.peer_certificates().unwrap()[0].clone())
    }
}

async fn await_metric(registry: &Registry, series: &str, at_least: i64) {
    let encoder = prometheus::TextEncoder::new();
    let served = || encoder.encode_to_string(&registry.gather()).unwrap();
    for _ in 0..1000 {
        if served()
            .lines()
            .filter_map(|line| line.strip_prefix(series)?.trim().parse().ok())
            .any(|n: i64| n >= at_least)
        {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("{series} never reached {at_least} in {}", served());
}

#[tokio::test]
async fn files_reload_by_content_and_a_half_written_pair_is_ignored() {
    let (issuer, registry) = (Issuer::new(), Registry::new());
    let (first, second) = (issuer.leaf(Duration::HOUR), issuer.leaf(Duration::DAY));
    let args = issuer.flags(&first.cert, &first.key, &[]);
    let identity = Identity::load(&args, None, &registry).await.unwrap();
    let server = identity.server_config();
    tokio::spawn(identity.maintain());

    issuer.write("tls.crt", &second.cert);
    // A lasting fault keeps counting, or its alert would never fire.
    await_metric(&registry, r#"rollguard_certificate_reloads_total{outcome="error"}"#, 2).await;
    assert_eq!(issuer.handshake(&server, None).await, Ok(der(&first.cert)));

    issuer.write("tls.key", &second.key);
    let expires = second.expires.unix_timestamp();
    await_metric(&registry, "rollguard_certificate_expiry_timestamp_seconds", expires).await;
    assert_eq!(issuer.handshake(&server, None).await, Ok(der(&second.cert)));
}

#[tokio::test]
async fn unusable_files_stop_the_start_and_say_why() {
    let issuer = Issuer::new();
    let (good, expired) = (issuer.leaf(Duration::DAY), issuer.leaf(-Duration::MINUTE));
    for (cert, key, expected) in [
        (&good.key, &good.key, "no PEM certificate"),
        (&good.cert, &good.cert, "no unencrypted PEM private key"),
        (&good.cert, &expired.key, "the key does not belong"),
        (&expired.cert, &expired.key, "the certificate expired on"),
    ] {
        let args = issuer.flags(cert, key, &[]);
        let loaded = Identity::load(&args, None, &Registry::new()).await;
        let message = loaded.err().unwrap().to_string();
        let says_why = message.contains(expected) && message.contains("tls.crt");
        assert!(says_why, "{message}");
    }
}

#[tokio::test]
async fn a_client_ca_admits_only_its_own_callers() {
    let (issuer, stranger) = (Issuer::new(), Issuer::new());
    let leaf = issuer.leaf(Duration::DAY);
    let clients = issuer.write("clients.crt", &issuer.ca.cert);
    let args = issuer.flags(&leaf.cert, &leaf.key, &["--client-ca", &clients]);
    let identity = Identity::load(&args, None, &Registry::new()).await.unwrap();
    let server = identity.server_config();
    let call_signed_by = async |ca: &Pair| {
        let ca_key = rcgen::KeyPair::from_pem(&ca.key).unwrap();
        let signer = rcgen::Issuer::from_ca_cert_pem(&ca.cert, ca_key).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let cert = rcgen::CertificateParams::default().signed_by(&key, &signer);
        let (cert, key) = (cert.unwrap().pem(), key.serialize_pem());
        issuer.handshake(&server, Some((&cert, &key))).await
    };

    assert_eq!(call_signed_by(&issuer.ca).await, Ok(der(&leaf.cert)));
    let refusal = call_signed_by(&stranger.ca).await.unwrap_err();
    assert!(refusal.contains("invalid peer certificate"), "{refusal}");
    let refusal = issuer.handshake(&server, None).await.unwrap_err();
    assert_eq!(refusal, "peer sent no certificates");
}

#[tokio::test]
async fn no_flags_need_no_cluster_and_a_secret_needs_one() {
    let load = async |flags| Identity::load(&parse(flags).unwrap(), None, &Registry::new()).await;
    let server = load(&[]).await.unwrap().server_config();
    assert_eq!(server.alpn_protocols, [&b"h2"[..], b"http/1.1"]);
    let error = load(&["--tls-secret", "x"]).await.err().unwrap();
    assert!(error.to_string().contains("needs a cluster"), "{error}");
}

#[test]
fn lifetimes_that_cannot_work_are_refused() {
    assert!(parse(&[]).unwrap().schedule().is_ok());
    for flag in ["--ca-overlap=-5m", "--ca-overlap=0", "--ca-lifetime=90d"] {
        let error = parse(&[flag]).unwrap_err().to_string();
        assert!(error.contains("expected a duration"), "{error}");
    }
    for (flag, expected) in [
        ("--cert-lifetime=9s", "at least 10s"),
        ("--ca-lifetime=24h", "at least --cert-lifetime"),
        ("--ca-overlap=3000h", "six times --ca-overlap"),
    ] {
        let error = parse(&[flag]).unwrap().schedule().err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
