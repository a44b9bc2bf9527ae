//! Compares each order with the workloads as the release leaves them. The engine cannot, since it meets an order first.

use std::collections::BTreeMap;

use super::subject;
use crate::api::order::{InstanceKey, Order, OrderKey};
use crate::api::unknown_fields::unknown_fields;
use crate::json::Json;
use crate::manifests::Manifest;
use crate::order::{Fit, Mismatch};
use crate::policy::Policy;
use crate::report::{Finding, Level, Subject};
use crate::rules::ORDER_MISMATCH;
use crate::snapshot::{Cluster, Kind};

/// The mismatches that concern these manifests. Each is located in the order if that is among them.
pub(super) fn find<'a>(
    cluster: &Cluster,
    policy: &Policy,
    old: &[Manifest<'a>],
    new: &[Manifest<'a>],
) -> Vec<Finding<'a>> {
    let [old, new]: [BTreeMap<_, _>; 2] =
        [old, new].map(|side| side.iter().filter_map(|it| Some((subject(it)?, it))).collect());
    let mut findings = Vec::new();
    for (key, stored) in cluster.orders() {
        let Ok(order) = &stored.order else { continue };
        if policy.exempts_namespace(&key.namespace)
            || policy.waives(&ORDER_MISMATCH, cluster, &key.namespace, stored.skip.as_deref())
        {
            continue;
        }
        let own = Subject::new(key.kind(), &key.namespace, &key.name);
        let manifest = new.get(&own).or(old.get(&own));
        let sends_members = cluster.instances_of(key).any(|(InstanceKey { namespace, .. }, instance)| {
            instance.members.iter().any(|it| new.contains_key(&Subject::new(it.kind, namespace, &it.name)))
        });
        let concerns_release = |mismatch: &Mismatch| {
            let workload = mismatch.workload.as_ref().map(|(namespace, it)| Subject::new(it.kind, namespace, &it.name));
            match workload {
                Some(workload) if new.contains_key(&workload) => true,
                // The upgrade may be about to prune a workload that it does not send.
                Some(workload) if mismatch.is_unlisted_workload() => {
                    new.contains_key(&own) && !old.contains_key(&workload) && !sends_members
                }
                // A release does not answer for what is only absent from an order that it does not bring.
                _ => manifest.is_some() || (sends_members && mismatch.is_certain()),
            }
        };
        let mismatches = Fit::new(order, cluster).mismatches(&stored.unknown_fields);
        let told = mismatches.iter().filter(|it| concerns_release(it)).map(|it| Finding::of_mismatch(key, it));
        let misplaced = manifest.and_then(|_| misplaced(cluster, order, &own, new.keys()));
        for finding in told.chain(misplaced) {
            findings.push(Finding { location: manifest.and_then(|manifest| finding.locate_in(manifest)), ..finding });
        }
    }
    // An unknown field is the likely cause of an invalid order, which the snapshot does not get.
    for (own, manifest) in &new {
        let (Kind::Order(kind), key) = (own.kind, OrderKey::new(&own.namespace, &own.name)) else { continue };
        if Order::read(key.clone(), Json::new(manifest.json()).at("/spec").unwrap_or_default()).is_err() {
            for field in unknown_fields(kind, manifest.json()) {
                let finding = Finding::of_mismatch(&key, &Mismatch::of_unknown_field(&field));
                findings.push(Finding { location: finding.locate_in(manifest), ..finding });
            }
        }
    }
    findings
}

/// The finding for an UpgradeOrder that has no members, but would have some in another namespace.
fn misplaced<'s>(
    cluster: &Cluster,
    order: &Order,
    own: &Subject,
    mut sent: impl Iterator<Item = &'s Subject>,
) -> Option<Finding<'static>> {
    if own.namespace.is_empty() || cluster.instances_of(&order.key).next().is_some() {
        return None;
    }
    let elsewhere = sent.find(|it| {
        let workload = it.workload().and_then(|key| cluster.workload(&it.namespace, &key));
        workload.is_some_and(|workload| {
            workload.labelled_place(order).is_some() && cluster.places(&it.namespace, workload).next().is_none()
        })
    })?;
    let message = format!("it is in the namespace {}, and its members are in {}", own.namespace, elsewhere.namespace);
    let finding = Finding::new(&ORDER_MISMATCH, Level::Warned, own, &message, "put it in its members' namespace");
    Some(finding.at("/metadata/namespace"))
}
