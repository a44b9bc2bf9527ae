//! The user's own HTTP, TCP or gRPC probe, run in this process and judged as the kubelet judges it. A [`Handler`] says
//! what to check, and a [`NetworkProbe`] adds the port and the timeout.
//!
//! An error here is the reason for a failure, as text for the probe's output.

pub(super) mod api_server;
mod connection;
mod grpc;
mod handler;
mod headers;
mod http;
mod pod_ip;
mod stream;
mod tls;
mod url;

use std::time::Duration;

use futures::future::{FutureExt, LocalBoxFuture};
use tokio::time::{Instant, timeout};

pub(crate) use self::handler::Handler;
use super::original::Original;

/// Applications keep probes out of their logs by this prefix. A pod cannot see its kubelet's version, so that is fixed.
const USER_AGENT: &str = "kube-probe/1.34";
/// The kubelet reads no more of an HTTP body than this.
const BODY_LIMIT: usize = 10 * 1024;

pub(crate) struct NetworkProbe {
    pub(crate) handler: Handler,
    pub(crate) port: u16,
    /// The limit for the whole check, with its redirects and the body.
    pub(crate) timeout: Duration,
}

impl NetworkProbe {
    pub(super) fn start(self) -> Check {
        Check::Running(self.run().boxed_local())
    }

    async fn run(self) -> Result<(), String> {
        let host = self.handler.host().map_or_else(|| pod_ip::find().to_string(), str::to_owned);
        let check = async {
            match &self.handler {
                Handler::Http(get) => http::check(get, &host, self.port).await,
                Handler::Tcp(_) => connection::connect(&host, self.port).await.map(drop),
                Handler::Grpc(grpc) => grpc::check(grpc, &host, self.port, self.timeout).await,
            }
        };
        let result = timeout(self.timeout, check).await;
        // The connection's tasks get a turn to close it, so that the read of the lock can reuse their memory.
        tokio::task::yield_now().await;
        result
            .unwrap_or_else(|_| Err(format!("timed out after {} s", self.timeout.as_secs())))
            .map_err(|reason| format!("{}: {reason}", url::authority(&host, self.port)))
    }
}

/// One run of a [`NetworkProbe`]. Once it has ended, it holds no connection and no TLS state.
pub(super) enum Check {
    Running(LocalBoxFuture<'static, Result<(), String>>),
    Ended(Result<(), String>),
}

impl Original for Check {
    async fn passes(&mut self) -> bool {
        if let Self::Running(check) = self {
            *self = Self::Ended(check.await);
        }
        matches!(self, Self::Ended(Ok(())))
    }

    fn failure(&self) -> Option<&str> {
        match self {
            Self::Ended(Err(reason)) => Some(reason),
            _ => None,
        }
    }

    fn is_missing(&mut self) -> bool {
        false
    }

    /// The connection closes with this process, so there is nothing to wait for.
    async fn end_by(&mut self, _: Instant) {}
}
