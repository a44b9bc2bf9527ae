//! The controller of orders: it ends holds in turn, labels members, and writes each order's status and Events. It
//! also warns of injected probes that keep failing, and labels the pods of a workload whose selector was kept.
//!
//! [`Reconciler`] makes every decision and is pure. This file is the loop around it, which wakes on a change in the
//! snapshot or on a timer, and carries out the [`Effect`]s that it returns.

pub(crate) mod effects;
mod fits;
mod gauges;
mod lanes;
pub(crate) mod pod_labels;
mod probes;
pub(crate) mod reconciler;
mod writer;

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use prometheus::Registry;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::{info, warn};

use self::effects::Effect;
use self::gauges::Metrics;
use self::reconciler::{Now, Reconciler};
use self::writer::Writer;
use super::events::Announcement;
use crate::cache::SharedCluster;
use crate::policy::Policy;
use crate::snapshot::Cluster;

pub(crate) struct Controller {
    snapshot: SharedCluster,
    policy: watch::Receiver<Arc<Policy>>,
    writer: Writer,
    metrics: Metrics,
}

impl Controller {
    pub fn new(
        client: Client,
        snapshot: SharedCluster,
        policy: watch::Receiver<Arc<Policy>>,
        registry: &Registry,
    ) -> prometheus::Result<Self> {
        Ok(Self { snapshot, policy, writer: Writer::new(client, registry)?, metrics: Metrics::new(registry)? })
    }

    /// Returns only if `leading` loses its sender.
    pub async fn run(self, mut leading: watch::Receiver<bool>) {
        loop {
            let leads = *leading.borrow_and_update();
            self.metrics.reset(leads);
            info!(leads, "leader election");
            let role = async { if leads { self.lead().await } else { self.follow().await } };
            tokio::select! {
                () = role => return,
                gone = async { leading.wait_for(|now| *now != leads).await.is_err() } => if gone { return },
            }
        }
    }

    /// On a replica that does not lead, discards the record of changes so that it does not grow.
    async fn follow(&self) {
        let mut changes = self.snapshot.changes();
        while changes.changed().await.is_ok() {
            self.snapshot.take_dirty();
        }
    }

    async fn lead(&self) {
        let (mut changes, mut policy) = (self.snapshot.changes(), self.policy.clone());
        let mut reconciler = Reconciler::default();
        let mut writes = FuturesUnordered::new();
        policy.mark_changed();
        loop {
            if policy.has_changed().unwrap_or_default() {
                self.snapshot.update(Cluster::mark_all_dirty);
            }
            let dirty = self.snapshot.take_dirty();
            let current = policy.borrow_and_update().clone();
            reconciler.notice(dirty, now());
            // The lock is taken for one task at a time, so that neither the cache nor a review waits for long.
            let mut step = || reconciler.step(&self.snapshot.read(), &current, now());
            while let Some(effects) = step() {
                for effect in effects {
                    match effect {
                        Effect::Write(task, write) => {
                            writes.push(async move { (task, self.writer.perform(write).await) })
                        }
                        Effect::Log(announcement) => log(&announcement),
                        Effect::Gauge(update) => self.metrics.update(update),
                    }
                }
            }
            let wake_at = reconciler.next_timer().map(Instant::from_std);
            tokio::select! {
                Some((task, outcome)) = writes.next() => reconciler.finished(task, outcome, now()),
                _ = changes.changed() => {}
                Ok(()) = policy.changed() => policy.mark_changed(),
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
    }
}

fn now() -> Now {
    Now { time: Timestamp::now(), instant: Instant::now().into_std() }
}

/// Events expire, so each is logged too.
fn log(announcement: &Announcement) {
    let (order, reason, detail) = (&announcement.instance.order, announcement.reason, announcement.text());
    if announcement.is_warning {
        warn!(%order, reason, detail, "upgrade");
    } else {
        info!(%order, reason, detail, "upgrade");
    }
}
