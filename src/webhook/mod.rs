//! The admission endpoints, `POST /mutate` and `POST /validate`.
//!
//! [`serve`] accepts the API server's TLS connections. For each call, [`Webhook`] reads the body within a memory
//! [`Budget`], parses it as a [`Review`], asks the engine for a verdict, and answers. When a member of an order changes
//! version, it first reads the other members from the API server.

mod answer;
mod body;
mod listener;
mod observe;
pub(crate) mod review;

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use prometheus::Registry;
use tokio::sync::watch;
use tracing::warn;

use self::body::{Budget, Failure};
pub(crate) use self::listener::serve;
use self::observe::Observer;
use self::review::{Head, Review};
use crate::cache::SharedCluster;
use crate::client;
use crate::engine::{self, Request};
use crate::order::PeerReads;
use crate::policy::Policy;
use crate::rules::{Phase, World};
use crate::snapshot::{Cluster, Content};
use crate::workload::WorkloadKey;

/// How long reading the other members may take. The chart's `rollguard.timeout` keeps the API server's timeout above it.
const LIVE_READ_DEADLINE: Duration = Duration::from_secs(2);
const LIVE_READS_AT_ONCE: usize = 16;
/// A body up to this size is parsed in about a millisecond, so it may block its thread. For a larger one the thread's
/// other work moves to a new thread, which costs the memory of an allocator's arena.
const QUICK_TO_READ: usize = 4 << 20;

pub(crate) struct Webhook {
    snapshot: SharedCluster,
    policy: watch::Receiver<Arc<Policy>>,
    client: Option<kube::Client>,
    probe_image: Option<String>,
    budget: Budget,
    observer: Observer,
}

impl Webhook {
    pub fn new(
        snapshot: SharedCluster,
        policy: watch::Receiver<Arc<Policy>>,
        client: Option<kube::Client>,
        probe_image: Option<String>,
        registry: &Registry,
    ) -> prometheus::Result<Self> {
        Ok(Self { snapshot, policy, client, probe_image, budget: Budget::new(), observer: Observer::new(registry)? })
    }

    pub fn router(self) -> Router {
        let endpoint = |phase| {
            post(move |State(webhook): State<Arc<Self>>, body: Body| async move { webhook.admit(phase, body).await })
        };
        Router::new()
            .route("/mutate", endpoint(Phase::Mutate))
            .route("/validate", endpoint(Phase::Validate))
            .with_state(Arc::new(self))
    }

    async fn admit(&self, phase: Phase, body: Body) -> Response {
        let started = Instant::now();
        let response = match self.budget.read(body).await {
            Ok(body) => self.review(phase, &body.bytes, body.bytes.len() > QUICK_TO_READ).await,
            Err(Failure { start, problem }) => self.answer_unreadable(phase, &start, &problem, &problem.to_string()),
        };
        self.observer.took(phase, started.elapsed());
        response
    }

    async fn review(&self, phase: Phase, bytes: &[u8], is_large: bool) -> Response {
        let review = match off_thread_if(is_large, || Review::read(bytes)) {
            Ok(review) => review,
            Err(problem) => return self.answer_unreadable(phase, bytes, &problem, &problem.for_log()),
        };
        let Some(request) = &review.request else {
            self.observer.ignored(phase);
            return answer::untouched(&review.head);
        };
        let policy = self.policy.borrow().clone();
        let peer_reads = self.read_peers(request, &policy).await;
        let verdict = off_thread_if(is_large, || {
            engine::decide(phase, request, &policy, self.world(&self.snapshot.read(), &peer_reads))
        });
        self.observer.decided(phase, request, review.dry_run, &verdict);
        answer::verdict(&review.head, &verdict)
    }

    fn answer_unreadable(&self, phase: Phase, start: &[u8], problem: &dyn Error, for_log: &str) -> Response {
        self.observer.failed(phase, for_log);
        answer::unreadable(phase, Head::salvage(start).as_ref(), &problem.to_string())
    }

    fn world<'w>(&'w self, cluster: &'w Cluster, peer_reads: &'w PeerReads) -> World<'w> {
        World { cluster, peer_reads, now: Timestamp::now(), probe_image: self.probe_image.as_deref() }
    }

    /// Reads the other members of an instance afresh when one of them changes version. The cache may
    /// not yet show a change that was admitted a moment ago, by this replica or another.
    async fn read_peers(&self, request: &Request<'_>, policy: &Policy) -> PeerReads {
        let Some(client) = &self.client else { return PeerReads::Cached };
        let peers = engine::peers(request, policy, self.world(&self.snapshot.read(), &PeerReads::Cached));
        if peers.is_empty() {
            return PeerReads::Cached;
        }
        // Boxed, so that the common request does not carry this future's size.
        match Box::pin(tokio::time::timeout(LIVE_READ_DEADLINE, read_live(client, &request.namespace, peers))).await {
            Ok(Ok(peer_reads)) => peer_reads,
            failed => {
                let error = failed
                    .ok()
                    .and_then(Result::err)
                    .map_or_else(|| "timed out".into(), |error| client::describe(&error));
                warn!(namespace = %request.namespace, error, "cannot read the other members live");
                PeerReads::Unconfirmed
            }
        }
    }
}

async fn read_live(client: &kube::Client, namespace: &str, peers: Vec<WorkloadKey>) -> kube::Result<PeerReads> {
    let read = |key: WorkloadKey| async move {
        let record = client::get(client, key.kind.into(), namespace, &key.name).await?;
        Ok(match record.and_then(|record| record.content) {
            Some(Content::Workload(summary)) => (key, Some(*summary)),
            _ => (key, None),
        })
    };
    stream::iter(peers)
        .map(read)
        .buffer_unordered(LIVE_READS_AT_ONCE)
        .try_collect::<HashMap<_, _>>()
        .await
        .map(PeerReads::Live)
}

/// Runs `work`. For a large review it first hands this thread's other tasks away, so that small reviews do not wait.
fn off_thread_if<T>(is_large: bool, work: impl FnOnce() -> T) -> T {
    if is_large { tokio::task::block_in_place(work) } else { work() }
}
