//! One read of the API server with the pod's service account.
//!
//! It uses the connection code of the network probes. kube's client would add its own to the pages that a run touches.

use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, USER_AGENT};
use hyper::{Request, StatusCode};
use kube::{Config, client::ConfigExt, core::Status};
use rustls::pki_types::ServerName;
use serde::de::DeserializeOwned;
use tokio_rustls::TlsConnector;

use super::connection::{connect, explain, send_http1};
use super::stream::Stream;
use super::url::authority;

/// The object that `request` asks for, or `None` if it does not exist.
///
/// No proxy is used, since the proxy variables here are the application's and need not exempt the cluster. There is no
/// retry either: the kubelet's next run is one, and an overloaded API server needs no more.
pub(crate) async fn get<T: DeserializeOwned>(
    config: &Config,
    token: &str,
    request: Request<Vec<u8>>,
) -> Result<Option<T>, String> {
    let url = &config.cluster_url;
    let (host, port) = (url.host().unwrap_or_default().trim_matches(['[', ']']), url.port_u16().unwrap_or(443));
    let mut request = request.map(Full::from);
    for (name, value) in [
        (HOST, authority(host, port)),
        (AUTHORIZATION, format!("Bearer {token}")),
        (USER_AGENT, "rollguard-probe".into()),
    ] {
        request.headers_mut().insert(name, HeaderValue::try_from(value).map_err(explain)?);
    }

    let connector = TlsConnector::from(Arc::new(config.rustls_client_config().map_err(explain)?));
    let name = ServerName::try_from(host.to_owned()).map_err(explain)?;
    let tls = connector.connect(name, connect(host, port).await?).await.map_err(explain)?;
    let (head, body) = send_http1(Stream::new(tls), request).await?.into_parts();
    let body = body.collect().await.map_err(explain)?.to_bytes();
    match head.status {
        StatusCode::OK => serde_json::from_slice(&body).map_err(explain),
        StatusCode::NOT_FOUND => Ok(None),
        code => Err(match serde_json::from_slice::<Status>(&body) {
            Ok(status) => format!("{} ({})", status.message, code.as_u16()),
            Err(_) => format!("HTTP status {}", code.as_u16()),
        }),
    }
}
