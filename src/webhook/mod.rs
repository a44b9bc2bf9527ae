//! The admission endpoints, `POST /mutate` and `POST /validate`.
//!
//! [`serve`] accepts the API server's TLS connections. For each call, [`Webhook`] reads the body within a memory
//! [`Budget`], parses it as a [`Review`], asks the engine for a verdict, and answers. Where the verdict depends on
//! objects that may have been written a moment ago, it first gets those as [`LiveReads`].

mod answer;
mod body;
mod listener;
mod live;
mod observe;
pub(crate) mod review;

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use axum::routing::post;
use k8s_openapi::jiff::Timestamp;
use prometheus::Registry;
use tokio::sync::watch;

use self::body::{Budget, Failure};
pub(crate) use self::listener::serve;
use self::live::{LiveReads, NOTHING_READ, Wanted};
use self::observe::Observer;
use self::review::{Head, Review};
use crate::activity::Recorder;
use crate::cache::SharedCluster;
use crate::engine::{self, Request};
use crate::policy::Policy;
use crate::rules::{Phase, World};
use crate::snapshot::Cluster;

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
    /// `None` without a cluster.
    recorder: Option<Arc<Recorder>>,
}

impl Webhook {
    pub fn new(
        snapshot: SharedCluster,
        policy: watch::Receiver<Arc<Policy>>,
        client: Option<kube::Client>,
        recorder: Option<Arc<Recorder>>,
        probe_image: Option<String>,
        registry: &Registry,
    ) -> prometheus::Result<Self> {
        Ok(Self {
            snapshot,
            policy,
            client,
            probe_image,
            budget: Budget::new(),
            observer: Observer::new(registry)?,
            recorder,
        })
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
        let Some(request) = review.request.as_ref().filter(|_| phase == Phase::Mutate || !review.writes_status) else {
            self.observer.ignored(phase);
            return answer::untouched(&review.head);
        };
        if review.writes_status {
            let verdict = off_thread_if(is_large, || engine::hold_status_back(request));
            self.observer.held_back(request, review.dry_run, &verdict);
            return answer::verdict(&review.head, &verdict);
        }
        let policy = self.policy.borrow().clone();
        let live = self.read_live(phase, request, &policy).await;
        let live = live.as_deref().unwrap_or(&NOTHING_READ);
        let verdict = off_thread_if(is_large, || {
            engine::decide(phase, request, &policy, self.world(&self.snapshot.read(), live)).without_hints()
        });
        self.observer.decided(phase, request, review.dry_run, &verdict);
        if let Some(recorder) = self.recorder.as_ref().filter(|_| !review.dry_run) {
            recorder.record(request, &verdict);
        }
        answer::verdict(&review.head, &verdict)
    }

    fn answer_unreadable(&self, phase: Phase, start: &[u8], problem: &dyn Error, for_log: &str) -> Response {
        self.observer.failed(phase, for_log);
        answer::unreadable(phase, Head::salvage(start).as_ref(), &problem.to_string())
    }

    fn world<'w>(&'w self, cluster: &'w Cluster, live: &'w LiveReads) -> World<'w> {
        let (peer_reads, surroundings) = (&live.peers, live.surroundings.as_ref());
        let (loses_endpoints, probe_image) = (live.loses_endpoints, self.probe_image.as_deref());
        World {
            cluster,
            peer_reads,
            surroundings,
            loses_endpoints,
            fixed_claim: live.fixed_claim.as_ref(),
            replaced: live.replaced.as_deref(),
            now: Timestamp::now(),
            probe_image,
        }
    }

    /// Reads afresh what the verdict depends on and the cache may not show yet. Most requests need nothing.
    async fn read_live(&self, phase: Phase, request: &Request<'_>, policy: &Policy) -> Option<Box<LiveReads>> {
        let client = self.client.as_ref()?;
        if let Some(selectors) = engine::selectors_to_read(request, policy).filter(|_| phase == Phase::Mutate) {
            return Some(Box::new(Box::pin(LiveReads::of_service(client, &request.namespace, selectors)).await));
        }
        let needs_workloads =
            || engine::needs_workloads(request, policy, self.world(&self.snapshot.read(), &NOTHING_READ));
        if phase == Phase::Validate && needs_workloads() {
            return Some(Box::new(Box::pin(LiveReads::of_order(client, &request.namespace)).await));
        }
        let wanted = {
            let (cluster, mutates) = (self.snapshot.read(), phase == Phase::Mutate);
            let world = self.world(&cluster, &NOTHING_READ);
            Wanted {
                name: &request.metadata().name,
                peers: engine::peers(phase, request, policy, world),
                surroundings: mutates && engine::needs_surroundings(request, policy, world),
                growing: if mutates { engine::claims_to_read(request, policy) } else { Vec::new() },
                journal: engine::journal_to_read(request, policy, &cluster).filter(|_| mutates),
            }
        };
        if wanted.is_nothing() {
            return None;
        }
        // Boxed, so that the common request does not carry this future's size.
        Some(Box::new(Box::pin(LiveReads::read(client, &request.namespace, wanted)).await))
    }
}

/// Runs `work`. For a large review it first hands this thread's other tasks away, so that small reviews do not wait.
fn off_thread_if<T>(is_large: bool, work: impl FnOnce() -> T) -> T {
    if is_large { tokio::task::block_in_place(work) } else { work() }
}
