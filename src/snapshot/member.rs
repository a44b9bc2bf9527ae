//! One member of an instance, as one order sees it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::last_completed::LastCompleted;
use super::moment::Moment;
use super::pod::PodSummary;
use super::revisions::Revisions;
use super::summary::WorkloadSummary;
use super::tracked::Tracked;
use crate::api::crd::Until;
use crate::api::order::{ImageVersion, Order};
use crate::api::status::{MemberStatus, State};
use crate::kubernetes::version::Version;
use crate::text::listed;
use crate::workload::Progress;

/// A member of a kind that rolls out.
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
    /// The name of a pod whose version is unknown: its image has lost its tag, and its revision is of no known template.
    /// A held member has none, since it would never replace that pod. The pod then counts as on the completed version.
    pub unread_pod: Option<&'c str>,
    /// It was complete on this template, and is incomplete only because its replica count has changed.
    pub is_scaling: bool,
    /// When it became complete. `None` if it was already complete when it was first listed.
    completed_at: Option<Timestamp>,
}

impl<'c> Member<'c> {
    /// `workload` may be newer than `tracked`, which is the snapshot's copy.
    pub fn new(
        order: &Order,
        workload: &'c WorkloadSummary,
        tracked: Option<&'c Tracked>,
        pods: &'c [PodSummary],
        last_completed: Option<&'c LastCompleted>,
        now: Timestamp,
    ) -> Self {
        let revisions = Revisions::of(workload, pods, tracked.and_then(|tracked| tracked.known_revision.as_ref()));
        let target = order.template_version(&workload.images);
        let started = order.template_version(workload.started_images());
        let completed = last_completed.map(|last_completed| &last_completed.image);
        let mut unread_pod = None;
        let with_version = |pod: &'c PodSummary| {
            if let Some(images) = revisions.template_of(pod) {
                return (pod, order.template_version(images));
            }
            let own = order.pod_version(&pod.images, &workload.images);
            let likely = completed.unwrap_or(&started);
            if own.version.is_ordered() || !likely.version.is_ordered() || !target.version.is_ordered() {
                return (pod, own);
            }
            unread_pod = workload.hold.is_none().then_some(&*pod.name);
            (pod, likely.clone())
        };
        let pods = pods.iter().map(with_version).collect();
        let steady =
            tracked.filter(|tracked| tracked.steady_replicas.is_some() && tracked.summary.images == workload.images);
        let mut member = Self {
            workload,
            pods,
            target,
            started,
            completed,
            old_pods: revisions.old_pods().map(|pod| &*pod.name).collect(),
            unread_pod,
            is_scaling: false,
            completed_at: steady.map_or(Some(now), |tracked| tracked.completed_at.map(Moment::time)),
        };
        let replicas = steady.and_then(|tracked| tracked.steady_replicas);
        member.is_scaling = replicas.is_some_and(|replicas| member.has_only_scaled_from(replicas));
        member
    }

    fn has_only_scaled_from(&self, replicas: i32) -> bool {
        let is_current = !self.workload.is_stopped() && self.old_pods.is_empty();
        is_current && !self.is_complete() && self.workload.progress.has_only_scaled_from(replicas)
    }

    pub fn is_held(&self) -> bool {
        self.workload.hold.is_some()
    }

    /// Whether it is not held, all its replicas are updated and available, and no old pod is left, even a terminating one.
    pub fn is_complete(&self) -> bool {
        self.workload.reports_complete() && self.old_pods.is_empty()
    }

    /// Whether it has come as far as its stage's `until` asks. For `Started`, one updated pod is enough.
    pub fn has_reached(&self, until: Until) -> bool {
        let Progress { observed, updated, desired, .. } = self.workload.progress;
        match until {
            Until::Ready => self.is_complete(),
            Until::Started => observed && !self.workload.is_stopped() && (updated > 0 || desired == 0),
        }
    }

    /// When it reached `until`, as closely as can be told.
    pub fn reached_at(&self, until: Until) -> Option<Timestamp> {
        let current = self.pods.iter().filter(|(_, image)| image.version == self.target.version).map(|(pod, _)| pod);
        // The API server cuts times to the second. Rounding up keeps that from shortening a soak.
        let after =
            |time: Timestamp, seconds: i32| time.checked_add(SignedDuration::from_secs(i64::from(seconds) + 1)).ok();
        match until {
            Until::Ready => self.completed_at.or_else(|| {
                after(current.filter_map(|pod| pod.ready_since).max()?.time(), self.workload.progress.min_ready_seconds)
            }),
            Until::Started => after(current.filter_map(|pod| pod.created).min()?.time(), 0),
        }
    }

    /// Fills in what a listing does not show, as after a restart: when it became complete, and whether it only scales.
    ///
    /// If the last status `was` soaking on this version, it has the time. If it was past its soak, any time long ago
    /// will do. Otherwise the member is taken to have become complete `now`.
    pub fn recall(&mut self, was: &MemberStatus, now: Timestamp) {
        let was_complete = matches!(was.state, State::Soaking | State::Complete | State::Behind);
        if was.version != self.target.version.to_string() || !(was_complete || was.scaling.is_some()) {
            self.completed_at.get_or_insert(now);
            return;
        }
        let since = was.soak_start_time.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
        if !self.is_scaling && self.has_only_scaled_from(was.ready.min(was.desired)) {
            (self.is_scaling, self.completed_at) = (true, None);
        }
        self.completed_at.get_or_insert(since);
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

    /// Whether its kind's usual brake could bring a lost pod back on an older version than the one that it had.
    ///
    /// A StatefulSet half way from 1.0 to 2.0 is an example. Under a partition, it would recreate a 2.0 pod on 1.0.
    pub fn is_half_rolled(&self) -> bool {
        let Progress { observed, total, updated, ref unfinished, on_delete, .. } = self.workload.progress;
        let changes_version = match self.completed {
            // Under OnDelete the current revision never advances, so it may be of any age.
            _ if on_delete && unfinished.is_some() => true,
            Some(completed) => self.present().iter().any(|version| **version != completed.version),
            None => unfinished.is_some() || self.present().len() > 1,
        };
        // After a second change of the template, the pods of the first count as neither updated nor left.
        let has_moved = unfinished.as_ref().is_some_and(|unfinished| updated > 0 || unfinished.left < total);
        self.workload.key.kind.spare_brake().is_some() && !self.is_held() && changes_version && (!observed || has_moved)
    }

    /// A hash of all that the gate reads of a member of another stage, apart from when it reached `until`. Of the
    /// members of a stage that have the same standing, the gate need only see the one that reached it last.
    pub fn standing(&self, until: Until) -> u64 {
        let hashes = BuildHasherDefault::<DefaultHasher>::new();
        let present = self.present().into_iter().fold(0, |all, version| all ^ hashes.hash_one(version));
        let mut hasher = DefaultHasher::new();
        for image in [&self.target, &self.started] {
            (&image.version, &image.repository, image.foreign).hash(&mut hasher);
        }
        (present, self.has_reached(until), self.is_going_down(), self.unread_pod.is_some()).hash(&mut hasher);
        hasher.finish()
    }

    /// Such as "is rolling to 2.0: 1/3 updated, 2/3 ready".
    pub fn situation(&self) -> String {
        let Progress { observed, desired, total, updated, ready, available, paused, partition, .. } =
            self.workload.progress;
        let version = &self.target.version;
        // Surge pods count too, or a new pod that fails would hide behind the old ones.
        let waiting =
            if available < ready { format!(", {available} of them for minReadySeconds") } else { String::new() };
        let counts = format!("{updated}/{desired} updated, {ready}/{} ready{waiting}", desired.max(total));
        if self.is_held() && *version == self.started.version {
            "is held with a new pod template".into()
        } else if self.is_held() {
            format!("is held on its way to {version}")
        } else if self.workload.under_remedy {
            format!("is being re-created on its way to {version}")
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
