//! The versions that an instance's members last completed. The cluster's objects stop showing them when a template
//! changes or a Job is deleted.

use ecow::EcoString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::moment::Moment;
use crate::api::order::{ImageVersion, InstanceKey};
use crate::api::status::Remembered;
use crate::kubernetes::version::Version;
use crate::text::printable;
use crate::workload::{WorkloadKey, WorkloadKind};

const MOST_PREVIOUS: usize = 3;

/// The last version that a member completed, or that any Job of a component succeeded with.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LastCompleted {
    /// For Jobs the name is empty, since one entry stands for all the Jobs of a component.
    pub workload: WorkloadKey,
    pub component: EcoString,
    pub image: ImageVersion,
    /// When a Job succeeded, or when a workload was last seen to change or go.
    pub time: Timestamp,
    /// For Jobs: when the last one to succeed with this version was created.
    pub began: Option<Moment>,
    /// For Jobs: up to three versions that ran before this one, the latest first. Only those that are neither above nor
    /// below it are kept, such as commit hashes. Going back to one of them counts as a rollback.
    pub previous: Vec<Version>,
    /// The workload was deleted, and its pods were left running.
    pub orphaned: bool,
}

impl LastCompleted {
    /// Reads an entry of an order's `status.remembered`. `None` for a kind that only a later rollguard release knows.
    pub(super) fn recalled(stored: &Remembered) -> Option<Self> {
        Some(Self {
            workload: WorkloadKey::new(WorkloadKind::named(&stored.kind)?, &stored.name),
            component: stored.component.as_str().into(),
            image: ImageVersion {
                version: Version::parse(&stored.version),
                repository: printable(&stored.repository).into(),
                foreign: stored.foreign.unwrap_or_default(),
            },
            time: stored.time.0,
            began: stored.start_time.as_ref().map(|time| Moment::of(time.0)),
            previous: stored.previous_versions.iter().map(|version| Version::parse(version)).collect(),
            orphaned: stored.orphaned.unwrap_or_default(),
        })
    }

    /// This as an entry of an order's `status.remembered`.
    pub fn stored(&self, instance: &InstanceKey) -> Remembered {
        Remembered {
            namespace: instance.namespace.to_string(),
            instance: instance.name.to_string(),
            component: self.component.to_string(),
            kind: self.workload.kind.to_string(),
            name: self.workload.name.to_string(),
            version: self.image.version.to_string(),
            repository: self.image.repository.to_string(),
            foreign: self.image.foreign.then_some(true),
            previous_versions: self.previous.iter().map(ToString::to_string).collect(),
            orphaned: self.orphaned.then_some(true),
            start_time: self.began.map(|began| Time(began.time())),
            time: Time(self.time),
        }
    }

    pub(super) fn add_previous(&mut self, versions: impl Iterator<Item = Version>) {
        let own = &self.image.version;
        for version in versions.filter(|other| other != own && !own.is_above(other) && !other.is_above(own)) {
            if self.previous.len() < MOST_PREVIOUS && !self.previous.contains(&version) {
                self.previous.push(version);
            }
        }
    }

    /// Merges in another success of the same component's Jobs. The later one is kept, and the earlier one's versions
    /// are offered to `previous`. If their times are equal, `wins_tie` says whether `other` counts as the later.
    pub(super) fn add_success(&mut self, other: Self, wins_tie: bool) {
        let is_later = other.time > self.time || (other.time == self.time && wins_tie);
        let older = if is_later { std::mem::replace(self, other) } else { other };
        if older.image.version == self.image.version {
            self.began = self.began.max(older.began);
        }
        self.add_previous(std::iter::once(older.image.version).chain(older.previous));
    }
}
