//! Which template each pod came from.
//!
//! A pod's own images do not tell, since other webhooks move them to mirrors, rename their tags and pin their digests.
//! Its revision does. The tags are only consulted for a revision that cannot be tied to a template.

use ecow::EcoString;

use super::pod::PodSummary;
use super::summary::WorkloadSummary;
use crate::api::images::Images;
use crate::kubernetes::image::ImageRef;

/// The last revision that all of a workload's pods were on, with the template that it stands for.
#[derive(Clone, Debug)]
pub(super) struct KnownRevision {
    revision: EcoString,
    template: u64,
    images: Images,
}

/// The revisions of one workload's pods.
pub(super) struct Revisions<'c> {
    workload: &'c WorkloadSummary,
    pods: &'c [PodSummary],
    known: Option<&'c KnownRevision>,
    /// The revision of the workload's template, if that can be told.
    current: Option<&'c EcoString>,
    /// The workload and its pods contradict what is known. Either a watch lags, or that was learned while one did.
    pub is_disputed: bool,
}

impl<'c> Revisions<'c> {
    pub fn of(workload: &'c WorkloadSummary, pods: &'c [PodSummary], known: Option<&'c KnownRevision>) -> Self {
        let mut revisions = Self { workload, pods, known, current: None, is_disputed: false };
        let is_named = workload.key.kind.rollout().is_some_and(|rollout| rollout.names_pod_revision);
        let sample = revisions.sample().filter(|_| workload.progress.observed && !is_named);
        revisions.is_disputed = sample.is_some_and(|pod| revisions.contradicts(pod));
        let current = match is_named {
            true => Some(&workload.progress.revision),
            false => sample.filter(|_| !revisions.is_disputed).map(|pod| &pod.revision),
        };
        revisions.current = current.filter(|revision| workload.progress.observed && !revision.is_empty());
        revisions
    }

    /// A pod that should be on the template's revision. A Deployment's status does not name that. But if it counts
    /// every pod as updated, and they share one revision, then that is the one.
    fn sample(&self) -> Option<&'c PodSummary> {
        let progress = &self.workload.progress;
        let pod = self.lasting().next()?;
        let alike = self.lasting().try_fold(0, |count, other| (other.revision == pod.revision).then_some(count + 1))?;
        ([progress.total, progress.updated] == [alike; 2]).then_some(pod)
    }

    /// Whether it is known that `pod` cannot be from the template, as when one of the two watches lags behind the other.
    fn contradicts(&self, pod: &PodSummary) -> bool {
        let WorkloadSummary { images, template, .. } = self.workload;
        let differs = |known: &KnownRevision| match known.revision == pod.revision {
            true => known.images != *images,
            false => known.template == *template,
        };
        self.known.is_some_and(differs) && !shows(&pod.images, images)
    }

    fn lasting(&self) -> impl Iterator<Item = &'c PodSummary> {
        self.pods.iter().filter(|pod| !pod.terminating)
    }

    /// What to remember from now on, if every pod has reached the template and that is news.
    pub fn learned(&self) -> Option<KnownRevision> {
        let WorkloadSummary { progress, images, template, .. } = self.workload;
        let revision = self.current.filter(|_| progress.total == progress.updated && progress.total > 0)?;
        let is_news = self.known.is_none_or(|known| (&known.revision, known.template) != (revision, *template));
        is_news.then(|| KnownRevision { revision: revision.clone(), template: *template, images: images.clone() })
    }

    /// The images of the template that `pod` came from, if that is known.
    pub fn template_of(&self, pod: &PodSummary) -> Option<&'c Images> {
        if self.current == Some(&pod.revision) || shows(&pod.images, &self.workload.images) {
            return Some(&self.workload.images);
        }
        self.known.filter(|known| known.revision == pod.revision).map(|known| &known.images)
    }

    /// The pods that provably come from an earlier template.
    ///
    /// Where the template's revision is unknown, a pod does if it has other tags than the template, or if it is
    /// terminating while other pods stay and none of those has its revision.
    pub fn old_pods(&self) -> impl Iterator<Item = &'c PodSummary> {
        let is_superseded = |pod: &PodSummary| {
            pod.terminating
                && self.lasting().next().is_some()
                && self.lasting().all(|other| other.revision != pod.revision)
        };
        self.pods.iter().filter(move |pod| match self.current.filter(|_| !pod.revision.is_empty()) {
            Some(current) => pod.revision != *current,
            None => {
                has_other_tags(self.template_of(pod).unwrap_or(&pod.images), &self.workload.images)
                    || is_superseded(pod)
            }
        })
    }
}

/// The image that each container of `template` asks for, with the one that it has in `pod`.
fn pairs<'i>(pod: &'i Images, template: &'i Images) -> impl Iterator<Item = (ImageRef<'i>, Option<ImageRef<'i>>)> {
    template.containers.iter().map(|wanted| {
        (ImageRef::parse(&wanted.image), pod.container(&wanted.name).map(|running| ImageRef::parse(&running.image)))
    })
}

/// Whether a pod has every tag and digest that the template states.
fn shows(pod: &Images, template: &Images) -> bool {
    let agrees = |(wanted, running): (ImageRef<'_>, Option<ImageRef<'_>>)| {
        running.is_some_and(|running| {
            running.tag == wanted.tag && wanted.digest.is_none_or(|digest| running.digest == Some(digest))
        })
    };
    pod == template || (pod.version == template.version && pairs(pod, template).all(agrees))
}

fn has_other_tags(pod: &Images, template: &Images) -> bool {
    let differs = |(wanted, running): (ImageRef<'_>, Option<ImageRef<'_>>)| {
        wanted.tag.zip(running.and_then(|running| running.tag)).is_some_and(|(wanted, running)| wanted != running)
    };
    pod != template && (pod.version != template.version || pairs(pod, template).any(differs))
}
