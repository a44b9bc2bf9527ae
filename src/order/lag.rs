//! Members whose clients wait, and whose status is overdue.
//!
//! Their status writes are refused while rollguard is down, and their controllers then wait longer and longer before they
//! try again. Any write of the workload makes its controller try at once, so rollguard sends one: a nudge.

use std::collections::BTreeMap;

use ecow::EcoString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::instance::InstanceView;
use crate::snapshot::{Member, WorkloadSummary};
use crate::workload::WorkloadKey;

/// How long a workload's controller gets to write a status that is due.
const STATUS_DELAY: SignedDuration = SignedDuration::from_secs(5);

pub(crate) type Lags = BTreeMap<WorkloadKey, Lag>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lag {
    /// The version of the workload that has the old status.
    pub resource_version: EcoString,
    pub(super) nudge_at: Timestamp,
    pub needs_nudge: bool,
}

impl Lag {
    /// The lags in `view`. Those of `before` keep their time while nothing writes the workload.
    pub(super) fn all(view: &InstanceView<'_>, before: Option<&Lags>) -> Lags {
        let lagging = view.members().map(|(_, member)| member).filter(|member| member.status_lags());
        let lags = lagging.map(|member| {
            let WorkloadSummary { key, resource_version, progress, .. } = member.workload;
            let known = before.and_then(|before| before.get(key));
            let delay = STATUS_DELAY + SignedDuration::from_secs(progress.min_ready_seconds.into());
            let nudge_at = known.filter(|lag| lag.resource_version == *resource_version).map(|lag| lag.nudge_at);
            let nudge_at = nudge_at.or(view.now.checked_add(delay).ok()).unwrap_or(Timestamp::MAX);
            (key.clone(), Self { resource_version: resource_version.clone(), nudge_at, needs_nudge: false })
        });
        lags.collect()
    }
}

impl Member<'_> {
    /// Whether its clients wait, and its status is for an older spec or does not show that its pods have finished.
    fn status_lags(&self) -> bool {
        let WorkloadSummary { progress, labelled_upgrading, .. } = self.workload;
        let have_finished = || {
            let are_new = self.pods.iter().all(|(pod, image)| pod.ready && !pod.terminating && *image == self.target);
            are_new && self.old_pods.is_empty() && i32::try_from(self.pods.len()) == Ok(progress.desired)
        };
        // Pods that are kept from a new template of the same version look finished too.
        let is_stopped = progress.paused || progress.on_delete || progress.failure.is_some();
        *labelled_upgrading
            && !self.is_held()
            && (!progress.observed || (!progress.is_rolled_out() && !is_stopped && have_finished()))
    }
}
