//! The summaries of one namespace.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;

use super::kind::Kind;
use super::object::Content;
use super::pod::PodSummary;
use super::services::Services;
use super::summary::{Labels, ServiceSummary, WorkloadSummary};
use super::tracked::Tracked;
use crate::api::kept_selector::KeptSelector;
use crate::json::TextMap;
use crate::workload::WorkloadKey;

#[derive(Clone, Debug, Default)]
pub(crate) struct Namespace {
    /// `None` until the Namespace object itself is seen.
    pub(super) labels: Option<Labels>,
    workloads: HashMap<WorkloadKey, Box<Tracked>>,
    pods: HashMap<WorkloadKey, Vec<PodSummary>>,
    pod_owners: HashMap<EcoString, WorkloadKey>,
    services: Services,
    autoscalers: BTreeMap<EcoString, WorkloadKey>,
    exclusive_claims: BTreeMap<EcoString, &'static str>,
    /// The few workloads that have a [`KeptSelector`].
    keeping: BTreeSet<WorkloadKey>,
}

impl Namespace {
    pub fn workload(&self, key: &WorkloadKey) -> Option<&Tracked> {
        self.workloads.get(key).map(Box::as_ref)
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Tracked> {
        self.workloads.values().map(Box::as_ref)
    }

    /// The pods of one workload, sorted by name.
    pub fn pods_of(&self, owner: &WorkloadKey) -> &[PodSummary] {
        self.pods.get(owner).map_or(&[], Vec::as_slice)
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodSummary> {
        self.pods.values().flatten()
    }

    /// The Services whose selector matches a pod with `labels`, each after its name and sorted by that.
    pub fn services_selecting(&self, labels: &TextMap<'_>) -> impl Iterator<Item = (&str, &ServiceSummary)> {
        self.services.selecting(labels)
    }

    pub fn kept_selector(&self, key: &WorkloadKey) -> Option<&KeptSelector> {
        self.workload(self.keeping.get(key)?)?.summary.kept_selector.as_deref()
    }

    pub fn kept_selectors(&self) -> impl Iterator<Item = (&WorkloadKey, &KeptSelector)> {
        self.keeping.iter().filter_map(|key| Some((key, self.kept_selector(key)?)))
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
            Kind::Namespace | Kind::Order(_) | Kind::Unwatched(_) => Box::new(std::iter::empty()),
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
        let mut affected = Vec::from_iter(kind.workload().map(|kind| WorkloadKey::new(kind, name)));
        if kind == Kind::Pod {
            affected.extend(self.remove_pod(name));
        }
        match content {
            Some(Content::Workload(summary)) => self.set_workload(*summary),
            Some(Content::Pod(pod)) => affected.push(self.add_pod(pod)),
            Some(Content::Service(service)) => self.services.insert(name, service),
            Some(Content::Autoscaler(target)) => drop(self.autoscalers.insert(name.into(), target)),
            Some(Content::ExclusiveClaim(mode)) => drop(self.exclusive_claims.insert(name.into(), mode)),
            _ => self.remove(kind, name),
        }
        affected.dedup();
        for key in &affected {
            self.review(key, seen_at);
        }
        affected
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Workload(kind) => {
                let key = WorkloadKey::new(kind, name);
                self.keeping.remove(&key);
                self.workloads.remove(&key);
            }
            Kind::Service => self.services.remove(name),
            Kind::Autoscaler => drop(self.autoscalers.remove(name)),
            Kind::Claim => drop(self.exclusive_claims.remove(name)),
            // `set` has already removed a pod, and `Cluster` itself keeps namespaces and orders.
            Kind::Pod | Kind::Namespace | Kind::Order(_) | Kind::Unwatched(_) => {}
        }
    }

    fn set_workload(&mut self, summary: WorkloadSummary) {
        match summary.kept_selector {
            Some(_) => self.keeping.insert(summary.key.clone()),
            None => self.keeping.remove(&summary.key),
        };
        match self.workloads.get_mut(&summary.key) {
            Some(tracked) => tracked.update(summary),
            None => drop(self.workloads.insert(summary.key.clone(), Box::new(Tracked::new(summary)))),
        }
    }

    fn add_pod(&mut self, mut pod: PodSummary) -> WorkloadKey {
        // A clone shares a long name, which saves memory.
        if let Some((key, _)) = self.workloads.get_key_value(&pod.owner) {
            pod.owner.clone_from(key);
        }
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

    /// See [`Tracked::forget_disputed`].
    pub(super) fn forget_disputed(&mut self, key: &WorkloadKey, now: Timestamp) -> bool {
        let forgot = self.workloads.get_mut(key).is_some_and(|tracked| tracked.forget_disputed(now));
        if forgot {
            self.review(key, Some(now));
        }
        forgot
    }

    fn review(&mut self, key: &WorkloadKey, seen_at: Option<Timestamp>) {
        let Some(tracked) = self.workloads.get_mut(key) else { return };
        let pods = self.pods.get_mut(key).map_or(&mut [][..], Vec::as_mut_slice);
        // Equal values are shared, which saves memory.
        for pod in pods.iter_mut() {
            if pod.images == tracked.summary.images {
                pod.images.clone_from(&tracked.summary.images);
            }
            if pod.revision == tracked.summary.progress.revision {
                pod.revision.clone_from(&tracked.summary.progress.revision);
            }
        }
        tracked.review(pods, seen_at);
    }
}
