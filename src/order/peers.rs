//! Which members of other stages to read from the API server before a write is judged. The snapshot alone may not show
//! a write from a moment ago.

use std::collections::{BTreeSet, HashMap};

use super::gate::{Course, Turn};
use super::update::Update;
use crate::api::crd::WhenEarly;
use crate::api::names;
use crate::snapshot::{SMALL_INSTANCE, WorkloadSummary};
use crate::workload::WorkloadKey;

/// How many members of a large instance are read for one write.
const MOST_READS: usize = 8;

/// What came of reading a member's peers.
#[derive(Clone, Debug, Default)]
pub(crate) enum PeerReads {
    /// No peer was read, so the snapshot is used as it is.
    #[default]
    Cached,
    /// These peers were read just now, and replace the snapshot's copies. `None` stands for one that is gone.
    Live(HashMap<WorkloadKey, Option<WorkloadSummary>>),
    /// A read failed. The gate then makes a move wait if its turn depends on another stage.
    Unconfirmed,
}

impl PeerReads {
    /// `None` if that peer was not read.
    pub(super) fn get(&self, key: &WorkloadKey) -> Option<Option<&WorkloadSummary>> {
        let Self::Live(read) = self else { return None };
        read.get(key).map(Option::as_ref)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &WorkloadKey> {
        let read = if let Self::Live(read) = self { Some(read) } else { None };
        read.into_iter().flat_map(HashMap::keys)
    }
}

impl Update<'_> {
    /// The peers that the mutating webhook reads. It decides a turn where it may begin or end a hold, and for
    /// a change that leaves the version alone.
    pub fn peers_to_hold(&self) -> Vec<WorkloadKey> {
        let is_request = self.write.new.metadata.annotations.has(names::RELEASE);
        let decides = match self.old.hold {
            // A write that asks for nothing new stays held whatever the others do.
            Some(_) => is_request || !self.keeps_target(),
            None => {
                self.write.old.is_none() || self.is_under(WhenEarly::Hold) || self.moves().any(|step| step.restarts())
            }
        };
        if !decides {
            return Vec::new();
        }
        // Holding a member for a moment too long does no harm, and in a large instance it saves most of the reads.
        let is_large = self.places.iter().any(|place| {
            self.write.cluster.instance(&place.instance).is_some_and(|instance| instance.standings.is_some())
        });
        let waits =
            || self.moves().any(|step| step.order.when_early == WhenEarly::Hold && matches!(step.turn, Turn::Wait(_)));
        if is_large && !is_request && waits() { Vec::new() } else { self.peers() }
    }

    /// The peers that the validating webhook reads. It needs none if the mutating one has decided.
    pub fn peers_to_validate(&self) -> Vec<WorkloadKey> {
        let is_decided = self.honest_hold().is_some() || (self.is_stamped() && !self.is_under(WhenEarly::Warn));
        if is_decided || self.write.old.is_none() || (self.old.hold.is_none() && self.keeps_versions()) {
            Vec::new()
        } else {
            self.peers()
        }
    }

    fn keeps_versions(&self) -> bool {
        self.places.iter().all(|place| !self.leaves(self.old.started_images(), place.order))
    }

    /// The members of the stages that this update can have to wait for, the nearest stage first. Of a large instance,
    /// it takes a few of those that stand for the rest.
    fn peers(&self) -> Vec<WorkloadKey> {
        let mut peers = BTreeSet::new();
        for place in self.places.iter().filter(|place| self.moves_under(place.order)) {
            let Some(instance) = self.write.cluster.instance(&place.instance) else { continue };
            let view = self.view(place);
            let course = Course::of(&view.member(&self.old), &place.order.template_version(&self.new.images).version);
            let mut stages: Vec<_> =
                (0..view.stages.len()).filter(|other| course.depends_on(place.stage, *other)).collect();
            stages.sort_by_key(|other| other.abs_diff(place.stage));
            let keys = stages.into_iter().map(|index| &view.stages[index]).flat_map(|stage| {
                let jobs = stage.jobs.iter().flat_map(|jobs| jobs.newest_first());
                let members = stage.members.iter().chain(stage.leavers.iter().map(|leaver| &leaver.member));
                let present = members.map(|member| member.workload).chain(jobs).map(|workload| &workload.key);
                present.chain(stage.deleted.iter().map(|gone| gone.workload)).cloned()
            });
            peers.extend(keys.take(if instance.standings.is_some() { MOST_READS } else { SMALL_INSTANCE }));
        }
        peers.into_iter().collect()
    }
}
