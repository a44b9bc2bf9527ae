//! The members of a large instance, grouped by what the gate would make of them.
//!
//! Thousands of members are in only a few different states. Judging a write by one member of each group gives the same
//! answer as judging it by them all, at a cost that does not grow with the instance.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::member::Member;
use crate::api::crd::Until;
use crate::workload::WorkloadKey;

/// A stage's index, and a [`Member::standing`].
type Group = (usize, u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct Standings {
    /// Each group's members, by when they reached their stage's `until`.
    groups: BTreeMap<Group, BTreeSet<(Option<Timestamp>, WorkloadKey)>>,
    of_member: HashMap<WorkloadKey, (Group, Option<Timestamp>)>,
}

impl Standings {
    pub fn set(&mut self, stage: usize, until: Until, member: &Member<'_>) {
        let (key, group, reached_at) =
            (&member.workload.key, (stage, member.standing(until)), member.reached_at(until));
        self.remove(key);
        self.groups.entry(group).or_default().insert((reached_at, key.clone()));
        self.of_member.insert(key.clone(), (group, reached_at));
    }

    pub fn remove(&mut self, key: &WorkloadKey) {
        let Some((group, reached_at)) = self.of_member.remove(key) else { return };
        let Some(members) = self.groups.get_mut(&group) else { return };
        members.remove(&(reached_at, key.clone()));
        if members.is_empty() {
            self.groups.remove(&group);
        }
    }

    /// From each group, the `eligible` member whose soak would end last.
    pub fn representatives(&self, eligible: impl Fn(&WorkloadKey) -> bool) -> impl Iterator<Item = &WorkloadKey> {
        self.groups
            .values()
            .filter_map(move |members| members.iter().rev().map(|(_, key)| key).find(|key| eligible(key)))
    }
}
