//! The plain admin port: `/healthz`, `/readyz` and `/metrics`.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio::sync::watch;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Starting,
    Serving,
    Leaving,
}

/// `missing` names what the cache has yet to read.
pub(super) async fn serve(
    listener: TcpListener,
    registry: Registry,
    stage: watch::Receiver<Stage>,
    missing: watch::Receiver<Vec<&'static str>>,
) {
    let ready = move || {
        let blocker = match (*stage.borrow(), missing.borrow().as_slice()) {
            (Stage::Serving, _) => None,
            (Stage::Leaving, _) => Some("shutting down\n".to_owned()),
            (Stage::Starting, []) => Some("waiting for a certificate\n".to_owned()),
            (Stage::Starting, missing) => Some(format!("waiting to read {}\n", missing.join(", "))),
        };
        std::future::ready(
            blocker.map_or((StatusCode::OK, "ok\n".to_owned()), |blocker| (StatusCode::SERVICE_UNAVAILABLE, blocker)),
        )
    };
    let metrics = move || {
        std::future::ready(match TextEncoder::new().encode_to_string(&registry.gather()) {
            Ok(text) => ([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        })
    };
    let routes =
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics));
    // It retries failed accepts itself, and never returns.
    let _ = axum::serve(listener, routes).await;
}
