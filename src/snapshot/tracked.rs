//! A workload, with what only its history shows.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::moment::Moment;
use super::pod::PodSummary;
use super::revisions::{KnownRevision, Revisions};
use super::summary::WorkloadSummary;

/// A watch that is silent for this long has been given up, and its kind is stale.
const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(30);

/// A workload's summary, with what the snapshot has worked out from it and its pods.
#[derive(Clone, Debug)]
pub(crate) struct Tracked {
    pub summary: WorkloadSummary,
    /// Its status reports it complete, and it has no old pod left.
    pub complete: bool,
    /// How many pods it had when it was last complete, if it has at most been scaled since.
    pub(super) steady_replicas: Option<i32>,
    /// When it was seen to become complete, if that happened while it was watched. Scaling does not change this.
    pub completed_at: Option<Moment>,
    pub(super) known_revision: Option<KnownRevision>,
    /// When `known_revision` was first seen to be contradicted, if it has been ever since.
    disputed_since: Option<Box<Timestamp>>,
}

impl Tracked {
    pub(super) fn new(summary: WorkloadSummary) -> Self {
        Self {
            summary,
            complete: false,
            steady_replicas: None,
            completed_at: None,
            known_revision: None,
            disputed_since: None,
        }
    }

    pub(super) fn update(&mut self, mut summary: WorkloadSummary) {
        summary.progress.observed |= summary.is_untouched_since(&self.summary);
        // A relist can skip a whole rollout, so that the workload is never seen incomplete. A new template therefore
        // resets the time of completion, which starts the soak again.
        if summary.template != self.summary.template {
            (self.steady_replicas, self.completed_at) = (None, None);
        }
        if summary.images == self.summary.images {
            summary.images.clone_from(&self.summary.images);
        }
        summary.key.clone_from(&self.summary.key);
        self.summary = summary;
    }

    /// Works out again whether it is complete, after it or its `pods` have changed.
    pub(super) fn review(&mut self, pods: &[PodSummary], seen_at: Option<Timestamp>) {
        let revisions = Revisions::of(&self.summary, pods, self.known_revision.as_ref());
        let is_current = !self.summary.is_stopped() && revisions.old_pods().next().is_none();
        self.disputed_since =
            revisions.is_disputed.then(|| self.disputed_since.take().or(seen_at.map(Box::new))).flatten();
        if let Some(learned) = revisions.learned() {
            self.known_revision = Some(learned);
        }
        let progress = &self.summary.progress;
        self.complete = is_current && progress.is_rolled_out();
        (self.steady_replicas, self.completed_at) = match self.steady_replicas {
            Some(_) if self.complete => (Some(progress.desired), self.completed_at),
            None if self.complete => (Some(progress.desired), seen_at.map(Moment::of)),
            // The time is fixed now, or the new pods would later pass for the last to have become Ready.
            Some(replicas) if is_current && progress.has_only_scaled_from(replicas) => {
                let last_ready = || pods.iter().filter_map(|pod| pod.ready_since).max();
                (Some(replicas.min(progress.desired)), self.completed_at.or_else(last_ready))
            }
            _ => (None, None),
        };
    }

    /// Forgets a revision that has been contradicted for longer than a watch can lag, and says whether it did.
    pub(super) fn forget_disputed(&mut self, now: Timestamp) -> bool {
        let was_wrong = self.disputed_since.as_ref().is_some_and(|since| now.duration_since(**since) >= LONGEST_LAG);
        self.known_revision.take_if(|_| was_wrong).is_some()
    }

    /// Whether `newer`, a copy that was read a moment ago, differs in nothing that an order looks at.
    pub fn stands_for(&self, newer: &WorkloadSummary) -> bool {
        !newer.progress.observed
            && newer.is_untouched_since(&self.summary)
            && (&newer.labels, &newer.hold) == (&self.summary.labels, &self.summary.hold)
    }
}
