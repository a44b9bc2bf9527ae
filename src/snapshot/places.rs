//! Where a workload stands in its orders.
//!
//! Its labels give it at most one place in each order. A held workload also keeps the places that its hold records, so
//! that no change to its labels, or to an order's selector, lets it start out of turn.

use std::sync::Arc;

use super::Cluster;
use super::instance::Instance;
use super::namespace::Namespace;
use super::summary::WorkloadSummary;
use crate::api::order::{Order, OrderKey, Place};

impl WorkloadSummary {
    /// The place in `order` that its labels give it.
    pub fn labelled_place(&self, order: &Order) -> Option<Place<'_>> {
        order.place(|label| self.labels.get(label))
    }

    /// Its place in each instance of `order` that it belongs to.
    pub fn places_in(&self, order: &Order) -> Vec<Place<'_>> {
        let labelled = self.labelled_place(order);
        let mut places = Vec::from_iter(labelled);
        let Some(hold) = &self.hold else { return places };
        // Where there is a choice of stage, it takes the one whose turn comes later.
        let last = if self.holds_a_downgrade(order) { 0 } else { order.stages.len().saturating_sub(1) };
        for recorded in hold.places.iter().filter(|place| place.is_in(&order.key)) {
            let Some(stage) = order.stage_of(&recorded.component).or(labelled.is_none().then_some(last)) else {
                continue;
            };
            let place = Place { instance: &recorded.instance, component: &recorded.component, stage };
            match places.iter_mut().find(|other| other.instance == place.instance) {
                Some(other) if stage.abs_diff(last) < other.stage.abs_diff(last) => *other = place,
                Some(_) => {}
                None => places.push(place),
            }
        }
        places
    }

    pub fn place_in(&self, order: &Order, instance: &str) -> Option<Place<'_>> {
        self.places_in(order).into_iter().find(|place| place.instance == instance)
    }

    pub fn holds_a_downgrade(&self, order: &Order) -> bool {
        let [from, to] = [self.started_images(), &self.images].map(|images| order.template_version(images).version);
        from.is_above(&to)
    }
}

impl Instance {
    /// Whether it has members, but `order` selects none of them for the instance called `name`. Only their holds keep
    /// them in it, as after a typo in the order's selector. All that has left it then counts until those holds end.
    pub fn rests_on_holds(&self, order: &Order, name: &str, namespace: Option<&Namespace>) -> bool {
        let mut members = self.members.iter().filter_map(|key| Some(&namespace?.workload(key)?.summary.labels));
        !self.members.is_empty()
            && members.all(|labels| order.place(|label| labels.get(label)).is_none_or(|place| place.instance != name))
    }
}

impl Cluster {
    /// The places of `workload` in all the valid orders that apply in `namespace`.
    pub fn places<'c>(
        &'c self,
        namespace: &str,
        workload: &'c WorkloadSummary,
    ) -> impl Iterator<Item = (&'c Arc<Order>, Place<'c>)> {
        self.orders_in(namespace)
            .flat_map(|order| workload.places_in(order).into_iter().map(move |place| (order, place)))
    }

    /// An invalid order that holds `workload`. Nothing can tell when its turn comes, so the hold stays.
    ///
    /// A hold from rollguard 0.1.0 names no order. If no valid order covers it, it is put down to an invalid one.
    pub fn invalid_order_holding(&self, namespace: &str, workload: &WorkloadSummary) -> Option<&OrderKey> {
        let recorded = &workload.hold.as_ref()?.places;
        let is_unexplained = recorded.is_empty() && self.places(namespace, workload).next().is_none();
        let mut invalid = self.declared_for(namespace).filter(|(_, stored)| stored.order.is_err()).map(|(key, _)| key);
        invalid.find(|key| is_unexplained || recorded.iter().any(|place| place.is_in(key)))
    }
}
