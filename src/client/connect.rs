//! Building a client from a kubeconfig or from a pod's service account.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::{AuthInfo, InClusterError};
use kube::{Client, Config};
use secrecy::ExposeSecret;

use super::kubeconfig;
use super::proxy::{self, Proxy};
use super::transport::{client_over, tcp};
use crate::keys::{self, Unsupported};

/// Each message includes its cause, and none quotes a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConnectError {
    #[error(transparent)]
    Kubeconfig(#[from] kubeconfig::Error),
    #[error("there is no kubeconfig in KUBECONFIG or ~/.kube/config, and this is not a pod")]
    Nowhere,
    #[error("cannot use the pod's service account: {0}")]
    ServiceAccount(#[from] InClusterError),
    #[error(transparent)]
    Proxy(#[from] proxy::BadUrl),
    #[error("cannot use the cluster's certificate authority: {0}")]
    Authority(Unsupported),
    #[error("cannot use the kubeconfig's client certificate: {0}")]
    Identity(Unsupported),
    #[error(transparent)]
    Client(#[from] kube::Error),
}

/// kubectl's flags of the same names. The default is the cluster that kubectl would use without them.
#[derive(Default)]
pub(crate) struct Target<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

impl Target<'_> {
    /// The pod's own cluster is used only if there is no kubeconfig at all, because a broken one may be for another.
    pub async fn connect(&self) -> Result<Client, ConnectError> {
        let (mut config, proxy_url) = match kubeconfig::read(self.kubeconfig)? {
            Some(merged) => kubeconfig::select(merged, self.context).await?,
            None if self.context.is_some() => return Err(kubeconfig::Error::NoneForContext.into()),
            None if is_in_pod() => (Config::incluster()?, None),
            None => return Err(ConnectError::Nowhere),
        };
        if let Some(namespace) = self.namespace {
            config.default_namespace = namespace.to_owned();
        }
        build(config, proxy_url)
    }
}

pub(crate) fn is_in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}

/// Connects to the cluster that this pod runs in, whatever `KUBECONFIG` says.
pub(crate) fn connect_in_pod() -> Result<Client, ConnectError> {
    build(Config::incluster()?, None)
}

fn build(config: Config, proxy_url: Option<String>) -> Result<Client, ConnectError> {
    let authorities = config.root_cert.as_deref().filter(|_| !config.accept_invalid_certs);
    if let Some(unsupported) = authorities.and_then(keys::unsupported_authorities) {
        return Err(ConnectError::Authority(unsupported));
    }
    let user = config.auth_info.clone();
    let client = match Proxy::choose(&config.cluster_url, proxy_url, |name| std::env::var(name).ok())? {
        Some(proxy) => proxy.client(config),
        None => client_over(tcp(), config),
    };
    client.map_err(|error| match (&error, unsupported_identity(&user)) {
        (kube::Error::RustlsTls(_), Some(unsupported)) => ConnectError::Identity(unsupported),
        _ => error.into(),
    })
}

fn unsupported_identity(user: &AuthInfo) -> Option<Unsupported> {
    let pem = |data: Option<&str>, file: &Option<String>| match data {
        Some(data) => BASE64_STANDARD.decode(data).ok(),
        None => std::fs::read(file.as_ref()?).ok(),
    };
    let chain = pem(user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = pem(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
    keys::unsupported_pair(&chain, &key)
}
