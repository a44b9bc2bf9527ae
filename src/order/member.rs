//! One member of an instance, as one order sees it.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::crd::Until;
use crate::api::order::{ImageVersion, Order};
use crate::api::status::{MemberStatus, State};
use crate::kubernetes::version::Version;
use crate::snapshot::{LastCompleted, PodSummary, Tracked, WorkloadSummary, old_pods};
use crate::text::listed;
use crate::workload::{Brake, Progress};

/// A member of a kind that rolls out. Members that run once are grouped in [`super::jobs::Jobs`].
///
/// It can have several versions at once. Say that it completed 1.0, is half way to 2.0, and is held for 3.0. Then
/// `completed` is 1.0, `started` is 2.0 and `target` is 3.0. It has 1.0 and 2.0 [`present`](Self::present), and it
/// [`runs`](Self::runs) 2.0 as well as 1.0 once a pod on 2.0 is Ready.
#[derive(Clone, Debug)]
pub(crate) struct Member<'c> {
    pub workload: &'c WorkloadSummary,
    pub pods: Vec<(&'c PodSummary, ImageVersion)>,
    /// The version that its template asks for, held or not.
    pub target: ImageVersion,
    /// The version that pods are created with. Under a hold, that is the version from before the held change.
    pub started: ImageVersion,
    /// The last version that it completed.
    pub completed: Option<&'c ImageVersion>,
    /// The names of its pods that provably come from an earlier template.
    pub old_pods: Vec<&'c str>,
    /// When it became complete. `None` if it was already complete when it was first listed.
    completed_at: Option<Timestamp>,
}

impl<'c> Member<'c> {
    /// `workload` may be newer than `tracked`, which is the snapshot's copy.
    pub(super) fn new(
        order: &Order,
        workload: &'c WorkloadSummary,
        tracked: Option<&Tracked>,
        pods: &'c [PodSummary],
        last_completed: Option<&'c LastCompleted>,
        now: Timestamp,
    ) -> Self {
        let known = tracked.filter(|tracked| tracked.complete && tracked.summary.images == workload.images);
        Self {
            workload,
            pods: pods.iter().map(|pod| (pod, order.pod_version(&pod.images, &workload.images))).collect(),
            target: order.template_version(&workload.images),
            started: order.template_version(workload.started_images()),
            completed: last_completed.map(|last_completed| &last_completed.image),
            old_pods: old_pods(workload, pods).map(|pod| &*pod.name).collect(),
            completed_at: known.map_or(Some(now), |tracked| tracked.completed_at),
        }
    }

    pub fn is_held(&self) -> bool {
        self.workload.hold.is_some()
    }

    /// Whether it is not held, all its replicas are updated and Ready, and no old pod is left, even a terminating one.
    pub fn is_complete(&self) -> bool {
        self.workload.reports_complete() && self.old_pods.is_empty()
    }

    /// Whether it has come as far as its stage's `until` asks. For `Started`, one updated pod is enough.
    pub fn has_reached(&self, until: Until) -> bool {
        let Progress { observed, updated, desired, .. } = self.workload.progress;
        match until {
            Until::Ready => self.is_complete(),
            Until::Started => observed && !self.is_held() && (updated > 0 || desired == 0),
        }
    }

    /// When it reached `until`, as closely as can be told.
    pub fn reached_at(&self, until: Until) -> Option<Timestamp> {
        let current = self.pods.iter().filter(|(_, image)| image.version == self.target.version).map(|(pod, _)| pod);
        // The API server cuts times to the second. Rounding up keeps that from shortening a soak.
        let rounded_up = |time: Timestamp| time.checked_add(SignedDuration::from_secs(1)).ok();
        match until {
            Until::Ready => {
                self.completed_at.or_else(|| current.filter_map(|pod| pod.ready_since).max().and_then(rounded_up))
            }
            Until::Started => current.filter_map(|pod| pod.created).min().and_then(rounded_up),
        }
    }

    /// Fills in `completed_at` after a restart, since a listing does not say when a member became complete.
    ///
    /// If the last status `was` soaking on this version, it has the time. If it was past its soak, no time is needed.
    /// Otherwise the member is taken to have become complete `now`.
    pub(super) fn recall(&mut self, was: &MemberStatus, now: Timestamp) {
        let is_same = was.version == self.target.version.to_string();
        let since = match was.state {
            State::Soaking if is_same => was.soak_start_time.as_ref().map(|time| time.0),
            State::Complete | State::Behind if is_same => None,
            _ => Some(now),
        };
        self.completed_at = self.completed_at.or(since);
    }

    /// The versions that a move is measured from: those that have a Ready pod, and the last one that it completed.
    ///
    /// A template that never came up is not among them. A member that went from 1.0 to a 2.0 that crashes runs only
    /// 1.0, so asking for 1.0 again is a return and not a downgrade. The list is never empty: if nothing has worked, it
    /// has the versions of the pods, or else `started`.
    pub fn runs(&self) -> Vec<&Version> {
        let Progress { observed, total, updated, ready, .. } = self.workload.progress;
        if self.workload.has_run_its_template() {
            return vec![&self.target.version];
        }
        let ready_pods = self.pods.iter().filter(|(pod, _)| pod.ready).map(|(_, image)| image);
        // The pods' cache may lag behind the counts. If more pods are Ready than are old, one on the target is Ready.
        let counted =
            (observed && !self.is_held() && ready > 0 && ready > total.saturating_sub(updated)).then_some(&self.target);
        let working = distinct(ready_pods.chain(self.completed).chain(counted));
        let any_pod = || distinct(self.pods.iter().map(|(_, image)| image));
        [working, any_pod()]
            .into_iter()
            .find(|versions| !versions.is_empty())
            .unwrap_or_else(|| vec![&self.started.version])
    }

    /// Whether it is a first install whose image could never be pulled, so that no version has run.
    pub fn never_started(&self) -> bool {
        let cannot_pull = |pod: &PodSummary| {
            matches!(pod.trouble.as_deref(), Some("ErrImagePull" | "ImagePullBackOff" | "InvalidImageName"))
        };
        self.completed.is_none() && !self.pods.is_empty() && self.pods.iter().all(|(pod, _)| cannot_pull(pod))
    }

    /// The versions of all its pods, Ready or not, and the one that new pods are created with.
    pub fn present(&self) -> Vec<&Version> {
        distinct(std::iter::once(&self.started).chain(self.pods.iter().map(|(_, image)| image)))
    }

    /// Whether it is in the middle of a downgrade: a version above its target has a pod, or may have one that the pods'
    /// cache does not show yet.
    pub fn is_going_down(&self) -> bool {
        let Progress { observed, total, updated, .. } = self.workload.progress;
        let unseen = if !observed || updated < total { self.runs() } else { Vec::new() };
        !self.is_complete()
            && self.present().into_iter().chain(unseen).any(|version| version.is_above(&self.target.version))
    }

    /// Whether a hold now could bring a lost pod back on an older version than the one that it had.
    ///
    /// A StatefulSet half way from 1.0 to 2.0 is an example. Under the brake, it would recreate a 2.0 pod on 1.0.
    pub fn is_half_rolled(&self) -> bool {
        let Progress { observed, updated, between_revisions, on_delete, .. } = self.workload.progress;
        let changes_version = match self.completed {
            // Under OnDelete the current revision never advances, so it may be of any age.
            _ if on_delete && between_revisions => true,
            Some(completed) => completed.version != self.target.version,
            None => between_revisions || self.present().len() > 1,
        };
        self.workload.key.kind.brake().is_some_and(Brake::reverts_lost_pods)
            && !self.is_held()
            && changes_version
            && (!observed || (between_revisions && updated > 0))
    }

    /// Such as "is rolling to 2.0: 1/3 updated, 2/3 ready".
    pub fn situation(&self) -> String {
        let Progress { observed, desired, total, updated, ready, paused, partition, .. } = self.workload.progress;
        let version = &self.target.version;
        // Surge pods count too, or a new pod that fails would hide behind the old ones.
        let counts = format!("{updated}/{desired} updated, {ready}/{} ready", desired.max(total));
        if self.is_held() {
            format!("is held on its way to {version}")
        } else if self.is_complete() {
            format!("runs {version}")
        } else if !observed {
            format!("is about to roll to {version}")
        } else if self.workload.reports_complete() {
            format!("has old pods still ending: {}", listed(&self.old_pods))
        } else if paused && updated < desired {
            format!("is paused on its way to {version}: {counts}")
        } else if partition > 0 && updated < desired {
            format!("is at partition {partition} on its way to {version}: {counts}")
        } else {
            format!("is rolling to {version}: {counts}")
        }
    }
}

fn distinct<'r>(images: impl Iterator<Item = &'r ImageVersion>) -> Vec<&'r Version> {
    let mut versions = Vec::new();
    for image in images {
        if !versions.contains(&&image.version) {
            versions.push(&image.version);
        }
    }
    versions
}
