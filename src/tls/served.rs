//! The certificate that handshakes get now, and its metrics.

use std::sync::{Arc, PoisonError, RwLock};

use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use time::OffsetDateTime;

use super::Error;
use crate::keys::{self, Unsupported};

#[derive(Debug)]
pub(super) struct Served {
    current: RwLock<Option<Arc<CertifiedKey>>>,
    expiry: IntGauge,
    loads: IntCounter,
    failures: IntCounter,
}

/// Why a certificate and its key cannot be served. No variant quotes the input, which may be a private key.
#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("no PEM certificate could be read")]
    Certificate,
    #[error("no unencrypted PEM private key (RSA, ECDSA or Ed25519) could be read")]
    Key,
    #[error("the key does not belong to the first certificate")]
    Mismatch,
    #[error("the certificate expired on {}", .0.date())]
    Expired(OffsetDateTime),
    #[error(transparent)]
    Unsupported(Unsupported),
}

impl Served {
    pub fn new(registry: &Registry) -> Result<Self, prometheus::Error> {
        let expiry = IntGauge::new(
            "rollguard_certificate_expiry_timestamp_seconds",
            "When the certificate being served expires, in Unix time.",
        )?;
        let reloads = Opts::new(
            "rollguard_certificate_reloads_total",
            "Certificates loaded, and failures to load, renew or publish one.",
        );
        let reloads = IntCounterVec::new(reloads, &["outcome"])?;
        registry.register(Box::new(expiry.clone()))?;
        registry.register(Box::new(reloads.clone()))?;
        Ok(Self {
            current: RwLock::default(),
            expiry,
            loads: reloads.with_label_values(&["ok"]),
            failures: reloads.with_label_values(&["error"]),
        })
    }

    /// Serves this PEM chain and key from now on. On any problem the current pair stays.
    pub fn replace(&self, chain: &[u8], key: &[u8]) -> Result<(), Problem> {
        self.load(chain, key)
            .map_err(|problem| keys::unsupported_pair(chain, key).map_or(problem, Problem::Unsupported))
    }

    fn load(&self, chain: &[u8], key: &[u8]) -> Result<(), Problem> {
        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().map_err(|_| Problem::Certificate)?;
        let expires = chain
            .first()
            .and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok())
            .map(|(_, leaf)| leaf.validity().not_after.to_datetime())
            .ok_or(Problem::Certificate)?;
        if expires < OffsetDateTime::now_utc() {
            return Err(Problem::Expired(expires));
        }
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Problem::Key)?;
        let provider = super::provider();
        let pair = CertifiedKey::from_der(chain, key, &provider).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => Problem::Mismatch,
            rustls::Error::InvalidCertificate(_) => Problem::Certificate,
            _ => Problem::Key,
        })?;
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(pair));
        self.expiry.set(expires.unix_timestamp());
        self.loads.inc();
        tracing::info!(expires = %expires.date(), "certificate loaded");
        Ok(())
    }

    pub fn count_failure(&self) {
        self.failures.inc();
    }

    pub fn report(&self, error: &Error) {
        self.count_failure();
        tracing::warn!(%error, "certificate upkeep failed; the current one stays");
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let current = self.current.read().unwrap_or_else(PoisonError::into_inner);
        current.clone()
    }
}
