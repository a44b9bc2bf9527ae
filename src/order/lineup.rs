//! The members of one instance, stage by stage.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;

use super::member::{Jobs, Member};
use crate::model::cluster::{Instance, Namespace};
use crate::model::order::Stage;
use crate::model::{Cluster, InstanceKey, Kind, Order, WorkloadKey, WorkloadSummary};

/// How far the snapshot's workloads can be trusted.
#[derive(Clone, Debug, Default)]
pub(crate) enum Evidence {
    /// The snapshot is all there is.
    #[default]
    Snapshot,
    /// These were read just now and replace the snapshot's. `None` is one that is gone.
    Live(HashMap<WorkloadKey, Option<WorkloadSummary>>),
    /// A live read failed, so nothing may rest on what the snapshot does not show.
    Unconfirmed,
}

pub(crate) struct Lineup<'c> {
    pub order: &'c Order,
    pub key: InstanceKey,
    pub stages: Vec<StageMembers<'c>>,
    pub now: Timestamp,
    pub(super) unconfirmed: bool,
    namespace: Option<&'c Namespace>,
    instance: Option<&'c Instance>,
}

pub(crate) struct StageMembers<'c> {
    pub spec: &'c Stage,
    pub members: Vec<Member<'c>>,
    pub jobs: Vec<Jobs<'c>>,
}

impl StageMembers<'_> {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty() && self.jobs.is_empty()
    }
}

impl<'c> Lineup<'c> {
    pub fn of(
        cluster: &'c Cluster,
        order: &'c Order,
        key: InstanceKey,
        evidence: &'c Evidence,
        now: Timestamp,
    ) -> Self {
        let (namespace, instance) = (cluster.namespace(&key.namespace), cluster.instance(&key));
        let stages =
            order.stages.iter().map(|spec| StageMembers { spec, members: Vec::new(), jobs: Vec::new() }).collect();
        let unconfirmed = matches!(evidence, Evidence::Unconfirmed);
        let mut lineup = Self { order, key, stages, now, unconfirmed, namespace, instance };

        for memory in
            instance.iter().flat_map(|instance| &instance.memories).filter(|memory| memory.workload.kind == Kind::Job)
        {
            if let Some(stage) = order.stage_of(&memory.component) {
                lineup.jobs(stage, &memory.component).succeeded = Some((memory.release.clone(), memory.time));
            }
        }
        for key in instance.iter().flat_map(|instance| &instance.members) {
            let workload = match evidence {
                Evidence::Live(read) if read.contains_key(key) => read[key].as_ref(),
                _ => namespace.and_then(|namespace| namespace.workload(key)).map(|tracked| &*tracked.summary),
            };
            if let Some(workload) = workload {
                lineup.add(workload);
            }
        }
        lineup
    }

    /// `workload` with the pods and the history that the snapshot has for it.
    pub fn member<'w>(&self, workload: &'w WorkloadSummary) -> Member<'w>
    where
        'c: 'w,
    {
        let tracked = self.namespace.and_then(|namespace| namespace.workload(&workload.key));
        let pods = self.namespace.map_or(&[][..], |namespace| namespace.pods_of(&workload.key));
        let memory = self.instance.and_then(|instance| instance.memory(&workload.key, ""));
        Member::new(self.order, workload, tracked, pods, memory, self.now)
    }

    /// Every Deployment and StatefulSet, with the index of its stage.
    pub fn members(&self) -> impl Iterator<Item = (usize, &Member<'c>)> {
        self.stages
            .iter()
            .enumerate()
            .flat_map(|(index, stage)| stage.members.iter().map(move |member| (index, member)))
    }

    fn add(&mut self, workload: &'c WorkloadSummary) {
        let place = self.order.place(|label| workload.labels.get(label));
        let Some(place) = place.filter(|place| *place.instance == *self.key.name) else { return };
        if workload.key.kind != Kind::Job {
            let member = self.member(workload);
            self.stages[place.stage].members.push(member);
            return;
        }
        let release = self.order.release(&workload.images);
        let jobs = self.jobs(place.stage, place.component);
        if let Some(time) = workload.succeeded
            && jobs.succeeded.as_ref().is_none_or(|(_, known)| *known < time)
        {
            jobs.succeeded = Some((release.clone(), time));
        }
        // Of two Jobs made in the same second, the one that has yet to succeed decides.
        let age = |job: &WorkloadSummary| (job.created, job.succeeded.is_none(), job.failure.is_none());
        if jobs.latest.as_ref().is_none_or(|(known, _)| age(known) <= age(workload)) {
            jobs.latest = Some((workload, release));
        }
    }

    fn jobs(&mut self, stage: usize, component: &'c str) -> &mut Jobs<'c> {
        let all = &mut self.stages[stage].jobs;
        let index = all.iter().position(|jobs| jobs.component == component).unwrap_or_else(|| {
            all.push(Jobs { component, latest: None, succeeded: None });
            all.len() - 1
        });
        &mut all[index]
    }
}
