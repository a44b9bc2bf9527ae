//! A write of a workload, as each order that covers the workload sees it.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::gate::{Course, Turn};
use super::instance::InstanceView;
use super::path::{IllegalMove, illegal_move};
use super::peers::PeerReads;
use crate::api::crd::{Trigger, WhenEarly};
use crate::api::hold::{Hold, turn_stamp};
use crate::api::images::Images;
use crate::api::order::{ImageVersion, InstanceKey, Order, OrderKey, Place};
use crate::api::{names, own_template};
use crate::json::Json;
use crate::snapshot::{Cluster, Member, WorkloadSummary};
use crate::workload::pointers::{POD_TEMPLATE, container_pointer, template_annotation};
use crate::workload::{Workload, WorkloadKind};

/// A create or an update of a workload, with what is known of the cluster around it.
#[derive(Clone, Copy)]
pub(crate) struct WorkloadWrite<'a> {
    pub kind: WorkloadKind,
    pub namespace: &'a str,
    pub new: &'a Workload<'a>,
    pub new_json: Json<'a>,
    /// The new object before rollguard's injections.
    pub sent: &'a Workload<'a>,
    /// `None` on create.
    pub old: Option<&'a Workload<'a>>,
    pub old_json: Json<'a>,
    pub cluster: &'a Cluster,
    pub peer_reads: &'a PeerReads,
    pub now: Timestamp,
}

/// A write that an order may object to: it updates a member whose images change, or which is held. Under
/// `trigger: Template`, any change of the pod template is one.
pub(crate) struct Update<'a> {
    pub write: WorkloadWrite<'a>,
    pub old: WorkloadSummary,
    pub new: WorkloadSummary,
    /// Its places before the write and after it, sorted by order. It must have its turn in them all, or a new label
    /// would be a way round the order.
    pub(super) places: Vec<Membership<'a>>,
    /// `None` unless one of its orders has `trigger: Template`.
    pub(super) templates: Option<Templates>,
}

/// The checksums of an update's pod templates.
pub(super) struct Templates {
    /// The last one that was allowed to start. It is unknown for a hold that began under `trigger: Version`.
    pub started: Option<String>,
    old: String,
    new: String,
}

/// One place of a workload in an order.
pub(super) struct Membership<'a> {
    pub order: &'a Order,
    pub instance: InstanceKey,
    pub component: Box<str>,
    pub stage: usize,
}

/// One order's view of an update that asks for a version, or under `trigger: Template` a template, which has not been
/// allowed to start.
pub(crate) struct Move<'m> {
    pub order: &'m Order,
    /// The member as it is before the update.
    pub mover: Member<'m>,
    pub target: ImageVersion,
    pub turn: Turn,
    /// The workload's `rollguard.dev/override` names the target.
    pub overridden: bool,
    /// Its turn depends on another stage, as that of the first stage's upgrade does not.
    pub is_gated: bool,
}

impl<'a> WorkloadWrite<'a> {
    fn orders_around(self) -> impl Iterator<Item = &'a Order> {
        self.cluster.orders_in(self.namespace).map(Arc::as_ref).filter(move |_| self.cluster.can_order(self.kind))
    }

    /// The orders that the new object is a member of, with its place in each.
    pub fn orders(self) -> impl Iterator<Item = (&'a Order, Place<'a>)> {
        self.orders_around().filter_map(move |order| Some((order, order.place(|key| self.new.label(key))?)))
    }

    /// This write as an [`Update`], or `None` if no order could object to it.
    pub fn update(self) -> Option<Update<'a>> {
        let stored = self.old?;
        if !stored.metadata.annotations.has(names::HELD) {
            let is_member =
                |order: &&Order| [self.new, stored].iter().any(|it| order.place(|key| it.label(key)).is_some());
            let has_trigger = self.orders_around().filter(is_member).map(|it| it.trigger == Trigger::Template).max()?;
            let is_alike = match has_trigger {
                true => self.new_json.at(POD_TEMPLATE) == self.old_json.at(POD_TEMPLATE),
                false => Images::of(&stored.spec.template) == Images::of(&self.new.spec.template),
            };
            if is_alike {
                return None;
            }
        }
        let old = WorkloadSummary::of(self.kind, stored);
        let before = self.cluster.places(self.namespace, &old);
        let before = before.map(|(order, place)| (order.key.clone(), place)).collect::<Vec<_>>();
        let places = self.memberships(&before);
        let templates = places.iter().any(|place| place.order.trigger == Trigger::Template).then(|| {
            let before = own_template::checksum(stored, self.old_json);
            let started = old.hold.as_ref().map_or(Some(before.clone()), |hold| hold.template.clone());
            Templates { started, old: before, new: own_template::checksum(self.new, self.new_json) }
        });
        Some(Update { write: self, new: WorkloadSummary::of(self.kind, self.new), old, places, templates })
    }

    /// The places that the workload had `before`, with those that the new object's labels give it.
    pub(super) fn memberships(self, before: &[(OrderKey, Place<'_>)]) -> Vec<Membership<'a>> {
        let mut memberships = Vec::new();
        for order in self.orders_around() {
            let mut places: Vec<_> =
                before.iter().filter(|(key, _)| *key == order.key).map(|(_, place)| *place).collect();
            places.extend(order.place(|key| self.new.label(key)).filter(|place| !places.contains(place)));
            memberships.extend(places.into_iter().map(|Place { instance, component, stage }| Membership {
                order,
                instance: InstanceKey::new(&order.key, self.namespace, instance),
                component: component.into(),
                stage,
            }));
        }
        memberships
    }
}

impl Update<'_> {
    /// Whether any order covers the workload, before the write or after it.
    pub fn is_ordered(&self) -> bool {
        !self.places.is_empty()
    }

    /// Whether an order with that `whenEarly` does.
    pub fn is_under(&self, when_early: WhenEarly) -> bool {
        self.places.iter().any(|place| place.order.when_early == when_early)
    }

    /// Whether the sender left the images alone. The init container that rollguard injects is not their change.
    pub fn keeps_images(&self) -> bool {
        self.old.images == Images::of(&self.write.sent.spec.template)
    }

    /// Whether the sender asks for nothing new that an order looks at.
    pub fn keeps_target(&self) -> bool {
        self.keeps_images() && !self.changes_template()
    }

    /// Whether it changes the stored pod template, under an order with `trigger: Template`.
    pub fn changes_template(&self) -> bool {
        self.templates.as_ref().is_some_and(|templates| templates.new != templates.old)
    }

    /// Whether `order` sees something in the new template that has not been allowed to start.
    pub(super) fn moves_under(&self, order: &Order) -> bool {
        let is_new = |templates: &Templates| templates.started.as_ref().is_some_and(|it| *it != templates.new);
        self.leaves(self.old.started_images(), order)
            || (order.trigger == Trigger::Template && self.templates.as_ref().is_some_and(is_new))
    }

    /// Whether the new template has another version under `order` than these `images`.
    pub(super) fn leaves(&self, images: &Images, order: &Order) -> bool {
        order.template_version(&self.new.images).version != order.template_version(images).version
    }

    pub(super) fn view<'v>(&'v self, place: &Membership<'v>) -> InstanceView<'v> {
        let WorkloadWrite { cluster, peer_reads, now, .. } = self.write;
        InstanceView::around(cluster, place.order, place.instance.clone(), &self.old.key, peer_reads, now)
    }

    /// One move for each order that sees one. Of several places in one order, the one with the longest wait counts.
    pub fn moves(&self) -> impl Iterator<Item = Move<'_>> {
        let by_order = self.places.chunk_by(|a, b| a.order.key == b.order.key);
        by_order.filter(|places| self.moves_under(places[0].order)).filter_map(|places| {
            places.iter().map(|place| self.move_in(place)).min_by_key(|step| match step.turn {
                Turn::Wait(_) => (0, !step.is_gated),
                Turn::OpenAfterSettle => (1, !step.is_gated),
                Turn::Open | Turn::Return => (2, !step.is_gated),
            })
        })
    }

    fn move_in<'m>(&'m self, place: &Membership<'m>) -> Move<'m> {
        let (order, view) = (place.order, self.view(place));
        let (mover, target) = (view.member(&self.old), order.template_version(&self.new.images));
        Move {
            order,
            turn: view.turn(place.stage, &mover, &target),
            overridden: self.new.overrides(&target.version),
            is_gated: Course::of(&mover, &target.version).is_gated(place.stage, order.stages.len()),
            mover,
            target,
        }
    }

    /// Whether the write has the `rollguard.dev/turn` with which the mutating webhook lets its version start.
    pub fn is_stamped(&self) -> bool {
        let Some((stamp, old)) = self.write.new.metadata.annotations.get(names::TURN).zip(self.write.old) else {
            return false;
        };
        self.places
            .iter()
            .any(|place| turn_stamp(&place.order.template_version(&self.new.images).version, old) == stamp)
    }

    /// The new object's hold, if its brake is on and its record's `from` has the images that really were last allowed
    /// to start.
    pub fn honest_hold(&self) -> Option<&Hold> {
        self.new.hold.as_deref().filter(|hold| hold.from == *self.old.started_images())
    }

    /// The JSON pointer to the field that carries the new version: the version annotation, or a container's image.
    /// Where the images stay, it is the pod template.
    pub fn pointer(&self) -> String {
        let (template, before) = (&self.write.new.spec.template, self.old.started_images());
        if self.new.images == *before {
            return POD_TEMPLATE.into();
        }
        if self.new.images.version.is_some() && self.new.images.version != before.version {
            return template_annotation(names::VERSION);
        }
        let known: HashSet<_> = before.containers.iter().map(|container| &*container.image).collect();
        let index = template.spec.containers.iter().position(|container| !known.contains(container.image.as_str()));
        container_pointer(index.unwrap_or_else(|| template.default_container()), "image")
    }
}

impl Move<'_> {
    /// Whether it leaves the version alone, and is a move only under `trigger: Template`.
    pub fn restarts(&self) -> bool {
        self.target.version == self.mover.started.version
    }

    /// What would start, such as `2.0`.
    pub fn subject(&self) -> String {
        if self.restarts() { "the new pod template".into() } else { self.target.version.to_string() }
    }

    /// Why the order's path rules forbid this move. A first install that never ran may be corrected to any version.
    pub fn breaks_path(&self) -> Option<IllegalMove> {
        illegal_move(self.order, &self.mover.runs(), &self.target).filter(|_| !self.mover.never_started())
    }
}
