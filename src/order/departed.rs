//! Members that have left an instance, and that the gate still counts. If they did not, deleting or relabelling one
//! stage would let the next one start.

use k8s_openapi::jiff::Timestamp;

use super::gate::Blocker;
use crate::api::order::ImageVersion;
use crate::snapshot::{Member, PodSummary};
use crate::workload::WorkloadKey;

/// A workload that still exists, but is no longer a member, because its labels or the order changed.
pub(crate) struct Leaver<'c> {
    pub member: Member<'c>,
    pub counts: Counts,
}

/// How long a [`Leaver`] counts.
#[derive(Clone, Copy)]
pub(crate) enum Counts {
    UntilComplete,
    /// It has been complete since it left.
    Until(Timestamp),
    /// The order selects no member of the instance any more, but some are held.
    WhileHoldsLast,
}

/// A member that was deleted, and that is expected back or still has pods.
pub(crate) struct Deleted<'c> {
    pub workload: &'c WorkloadKey,
    /// The version that its pods were last created with.
    pub started: ImageVersion,
    /// The last version that it completed, which some of its pods may still be on.
    pub completed: Option<&'c ImageVersion>,
    pub pods: &'c [PodSummary],
    pub expected_until: Option<Timestamp>,
}

impl Leaver<'_> {
    /// Adds to what the gate says of a member that this one has left.
    pub(super) fn explain(&self, blocker: Blocker) -> Blocker {
        let (rest, end) = match self.counts {
            Counts::UntilComplete => ("it has left the order, and counts until it is complete".into(), None),
            Counts::Until(end) => (format!("it has left the order, and counts until {end:.0}"), Some(end)),
            Counts::WhileHoldsLast => ("the order no longer selects any member of this instance".into(), None),
        };
        Blocker {
            situation: format!("{}; {rest}", blocker.situation),
            ends_at: blocker.ends_at.into_iter().chain(end).min(),
            ..blocker
        }
    }
}

impl Deleted<'_> {
    pub(super) fn versions(&self) -> impl Iterator<Item = &ImageVersion> {
        std::iter::once(&self.started).chain(self.completed)
    }

    /// Whether it is about to change, whatever its version: it may be created again, or its pods are ending.
    pub(super) fn is_unsettled(&self) -> bool {
        self.expected_until.is_some() || self.pods.iter().any(|pod| pod.terminating)
    }

    /// `stage` is the index of its stage.
    pub(super) fn blocker(&self, stage: usize) -> Blocker {
        let (workload, version) = (self.workload, &self.started.version);
        let (rest, way_out) = match self.expected_until {
            Some(end) => (format!("and counts until {end:.0} in case it is created again"), None),
            None if self.pods.iter().all(|pod| pod.terminating) => ("and its pods are still ending".into(), None),
            None => (
                format!("with its pods left on {version}"),
                Some(format!("create {workload} again, or delete its pods")),
            ),
        };
        let situation = format!("{workload} (stage {}) was deleted {rest}", stage + 1);
        Blocker { situation, way_out, ends_at: self.expected_until }
    }
}
