//! A write of a workload, as each order that covers the workload sees it.

use std::collections::HashSet;

use k8s_openapi::jiff::Timestamp;

use super::gate::Turn;
use super::instance::{InstanceView, PeerReads};
use super::member::Member;
use super::path::{IllegalMove, illegal_move};
use crate::api::hold::Hold;
use crate::api::images::Images;
use crate::api::names;
use crate::api::order::{ImageVersion, InstanceKey, Order, Place};
use crate::snapshot::{Cluster, WorkloadSummary};
use crate::workload::pointers::{container_pointer, template_annotation};
use crate::workload::{Workload, WorkloadKey, WorkloadKind};

/// A create or an update of a workload, with what is known of the cluster around it.
#[derive(Clone, Copy)]
pub(crate) struct WorkloadWrite<'a> {
    pub kind: WorkloadKind,
    pub namespace: &'a str,
    pub new: &'a Workload<'a>,
    /// The new object before rollguard's injections.
    pub sent: &'a Workload<'a>,
    /// `None` on create.
    pub old: Option<&'a Workload<'a>>,
    pub cluster: &'a Cluster,
    pub peer_reads: &'a PeerReads,
    pub now: Timestamp,
}

/// A write that an order may object to: it updates a member whose images change, or which is held.
pub(crate) struct Update<'a> {
    pub write: WorkloadWrite<'a>,
    pub old: WorkloadSummary,
    pub new: WorkloadSummary,
}

/// One order's view of an update that asks for a version which has not been allowed to start.
pub(crate) struct Move<'m> {
    pub order: &'m Order,
    /// The member as it is before the update.
    pub mover: Member<'m>,
    pub target: ImageVersion,
    pub turn: Turn,
    /// The workload's `rollguard.dev/override` names the target.
    pub overridden: bool,
}

impl<'a> WorkloadWrite<'a> {
    /// The orders that the new object is a member of, with its place in each.
    pub fn orders(self) -> impl Iterator<Item = (&'a Order, Place<'a>)> {
        let orders = self.cluster.orders_in(self.namespace);
        orders.filter_map(move |order| Some((&**order, order.place(|key| self.new.label(key))?)))
    }

    /// This write as an [`Update`], or `None` if no order could object to it.
    pub fn update(self) -> Option<Update<'a>> {
        let old = self.old?;
        self.orders().next()?;
        let matters = old.metadata.annotations.has(names::HELD)
            || Images::of(&old.spec.template) != Images::of(&self.new.spec.template);
        matters.then(|| Update {
            write: self,
            old: WorkloadSummary::of(self.kind, old),
            new: WorkloadSummary::of(self.kind, self.new),
        })
    }
}

impl Update<'_> {
    /// The members of other stages whose state decides this update. The webhook reads them from the API server first,
    /// since the snapshot may lag.
    pub fn peers(&self) -> Vec<WorkloadKey> {
        let WorkloadWrite { namespace, cluster, new, .. } = self.write;
        // A write that arrives held, and asks for nothing new, stays held whatever the others do.
        let keeps_hold = self.honest_hold().is_some_and(|hold| self.old.hold.as_deref() == Some(hold));
        if keeps_hold && self.keeps_images() && !new.metadata.annotations.has(names::RELEASE) {
            return Vec::new();
        }
        let mut peers = Vec::new();
        for (order, place) in self.write.orders().filter(|(order, _)| self.changes_version(order)) {
            let is_in_other_stage = |key: &&WorkloadKey| {
                let peer = cluster.namespace(namespace).and_then(|namespace| namespace.workload(key));
                peer.and_then(|peer| order.place(|label| peer.summary.labels.get(label)))
                    .is_some_and(|peer| peer.stage != place.stage)
            };
            let instance = cluster.instance(&InstanceKey::new(&order.key, namespace, place.instance));
            peers
                .extend(instance.into_iter().flat_map(|instance| &instance.members).filter(is_in_other_stage).cloned());
        }
        peers.sort();
        peers.dedup();
        peers
    }

    /// Whether the sender left the images alone. The init container that rollguard injects is not their change.
    pub fn keeps_images(&self) -> bool {
        self.old.images == Images::of(&self.write.sent.spec.template)
    }

    fn changes_version(&self, order: &Order) -> bool {
        order.template_version(&self.new.images).version != order.template_version(self.old.started_images()).version
    }

    /// One move for each order under which the version changes.
    pub fn moves(&self) -> impl Iterator<Item = Move<'_>> {
        let write = self.write;
        write.orders().filter(|(order, _)| self.changes_version(order)).map(move |(order, place)| {
            let key = InstanceKey::new(&order.key, write.namespace, place.instance);
            let view = InstanceView::of(write.cluster, order, key, write.peer_reads, write.now);
            let (mover, target) = (view.member(&self.old), order.template_version(&self.new.images));
            Move {
                order,
                turn: view.turn(place.stage, &mover, &target),
                overridden: self.new.overrides(&target.version),
                mover,
                target,
            }
        })
    }

    /// The new object's hold, if its brake is on and its record's `from` has the images that really were last allowed
    /// to start.
    pub fn honest_hold(&self) -> Option<&Hold> {
        self.new.hold.as_deref().filter(|hold| hold.from == *self.old.started_images())
    }

    /// The JSON pointer to the field that carries the new version: the version annotation, or a container's image.
    pub fn pointer(&self) -> String {
        let (template, before) = (&self.write.new.spec.template, self.old.started_images());
        if self.new.images.version != before.version {
            return template_annotation(names::VERSION);
        }
        let known: HashSet<_> = before.containers.iter().map(|container| &*container.image).collect();
        let index = template.spec.containers.iter().position(|container| !known.contains(container.image.as_str()));
        container_pointer(index.unwrap_or_else(|| template.default_container()), "image")
    }
}

impl Move<'_> {
    /// Why the order's path rules forbid this move. A first install that never ran may be corrected to any version.
    pub fn breaks_path(&self) -> Option<IllegalMove> {
        illegal_move(self.order, &self.mover.runs(), &self.target).filter(|_| !self.mover.never_started())
    }
}
