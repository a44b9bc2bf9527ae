//! The pod that this process runs in, and what its service account can read.

use std::{fs, io, path::Path};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use k8s_openapi::jiff::Timestamp;
use kube::core::{PartialObjectMeta, Request, params::GetParams, request};
use kube::{Config, Resource, config::InClusterError};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::network::api_server;
use crate::kubernetes::lock::{Holder, Lock, LockKind, UnreadableRecord};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const HOST_NAME: &str = "/proc/sys/kernel/hostname";

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("the pod has no service account token ({0}); see automountServiceAccountToken")]
    NoToken(io::Error),
    #[error("{0}")]
    Environment(#[from] InClusterError),
    #[error(transparent)]
    Name(#[from] request::Error),
    #[error("{0}")]
    Request(String),
    #[error(transparent)]
    Record(#[from] UnreadableRecord),
    #[error("the API server did not answer in time")]
    Silence,
}

pub(super) struct Pod {
    pub(super) name: String,
    pub(super) host: String,
    /// None if the token does not say; the namespace file then decides.
    namespace: Option<String>,
    token: String,
}

impl Pod {
    pub(super) fn this() -> Result<Self, Error> {
        let token = fs::read_to_string(Path::new(SERVICE_ACCOUNT).join("token"));
        let host = fs::read_to_string(HOST_NAME).unwrap_or_default();
        Ok(Self::from_token(&token.map_err(Error::NoToken)?, &host))
    }

    /// A projected token names its pod. One from a Secret does not, which leaves the host name.
    fn from_token(token: &str, host: &str) -> Self {
        let claims: Value = (token.split('.').nth(1))
            .and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok())
            .and_then(|payload| serde_json::from_slice(&payload).ok())
            .unwrap_or_default();
        let claims = &claims["kubernetes.io"];
        // setHostnameAsFQDN appends the domain.
        let host = host.trim().split('.').next().unwrap_or_default();
        Self {
            name: claims["pod"]["name"].as_str().unwrap_or(host).to_owned(),
            host: host.to_owned(),
            namespace: claims["namespace"].as_str().map(str::to_owned),
            token: token.trim().to_owned(),
        }
    }

    /// Who holds `lock`. A lock that does not exist has no holder.
    pub(super) async fn read(&self, lock: &Lock, deadline: Instant) -> Result<Option<Holder>, Error> {
        timeout_at(deadline, self.holder(lock)).await.map_err(|_| Error::Silence)?
    }

    async fn holder(&self, lock: &Lock) -> Result<Option<Holder>, Error> {
        let config = Config::incluster()?;
        let (namespace, latest) = (self.namespace.as_ref().unwrap_or(&config.default_namespace), GetParams::default());
        Ok(match lock.kind {
            LockKind::Lease => {
                let request = Request::new(Lease::url_path(&(), Some(namespace))).get(&lock.name, &latest)?;
                let lease = api_server::get(&config, &self.token, request).await.map_err(Error::Request)?;
                lease.and_then(|lease| Holder::of_lease(&lease))
            }
            LockKind::ConfigMap => {
                let request =
                    Request::new(ConfigMap::url_path(&(), Some(namespace))).get_metadata(&lock.name, &latest)?;
                let found: Option<PartialObjectMeta> =
                    api_server::get(&config, &self.token, request).await.map_err(Error::Request)?;
                found.map_or(Ok(None), |config_map| Holder::of_config_map(&config_map.metadata, Timestamp::now()))?
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn token(claims: Value) -> String {
        format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(claims.to_string()))
    }

    #[test]
    fn a_projected_token_names_the_pod_whatever_the_host_is_called() {
        let claims = json!({"kubernetes.io": {"namespace": "ops", "pod": {"name": "op-1"}}});
        let pod = Pod::from_token(&token(claims), "node-a\n");
        assert_eq!((&*pod.name, &*pod.host), ("op-1", "node-a"));
        assert_eq!(pod.namespace.as_deref(), Some("ops"));
    }

    #[test]
    fn any_other_token_leaves_the_host_name() {
        for token in [&*token(json!({"sub": "a"})), &token(json!([])), "a.!.c", ""] {
            let pod = Pod::from_token(token, "op-1.op.ops.svc.cluster.local\n");
            assert_eq!((&*pod.name, pod.namespace), ("op-1", None));
        }
    }
}
