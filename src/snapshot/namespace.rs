//! The summaries of one namespace.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::kind::Kind;
use super::object::Content;
use super::pod::PodSummary;
use super::services::Services;
use super::summary::{Labels, ServiceSummary, WorkloadSummary};
use crate::api::images::Images;
use crate::json::TextMap;
use crate::kubernetes::image::ImageRef;
use crate::workload::WorkloadKey;

#[derive(Clone, Debug, Default)]
pub(crate) struct Namespace {
    /// `None` until the Namespace object itself is seen.
    pub(super) labels: Option<Labels>,
    workloads: HashMap<WorkloadKey, Tracked>,
    pods: HashMap<WorkloadKey, Vec<PodSummary>>,
    pod_owners: HashMap<Box<str>, WorkloadKey>,
    services: Services,
    autoscalers: BTreeMap<Box<str>, WorkloadKey>,
    exclusive_claims: BTreeMap<Box<str>, &'static str>,
}

/// A workload's summary, with what the snapshot has worked out from it and its pods.
#[derive(Clone, Debug)]
pub(crate) struct Tracked {
    pub summary: Box<WorkloadSummary>,
    /// Its status reports it complete, and it has no old pod left.
    pub complete: bool,
    /// When it was seen to become complete, if that happened while it was watched.
    pub completed_at: Option<Timestamp>,
}

impl Namespace {
    pub fn workload(&self, key: &WorkloadKey) -> Option<&Tracked> {
        self.workloads.get(key)
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Tracked> {
        self.workloads.values()
    }

    /// The pods of one workload, sorted by name.
    pub fn pods_of(&self, owner: &WorkloadKey) -> &[PodSummary] {
        self.pods.get(owner).map_or(&[], Vec::as_slice)
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodSummary> {
        self.pods.values().flatten()
    }

    /// The Services whose selector matches a pod with `labels`, sorted by name.
    pub fn services_selecting(&self, labels: &TextMap<'_>) -> impl Iterator<Item = &ServiceSummary> {
        self.services.selecting(labels)
    }

    pub fn autoscaler_of(&self, workload: &WorkloadKey) -> Option<&str> {
        self.autoscalers.iter().find(|(_, target)| *target == workload).map(|(name, _)| &**name)
    }

    /// The access mode that keeps a second pod or node from mounting `claim`.
    pub fn exclusive_mode(&self, claim: &str) -> Option<&'static str> {
        self.exclusive_claims.get(claim).copied()
    }

    pub(super) fn names(&self, kind: Kind) -> Box<dyn Iterator<Item = &str> + '_> {
        match kind {
            Kind::Pod => Box::new(self.pod_owners.keys().map(AsRef::as_ref)),
            Kind::Service => Box::new(self.services.names()),
            Kind::Autoscaler => Box::new(self.autoscalers.keys().map(AsRef::as_ref)),
            Kind::Claim => Box::new(self.exclusive_claims.keys().map(AsRef::as_ref)),
            Kind::Workload(kind) => {
                Box::new(self.workloads.keys().filter(move |key| key.kind == kind).map(|key| &*key.name))
            }
            Kind::Namespace | Kind::Order(_) => Box::new(std::iter::empty()),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.labels.is_none()
            && self.workloads.is_empty()
            && self.pods.is_empty()
            && self.services.names().next().is_none()
            && self.autoscalers.is_empty()
            && self.exclusive_claims.is_empty()
    }

    /// Stores or removes one object, and returns the workloads that this may have changed.
    pub(super) fn set(
        &mut self,
        kind: Kind,
        name: &str,
        content: Option<Content>,
        seen_at: Option<Timestamp>,
    ) -> Vec<WorkloadKey> {
        let mut affected = Vec::new();
        if kind == Kind::Pod {
            affected.extend(self.remove_pod(name));
        }
        match content {
            Some(Content::Workload(summary)) => affected.push(self.set_workload(summary)),
            Some(Content::Pod(pod)) => affected.push(self.add_pod(pod)),
            Some(Content::Service(service)) => self.services.insert(name, service),
            Some(Content::Autoscaler(target)) => drop(self.autoscalers.insert(name.into(), target)),
            Some(Content::ExclusiveClaim(mode)) => drop(self.exclusive_claims.insert(name.into(), mode)),
            _ => self.remove(kind, name),
        }
        affected.dedup();
        for key in &affected {
            self.note_completeness(key, seen_at);
        }
        affected
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Workload(kind) => drop(self.workloads.remove(&WorkloadKey::new(kind, name))),
            Kind::Service => self.services.remove(name),
            Kind::Autoscaler => drop(self.autoscalers.remove(name)),
            Kind::Claim => drop(self.exclusive_claims.remove(name)),
            // `set` has already removed a pod, and `Cluster` itself keeps namespaces and orders.
            Kind::Pod | Kind::Namespace | Kind::Order(_) => {}
        }
    }

    fn set_workload(&mut self, summary: Box<WorkloadSummary>) -> WorkloadKey {
        let key = summary.key.clone();
        // A relist can skip a whole rollout, so that the workload is never seen incomplete. New images therefore reset
        // the time of completion, which starts the soak again.
        let before = self.workloads.get(&key).filter(|before| before.summary.images == summary.images);
        let (complete, completed_at) = before.map_or((false, None), |before| (before.complete, before.completed_at));
        self.workloads.insert(key.clone(), Tracked { summary, complete, completed_at });
        key
    }

    fn add_pod(&mut self, pod: PodSummary) -> WorkloadKey {
        let owner = pod.owner.clone();
        self.pod_owners.insert(pod.name.clone(), owner.clone());
        let pods = self.pods.entry(owner.clone()).or_default();
        pods.reserve_exact(1);
        pods.insert(pods.partition_point(|other| other.name < pod.name), pod);
        owner
    }

    fn remove_pod(&mut self, name: &str) -> Option<WorkloadKey> {
        let owner = self.pod_owners.remove(name)?;
        let pods = self.pods.get_mut(&owner)?;
        pods.retain(|pod| *pod.name != *name);
        if pods.is_empty() {
            self.pods.remove(&owner);
        }
        Some(owner)
    }

    fn note_completeness(&mut self, key: &WorkloadKey, seen_at: Option<Timestamp>) {
        let Some(tracked) = self.workloads.get_mut(key) else { return };
        let pods = self.pods.get(key).map_or(&[][..], Vec::as_slice);
        let complete = tracked.summary.reports_complete() && old_pods(&tracked.summary, pods).next().is_none();
        if complete != tracked.complete {
            (tracked.complete, tracked.completed_at) = (complete, seen_at.filter(|_| complete));
        }
    }
}

/// The pods that provably come from an earlier template. A pod does if it runs other tags than the template, or if it
/// is terminating while other pods stay and none of those has its revision.
pub(crate) fn old_pods<'p>(workload: &WorkloadSummary, pods: &'p [PodSummary]) -> impl Iterator<Item = &'p PodSummary> {
    let lasting = || pods.iter().filter(|pod| !pod.terminating);
    let is_superseded = move |pod: &PodSummary| {
        pod.terminating && lasting().next().is_some() && lasting().all(|other| other.revision != pod.revision)
    };
    pods.iter().filter(move |pod| runs_other_tags(&pod.images, &workload.images) || is_superseded(pod))
}

/// Whether a pod's tags or version annotation differ from the template's. The rest of an image is not compared, since
/// other webhooks move a pod's images to mirrors and pin their digests.
fn runs_other_tags<'i>(pod: &'i Images, template: &'i Images) -> bool {
    if pod == template {
        return false;
    }
    let tags =
        |images: &'i Images| images.containers.iter().filter_map(|c| Some((&*c.name, ImageRef::parse(&c.image).tag?)));
    let running: HashMap<_, _> = tags(pod).collect();
    pod.version != template.version
        || tags(template).any(|(name, wanted)| running.get(name).is_some_and(|tag| *tag != wanted))
}
