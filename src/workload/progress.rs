//! How far a workload has come, in terms that are the same for every kind.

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
    /// The revision of the template that its controller last saw.
    pub revision: Box<str>,
    /// That revision has not finished rolling out, and its controller still makes some pods from an older one.
    pub between_revisions: bool,
    pub paused: bool,
    /// How many pods stay on the old revision, counted from `first_ordinal`.
    pub partition: i32,
    /// The number in the name of its first pod.
    pub first_ordinal: i32,
    /// Its pods are updated only when someone deletes them.
    pub on_delete: bool,
    /// When it succeeded, for a kind that runs once.
    pub succeeded: Option<Timestamp>,
    /// When it failed, for a kind that runs once.
    pub failed: Option<Timestamp>,
    /// Why it failed, or why it cannot create pods.
    pub failure: Option<Box<str>>,
}

impl Progress {
    /// Whether it has as many pods as it wants, all updated and Ready.
    pub fn is_rolled_out(&self) -> bool {
        self.observed && [self.total, self.updated, self.ready] == [self.desired; 3]
    }
}
