//! `rollguard serve`: starts the parts that [`Args`] asks for, supervises them, and shuts them down in order.
//!
//! [`run`] starts the config reloader, the admin port and the cache. Once there is a certificate and the cache has read
//! everything, it starts the controller and the webhook. If a [`Background`] task ends, the process exits.

mod admin;
mod args;
mod demo;
mod logging;

use std::net::SocketAddr;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::OptionFuture;
use kube::Client;
use prometheus::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::info;

pub(crate) use self::args::Args;
use crate::activity::Recorder;
use crate::cache::{Cache, SharedCluster};
use crate::client::ConnectError;
use crate::config::{self, Config};
use crate::controller::remedies::Remedies;
use crate::controller::{self, Controller};
use crate::tls;
use crate::webhook::{self, Webhook};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Certificate(#[from] tls::Error),
    #[error("cannot use the cluster: {0}")]
    Cluster(#[from] ConnectError),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: std::io::Error },
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error("a background task ended: {0}")]
    TaskEnded(String),
}

/// Tasks that run for ever. A replica that has lost one would serve stale answers, so it exits.
#[derive(Default)]
struct Background(JoinSet<&'static str>);

impl Background {
    fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(task.map(move |()| name));
    }

    async fn first_to_end(&mut self) -> Error {
        match self.0.join_next().await {
            Some(ended) => Error::TaskEnded(ended.map_or_else(|panic| panic.to_string(), str::to_owned)),
            None => std::future::pending().await,
        }
    }
}

pub(crate) async fn run(args: Args) -> Result<(), Error> {
    logging::start(args.log_format);
    let shutdown = shutdown_signal()?.shared();
    let (registry, snapshot) = (Registry::new(), SharedCluster::default());
    let mut background = Background::default();

    let client = args.cluster().await?;
    let own_namespace =
        client.as_ref().filter(|_| args.is_in_cluster()).map(|client| client.default_namespace().to_owned());
    let config = Config::load(args.config.clone(), own_namespace, &registry)?;
    let policy = config.policy();
    background.spawn("config", config.reload());

    let (listener, admin_listener) = (bind(args.listen()).await?, bind(args.admin_listen()).await?);
    let (address, admin_address) = (listener.local_addr()?, admin_listener.local_addr()?);
    let cache = client.as_ref().map(|_| Cache::new(snapshot.clone(), &registry)).transpose()?;
    let mut missing = cache.as_ref().map_or_else(|| watch::channel(Vec::new()).1, Cache::missing);
    let (stage, stages) = watch::channel(admin::Stage::Starting);
    background.spawn("admin port", admin::serve(admin_listener, registry.clone(), stages, missing.clone()));
    if let Some((cache, client)) = cache.zip(client.clone()) {
        background.spawn("cache", cache.run(client));
    }
    info!(webhook = %address, admin = %admin_address, version = env!("CARGO_PKG_VERSION"), "listening");

    // Until the cache is whole, a call waits in the listen queue: an empty cache would admit anything.
    let prepare = async {
        let identity = tls::Identity::load(&args.tls, client.clone(), &registry).await?;
        let _ = missing.wait_for(Vec::is_empty).await;
        Ok::<_, Error>(identity)
    };
    let identity = tokio::select! {
        identity = prepare => identity?,
        error = background.first_to_end() => return Err(error),
        () = shutdown.clone() => return Ok(()),
    };
    let tls = identity.server_config();
    background.spawn("certificates", identity.maintain());

    let (leads, leading) = watch::channel(false);
    if let Some(client) = &client {
        let controller = Controller::new(client.clone(), snapshot.clone(), policy.clone(), &registry)?;
        if args.leader_labels {
            let labels = controller::labels::run(client.clone(), snapshot.clone(), policy.clone(), leading.clone());
            background.spawn("leader labels", labels);
        }
        let remedies = Remedies::new(client.clone(), snapshot.clone(), policy.clone(), &registry)?;
        background.spawn("remedies", remedies.run(leading.clone()));
        background.spawn("controller", controller.run(leading));
    } else if args.tls.tls_cert.is_none() {
        demo::print(address);
    }
    let recorder = client.clone().map(|client| Recorder::new(client, &registry).map(Arc::new)).transpose()?;
    if let Some(recorder) = recorder.clone() {
        background.spawn("events", async move { recorder.run().await });
    }
    let routes =
        Webhook::new(snapshot, policy, client.clone(), recorder.clone(), args.probe_image.clone(), &registry)?.router();
    stage.send_replace(admin::Stage::Serving);
    info!("ready");

    let leave = shutdown.clone().map(|()| {
        info!("shutting down");
        stage.send_replace(admin::Stage::Leaving);
    });
    let serving = async {
        webhook::serve(listener, tls, routes, leave).await;
        OptionFuture::from(recorder.as_deref().map(Recorder::flush)).await;
        Ok(())
    };
    tokio::select! {
        result = async { tokio::try_join!(serving, elect(client, &args.lease, leads.clone(), shutdown)) } => result.map(drop),
        error = background.first_to_end() => Err(error),
    }
}

async fn elect(
    client: Option<Client>,
    lease: &str,
    leads: watch::Sender<bool>,
    shutdown: impl Future<Output = ()> + Clone,
) -> Result<(), Error> {
    let Some(client) = client else { return Ok(()) };
    controller::run_election(client, lease, leads, shutdown.clone()).await;
    shutdown.now_or_never().ok_or_else(|| Error::TaskEnded("leader election".into()))
}

async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|source| Error::Listen { address, source })
}

fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
