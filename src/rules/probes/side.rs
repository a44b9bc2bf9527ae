//! The new or the old side of a change, as the deadlock rules read it.

use super::election::proof;
use super::leader_probes::is_wrapped;
use crate::rules::change::newly_found;
use crate::rules::{Finding, WorkloadChange};
use crate::workload::Workload;

pub(super) struct Side<'a> {
    /// The workload as its sender wrote it. Evidence comes from here, since a probe that rollguard adds proves nothing.
    pub written: &'a Workload<'a>,
    /// The workload with its injected probes.
    injected: &'a Workload<'a>,
}

impl<'a> Side<'a> {
    pub fn new_of(change: &WorkloadChange<'a>) -> Self {
        Self { written: change.sent, injected: change.new }
    }

    /// Whether the readiness probe runs through `rollguard probe ready`, which makes standbys Ready.
    pub fn is_wrapped(&self) -> bool {
        is_wrapped(&self.injected.spec.template)
    }

    /// What proves that only its leader is Ready, if anything does.
    pub fn gated_by(&self) -> Option<&'static str> {
        proof(&self.written.spec.template).filter(|_| !self.is_wrapped())
    }
}

/// The `hazards` that the new side has and the old one does not.
pub(super) fn introduced(change: &WorkloadChange<'_>, hazards: impl Fn(&Side<'_>) -> Vec<Finding>) -> Vec<Finding> {
    let old = change.old.map(|old| Side { written: old, injected: old });
    newly_found(&Side::new_of(change), old.as_ref(), hazards)
}
