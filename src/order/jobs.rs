//! All the Jobs of one component, present or deleted.

use k8s_openapi::jiff::Timestamp;

use crate::api::order::ImageVersion;
use crate::kubernetes::version::Version;
use crate::snapshot::{LastCompleted, WorkloadSummary};
use crate::workload::{WorkloadKey, WorkloadKind};

#[derive(Clone, Debug)]
pub(crate) struct Jobs<'c> {
    pub kind: WorkloadKind,
    pub component: &'c str,
    /// The last success, and when it was.
    pub succeeded: Option<(ImageVersion, Timestamp)>,
    remembered: Option<&'c LastCompleted>,
    /// Those that still exist, oldest first.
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
        if let Some(time) = job.progress.succeeded
            && self.succeeded.as_ref().is_none_or(|(_, known)| *known < time)
        {
            self.succeeded = Some((image.clone(), time));
        }
        self.present.insert(self.present.partition_point(|(other, _)| other.created <= job.created), (job, image));
    }

    /// The newest Job that runs or, failing that, has failed, unless a success has replaced it.
    pub fn unfinished(&self) -> Option<&(&'c WorkloadSummary, ImageVersion)> {
        let open =
            self.present.iter().filter(|(job, image)| job.progress.succeeded.is_none() && !self.replaces(job, image));
        open.max_by_key(|(job, _)| job.progress.failed.is_none())
    }

    /// A success of another version replaces the Jobs before it. One of the same version must have
    /// begun after the failure, or it is a sibling with other work to do.
    fn replaces(&self, job: &WorkloadSummary, image: &ImageVersion) -> bool {
        self.successes().any(|(success, began)| match success.version == image.version {
            true => job.progress.failed.is_some() && began >= job.progress.failed,
            false => (began, success.version.is_above(&image.version)) > (job.created, false),
        })
    }

    /// Each success, and when its Job was created.
    fn successes(&self) -> impl Iterator<Item = (&ImageVersion, Option<Timestamp>)> {
        let present = self.present.iter().filter(|(job, _)| job.progress.succeeded.is_some());
        let remembered = self.remembered.map(|last_completed| (&last_completed.image, last_completed.began));
        present.map(|(job, image)| (image, job.created)).chain(remembered)
    }

    /// The release of the Job that counts: an unfinished one, else the last success.
    pub fn image(&self) -> Option<&ImageVersion> {
        self.unfinished().map(|(_, image)| image).or(self.succeeded.as_ref().map(|(image, _)| image))
    }

    /// Whether `version` ran before their last success. Where tags have no order, nothing else tells a rollback.
    pub fn came_from(&self, version: &Version) -> bool {
        self.remembered.is_some_and(|last_completed| last_completed.previous.contains(version))
            && self.unfinished().is_none_or(|(_, image)| image.version != *version)
    }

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
                None => format!("is still running at {}", image.version),
            },
            (None, Some((image, _))) => format!("last succeeded at {}", image.version),
            (None, None) => "has not run".into(),
        }
    }
}
