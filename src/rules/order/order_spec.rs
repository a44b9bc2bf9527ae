use crate::api::crd::OrderKind;
use crate::api::order::{Order, OrderKey};
use crate::rules::{Check, Finding, OrderChange, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Validate, "order-spec", Check::Order(check), include_str!("order_spec.md"));

fn check(change: &OrderChange<'_>) -> Vec<Finding> {
    // A bad order that is stored already can still be labelled, lose its finalizers and be deleted.
    if change.deletes || change.old.is_some_and(|old| old.spec == change.new.spec) {
        return Vec::new();
    }
    let namespace = if change.kind == OrderKind::Namespaced { change.namespace } else { "" };
    let faults = Order::read(OrderKey::new(namespace, &change.new.metadata.name), change.new.spec.text()).err();
    faults.into_iter().flatten().map(|fault| Finding::deny(&fault.pointer, fault.message(), fault.way_out)).collect()
}
