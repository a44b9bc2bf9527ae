//! Accepting TLS connections, and leaving without losing a call.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, Version, header};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

const HANDSHAKE: Duration = Duration::from_secs(10);
/// The API server keeps an idle connection for 90 s and never retries a call, so it must be the
/// one to close first. hyper's header timeout is also its idle timeout.
const IDLE: Duration = Duration::from_secs(120);
/// How long a replica keeps serving after shutdown begins, while its answers ask callers to close their connections.
/// Closing an idle connection from this side would race with the next call on it.
const FAREWELL: Duration = Duration::from_secs(2);
const LAST_CALLS: Duration = Duration::from_secs(10);
const MOST_UNPROVEN: usize = 1024;
const READ_BUFFER: usize = 64 << 10;
/// rustls asks for 4 KiB at a time, which would take five system calls for a usual review.
const SOCKET_BUFFER: usize = 32 << 10;
/// The HTTP/2 window of one stream. The connection's window has room for every stream's, so a stream that waits for
/// memory cannot block the streams that must finish to free it.
const STREAM_WINDOW: u32 = 128 << 10;
const STREAMS: u32 = 250;

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Serving,
    /// Shutdown has begun. Calls are still answered, and callers are asked to close their connections.
    Leaving,
    /// No more connections are accepted, and the open ones close after their calls in flight.
    Closing,
}

struct Server {
    tls: TlsAcceptor,
    http: auto::Builder<TokioExecutor>,
    routes: TowerToHyperService<Router>,
    life: watch::Sender<Life>,
    /// Connections that have yet to finish a call, oldest first. The oldest are dropped when there are too many, or
    /// when accepting a new one fails.
    unproven: Mutex<BTreeMap<u64, AbortHandle>>,
}

/// Returns when `shutdown` has completed and the calls in flight are answered.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Arc<ServerConfig>,
    routes: Router,
    shutdown: impl Future<Output = ()>,
) {
    let server = Arc::new(Server::new(tls, routes));
    let mut connections = JoinSet::new();
    let mut farewell = pin!(async {
        shutdown.await;
        server.life.send_replace(Life::Leaving);
        sleep(FAREWELL).await;
    });
    let mut is_failing = false;
    for id in 0.. {
        let accepted = tokio::select! {
            () = &mut farewell => break,
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) => {
                let mut unproven = server.unproven();
                unproven.insert(id, connections.spawn(server.clone().connection(id, stream)));
                evict(&mut unproven, MOST_UNPROVEN);
                is_failing = false;
            }
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    warn!(%error, "cannot accept a connection; dropping the oldest that made no call");
                }
                let keep = server.unproven().len() * 3 / 4;
                evict(&mut server.unproven(), keep);
                sleep(Duration::from_millis(10)).await;
            }
        }
    }
    drop(listener);
    server.life.send_replace(Life::Closing);
    if timeout(LAST_CALLS, async { while connections.join_next().await.is_some() {} }).await.is_err() {
        warn!(connections = connections.len(), "closing connections that are still busy");
    }
}

fn evict(unproven: &mut BTreeMap<u64, AbortHandle>, keep: usize) {
    while unproven.len() > keep
        && let Some((_, oldest)) = unproven.pop_first()
    {
        oldest.abort();
    }
}

impl Server {
    fn new(tls: Arc<ServerConfig>, routes: Router) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_buf_size(READ_BUFFER)
            .auto_date_header(false);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(IDLE)
            .max_concurrent_streams(STREAMS)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * STREAMS);
        Self {
            tls: tls.into(),
            http,
            routes: TowerToHyperService::new(routes),
            life: watch::Sender::new(Life::Serving),
            unproven: Mutex::default(),
        }
    }

    fn unproven(&self) -> MutexGuard<'_, BTreeMap<u64, AbortHandle>> {
        self.unproven.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn connection(self: Arc<Self>, id: u64, stream: TcpStream) {
        if let Err(error) = self.converse(id, stream).await {
            debug!(error, "a connection ended badly");
        }
        self.unproven().remove(&id);
    }

    async fn converse(
        self: &Arc<Self>,
        id: u64,
        stream: TcpStream,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        stream.set_nodelay(true)?;
        let stream = timeout(HANDSHAKE, self.tls.accept(BufReader::with_capacity(SOCKET_BUFFER, stream))).await??;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let proven = Arc::new(AtomicBool::new(false));
        let service = service_fn(|request| self.clone().call(request, id, proven.clone()));
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));

        // Over HTTP/2 a GOAWAY is safe at any time.
        let ends = |life: &Life| *life == Life::Closing || (is_http2 && *life == Life::Leaving);
        let mut life = self.life.subscribe();
        let never_used = async {
            sleep(IDLE).await;
            if proven.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            result = &mut connection => return result,
            () = never_used => return Ok(()),
            _ = life.wait_for(ends) => {}
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    }

    async fn call(
        self: Arc<Self>,
        request: Request<Incoming>,
        id: u64,
        proven: Arc<AtomicBool>,
    ) -> Result<axum::response::Response, std::convert::Infallible> {
        let is_http1 = request.version() < Version::HTTP_2;
        let mut response = self.routes.call(request).await?;
        if is_http1 && *self.life.borrow() != Life::Serving {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if !proven.swap(true, Ordering::Relaxed) {
            self.unproven().remove(&id);
        }
        Ok(response)
    }
}
