use crate::api::crd::{OrderKind, WhenEarly};
use crate::api::order::{Order, OrderKey};
use crate::rules::{Check, Control, Finding, OrderChange, Pass, Rule};
use crate::snapshot::{Cluster, WorkloadSummary};
use crate::text::listed;

pub(crate) static RULE: Rule =
    Rule::new(Pass::Validate, "order-release", Check::Order(check), include_str!("order_release.md"))
        .controlled(Control::Under(&super::upgrade_order::RULE));

fn check(change: &OrderChange<'_>) -> Vec<Finding> {
    let cluster = change.world.cluster;
    let scope = if change.kind == OrderKind::Namespaced { change.namespace } else { "" };
    let key = OrderKey::new(scope, &change.new.metadata.name);
    let (after, pointer) = match (change.deletes, change.old) {
        (true, _) => (None, ""),
        (false, Some(old)) if old.spec != change.new.spec => match Order::read(key.clone(), change.new.spec.text()) {
            Ok(order) if order.when_early == WhenEarly::Warn => (None, "/spec/whenEarly"),
            Ok(order) => (Some(order), "/spec/namespaceSelector"),
            Err(_) => return Vec::new(),
        },
        (false, _) => return Vec::new(),
    };
    let lets_go = |name: &str| {
        let label = |key: &str| cluster.namespace_label(name, key);
        (scope.is_empty() || name == scope) && after.as_ref().is_none_or(|order| !order.covers_namespace(name, label))
    };
    let mut released = Vec::new();
    for (namespace, contents) in cluster.namespaces().filter(|(name, _)| lets_go(name)) {
        let held = contents.workloads().map(|tracked| &tracked.summary).filter(|workload| workload.hold.is_some());
        let freed = held.filter(|workload| is_held_only_by(cluster, &key, namespace, workload));
        released.extend(freed.map(|workload| match change.kind {
            OrderKind::Namespaced => workload.key.to_string(),
            OrderKind::ClusterWide => format!("{} in {namespace}", workload.key),
        }));
    }
    released.sort_unstable();
    let way_out = "they start together, out of order; to have them wait, let an upgrade finish before this change";
    let finding = || Finding::advise(pointer, format!("this ends the hold of {}", listed(&released)), way_out);
    (!released.is_empty()).then(finding).into_iter().collect()
}

fn is_held_only_by(cluster: &Cluster, key: &OrderKey, namespace: &str, workload: &WorkloadSummary) -> bool {
    let binding = cluster.places(namespace, workload).filter(|(order, _)| order.when_early != WhenEarly::Warn);
    let mut holders = binding.map(|(order, _)| &order.key).chain(cluster.invalid_order_holding(namespace, workload));
    holders.next() == Some(key) && holders.all(|holder| holder == key)
}
