//! The controller of remedies. `crate::remedy` decides each step, and this folder finds the work and paces it.
//!
//! Each workload that has a remedy's marks, a journal or a stuck pod gets a task of its own, so one whose calls hang
//! delays no other. The tasks' calls take [`slots`](super::slots).

pub(crate) mod intent;
mod news;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};
use prometheus::Registry;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;

use self::news::Metrics;
use self::worker::Worker;
use super::slots;
use crate::api::remedy::Remedy;
use crate::cache::SharedCluster;
use crate::client::{self, remedy::in_time};
use crate::policy::Policy;
use crate::workload::WorkloadKey;

/// Bounds how often a busy cluster's changes are looked at.
const SCAN_PAUSE: Duration = Duration::from_millis(20);
const STUCK_SCAN: Duration = Duration::from_secs(2);
/// Only a journal that another replica has left behind is news here, so the list is rare.
const JOURNAL_SCAN: Duration = Duration::from_secs(30);
const JOURNAL_RETRY: Duration = Duration::from_secs(2);

/// A workload, after its namespace.
type Subject = (EcoString, WorkloadKey);

#[derive(Clone)]
pub(crate) struct Remedies {
    client: Client,
    snapshot: SharedCluster,
    policy: watch::Receiver<Arc<Policy>>,
    metrics: Arc<Metrics>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Recreate,
    Evict,
}

impl Remedies {
    pub fn new(
        client: Client,
        snapshot: SharedCluster,
        policy: watch::Receiver<Arc<Policy>>,
        registry: &Registry,
    ) -> prometheus::Result<Self> {
        Ok(Self { client, snapshot, policy, metrics: Arc::new(Metrics::new(registry)?) })
    }

    /// Works while `leading` is true. Returns only if that loses its sender, or if a task panics.
    pub async fn run(self, leading: watch::Receiver<bool>) {
        super::while_leading(leading, || self.lead()).await;
    }

    async fn lead(&self) {
        let mut changes = self.snapshot.changes();
        // Each task is told the resourceVersion of its workload, and looks again at once when that changes.
        let mut running = BTreeMap::<(Job, Subject), watch::Sender<EcoString>>::new();
        let (mut tasks, mut slots) = (JoinSet::new(), slots::Pool::default());
        let (mut next_stuck_scan, mut next_journal_scan) = (Instant::now(), Instant::now());
        let mut has_listed = false;
        while std::iter::from_fn(|| tasks.try_join_next()).all(|task| task.is_ok()) {
            running.retain(|_, task| !task.is_closed());
            slots.forget_unused();
            let (now, policy) = (Instant::now(), self.policy.borrow().clone());
            let mut due =
                Vec::from_iter(self.snapshot.read().under_remedy().iter().map(|it| (Job::Recreate, it.clone())));
            if now >= next_journal_scan && !(has_listed && policy.remedies().is_empty()) {
                let journals = self.journals().await;
                has_listed |= journals.is_some();
                next_journal_scan = now + if journals.is_some() { JOURNAL_SCAN } else { JOURNAL_RETRY };
                due.extend(journals.into_iter().flatten().map(|subject| (Job::Recreate, subject)));
            }
            if now >= next_stuck_scan {
                next_stuck_scan = now + STUCK_SCAN;
                if policy.remedies().contains(&Remedy::ReplaceStuckPods) {
                    let stuck = intent::with_stuck_pods(&self.snapshot.read(), &policy, Timestamp::now());
                    due.extend(stuck.into_iter().map(|subject| (Job::Evict, subject)));
                }
            }
            for task in due {
                running.entry(task).or_insert_with_key(|(job, subject)| {
                    let (sender, versions) = watch::channel(EcoString::new());
                    let worker = Worker::new(self.clone(), subject.clone(), versions, slots.of(&subject.0));
                    tasks.spawn(worker.run(*job));
                    sender
                });
            }
            for ((_, (namespace, key)), task) in &running {
                let version = self
                    .snapshot
                    .read()
                    .workload(namespace, key)
                    .map(|it| it.resource_version.clone())
                    .unwrap_or_default();
                task.send_if_modified(|known| std::mem::replace(known, version.clone()) != version);
            }
            sleep(SCAN_PAUSE).await;
            tokio::select! {
                changed = changes.changed() => if changed.is_err() { return },
                () = sleep_until(next_stuck_scan) => {}
            }
        }
    }

    async fn journals(&self) -> Option<Vec<Subject>> {
        let listed = in_time(client::remedy::journals(&self.client, None)).await;
        let journals = listed
            .inspect_err(|error| warn!(error = client::describe(error), "cannot list the remedies' journals"))
            .ok()?;
        Some(journals.iter().filter_map(|it| Some((it.namespace()?.into(), it.spec.workload()?))).collect())
    }
}
