//! Keeps the label `rollguard.dev/leader` on the application pods that hold their lock, so that a Service can select
//! the leader.
//!
//! An [`Election`] is one lock, and its [`Candidates`] are the pods that name it. Each election has a labeller task of
//! its own, so one whose lock cannot be read or whose pods cannot be patched delays no other. The labellers share one
//! watch for each kind of lock, and their own requests take [`slots`], so the number of connections is bounded.

mod labeller;
mod locks;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::locks::Locks;
use self::plan::{Candidates, Election, elections};
use super::slots;
use crate::cache::SharedCluster;
use crate::policy::Policy;

/// Bounds how often a busy cluster's pods are scanned. A new holder does not wait for it.
const SCAN_PAUSE: Duration = Duration::from_millis(250);

/// Works while `leading` is true. Returns only if that loses its sender, or if a task panics.
pub(crate) async fn run(
    client: Client,
    snapshot: SharedCluster,
    policy: watch::Receiver<Arc<Policy>>,
    leading: watch::Receiver<bool>,
) {
    super::while_leading(leading, || lead(&client, &snapshot, &policy)).await;
}

/// Runs one labeller for each election in the snapshot. Dropping this future ends them all.
async fn lead(client: &Client, snapshot: &SharedCluster, policy: &watch::Receiver<Arc<Policy>>) {
    let mut changes = snapshot.changes();
    let mut labellers = BTreeMap::<Election, watch::Sender<Candidates>>::new();
    let mut tasks = JoinSet::new();
    let (mut locks, mut slots) = (Locks::new(client.clone()), slots::Pool::default());
    while std::iter::from_fn(|| tasks.try_join_next()).all(|task| task.is_ok()) {
        let mut elections = elections(&snapshot.read());
        elections.retain(|election, _| !policy.borrow().exempts_namespace(&election.namespace));
        labellers.retain(|election, _| elections.contains_key(election));
        locks.retain(|kind| elections.keys().any(|election| election.lock.as_ref().is_some_and(|it| it.kind == kind)));
        slots.forget_unused();
        for (election, now) in elections {
            let labeller = labellers.entry(election).or_insert_with_key(|election| {
                let (sender, candidates) = watch::channel(now.clone());
                let lock = election.lock.as_ref().map(|lock| locks.reader(&election.namespace, lock, &mut tasks));
                let slots = slots.of(&election.namespace);
                tasks.spawn(labeller::run(client.clone(), election.clone(), lock, candidates, slots));
                sender
            });
            // This wakes the labeller even if the candidates look the same, because a label may have been put on and
            // taken off between two scans.
            labeller.send_replace(now);
        }
        tokio::time::sleep(SCAN_PAUSE).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}
