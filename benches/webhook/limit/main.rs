//! The least that a webhook can cost: `uid-echo ADDR:PORT CERT KEY` runs rollguard's own listener,
//! reads each body, and allows it without parsing it.

#[path = "../../../src/webhook/listener.rs"]
mod listener;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::post;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;

const KEY: &[u8] = br#""uid":""#;

async fn echo(body: Bytes) -> impl IntoResponse {
    let start = body.windows(KEY.len()).position(|window| window == KEY).map_or(0, |at| at + KEY.len());
    let uid = String::from_utf8_lossy(body[start..].split(|byte| *byte == b'"').next().unwrap_or_default());
    let review = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true}}}}"#
    );
    ([(CONTENT_TYPE, "application/json")], review)
}

#[allow(deprecated, reason = "ring is the provider that rollguard links")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, address, cert, key] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: uid-echo ADDR:PORT CERT KEY".into());
    };
    let tls = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![CertificateDer::from_pem_file(cert)?], PrivateKeyDer::from_pem_file(key)?)?;
    let routes = Router::new().route("/mutate", post(echo)).layer(DefaultBodyLimit::disable());
    let workers = std::thread::available_parallelism()?.get().clamp(2, 4);
    tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?.block_on(async {
        listener::serve(TcpListener::bind(address).await?, Arc::new(tls), routes, std::future::pending()).await;
        Ok(())
    })
}
