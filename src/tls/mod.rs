//! The webhook's serving certificate. [`Identity`] loads it from the source that [`Args`] names, and keeps it fresh.
//! The source is a pair of files that someone else renews, a Secret in which rollguard issues and rotates its own, or a
//! self-signed certificate for loopback. `certs/README.md` describes the three sources and the stored format.

mod args;
mod files;
mod issue;
mod managed;
mod registration;
mod rotation;
mod secret;
mod served;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use prometheus::Registry;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use time::OffsetDateTime;

pub(crate) use args::Args;
use files::Files;
use managed::Managed;
use served::Served;

/// Each message includes its cause, so callers need not print a chain of sources.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Flags(&'static str),
    #[error("cannot read {path:?}: {cause}")]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot use {origin}: {problem}")]
    Unusable { origin: String, problem: String },
    #[error("cannot {step}: {cause}")]
    Cluster { step: String, cause: Box<kube::Error> },
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
    #[error("cannot register the certificate metrics: {0}")]
    Metrics(#[from] prometheus::Error),
}

impl Error {
    fn unusable(origin: impl ToString, problem: impl ToString) -> Self {
        Self::Unusable { origin: origin.to_string(), problem: problem.to_string() }
    }

    fn cluster(step: String, cause: kube::Error) -> Self {
        let cause = Box::new(cause);
        Self::Cluster { step, cause }
    }

    /// Whether a write failed because another replica wrote first. The next read then finds that replica's result.
    fn is_lost_race(&self) -> bool {
        matches!(self, Self::Cluster { cause, .. }
            if matches!(&**cause, kube::Error::Api(status) if status.code == 409))
    }
}

pub(crate) struct Identity {
    config: Arc<ServerConfig>,
    source: Source,
}

enum Source {
    SelfSigned,
    Files(Files),
    Managed(Box<Managed>),
}

impl Identity {
    /// Returns once there is a certificate to serve.
    pub(crate) async fn load(args: &Args, cluster: Option<kube::Client>, registry: &Registry) -> Result<Self, Error> {
        let clients = match &args.client_ca {
            Some(path) => client_verifier(path)?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let served = Arc::new(Served::new(registry)?);
        let source = match (&args.tls_cert, &args.tls_key, &args.tls_secret) {
            (Some(cert), Some(key), _) => Source::Files(Files::load(cert, key, served.clone())?),
            (_, _, Some(secret)) => {
                let client =
                    cluster.ok_or(Error::Flags("--tls-secret needs a cluster: run in one, or give --kubeconfig"))?;
                let managed = Managed::load(client, secret, args, served.clone()).await?;
                Source::Managed(Box::new(managed))
            }
            _ => {
                let pair = issue::for_loopback(OffsetDateTime::now_utc())?;
                served
                    .replace(pair.cert.as_bytes(), pair.key.as_bytes())
                    .map_err(|problem| Error::unusable("the self-signed certificate", problem))?;
                Source::SelfSigned
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(served);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let config = Arc::new(config);
        Ok(Self { config, source })
    }

    /// Each new handshake gets the certificate that is current then.
    pub(crate) fn server_config(&self) -> Arc<ServerConfig> {
        self.config.clone()
    }

    /// Reloads or rotates for ever. A failure is logged and counted, and the last good certificate stays.
    pub(crate) async fn maintain(self) {
        match self.source {
            Source::SelfSigned => std::future::pending().await,
            Source::Files(files) => files.maintain().await,
            Source::Managed(managed) => managed.maintain().await,
        }
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but kube links it already")]
pub(crate) fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn client_verifier(path: &Path) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let unusable = |problem: String| Error::unusable(format!("--client-ca {path:?}"), problem);
    let authorities: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&files::read(path)?).collect();
    let authorities = authorities.map_err(|error| unusable(error.to_string()))?;
    if let Some(unsupported) = crate::keys::unsupported_authorities(&authorities) {
        return Err(unusable(unsupported.to_string()));
    }
    let mut roots = RootCertStore::empty();
    for authority in authorities {
        roots.add(authority).map_err(|error| unusable(error.to_string()))?;
    }
    WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider())
        .build()
        .map_err(|_| unusable("it holds no PEM certificate".into()))
}

#[cfg(test)]
mod tests;
