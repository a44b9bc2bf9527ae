//! A change, as each order that covers the workload sees it.

use super::{upgrade_order, upgrade_path};
use crate::api::hold::Hold;
use crate::api::images::Images;
use crate::api::names;
use crate::api::order::{ImageVersion, InstanceKey, Order, Place};
use crate::order::{IllegalMove, InstanceView, Member, Turn, illegal_move};
use crate::rules::{Finding, WorkloadChange};
use crate::snapshot::WorkloadSummary;
use crate::workload::WorkloadKey;
use crate::workload::pointers::{container_pointer, template_annotation};

pub(super) fn orders<'a>(change: &WorkloadChange<'a>) -> impl Iterator<Item = (&'a Order, Place<'a>)> {
    let new = change.new;
    change
        .world
        .cluster
        .orders_in(change.namespace)
        .filter_map(move |order| Some((&**order, order.place(|key| new.label(key))?)))
}

/// The other members whose state decides this change, and which are worth reading live first.
pub(crate) fn peers(change: &WorkloadChange<'_>) -> Vec<WorkloadKey> {
    let Some(update) = Update::of(change) else { return Vec::new() };
    // A write that arrives held, and asks for nothing new, stays held whatever the others do.
    let asks_release = change.new.metadata.annotations.has(names::RELEASE);
    if update.honest_hold().is_some_and(|hold| update.old.hold.as_deref() == Some(hold))
        && update.old.images == update.new.images
        && !asks_release
    {
        return Vec::new();
    }
    let mut peers = Vec::new();
    for (order, place) in orders(change).filter(|(order, _)| update.changes_version(order)) {
        let is_in_other_stage = |key: &&WorkloadKey| {
            let peer = change.neighbours().and_then(|namespace| namespace.workload(key));
            peer.and_then(|peer| order.place(|label| peer.summary.labels.get(label)))
                .is_some_and(|peer| peer.stage != place.stage)
        };
        let instance = change.world.cluster.instance(&InstanceKey::new(&order.key, change.namespace, place.instance));
        peers.extend(instance.into_iter().flat_map(|instance| &instance.members).filter(is_in_other_stage).cloned());
    }
    peers.sort();
    peers.dedup();
    peers
}

/// An update of a member whose images change, or which is held.
pub(super) struct Update<'u, 'a> {
    change: &'u WorkloadChange<'a>,
    pub old: WorkloadSummary,
    pub new: WorkloadSummary,
}

/// One order's view of an update that asks for a version which has not been allowed to start.
pub(super) struct Move<'m> {
    pub order: &'m Order,
    pub mover: Member<'m>,
    pub target: ImageVersion,
    pub turn: Turn,
    pub overridden: bool,
}

impl<'u, 'a> Update<'u, 'a> {
    pub fn of(change: &'u WorkloadChange<'a>) -> Option<Self> {
        let old = change.old?;
        orders(change).next()?;
        let matters = old.metadata.annotations.has(names::HELD)
            || Images::of(&old.spec.template) != Images::of(&change.new.spec.template);
        matters.then(|| Self {
            change,
            old: WorkloadSummary::of(change.kind, old),
            new: WorkloadSummary::of(change.kind, change.new),
        })
    }

    pub fn unstoppable(&self) -> Option<&'static str> {
        self.change.kind.brake()?.cannot_stop(&self.change.new.spec)
    }

    fn changes_version(&self, order: &Order) -> bool {
        order.template_version(&self.new.images).version != order.template_version(self.old.started_images()).version
    }

    pub fn moves(&self) -> impl Iterator<Item = Move<'_>> {
        let (change, world) = (self.change, self.change.world);
        orders(change).filter(|(order, _)| self.changes_version(order)).map(move |(order, place)| {
            let key = InstanceKey::new(&order.key, change.namespace, place.instance);
            let view = InstanceView::of(world.cluster, order, key, world.peer_reads, world.now);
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

    /// Whether `upgrade-path` denies this move, so that the order has nothing to add: waiting would not cure it.
    pub fn is_off_path(&self, step: &Move<'_>) -> bool {
        let mode_of = self.change.mode_of;
        step.breaks_path().is_some() && mode_of(&upgrade_path::RULE) >= mode_of(&upgrade_order::RULE)
    }

    /// The new object's hold, if it is in force and tells the truth about what has started.
    pub fn honest_hold(&self) -> Option<&Hold> {
        self.new.hold.as_deref().filter(|hold| hold.from == *self.old.started_images())
    }

    /// The field that carries the version.
    pub fn pointer(&self) -> String {
        let (template, before) = (&self.change.new.spec.template, self.old.started_images());
        if self.new.images.version != before.version {
            return template_annotation(names::VERSION);
        }
        let known: std::collections::HashSet<_> = before.containers.iter().map(|container| &*container.image).collect();
        let index = template.spec.containers.iter().position(|container| !known.contains(container.image.as_str()));
        container_pointer(index.unwrap_or_else(|| template.default_container()), "image")
    }
}

impl Move<'_> {
    pub fn versions(&self) -> String {
        format!("from {} to {}", self.mover.started.version, self.target.version)
    }

    pub fn breaks_path(&self) -> Option<IllegalMove> {
        illegal_move(self.order, &self.mover.runs(), &self.target).filter(|_| !self.mover.never_started())
    }

    pub fn override_hint(&self) -> String {
        format!("the annotation {}: \"{}\" admits it anyway", names::OVERRIDE, self.target.version)
    }

    pub fn overridden_despite(&self, pointer: String, objection: &str) -> Finding {
        let message =
            format!("{} admits {} against {}: {objection}", names::OVERRIDE, self.target.version, self.order.key);
        Finding::advise(pointer, message, "remove the annotation afterwards")
    }
}
