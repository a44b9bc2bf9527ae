//! The task that looks after one workload until its remedy has ended.

use std::time::Duration;

use ecow::EcoString;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::intent::Circumstances;
use super::news::{News, Tracker};
use super::{Job, Remedies, Subject};
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::client::describe;
use crate::client::remedy::{Driver, Setback, in_time};
use crate::controller::slots::Slots;
use crate::kubernetes::event::{event, reference};
use crate::remedy::{Then, stuck};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The snapshot may still show what a task has just ended, and would have it started again at once.
const LAST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    remedies: Remedies,
    subject: Subject,
    versions: watch::Receiver<EcoString>,
    slots: Slots,
    pause: Duration,
}

impl Worker {
    pub fn new(remedies: Remedies, subject: Subject, versions: watch::Receiver<EcoString>, slots: Slots) -> Self {
        Self { remedies, subject, versions, slots, pause: FIRST_PAUSE }
    }

    pub async fn run(mut self, job: Job) {
        let mut tracker = Tracker::new(self.remedies.metrics.clone());
        match job {
            Job::Recreate => self.recreate(&mut tracker).await,
            Job::Evict => self.evict(&mut tracker).await,
        }
        drop(tracker);
        _ = timeout(LAST_PAUSE, self.versions.changed()).await;
    }

    fn driver(&self) -> Driver<'_> {
        Driver { client: &self.remedies.client, namespace: &self.subject.0, key: &self.subject.1 }
    }

    fn judge<T>(&self, judge: impl FnOnce(&Circumstances<'_>) -> T) -> T {
        let policy = self.remedies.policy.borrow().clone();
        let cluster = self.remedies.snapshot.read();
        judge(&Circumstances { cluster: &cluster, policy: &policy, namespace: &self.subject.0, now: Timestamp::now() })
    }

    async fn recreate(&mut self, tracker: &mut Tracker) {
        loop {
            self.versions.mark_unchanged();
            let slot = self.slots.take().await;
            let report = self.driver().step(|journal, workload| self.judge(|it| it.intent(journal, workload))).await;
            drop(slot);
            if let Some(news) = tracker.after_step(&report) {
                self.announce(&news, report.uid.as_deref()).await;
            }
            match report.result {
                Ok(Then::Continue) => self.pause = FIRST_PAUSE,
                Ok(Then::End(_) | Then::Rest) => return,
                Ok(Then::Wait) | Err(Setback::Overtaken) => self.rest(true).await,
                Err(Setback::Failed(_)) => self.rest(false).await,
            }
        }
    }

    /// Waits a little longer each time. After a failure, a change of the workload is no reason to hurry.
    async fn rest(&mut self, wakes_early: bool) {
        sleep(if wakes_early { FIRST_PAUSE } else { self.pause }).await;
        if wakes_early {
            _ = timeout(self.pause - FIRST_PAUSE, self.versions.changed()).await;
        }
        self.pause = LONGEST_PAUSE.min(self.pause.mul_f32(1.3));
    }

    async fn evict(&mut self, tracker: &mut Tracker) {
        self.pause = LONGEST_PAUSE;
        loop {
            let slot = self.slots.take().await;
            let (uid, result) = self.try_eviction().await;
            drop(slot);
            if let Some(news) = tracker.after_eviction(&result) {
                self.announce(&news, uid.as_deref()).await;
            }
            match result {
                Ok(Some(_)) | Err(Setback::Overtaken) => return,
                // A workload that skips the remedy is found again and again, and this spaces out the reads.
                Ok(None) => return self.rest(true).await,
                Err(Setback::Failed(_)) => self.rest(false).await,
            }
        }
    }

    /// The workload's UID, and the name of the pod that was evicted, if any.
    async fn try_eviction(&self) -> (Option<String>, Result<Option<String>, Setback>) {
        let driver = self.driver();
        let read = async {
            let mut observed = driver.observe_workload().await?;
            let allowed = observed.workload.as_ref().filter(|set| {
                self.judge(|it| it.allows(Remedy::ReplaceStuckPods, set.view().metadata.annotations.get(names::SKIP)))
            });
            if let Some(listing) = allowed.map(stuck::listing) {
                driver.add_dependents(&listing, &mut observed).await?;
            }
            Ok(observed)
        };
        let observed = match in_time(read).await {
            Ok(observed) => observed,
            Err(error) => return (None, Err(Setback::Failed(format!("cannot read it: {}", describe(&error))))),
        };
        let result = match stuck::eviction(&observed) {
            Some(call) => driver.perform(&call, &mut None).await.map(|()| Some(call.name)),
            None => Ok(None),
        };
        (observed.workload.map(|set| set.uid().into()), result)
    }

    /// Events expire, so each is logged too. One that cannot be written is not worth a remedy's delay.
    async fn announce(&self, news: &News, uid: Option<&str>) {
        let ((namespace, key), News { reason, message, is_warning }) = (&self.subject, news);
        let (namespace, workload) = (namespace.as_str(), key.to_string());
        if *is_warning {
            warn!(namespace, workload, reason, detail = message, "remedy");
        } else {
            info!(namespace, workload, reason, detail = message, "remedy");
        }
        let object = reference(key.kind.resource(), namespace, &key.name, uid.unwrap_or_default());
        let event = event(object, reason, *is_warning, message.clone(), Timestamp::now());
        let api = Api::<Event>::namespaced(self.remedies.client.clone(), namespace);
        _ = timeout(LONGEST_PAUSE, api.create(&Default::default(), &event)).await;
    }
}
