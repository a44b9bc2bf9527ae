//! The snapshot: what rollguard knows of the cluster, at a few hundred bytes for each object.
//!
//! A watched object of any [`Kind`] is read into an [`ObjectSummary`] and applied to the [`Cluster`]. The cluster keeps
//! a [`Namespace`] of summaries for each namespace, and every order as a [`StoredOrder`]. It also groups the orders'
//! members into [`Instance`]s, which remember each member's [`LastCompleted`] version and each [`Departure`]. A
//! [`Member`] is a workload and its pods as one order sees them. [`Dirty`] tells the controller what has changed.

mod instance;
mod kind;
mod last_completed;
mod member;
mod membership;
mod moment;
mod namespace;
mod object;
mod places;
mod pod;
mod revisions;
mod services;
mod standings;
mod summary;
mod tracked;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use ecow::EcoString;
use k8s_openapi::jiff::Timestamp;

pub(crate) use self::instance::{Departure, EXPECTED_BACK, Instance, KEEP_DEPARTED, SMALL_INSTANCE};
pub(crate) use self::kind::Kind;
pub(crate) use self::last_completed::LastCompleted;
pub(crate) use self::member::Member;
pub(crate) use self::moment::Moment;
pub(crate) use self::namespace::Namespace;
pub(crate) use self::object::{Content, ObjectSummary, StoredOrder};
pub(crate) use self::pod::{PodSummary, is_serving};
pub(crate) use self::summary::{ServiceTarget, WorkloadLabels, WorkloadSummary};
use crate::api::order::{InstanceKey, Order, OrderKey};
use crate::workload::{WorkloadKey, WorkloadKind};

/// The snapshot itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    /// The API server's major and minor version. A review does not carry it.
    pub server_version: Option<(u64, u64)>,
    /// The API server has said that rollguard may not patch pods.
    cannot_label_pods: bool,
    namespaces: HashMap<EcoString, Namespace>,
    orders: BTreeMap<OrderKey, StoredOrder>,
    instances: BTreeMap<InstanceKey, Instance>,
    /// The instances that each workload, with its namespace, has left.
    departed_from: HashMap<(EcoString, WorkloadKey), Vec<InstanceKey>>,
    /// The few workloads that are under a remedy, each with its namespace.
    under_remedy: BTreeSet<(EcoString, WorkloadKey)>,
    dirty: Dirty,
    /// The kinds whose watch does not work, so that what is kept of them may be out of date.
    unwatched: BTreeSet<Kind>,
    /// Those of them that rollguard may not list and does without, as it does DaemonSets under a role for 0.1.0.
    refused: BTreeSet<Kind>,
}

/// What changed since the controller last looked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dirty {
    pub orders: BTreeSet<OrderKey>,
    /// The orders that may fit their workloads differently, since they or the workloads' labels or images have changed.
    pub fits: BTreeSet<OrderKey>,
    pub instances: BTreeSet<InstanceKey>,
    /// The workloads whose labels or hold may need a write, each with its namespace.
    pub workloads: BTreeSet<(EcoString, WorkloadKey)>,
    /// The workloads that have a pod which fails an injected probe.
    pub failing_probes: BTreeSet<(EcoString, WorkloadKey)>,
    /// The workloads that keep a selector, whose pods may lack the requested one's labels.
    pub kept_selectors: BTreeSet<(EcoString, WorkloadKey)>,
}

impl Cluster {
    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get(name)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = (&str, &Namespace)> {
        self.namespaces.iter().map(|(name, namespace)| (&**name, namespace))
    }

    pub fn namespace_label(&self, namespace: &str, key: &str) -> Option<&str> {
        self.namespace(namespace)?.labels.as_ref()?.get(key)
    }

    pub fn workload(&self, namespace: &str, key: &WorkloadKey) -> Option<&WorkloadSummary> {
        Some(&self.namespace(namespace)?.workload(key)?.summary)
    }

    pub fn under_remedy(&self) -> &BTreeSet<(EcoString, WorkloadKey)> {
        &self.under_remedy
    }

    pub fn order(&self, key: &OrderKey) -> Option<&StoredOrder> {
        self.orders.get(key)
    }

    pub fn orders(&self) -> impl Iterator<Item = (&OrderKey, &StoredOrder)> {
        self.orders.iter()
    }

    /// The orders, valid or not, that are declared in `namespace` or for the whole cluster.
    fn declared_for<'c>(&'c self, namespace: &str) -> impl Iterator<Item = (&'c OrderKey, &'c StoredOrder)> {
        let declared_in = move |scope: &str| {
            let first = OrderKey::new(scope, "");
            self.orders.range(first.clone()..).take_while(move |(key, _)| key.namespace == first.namespace)
        };
        (!self.orders.is_empty()).then_some([namespace, ""]).into_iter().flatten().flat_map(declared_in)
    }

    /// The valid orders of either kind that apply in `namespace`.
    pub fn orders_in<'c>(&'c self, namespace: &str) -> impl Iterator<Item = &'c Arc<Order>> {
        self.declared_for(namespace)
            .filter_map(|(_, stored)| stored.order.as_ref().ok())
            .filter(move |order| order.covers_namespace(namespace, |key| self.namespace_label(namespace, key)))
    }

    pub fn instance(&self, key: &InstanceKey) -> Option<&Instance> {
        self.instances.get(key)
    }

    /// The instances of one order, including those that have no members left and are only remembered.
    pub fn instances_of<'c>(&'c self, order: &'c OrderKey) -> impl Iterator<Item = (&'c InstanceKey, &'c Instance)> {
        self.instances.range(InstanceKey::new(order, "", "")..).take_while(move |(key, _)| key.order == *order)
    }

    /// Stores one object, or removes it if it has no content. `seen_at` is `None` in a first listing, which does not
    /// say when anything happened.
    pub fn apply(&mut self, summary: ObjectSummary, seen_at: Option<Timestamp>) {
        let ObjectSummary { kind, namespace, name, content, .. } = summary;
        match kind {
            Kind::Namespace => self.set_namespace(&name, content),
            Kind::Unwatched(_) => {}
            Kind::Order(_) => self.set_order(OrderKey::new(&namespace, &name), content, seen_at),
            Kind::Workload(_) | Kind::Pod | Kind::Service | Kind::Autoscaler | Kind::Claim => {
                let key = kind.workload().map(|kind| WorkloadKey::new(kind, &name));
                let mut before = key.as_ref().map(|key| self.memberships(&namespace, key, seen_at)).unwrap_or_default();
                if let Some(Content::Pod(pod @ PodSummary { failing_probe: Some(_), .. })) = &content {
                    self.dirty.failing_probes.insert((namespace.as_str().into(), pod.owner.clone()));
                }
                if key.as_ref().is_some_and(|key| self.changes_fit(&namespace, key, content.as_ref())) {
                    self.mark_fits_dirty(&namespace);
                }
                match (&content, &key) {
                    (Some(Content::Workload(it)), _) if it.under_remedy => {
                        _ = self.under_remedy.insert((namespace.as_str().into(), it.key.clone()))
                    }
                    (_, Some(key)) if !self.under_remedy.is_empty() => {
                        _ = self.under_remedy.remove(&(namespace.as_str().into(), key.clone()))
                    }
                    _ => {}
                }
                let contents = self.namespaces.entry(namespace.as_str().into()).or_default();
                let kept_one = key.is_some_and(|key| contents.kept_selector(&key).is_some());
                let affected = contents.set(kind, &name, content, seen_at);
                let keeping = affected.iter().filter(|key| kept_one || contents.kept_selector(key).is_some());
                self.dirty.kept_selectors.extend(keeping.map(|key| (namespace.as_str().into(), key.clone())));
                for workload in affected {
                    self.rejoin(&namespace, &workload, std::mem::take(&mut before), seen_at);
                }
                self.drop_if_empty(&namespace);
            }
        }
    }

    /// Whether storing `content` adds or removes the workload `key`, or changes its labels or images.
    fn changes_fit(&self, namespace: &str, key: &WorkloadKey, content: Option<&Content>) -> bool {
        match (self.workload(namespace, key), content) {
            (Some(old), Some(Content::Workload(new))) => (&old.labels, &old.images) != (&new.labels, &new.images),
            _ => true,
        }
    }

    fn mark_fits_dirty(&mut self, namespace: &str) {
        let orders: Vec<_> = self.declared_for(namespace).map(|(key, _)| key.clone()).collect();
        self.dirty.fits.extend(orders);
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str, seen_at: Option<Timestamp>) {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        self.apply(ObjectSummary { kind, namespace, name, resource_version: String::new(), content: None }, seen_at);
    }

    /// The namespace and name of every object of `kind` that the snapshot keeps.
    pub fn names(&self, kind: Kind) -> Box<dyn Iterator<Item = (&str, &str)> + '_> {
        match kind {
            Kind::Namespace => Box::new(
                self.namespaces().filter(|(_, contents)| contents.labels.is_some()).map(|(name, _)| ("", name)),
            ),
            Kind::Unwatched(_) => Box::new(std::iter::empty()),
            Kind::Order(kind) => Box::new(
                (self.orders.keys().filter(move |key| key.kind() == kind)).map(|key| (&*key.namespace, &*key.name)),
            ),
            Kind::Workload(_) | Kind::Pod | Kind::Service | Kind::Autoscaler | Kind::Claim => Box::new(
                self.namespaces()
                    .flat_map(move |(namespace, contents)| contents.names(kind).map(move |name| (namespace, name))),
            ),
        }
    }

    /// Notes whether the watch of `kind` works.
    pub fn set_watched(&mut self, kind: Kind, works: bool) {
        self.change_watches(|cluster| {
            if works {
                cluster.unwatched.remove(&kind);
                cluster.refused.remove(&kind);
            } else {
                cluster.unwatched.insert(kind);
            }
        });
    }

    /// Notes that rollguard does without `kind` until a watch of it works.
    pub fn set_refused(&mut self, kind: Kind) {
        self.change_watches(|cluster| cluster.refused.extend([kind]));
    }

    /// Whether orders take up workloads of this kind. One that the controller cannot see would never be released.
    pub fn can_order(&self, kind: WorkloadKind) -> bool {
        !self.refused.contains(&kind.into())
    }

    fn change_watches(&mut self, change: impl FnOnce(&mut Self)) {
        let was = self.stale_kind();
        change(self);
        if was.is_some() != self.stale_kind().is_some() {
            self.mark_all_dirty();
        }
    }

    /// A kind that turns depend on and that may be out of date. No turn is decided while there is one.
    pub fn stale_kind(&self) -> Option<Kind> {
        let decides = |kind: &Kind| {
            matches!(kind, Kind::Namespace | Kind::Order(_) | Kind::Pod)
                || kind.workload().is_some_and(|kind| self.can_order(kind))
        };
        self.unwatched.iter().copied().find(decides)
    }

    pub fn may_label_pods(&self) -> bool {
        !self.cannot_label_pods
    }

    pub fn set_may_label_pods(&mut self, may: bool) {
        if std::mem::replace(&mut self.cannot_label_pods, !may) && may {
            self.mark_all_dirty();
        }
    }

    pub fn take_dirty(&mut self) -> Dirty {
        std::mem::take(&mut self.dirty)
    }

    /// Marks all that the controller looks after as changed, for a new leader that must look at each once.
    pub fn mark_all_dirty(&mut self) {
        self.dirty.orders.extend(self.orders.keys().cloned());
        self.dirty.fits.extend(self.orders.keys().cloned());
        for (key, instance) in &self.instances {
            self.dirty.instances.insert(key.clone());
            self.dirty.workloads.extend(instance.members.iter().map(|member| (key.namespace.clone(), member.clone())));
        }
        self.mark_workloads_dirty(|_| true);
        for (namespace, contents) in &self.namespaces {
            let failing = contents.pods().filter(|pod| pod.failing_probe.is_some());
            self.dirty.failing_probes.extend(failing.map(|pod| (namespace.clone(), pod.owner.clone())));
            self.dirty
                .kept_selectors
                .extend(contents.kept_selectors().map(|(key, _)| (namespace.clone(), key.clone())));
        }
    }

    /// Marks the workloads that are held or have a label of rollguard's, in the `wanted` namespaces.
    fn mark_workloads_dirty(&mut self, wanted: impl Fn(&str) -> bool) {
        for (namespace, contents) in self.namespaces.iter().filter(|(name, _)| wanted(name)) {
            let marked = contents.workloads().filter(|tracked| tracked.summary.bears_marks());
            self.dirty.workloads.extend(marked.map(|tracked| (namespace.clone(), tracked.summary.key.clone())));
        }
    }

    fn set_namespace(&mut self, name: &str, content: Option<Content>) {
        let labels = match content {
            Some(Content::Namespace(labels)) => Some(labels),
            _ => None,
        };
        if self.namespace(name).and_then(|contents| contents.labels.as_ref()) != labels.as_ref() {
            self.regroup(name, |cluster| cluster.namespaces.entry(name.into()).or_default().labels = labels);
            self.mark_fits_dirty(name);
            self.drop_if_empty(name);
        }
    }

    fn set_order(&mut self, key: OrderKey, content: Option<Content>, seen_at: Option<Timestamp>) {
        self.dirty.orders.insert(key.clone());
        let before = match content {
            Some(Content::Order(stored)) => self.orders.insert(key.clone(), *stored),
            _ => self.orders.remove(&key),
        };
        let (before, after) = (before.as_ref(), self.orders.get(&key));
        let status = after.map(|stored| stored.status.clone()).unwrap_or_default();
        let replaced = before.map(|stored| &stored.uid) != after.map(|stored| &stored.uid);
        let is_edited = replaced || before.map(|stored| &stored.order) != after.map(|stored| &stored.order);
        if before.map(|stored| &stored.unknown_fields) != after.map(|stored| &stored.unknown_fields) {
            self.dirty.fits.insert(key.clone());
        }
        if is_edited {
            // One order's members are no mistake in another, so its neighbours are looked at too.
            self.mark_fits_dirty(&key.namespace);
            self.dirty.fits.insert(key.clone());
            self.rebuild_instances(&key, before.map(|stored| &stored.order), replaced, seen_at);
        }
        self.recall(&key, &status);
        if replaced {
            self.recall_members(&key, &status);
        }
    }

    fn drop_if_empty(&mut self, namespace: &str) {
        if self.namespace(namespace).is_some_and(Namespace::is_empty) {
            self.namespaces.remove(namespace);
        }
    }
}
