//! The members of one instance, stage by stage.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::departed::{Counts, Deleted, Leaver};
use super::jobs::Jobs;
use super::peers::PeerReads;
use crate::api::order::{InstanceKey, Order, Stage};
use crate::snapshot::{
    Cluster, Departure, EXPECTED_BACK, Instance, Member, Namespace, PodSummary, SMALL_INSTANCE, WorkloadSummary,
};
use crate::workload::{WorkloadKey, WorkloadKind};

/// One instance of one order at one moment, with its members arranged by stage. The gate and the plan are its methods.
pub(crate) struct InstanceView<'c> {
    pub order: &'c Order,
    pub key: InstanceKey,
    pub stages: Vec<StageMembers<'c>>,
    pub now: Timestamp,
    /// Why this view may be out of date, if it may. No turn is then decided from it.
    pub(super) doubt: Option<String>,
    pub(super) cluster: &'c Cluster,
    is_whole: bool,
    /// See [`Instance::rests_on_holds`].
    rests_on_holds: bool,
    namespace: Option<&'c Namespace>,
    instance: Option<&'c Instance>,
}

/// One stage of an order, and what an instance has in it.
pub(crate) struct StageMembers<'c> {
    pub spec: &'c Stage,
    pub members: Vec<Member<'c>>,
    pub jobs: Vec<Jobs<'c>>,
    pub(super) leavers: Vec<Leaver<'c>>,
    pub(super) deleted: Vec<Deleted<'c>>,
    /// The indexes in `members` of [`Self::representatives`].
    representatives: Vec<usize>,
}

impl<'c> StageMembers<'c> {
    fn new(spec: &'c Stage) -> Self {
        let (members, jobs, leavers, deleted, representatives) = Default::default();
        Self { spec, members, jobs, leavers, deleted, representatives }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty() && self.jobs.is_empty()
    }

    /// The members that the other stages are judged by. In a large instance that is one for each
    /// [`Member::standing`], so that judging every member does not take the square of their number.
    pub(super) fn representatives(&self) -> impl Iterator<Item = &Member<'c>> {
        self.representatives.iter().map(|index| &self.members[*index])
    }
}

impl<'c> InstanceView<'c> {
    /// The whole instance, as the snapshot has it.
    pub fn of(cluster: &'c Cluster, order: &'c Order, key: InstanceKey, now: Timestamp) -> Self {
        let members = cluster.instance(&key).into_iter().flat_map(|instance| &instance.members);
        Self::with(cluster, order, key, members, None, &PeerReads::Cached, now)
    }

    /// As much of the instance as the gate needs in order to judge `mover`, which is itself left out.
    pub fn around(
        cluster: &'c Cluster,
        order: &'c Order,
        key: InstanceKey,
        mover: &WorkloadKey,
        peer_reads: &'c PeerReads,
        now: Timestamp,
    ) -> Self {
        let mut members = BTreeSet::new();
        if let Some(instance) = cluster.instance(&key) {
            match &instance.standings {
                Some(standings) => {
                    members.extend(standings.representatives(|key| key != mover && peer_reads.get(key).is_none()));
                    members.extend(peer_reads.keys().filter(|key| instance.has_member(key)).chain(instance.jobs()));
                }
                None => members.extend(&instance.members),
            }
        }
        Self::with(cluster, order, key, members.into_iter(), Some(mover), peer_reads, now)
    }

    fn with(
        cluster: &'c Cluster,
        order: &'c Order,
        key: InstanceKey,
        members: impl Iterator<Item = &'c WorkloadKey>,
        left_out: Option<&WorkloadKey>,
        peer_reads: &'c PeerReads,
        now: Timestamp,
    ) -> Self {
        let (namespace, instance) = (cluster.namespace(&key.namespace), cluster.instance(&key));
        let stages = order.stages.iter().map(StageMembers::new).collect();
        let doubt = match (cluster.stale_kind(), peer_reads) {
            (Some(kind), _) => Some(format!("rollguard cannot watch {} at the moment", kind.plural())),
            (None, PeerReads::Unconfirmed) => Some("the other stages could not be read from the API server".into()),
            (None, _) => None,
        };
        let rests_on_holds = instance.is_some_and(|instance| instance.rests_on_holds(order, &key.name, namespace));
        let is_whole = left_out.is_none();
        let mut view = Self { order, key, stages, now, doubt, cluster, is_whole, rests_on_holds, namespace, instance };

        for success in instance.into_iter().flat_map(Instance::successes) {
            if let Some(stage) = order.stage_of(&success.component) {
                view.jobs(stage, success.workload.kind, &success.component).recall(success);
            }
        }
        for key in members.filter(|key| Some(*key) != left_out) {
            view.add(key, peer_reads);
        }
        for (key, departure) in instance.into_iter().flat_map(|instance| &instance.departures) {
            let current = peer_reads.get(key).unwrap_or_else(|| cluster.workload(&view.key.namespace, key));
            if Some(key) != left_out && !current.is_some_and(|workload| view.add_member(workload)) {
                view.add_departed(key, current, departure);
            }
        }
        view.choose_representatives();
        view
    }

    /// Makes a [`Member`] of `workload`, with the pods and the last completed version that the snapshot has for it.
    pub fn member<'w>(&self, workload: &'w WorkloadSummary) -> Member<'w>
    where
        'c: 'w,
    {
        let tracked = self.namespace.and_then(|namespace| namespace.workload(&workload.key));
        let last_completed = self.instance.and_then(|instance| instance.last_completed(&workload.key, ""));
        Member::new(self.order, workload, tracked, self.pods_of(&workload.key), last_completed, self.now)
    }

    /// The other instances that `workload` belongs to, each with the index of its stage there.
    pub(super) fn others(&self, workload: &'c WorkloadSummary) -> impl Iterator<Item = (usize, Self)> {
        self.cluster.places(&self.key.namespace, workload).filter_map(|(order, place)| {
            let key = InstanceKey::new(&order.key, &self.key.namespace, place.instance);
            let view = |key| Self::around(self.cluster, order, key, &workload.key, &PeerReads::Cached, self.now);
            (key != self.key).then(|| (place.stage, view(key)))
        })
    }

    /// Every member of a kind that rolls out, with the index of its stage. Jobs are left out.
    pub fn members(&self) -> impl Iterator<Item = (usize, &Member<'c>)> {
        self.stages
            .iter()
            .enumerate()
            .flat_map(|(index, stage)| stage.members.iter().map(move |member| (index, member)))
    }

    /// Call this again after changing when a member reached its stage's `until`.
    pub(super) fn choose_representatives(&mut self) {
        // A view for one write has been cut down already.
        let is_small = !self.is_whole || self.members().nth(SMALL_INSTANCE).is_none();
        for stage in &mut self.stages {
            let mut latest = HashMap::new();
            for (index, member) in stage.members.iter().enumerate() {
                let group = if is_small { index as u64 } else { member.standing(stage.spec.until) };
                let candidate = (member.reached_at(stage.spec.until), index);
                latest.entry(group).and_modify(|known| *known = candidate.max(*known)).or_insert(candidate);
            }
            stage.representatives = latest.into_values().map(|(_, index)| index).collect();
            stage.representatives.sort_unstable();
        }
    }

    /// Adds one of the snapshot's members. A live read may show that it has just been deleted or relabelled.
    fn add(&mut self, key: &'c WorkloadKey, peer_reads: &'c PeerReads) {
        let Some(tracked) = self.namespace.and_then(|namespace| namespace.workload(key)) else { return };
        let cached = &tracked.summary;
        let current = match peer_reads.get(key) {
            Some(Some(live)) if !tracked.stands_for(live) => Some(live),
            Some(None) => None,
            _ => Some(cached),
        };
        if !current.is_some_and(|workload| self.add_member(workload))
            && let Some(place) = cached.place_in(self.order, &self.key.name).filter(|_| !key.kind.runs_once())
        {
            self.add_departed(key, current, &Departure::of(self.order, place, cached, Some(self.now)));
        }
    }

    /// Adds `workload` to its stage, and says whether it has one in this instance.
    fn add_member(&mut self, workload: &'c WorkloadSummary) -> bool {
        let Some(place) = workload.place_in(self.order, &self.key.name) else { return false };
        if workload.key.kind.runs_once() {
            let image = self.order.template_version(&workload.images);
            self.jobs(place.stage, workload.key.kind, place.component).add(workload, image);
        } else {
            let member = self.member(workload);
            self.stages[place.stage].members.push(member);
        }
        true
    }

    /// `workload` is `None` if it was deleted.
    fn add_departed(&mut self, key: &'c WorkloadKey, workload: Option<&'c WorkloadSummary>, departure: &Departure) {
        let Some(stage) = self.order.stage_of(&departure.component) else { return };
        let counts_for = |time: SignedDuration| departure.time?.checked_add(time).ok().filter(|end| *end > self.now);
        if let Some(workload) = workload {
            // Its stage's soak runs from when it finished, so it counts for at least that long.
            let end = counts_for(EXPECTED_BACK.max(self.stages[stage].spec.soak));
            let counts = match (self.rests_on_holds, departure.finished) {
                (true, _) => Some(Counts::WhileHoldsLast),
                (false, false) => Some(Counts::UntilComplete),
                (false, true) => end.map(Counts::Until),
            };
            let leaver = counts.map(|counts| Leaver { member: self.member(workload), counts });
            self.stages[stage].leavers.extend(leaver);
            return;
        }
        let (pods, expected_until) = (self.pods_of(key), counts_for(EXPECTED_BACK));
        if expected_until.is_some() || !(pods.is_empty() || departure.finished) {
            let completed = self.instance.and_then(|instance| Some(&instance.last_completed(key, "")?.image));
            let started = departure.image.clone();
            self.stages[stage].deleted.push(Deleted { workload: key, started, completed, pods, expected_until });
        }
    }

    fn pods_of(&self, workload: &WorkloadKey) -> &'c [PodSummary] {
        self.namespace.map_or(&[], |namespace| namespace.pods_of(workload))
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
