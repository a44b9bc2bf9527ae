use crate::api::crd::OrderKind;
use crate::api::order::{Order, OrderKey};
use crate::api::unknown_fields::unknown_fields;
use crate::order::Fit;
use crate::rules::{Check, Finding, OrderChange, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Validate, "order-mismatch", Check::Order(check), include_str!("order_mismatch.md")).also_reported();

fn check(change: &OrderChange<'_>) -> Vec<Finding> {
    let (new, world) = (change.new, change.world);
    let manifest = new.metadata.last_applied();
    if change.deletes || change.old.is_some_and(|old| old.spec == new.spec && old.metadata.last_applied() == manifest) {
        return Vec::new();
    }
    let namespace = if change.kind == OrderKind::Namespaced { change.namespace } else { "" };
    let Ok(order) = Order::read(OrderKey::new(namespace, &new.metadata.name), new.spec.text()) else {
        return Vec::new();
    };
    let unknown = manifest.map(|manifest| unknown_fields(change.kind, manifest)).unwrap_or_default();
    let mismatches = Fit::among(&order, world.cluster, world.freshest()).mismatches(&unknown);
    mismatches.into_iter().map(|it| Finding::advise(it.pointer, it.message, it.way_out)).collect()
}
