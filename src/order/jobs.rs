//! All the Jobs of one component, present or deleted.
//!
//! Jobs change their names from run to run and are often deleted when they end, so an order looks at a component's Jobs
//! together. If `migrate-1` succeeded at 1.0 and `migrate-2` is running at 2.0, the component is at 2.0 and unfinished.
//! If `migrate-2` succeeds and is deleted, the snapshot still remembers that success.

use k8s_openapi::jiff::Timestamp;

use crate::api::order::ImageVersion;
use crate::kubernetes::version::Version;
use crate::snapshot::{LastCompleted, Moment, WorkloadSummary};
use crate::workload::{WorkloadKey, WorkloadKind};

#[derive(Clone, Debug)]
pub(crate) struct Jobs<'c> {
    pub kind: WorkloadKind,
    pub component: &'c str,
    /// The version of the last success, and when that was.
    pub succeeded: Option<(ImageVersion, Timestamp)>,
    /// The snapshot's record of the last success, which outlives the Job.
    remembered: Option<&'c LastCompleted>,
    /// The Jobs that still exist, oldest first.
    present: Vec<(&'c WorkloadSummary, ImageVersion)>,
}

impl<'c> Jobs<'c> {
    pub(super) fn new(kind: WorkloadKind, component: &'c str) -> Self {
        Self { kind, component, succeeded: None, remembered: None, present: Vec::new() }
    }

    pub(super) fn recall(&mut self, last_completed: &'c LastCompleted) {
        (self.succeeded, self.remembered) =
            (Some((last_completed.image.clone(), last_completed.time)), Some(last_completed));
    }

    pub(super) fn add(&mut self, job: &'c WorkloadSummary, image: ImageVersion) {
        if let Some(time) = job.progress.succeeded()
            && self.succeeded.as_ref().is_none_or(|(_, known)| *known < time)
        {
            self.succeeded = Some((image.clone(), time));
        }
        self.present.insert(self.present.partition_point(|(other, _)| other.created <= job.created), (job, image));
    }

    /// The Jobs that still exist.
    pub(super) fn newest_first(&self) -> impl Iterator<Item = &'c WorkloadSummary> {
        self.present.iter().rev().map(|(job, _)| *job)
    }

    /// The newest Job that is still running or, if none is, the newest that has failed. A Job that a success has
    /// replaced does not count.
    pub fn unfinished(&self) -> Option<&(&'c WorkloadSummary, ImageVersion)> {
        let open =
            self.present.iter().filter(|(job, image)| job.progress.succeeded().is_none() && !self.replaces(job, image));
        open.max_by_key(|(job, _)| job.progress.failed().is_none())
    }

    /// Whether a success has made `job` irrelevant.
    ///
    /// A success at another version replaces the Jobs that were created before it. Within one second, it replaces those
    /// on a lower version. A success at the same version replaces a failed Job only if it began after the failure, as a
    /// retry does. Otherwise it is a sibling that had other work to do.
    fn replaces(&self, job: &WorkloadSummary, image: &ImageVersion) -> bool {
        self.successes().any(|(success, began)| match success.version == image.version {
            true => job.progress.failed().is_some() && began.map(Moment::time) >= job.progress.failed(),
            false => (began, success.version.is_above(&image.version)) > (job.created, false),
        })
    }

    /// The version of each known success, and when its Job was created.
    fn successes(&self) -> impl Iterator<Item = (&ImageVersion, Option<Moment>)> {
        let present = self.present.iter().filter(|(job, _)| job.progress.succeeded().is_some());
        let remembered = self.remembered.map(|last_completed| (&last_completed.image, last_completed.began));
        present.map(|(job, image)| (image, job.created)).chain(remembered)
    }

    /// The version that the component is at: that of its unfinished Job, or else that of its last success.
    pub fn image(&self) -> Option<&ImageVersion> {
        self.unfinished().map(|(_, image)| image).or(self.succeeded.as_ref().map(|(image, _)| image))
    }

    /// Whether going to `version` is a rollback: it ran before the last success, and no unfinished Job is on it. Tags
    /// such as commit hashes have no order, so only this history tells a rollback from an upgrade.
    pub fn came_from(&self, version: &Version) -> bool {
        self.remembered.is_some_and(|last_completed| last_completed.previous.contains(version))
            && self.unfinished().is_none_or(|(_, image)| image.version != *version)
    }

    /// The name to show: that of the unfinished Job, else of the newest Job, else of the component.
    pub fn name(&self) -> &str {
        self.unfinished().or(self.present.last()).map_or(self.component, |(job, _)| &job.key.name)
    }

    pub fn key(&self) -> WorkloadKey {
        WorkloadKey::new(self.kind, self.name())
    }

    pub fn situation(&self) -> String {
        match (self.unfinished(), &self.succeeded) {
            (Some((job, image)), _) => match &job.progress.failure {
                Some(failure) => format!("failed at {} ({failure})", image.version),
                None if job.progress.paused => format!("is suspended at {}", image.version),
                None => format!("is still running at {}", image.version),
            },
            (None, Some((image, _))) => format!("last succeeded at {}", image.version),
            (None, None) => "has not run".into(),
        }
    }
}
