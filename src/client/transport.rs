//! The layers and the pool of connections under a client.

use std::time::Duration;

use hyper::rt::{Read, Write};
use hyper::{Request, Response, Uri};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tower::retry::Policy;
use tower::{BoxError, Service, ServiceBuilder};

/// An idle connection can die without a sign, and then costs the next request its whole deadline. kube's own client
/// keeps idle connections for 90 s, and has no setting for that.
const KEEP_IDLE: Duration = Duration::from_secs(4);

/// An extension for a request that must not be repeated behind its sender's back. A disruption budget refuses an eviction
/// with the same 429 as a busy server, and kube would keep that to itself for minutes.
#[derive(Clone)]
pub(super) struct SendOnce;

#[derive(Clone)]
struct Retries(RetryPolicy);

impl<B> Policy<Request<Body>, Response<B>, BoxError> for Retries {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        request: &mut Request<Body>,
        result: &mut Result<Response<B>, BoxError>,
    ) -> Option<Self::Future> {
        request.extensions().get::<SendOnce>().is_none().then(|| self.0.retry(request, result))?
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        Policy::<_, Response<B>, _>::clone_request(&mut self.0, request)
    }
}

/// Opens plain connections, whatever the scheme of the URL.
pub(super) fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Otherwise the first request on a new connection waits some 40 ms for the handshake to be acknowledged.
    tcp.set_nodelay(true);
    tcp
}

/// A client with kube's usual layers, whose connections `connector` opens.
pub(super) fn client_over<C>(connector: C, config: Config) -> kube::Result<Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(connector)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_write_timeout(config.write_timeout);
    let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    pool.pool_timer(TokioTimer::new()).pool_idle_timeout(KEEP_IDLE);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(Retries(RetryPolicy::server_retry()))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool.build::<_, Body>(connector));
    Ok(Client::new(service, config.default_namespace))
}
