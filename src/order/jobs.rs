//! All the Jobs of one component, present or deleted.

use k8s_openapi::jiff::Timestamp;

use crate::api::order::Release;
use crate::kubernetes::version::Version;
use crate::snapshot::{Memory, WorkloadSummary};

#[derive(Clone, Debug)]
pub(crate) struct Jobs<'c> {
    pub component: &'c str,
    /// The last success, and when it was.
    pub succeeded: Option<(Release, Timestamp)>,
    remembered: Option<&'c Memory>,
    /// Those that still exist, oldest first.
    present: Vec<(&'c WorkloadSummary, Release)>,
}

impl<'c> Jobs<'c> {
    pub(super) fn new(component: &'c str) -> Self {
        Self { component, succeeded: None, remembered: None, present: Vec::new() }
    }

    pub(super) fn recall(&mut self, memory: &'c Memory) {
        (self.succeeded, self.remembered) = (Some((memory.release.clone(), memory.time)), Some(memory));
    }

    pub(super) fn add(&mut self, job: &'c WorkloadSummary, release: Release) {
        if let Some(time) = job.succeeded
            && self.succeeded.as_ref().is_none_or(|(_, known)| *known < time)
        {
            self.succeeded = Some((release.clone(), time));
        }
        self.present.insert(self.present.partition_point(|(other, _)| other.created <= job.created), (job, release));
    }

    /// The newest Job that runs or, failing that, has failed, unless a success has replaced it.
    pub fn unfinished(&self) -> Option<&(&'c WorkloadSummary, Release)> {
        let open = self.present.iter().filter(|(job, release)| job.succeeded.is_none() && !self.replaces(job, release));
        open.max_by_key(|(job, _)| job.failed.is_none())
    }

    /// A success of another version replaces the Jobs before it. One of the same version must have
    /// begun after the failure, or it is a sibling with other work to do.
    fn replaces(&self, job: &WorkloadSummary, release: &Release) -> bool {
        self.successes().any(|(success, began)| match success.version == release.version {
            true => job.failed.is_some() && began >= job.failed,
            false => (began, success.version.is_above(&release.version)) > (job.created, false),
        })
    }

    /// Each success, and when its Job was created.
    fn successes(&self) -> impl Iterator<Item = (&Release, Option<Timestamp>)> {
        let present = self.present.iter().filter(|(job, _)| job.succeeded.is_some());
        let remembered = self.remembered.map(|memory| (&memory.release, memory.began));
        present.map(|(job, release)| (release, job.created)).chain(remembered)
    }

    /// The release of the Job that counts: an unfinished one, else the last success.
    pub fn release(&self) -> Option<&Release> {
        self.unfinished().map(|(_, release)| release).or(self.succeeded.as_ref().map(|(release, _)| release))
    }

    /// Whether `version` ran before their last success. Where tags have no order, nothing else tells a rollback.
    pub fn came_from(&self, version: &Version) -> bool {
        self.remembered.is_some_and(|memory| memory.previous.contains(version))
            && self.unfinished().is_none_or(|(_, release)| release.version != *version)
    }

    pub fn name(&self) -> &str {
        self.unfinished().or(self.present.last()).map_or(self.component, |(job, _)| &job.key.name)
    }

    pub fn progress(&self) -> String {
        match (self.unfinished(), &self.succeeded) {
            (Some((job, release)), _) => match &job.failure {
                Some(failure) => format!("failed at {} ({failure})", release.version),
                None => format!("is still running at {}", release.version),
            },
            (None, Some((release, _))) => format!("last succeeded at {}", release.version),
            (None, None) => "has not run".into(),
        }
    }
}
