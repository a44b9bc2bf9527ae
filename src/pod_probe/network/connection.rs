//! One connection for one request, with no pool and no proxy.

use std::{error::Error, iter};

use http_body_util::Full;
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;

use super::stream::Stream;

/// The kubelet does not count an answer's headers, and hyper would stop at 100.
const MAX_HEADERS: usize = 1000;

pub(super) async fn connect(host: &str, port: u16) -> Result<TcpStream, String> {
    let stream = TcpStream::connect((host, port)).await.map_err(explain)?;
    // If nothing listens on a local port, the kernel may pick that port as the source and connect the socket to itself.
    if stream.local_addr().is_ok_and(|local| stream.peer_addr().is_ok_and(|peer| peer == local)) {
        return Err("Connection refused".to_owned());
    }
    // HTTP/2 starts with several small writes, and one could otherwise wait 40 ms for an acknowledgement.
    let _ = stream.set_nodelay(true);
    Ok(stream)
}

pub(super) async fn send_http1(stream: Stream, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, String> {
    let (mut sender, connection) = http1::Builder::new()
        // Some small servers know a header only as the kubelet spells it.
        .title_case_headers(true)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .max_headers(MAX_HEADERS)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(explain)?;
    tokio::spawn(connection);
    sender.send_request(request).await.map_err(explain)
}

pub(super) async fn send_http2(stream: Stream, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, String> {
    let (mut sender, connection) = http2::Builder::new(TokioExecutor::new())
        // With the protocol's own small window, an endless body cannot fill this process's memory.
        .initial_stream_window_size(u32::from(u16::MAX))
        .handshake(TokioIo::new(stream))
        .await
        .map_err(explain)?;
    tokio::spawn(connection);
    sender.send_request(request).await.map_err(explain)
}

/// The error and its causes, since hyper's own words alone are as vague as "connection error".
pub(super) fn explain(error: impl Error) -> String {
    let causes = iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
