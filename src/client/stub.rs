//! A client for tests, whose requests a function answers. It opens no socket, so it works with paused time.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::{Method, Request, Response};
use kube::Client;
use kube::client::Body;
use serde_json::{Value, json};

pub(crate) struct Call {
    pub method: Method,
    /// The path and the query.
    pub url: String,
    pub body: Value,
}

pub(crate) enum Answer {
    Object(Value),
    Refusal(u16),
    /// A watch that sends these events, and ends after this many seconds.
    Events(Vec<Value>, u64),
    Silence,
}

pub(crate) fn client(answer: impl Fn(Call) -> Answer + Send + Sync + 'static) -> Client {
    let answer = Arc::new(answer);
    let service = tower::service_fn(move |request: Request<Body>| {
        let answer = answer.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
            // Other tasks run between two requests, as they would over a network.
            tokio::time::sleep(Duration::from_millis(1)).await;
            let (code, lines, seconds) = match answer(Call { method: head.method, url: head.uri.to_string(), body }) {
                Answer::Object(object) => (200, vec![object], 0),
                Answer::Refusal(code) => (code, vec![status(code)], 0),
                Answer::Events(events, seconds) => (200, events, seconds),
                Answer::Silence => std::future::pending().await,
            };
            let frames =
                lines.into_iter().map(|line| Ok::<_, Infallible>(Frame::data(Bytes::from(format!("{line}\n")))));
            let end = stream::once(tokio::time::sleep(Duration::from_secs(seconds))).filter_map(|()| async { None });
            Response::builder().status(code).body(StreamBody::new(stream::iter(frames).chain(end)))
        }
    });
    Client::new(service, "default")
}

pub(crate) fn status(code: u16) -> Value {
    let reason = if code == 404 { "NotFound" } else { "" };
    json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": code.to_string()})
}

pub(crate) fn list(items: impl IntoIterator<Item = Value>) -> Answer {
    Answer::Object(json!({"metadata": {"resourceVersion": "1"}, "items": Vec::from_iter(items)}))
}
