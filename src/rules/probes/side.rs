//! The new or the old side of a change, as the deadlock rules read it.

use std::cell::LazyCell;

use super::as_written::changes_template;
use super::election::proof;
use crate::api::leader_probes::is_wrapped;
use crate::kubernetes::template::PodTemplate;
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

    /// The pod template as the pods get it.
    pub fn template(&self) -> &'a PodTemplate<'a> {
        &self.injected.spec.template
    }

    /// What proves that only its leader is Ready, if anything does.
    pub fn gated_by(&self) -> Option<&'static str> {
        proof(&self.written.spec.template).filter(|_| !self.is_wrapped())
    }
}

/// A way in which a rollout can hang.
pub(super) struct Hazard {
    pub finding: Finding,
    /// Every rollout will hang, whatever the cluster and the application are like.
    pub is_certain: bool,
}

impl Hazard {
    pub fn certain(finding: Finding) -> Self {
        Self { finding, is_certain: true }
    }

    pub fn possible(finding: Finding) -> Self {
        Self { finding, is_certain: false }
    }
}

/// The `hazards` to tell of in this write: those that it brings in, and the certain ones if it starts a rollout.
pub(super) fn due(change: &WorkloadChange<'_>, hazards: impl Fn(&Side<'_>) -> Vec<Hazard>) -> Vec<Finding> {
    let found = hazards(&Side::new_of(change)).into_iter().map(|hazard| hazard.finding).collect();
    newly_found(found, || {
        let Some(old) = change.old else { return Vec::new() };
        let will_hang =
            LazyCell::new(|| change.new.spec.replicas() > 0 && change.rolls_pods() && changes_template(change));
        let known = hazards(&Side { written: old, injected: old }).into_iter();
        known.filter(|hazard| !(hazard.is_certain && *will_hang)).map(|hazard| hazard.finding).collect()
    })
}
