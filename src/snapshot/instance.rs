//! What the snapshot keeps of one instance of an order: its members, those that have left, and what they last completed.

use std::collections::BTreeMap;

use ecow::EcoString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::last_completed::LastCompleted;
use super::moment::Moment;
use super::standings::Standings;
use super::summary::WorkloadSummary;
use crate::api::order::{ImageVersion, Order, Place};
use crate::workload::WorkloadKey;

/// How long a deleted member's version is kept, so that a create that follows can be compared with it.
pub(crate) const KEEP_DEPARTED: SignedDuration = SignedDuration::from_hours(24);

/// How long a member that has left is expected back. `kubectl replace --force` and a sync that re-creates an object
/// take a few seconds from the delete to the create.
pub(crate) const EXPECTED_BACK: SignedDuration = SignedDuration::from_secs(30);

/// The most members of an instance that is not *large*. A large one is judged by its [`Standings`].
pub(crate) const SMALL_INSTANCE: usize = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct Instance {
    /// The members that exist now, sorted.
    pub members: Vec<WorkloadKey>,
    /// One entry for each workload that has completed a version, and one for each component whose Jobs have succeeded.
    /// An entry outlives its workload. They are sorted by workload, for which Jobs have no name.
    pub completions: Vec<LastCompleted>,
    /// The members that were deleted or relabelled, apart from Jobs.
    pub departures: BTreeMap<WorkloadKey, Departure>,
    /// `None` until the instance has been large.
    pub standings: Option<Box<Standings>>,
}

/// A member that has left. It still counts for a while, or leaving would be a way to let the next stage start.
#[derive(Clone, Debug)]
pub(crate) struct Departure {
    pub component: EcoString,
    /// The version that its pods were last created with.
    pub image: ImageVersion,
    /// When it left or, if it was rolling then, when that finished. `None` if rollguard did not see it leave.
    pub time: Option<Timestamp>,
    /// It was deleted with `--cascade=orphan`.
    pub orphaned: bool,
    /// It still exists, and has been complete since it left.
    pub finished: bool,
}

impl Departure {
    /// The record of `workload` leaving its `place` in `order`.
    pub fn of(order: &Order, place: Place<'_>, workload: &WorkloadSummary, time: Option<Timestamp>) -> Self {
        let (component, image) = (place.component.into(), order.template_version(workload.started_images()));
        Self { component, image, time, orphaned: workload.leaves_orphans(), finished: false }
    }
}

impl Instance {
    pub fn has_member(&self, workload: &WorkloadKey) -> bool {
        self.members.binary_search(workload).is_ok()
    }

    pub fn last_completed(&self, workload: &WorkloadKey, component: &str) -> Option<&LastCompleted> {
        self.position(workload, component).ok().map(|index| &self.completions[index])
    }

    /// The last success of each component's Jobs. They sort after the other kinds.
    pub fn successes(&self) -> &[LastCompleted] {
        &self.completions[self.completions.partition_point(|known| !known.workload.kind.runs_once())..]
    }

    /// The members that run once.
    pub fn jobs(&self) -> &[WorkloadKey] {
        &self.members[self.members.partition_point(|member| !member.kind.runs_once())..]
    }

    fn position(&self, workload: &WorkloadKey, component: &str) -> Result<usize, usize> {
        fn subject<'k>(workload: &'k WorkloadKey, component: &'k str) -> impl Ord + 'k {
            (workload.kind, if workload.kind.runs_once() { component } else { &*workload.name })
        }
        self.completions
            .binary_search_by(|known| subject(&known.workload, &known.component).cmp(&subject(workload, component)))
    }

    /// Stores a completion, unless `is_better(known, new)` prefers the one that is already known. Successes of Jobs are
    /// merged by time instead, and `is_better` only breaks a tie.
    pub(super) fn remember(&mut self, new: LastCompleted, is_better: impl Fn(&LastCompleted, &LastCompleted) -> bool) {
        let known = match self.position(&new.workload, &new.component) {
            Ok(index) => &mut self.completions[index],
            Err(index) => return insert(&mut self.completions, index, new),
        };
        let keeps_known = is_better(known, &new);
        if known.workload.kind.runs_once() {
            known.add_success(new, !keeps_known);
        } else if !keeps_known {
            *known = new;
        }
    }

    /// Adds to a Job's new success the versions that the later stages last completed from the same repository. A
    /// rollback would return to those, even if no Job was ever seen to run them.
    fn with_what_ran_before(&self, order: &Order, mut success: LastCompleted) -> LastCompleted {
        if self.last_completed(&success.workload, &success.component).is_none_or(|known| known.time < success.time) {
            let (stage, image) = (order.stage_of(&success.component), success.image.clone());
            let follows = |other: &&LastCompleted| {
                !other.workload.kind.runs_once()
                    && order.stage_of(&other.component) > stage
                    && other.image.shares_repository(&image)
            };
            success.add_previous(self.completions.iter().filter(follows).map(|other| other.image.version.clone()));
        }
        success
    }

    /// Adds `workload` to the members, and remembers its version if it has completed it.
    pub(super) fn observe(
        &mut self,
        order: &Order,
        component: &str,
        workload: &WorkloadSummary,
        seen_at: Option<Timestamp>,
    ) {
        if let Err(position) = self.members.binary_search(&workload.key) {
            insert(&mut self.members, position, workload.key.clone());
            if self.departures.remove(&workload.key).is_some() && self.departures.is_empty() {
                // An emptied map keeps its last node, which is larger than a small instance.
                self.departures = BTreeMap::new();
            }
        }
        let last_completed = |key, time, began| {
            let (component, image) = (component.into(), order.template_version(&workload.images));
            LastCompleted { workload: key, component, image, time, began, previous: Vec::new(), orphaned: false }
        };
        let kind = workload.key.kind;
        let completion = if kind.runs_once() {
            let success = |time| last_completed(WorkloadKey::new(kind, ""), time, workload.created);
            workload.progress.succeeded().map(|time| self.with_what_ran_before(order, success(time)))
        } else {
            let time = seen_at.or(workload.created.map(Moment::time)).unwrap_or_default();
            workload.has_run_its_template().then(|| last_completed(workload.key.clone(), time, None))
        };
        if let Some(last_completed) = completion {
            self.remember(last_completed, |known, new| {
                (&known.image, &known.component) == (&new.image, &new.component)
            });
        }
        if let Some(known) = self.completion_of(&workload.key) {
            known.time = seen_at.unwrap_or(known.time);
            known.orphaned = workload.leaves_orphans();
        }
    }

    /// Takes `workload` out of the members. With a `departure`, it still counts for a while.
    pub(super) fn remove(&mut self, workload: &WorkloadKey, departure: Option<Departure>) {
        if let Ok(position) = self.members.binary_search(workload) {
            self.members.remove(position);
        }
        if let Some(standings) = &mut self.standings {
            standings.remove(workload);
        }
        let Some(departure) = departure.filter(|_| !workload.kind.runs_once()) else { return };
        if let Some(known) = self.completion_of(workload) {
            known.time = departure.time.unwrap_or(known.time);
        }
        self.departures.insert(workload.clone(), departure);
    }

    fn completion_of(&mut self, workload: &WorkloadKey) -> Option<&mut LastCompleted> {
        let index = self.position(workload, "").ok().filter(|_| !workload.kind.runs_once())?;
        Some(&mut self.completions[index])
    }
}

/// Inserts without leaving spare room in a short list. A cluster can have tens of thousands of those.
fn insert<T>(list: &mut Vec<T>, index: usize, item: T) {
    if list.len() < SMALL_INSTANCE {
        list.reserve_exact(1);
    }
    list.insert(index, item);
}
