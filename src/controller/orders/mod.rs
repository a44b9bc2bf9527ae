//! The controller: a plain loop that wakes on a new snapshot or a timer, asks `order` what is due,
//! and writes it guarded by resourceVersion. It keeps nothing that the cluster cannot give back.

mod gauges;
mod reconciler;
mod writer;

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::Client;
use prometheus::Registry;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::info;

use self::gauges::Metrics;
use self::reconciler::Reconciler;
use self::writer::Writer;
use crate::cache::SharedCluster;
use crate::policy::Policy;
use crate::snapshot::Cluster;

const WRITES_AT_ONCE: usize = 8;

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

    async fn follow(&self) {
        let mut changes = self.snapshot.changes();
        while changes.changed().await.is_ok() {
            self.snapshot.take_dirty();
        }
    }

    async fn lead(&self) {
        let (mut changes, mut policy) = (self.snapshot.changes(), self.policy.clone());
        let mut state = Reconciler::new(&self.metrics);
        let mut writes = FuturesUnordered::new();
        policy.mark_changed();
        loop {
            if policy.has_changed().unwrap_or_default() {
                self.snapshot.update(Cluster::mark_all_dirty);
            }
            let dirty = self.snapshot.take_dirty();
            let current = policy.borrow_and_update().clone();
            state.absorb(&self.snapshot, dirty);
            while writes.len() < WRITES_AT_ONCE
                && let Some((task, write)) = state.next_write(&self.snapshot, &current)
            {
                writes.push(async move { (task, self.writer.perform(write).await) });
            }
            let wake_at = state.queue.next_timer();
            tokio::select! {
                Some((task, outcome)) = writes.next() => state.finished(task, outcome),
                _ = changes.changed() => {}
                Ok(()) = policy.changed() => policy.mark_changed(),
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
    }
}
