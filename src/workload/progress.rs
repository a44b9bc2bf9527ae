//! How far a workload has come, in terms that are the same for every kind.

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;

/// A workload's status, in the same terms for every kind. A kind leaves the fields that it has no use for at their
/// defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    /// Its controller has seen the current spec, so the counts describe that spec.
    pub observed: bool,
    pub desired: i32,
    /// The pods that are not terminating, on any revision.
    pub total: i32,
    pub updated: i32,
    pub ready: i32,
    /// The pods that have been Ready for `min_ready_seconds`.
    pub available: i32,
    pub min_ready_seconds: i32,
    /// The revision of the template that its controller last saw.
    pub revision: EcoString,
    /// Set while that revision has not finished rolling out, for a kind that still makes some pods from an older one.
    pub unfinished: Option<Box<Unfinished>>,
    /// A Deployment is paused, or a Job is suspended.
    pub paused: bool,
    /// How many pods stay on the old revision, counted from `first_ordinal`.
    pub partition: i32,
    /// The number in the name of its first pod.
    pub first_ordinal: i32,
    /// Its pods are updated only when someone deletes them.
    pub on_delete: bool,
    /// Its controller waits for a broken pod to become Ready, even after the template has been corrected.
    pub waits_for_broken_pods: bool,
    /// How it ended, for a kind that runs once.
    pub end: Option<Box<End>>,
    /// Why it failed, or why it cannot create pods.
    pub failure: Option<Box<str>>,
}

/// How a workload that runs once ended, and when.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum End {
    Succeeded(Timestamp),
    Failed(Timestamp),
}

/// A rollout that has begun and not finished.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unfinished {
    /// The last revision that did finish.
    pub from: EcoString,
    /// How many pods are still on it.
    pub left: i32,
}

impl Progress {
    pub fn succeeded(&self) -> Option<Timestamp> {
        if let End::Succeeded(time) = **self.end.as_ref()? { Some(time) } else { None }
    }

    pub fn failed(&self) -> Option<Timestamp> {
        if let End::Failed(time) = **self.end.as_ref()? { Some(time) } else { None }
    }

    /// Whether `revision` is neither the template's nor the last one that finished rolling out.
    pub fn has_abandoned(&self, revision: &str) -> bool {
        !revision.is_empty()
            && self.revision != revision
            && self.unfinished.as_ref().is_none_or(|it| it.from != revision)
    }

    /// Whether a pod has left the last revision that finished rolling out.
    pub fn has_moved_on(&self) -> bool {
        self.unfinished.as_ref().is_some_and(|unfinished| unfinished.left < self.total)
    }

    /// Whether it has as many pods as it wants, all updated and available.
    pub fn is_rolled_out(&self) -> bool {
        self.observed && [self.total, self.updated, self.ready, self.available] == [self.desired; 4]
    }

    /// Whether a workload that was rolled out with `replicas` pods has at most changed its size since: no pod is on
    /// another revision, and none that it still wants has stopped being available.
    pub fn has_only_scaled_from(&self, replicas: i32) -> bool {
        replicas > 0 && self.total == self.updated && self.available >= replicas.min(self.desired)
    }
}
