//! The members of one instance, stage by stage.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;

use super::jobs::Jobs;
use super::member::Member;
use crate::api::order::{InstanceKey, Order, Stage};
use crate::snapshot::{Cluster, Instance, LastCompleted, Namespace, WorkloadSummary};
use crate::workload::{WorkloadKey, WorkloadKind};

/// What came of reading a member's peers, the members of the other stages, from the API server. The snapshot alone may
/// not show a write from a moment ago.
#[derive(Clone, Debug, Default)]
pub(crate) enum PeerReads {
    /// No peer was read, so the snapshot is used as it is.
    #[default]
    Cached,
    /// These peers were read just now, and replace the snapshot's copies. `None` stands for one that is gone.
    Live(HashMap<WorkloadKey, Option<WorkloadSummary>>),
    /// A read failed. The gate then makes a move wait if its turn depends on no other write having arrived.
    Unconfirmed,
}

/// One instance of one order at one moment, with its members arranged by stage. The gate and the plan are its methods.
pub(crate) struct InstanceView<'c> {
    pub order: &'c Order,
    pub key: InstanceKey,
    pub stages: Vec<StageMembers<'c>>,
    pub now: Timestamp,
    /// A live read of the peers failed; see [`PeerReads::Unconfirmed`].
    pub(super) unconfirmed: bool,
    cluster: &'c Cluster,
    namespace: Option<&'c Namespace>,
    instance: Option<&'c Instance>,
}

/// One stage of an order, and what an instance has in it.
pub(crate) struct StageMembers<'c> {
    pub spec: &'c Stage,
    pub members: Vec<Member<'c>>,
    pub jobs: Vec<Jobs<'c>>,
    /// Members that were deleted with their pods left running, and have yet to be created again.
    pub orphans: Vec<&'c LastCompleted>,
}

impl StageMembers<'_> {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty() && self.jobs.is_empty()
    }
}

impl<'c> InstanceView<'c> {
    pub fn of(
        cluster: &'c Cluster,
        order: &'c Order,
        key: InstanceKey,
        peer_reads: &'c PeerReads,
        now: Timestamp,
    ) -> Self {
        let (namespace, instance) = (cluster.namespace(&key.namespace), cluster.instance(&key));
        let empty = |spec| StageMembers { spec, members: Vec::new(), jobs: Vec::new(), orphans: Vec::new() };
        let stages = order.stages.iter().map(empty).collect();
        let unconfirmed = matches!(peer_reads, PeerReads::Unconfirmed);
        let mut view = Self { order, key, stages, now, unconfirmed, cluster, namespace, instance };

        let completions = instance.iter().flat_map(|instance| &instance.completions);
        let completions =
            completions.filter_map(|last_completed| Some((order.stage_of(&last_completed.component)?, last_completed)));
        for (stage, last_completed) in
            completions.clone().filter(|(_, last_completed)| last_completed.workload.kind.runs_once())
        {
            view.jobs(stage, last_completed.workload.kind, &last_completed.component).recall(last_completed);
        }
        for key in instance.iter().flat_map(|instance| &instance.members) {
            let workload = match peer_reads {
                PeerReads::Live(read) if read.contains_key(key) => read[key].as_ref(),
                _ => namespace.and_then(|namespace| namespace.workload(key)).map(|tracked| &*tracked.summary),
            };
            if let Some(workload) = workload {
                view.add(workload);
            }
        }
        for (stage, last_completed) in completions.filter(|(_, last_completed)| last_completed.orphaned) {
            if view.members().all(|(_, member)| member.workload.key != last_completed.workload) {
                view.stages[stage].orphans.push(last_completed);
            }
        }
        view
    }

    /// Makes a [`Member`] of `workload`, with the pods and the last completed version that the snapshot has for it.
    pub fn member<'w>(&self, workload: &'w WorkloadSummary) -> Member<'w>
    where
        'c: 'w,
    {
        let tracked = self.namespace.and_then(|namespace| namespace.workload(&workload.key));
        let pods = self.namespace.map_or(&[][..], |namespace| namespace.pods_of(&workload.key));
        let last_completed = self.instance.and_then(|instance| instance.last_completed(&workload.key, ""));
        Member::new(self.order, workload, tracked, pods, last_completed, self.now)
    }

    /// The instances that `workload` belongs to under other orders, each with the index of its stage there.
    pub(super) fn others(&self, workload: &WorkloadSummary) -> impl Iterator<Item = (usize, Self)> {
        let others = self.cluster.orders_in(&self.key.namespace).filter(|order| order.key != self.order.key);
        others.filter_map(|order| {
            let place = order.place(|label| workload.labels.get(label))?;
            let key = InstanceKey::new(&order.key, &self.key.namespace, place.instance);
            Some((place.stage, Self::of(self.cluster, order, key, &PeerReads::Cached, self.now)))
        })
    }

    /// Every member of a kind that rolls out, with the index of its stage. Jobs are left out.
    pub fn members(&self) -> impl Iterator<Item = (usize, &Member<'c>)> {
        self.stages
            .iter()
            .enumerate()
            .flat_map(|(index, stage)| stage.members.iter().map(move |member| (index, member)))
    }

    fn add(&mut self, workload: &'c WorkloadSummary) {
        let place = self.order.place(|label| workload.labels.get(label));
        let Some(place) = place.filter(|place| *place.instance == *self.key.name) else { return };
        if workload.key.kind.runs_once() {
            let image = self.order.template_version(&workload.images);
            self.jobs(place.stage, workload.key.kind, place.component).add(workload, image);
        } else {
            let member = self.member(workload);
            self.stages[place.stage].members.push(member);
        }
    }

    fn jobs(&mut self, stage: usize, kind: WorkloadKind, component: &'c str) -> &mut Jobs<'c> {
        let all = &mut self.stages[stage].jobs;
        let index = all.iter().position(|jobs| (jobs.kind, jobs.component) == (kind, component)).unwrap_or_else(|| {
            all.push(Jobs::new(kind, component));
            all.len() - 1
        });
        &mut all[index]
    }
}
