use std::collections::{BTreeMap, BTreeSet};

use crate::api::crd::{OrderKind, Trigger, WhenEarly};
use crate::api::order::{InstanceKey, Order, OrderKey};
use crate::rules::{Check, Control, Finding, OrderChange, Pass, Rule};
use crate::snapshot::{Cluster, Instance, WorkloadSummary};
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
    let in_scope = |name: &str| scope.is_empty() || name == scope;
    let lets_go = |name: &str| {
        let label = |key: &str| cluster.namespace_label(name, key);
        in_scope(name) && after.as_ref().is_none_or(|order| !order.covers_namespace(name, label))
    };
    let before = cluster.order(&key).and_then(|stored| stored.order.as_ref().ok());
    let drops_trigger = before.is_some_and(|before| before.trigger == Trigger::Template)
        && after.as_ref().is_some_and(|after| after.trigger == Trigger::Version);
    let only_restarts = |workload: &WorkloadSummary| {
        let version = |images| after.as_ref().map(|order| order.template_version(images).version);
        version(workload.started_images()) == version(&workload.images)
    };
    let pointer = if drops_trigger { "/spec/trigger" } else { pointer };
    let mut released = Vec::new();
    for (namespace, contents) in
        cluster.namespaces().filter(|(name, _)| (drops_trigger && in_scope(name)) || lets_go(name))
    {
        let held = contents.workloads().map(|tracked| &tracked.summary).filter(|workload| workload.hold.is_some());
        let freed = held.filter(|workload| {
            (lets_go(namespace) || only_restarts(workload)) && is_held_only_by(cluster, &key, namespace, workload)
        });
        released.extend(freed.map(|workload| match change.kind {
            OrderKind::Namespaced => workload.key.to_string(),
            OrderKind::ClusterWide => format!("{} in {namespace}", workload.key),
        }));
    }
    released.sort_unstable();
    let way_out = "they start together, out of order; to have them wait, let an upgrade finish before this change";
    let finding = || Finding::advise(pointer, format!("this ends the hold of {}", listed(&released)), way_out);
    let loosened = before.zip(after.as_ref()).and_then(|(before, after)| loosened(cluster, before, after));
    (!released.is_empty()).then(finding).into_iter().chain(loosened).collect()
}

/// Warns of held members that would no longer follow a member that they follow under the stored order.
fn loosened(cluster: &Cluster, before: &Order, after: &Order) -> Option<Finding> {
    let instances = cluster.instances_of(&after.key).filter(|(key, _)| {
        after.covers_namespace(&key.namespace, |label| cluster.namespace_label(&key.namespace, label))
    });
    let lost: Vec<_> =
        instances.flat_map(|(key, instance)| lost_waits(cluster, before, after, key, instance)).collect();
    let way_out =
        "a held member may then start out of order; to have it wait, undo this until the upgrade has finished";
    (!lost.is_empty()).then(|| Finding::advise("/spec", format!("after this, {}", listed(&lost)), way_out))
}

fn lost_waits(
    cluster: &Cluster,
    before: &Order,
    after: &Order,
    key: &InstanceKey,
    instance: &Instance,
) -> BTreeSet<String> {
    let members = || instance.members.iter().filter_map(|member| cluster.workload(&key.namespace, member));
    let stages = |member: &WorkloadSummary| {
        let stage_in = |order| member.place_in(order, &key.name).map(|place| place.stage);
        Some((stage_in(before)?, stage_in(after)))
    };
    let rests_on_holds = instance.rests_on_holds(after, &key.name, cluster.namespace(&key.namespace));
    // One member stands for all that move between the same two stages, which keeps this linear.
    let peers: BTreeMap<_, _> = members()
        .filter_map(|peer| Some((stages(peer)?, &peer.key)))
        .filter(|((_, is), peer)| is.is_some() || !rests_on_holds || peer.kind.runs_once())
        .collect();
    let lost = members().filter(|member| member.hold.is_some()).filter_map(|held| {
        let (was, is) = stages(held)?;
        let descends = held.holds_a_downgrade(before);
        let follows = |own: usize, other: usize| if descends { own < other } else { own > other };
        let (_, peer) = peers.iter().find(|((peer_was, peer_is), _)| {
            follows(was, *peer_was) && !is.zip(*peer_is).is_some_and(|(is, peer_is)| follows(is, peer_is))
        })?;
        Some(match after.key.kind() {
            OrderKind::Namespaced => format!("{} no longer follows {peer}", held.key),
            OrderKind::ClusterWide => format!("{} in {} no longer follows {peer}", held.key, key.namespace),
        })
    });
    lost.collect()
}

fn is_held_only_by(cluster: &Cluster, key: &OrderKey, namespace: &str, workload: &WorkloadSummary) -> bool {
    let binding = cluster.places(namespace, workload).filter(|(order, _)| order.when_early != WhenEarly::Warn);
    let mut holders = binding.map(|(order, _)| &order.key).chain(cluster.invalid_order_holding(namespace, workload));
    holders.next() == Some(key) && holders.all(|holder| holder == key)
}
