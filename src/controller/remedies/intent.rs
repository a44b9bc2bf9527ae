//! What the policy and the orders allow a remedy at this moment. This is pure, so that the simulator can use it.

use k8s_openapi::jiff::Timestamp;

use super::Subject;
use crate::api::journal::RemedyJournal;
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::policy::Policy;
use crate::remedy::{Intent, Stored, stuck, wait_for_turn};
use crate::rules::Mode;
use crate::snapshot::Cluster;
use crate::workload::STATEFUL_SET;

pub(crate) struct Circumstances<'c> {
    pub cluster: &'c Cluster,
    pub policy: &'c Policy,
    pub namespace: &'c str,
    pub now: Timestamp,
}

impl Circumstances<'_> {
    pub fn intent(&self, journal: Option<&RemedyJournal>, workload: &Stored) -> Intent {
        let Some(requested) = workload.requested() else { return Intent::Proceed };
        let meta = workload.view().metadata;
        let is_off =
            |remedy: &Remedy| requested.needs(*remedy) && !self.allows(*remedy, meta.annotations.get(names::SKIP));
        if let Some(remedy) = Remedy::ALL.into_iter().find(is_off) {
            return Intent::Refuse(format!("the remedy {} is no longer enforced for it", remedy.name()));
        }
        let since = journal.map_or(self.now, |journal| journal.spec.start_time.0);
        wait_for_turn(self.cluster, self.namespace, workload, [since, self.now]).map_or(Intent::Proceed, Intent::Wait)
    }

    /// `skip` is the workload's skip annotation.
    pub fn allows(&self, remedy: Remedy, skip: Option<&str>) -> bool {
        let label = self.cluster.namespace_label(self.namespace, names::MODE);
        let modes = self.policy.relaxed_by(self.namespace, label, skip);
        !self.policy.exempts_namespace(self.namespace) && modes.remedy_mode(remedy) == Some(Mode::Enforce)
    }
}

/// The StatefulSets that seem to have a pod to evict. Each is read afresh before that is done.
pub(crate) fn with_stuck_pods(cluster: &Cluster, policy: &Policy, now: Timestamp) -> Vec<Subject> {
    let is_allowed =
        |namespace| Circumstances { cluster, policy, namespace, now }.allows(Remedy::ReplaceStuckPods, None);
    let all = cluster.namespaces().flat_map(|(namespace, contents)| {
        let sets =
            contents.workloads().filter(|it| !it.complete && it.summary.key.kind == STATEFUL_SET).map(|it| &it.summary);
        let stuck = sets.filter(move |set| stuck::find(set, contents.pods_of(&set.key).iter(), now).is_some());
        stuck.filter(move |_| is_allowed(namespace)).map(move |set| (namespace.into(), set.key.clone()))
    });
    all.collect()
}
