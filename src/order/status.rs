//! An order's status, put together from its instances' and kept within a fixed size.

use std::cmp::Reverse;
use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::Mismatch;
use crate::api::crd::OrderKind;
use crate::api::limits::{
    LISTED_BYTES, LISTED_INSTANCES, LISTED_MEMBERS, MESSAGE_LENGTH, REMEMBERED, REMEMBERED_BYTES,
};
use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::{InstanceStatus, OrderStatus, Phase, Reason, Remembered, StageStatus};
use crate::snapshot::{Cluster, Instance, KEEP_DEPARTED, LastCompleted, StoredOrder, WorkloadSummary};
use crate::text::{listed, printable, shortened};
use crate::workload::WorkloadKind;

pub(crate) const NO_MEMBERS: &str = "no workload has both the selector's labels and a listed value of componentLabel";

/// How many of a stage's components, and of a member's other versions, are listed when its instance is too large.
const FEW: usize = 8;

/// The status of the order `key`, from the statuses of those of its `instances` that have members.
pub(crate) fn order_status<'s>(
    cluster: &Cluster,
    key: &OrderKey,
    stored: &StoredOrder,
    instances: impl Iterator<Item = &'s InstanceStatus>,
    mismatches: &[Mismatch],
    now: Timestamp,
) -> OrderStatus {
    let mut instances: Vec<_> = instances.collect();
    instances.sort_by_key(|instance| (instance.phase, instance.reason == Reason::Complete));
    let count = |phase| instances.iter().filter(|instance| instance.phase == phase).count();
    let describe = |phase| {
        let instance = instances.iter().find(|instance| instance.phase == phase)?;
        let name = match (key.kind(), instance.name.as_str()) {
            (OrderKind::ClusterWide, name) => format!("{}/{name}: ", instance.namespace),
            (OrderKind::Namespaced, "") => String::new(),
            (OrderKind::Namespaced, name) => format!("{name}: "),
        };
        let message = match (count(phase), instance.reason) {
            (1, _) => format!("{name}{}", instance.message),
            (all, Reason::Complete) => format!("all {all} instances are complete"),
            (all, _) => format!("{name}{} (one of {all} instances)", instance.message),
        };
        Some((format!("{:?}", instance.reason), message))
    };
    let invalid = stored
        .order
        .as_ref()
        .err()
        .map(|faults| ("InvalidOrder".into(), listed(faults.iter().map(|fault| fault.message()))));
    let (stalled, progressing, complete) =
        (invalid.or(describe(Phase::Stalled)), describe(Phase::Progressing), describe(Phase::Complete));
    let unmatched = || ("NoMembers".into(), NO_MEMBERS.into());
    let headline = stalled.clone().or(progressing.clone()).or(complete).unwrap_or_else(unmatched);

    let condition = |name: &str, holds: bool, cause: Option<(String, String)>| {
        let status = if holds { "True" } else { "False" };
        let (reason, message) = cause.unwrap_or_else(|| (headline.0.clone(), String::new()));
        let unchanged = stored.status.condition(name).filter(|before| before.status == status);
        Condition {
            type_: name.into(),
            status: status.into(),
            reason,
            message: printable(&shortened(&message, MESSAGE_LENGTH)).into_owned(),
            observed_generation: stored.generation,
            last_transition_time: unchanged.map_or(Time(now), |before| before.last_transition_time.clone()),
        }
    };
    let conditions = [
        condition("Ready", stalled.is_none() && progressing.is_none(), Some(headline.clone())),
        condition("Reconciling", progressing.is_some(), progressing),
        condition("Stalled", stalled.is_some(), stalled),
    ];
    let suspended = stored.is_suspended().then(|| {
        let message = format!("no member starts a new version until {}", key.resume_command());
        condition("Suspended", true, Some(("Suspended".into(), message)))
    });
    let mismatch = mismatches.first().map(|first| {
        let messages: Vec<_> = mismatches.iter().map(|mismatch| &*mismatch.message).collect();
        condition("Mismatch", true, Some((format!("{:?}", first.reason), messages.join(". "))))
    });
    OrderStatus {
        observed_generation: stored.generation,
        conditions: conditions.into_iter().chain(suspended).chain(mismatch).collect(),
        instance_count: u32::try_from(instances.len()).ok(),
        instances: bounded(&instances),
        remembered: bounded_versions(
            cluster,
            key,
            match &stored.order {
                Ok(_) => {
                    remembered(cluster, key).into_iter().chain(of_unknown_kinds(cluster, key, stored, now)).collect()
                }
                Err(_) => stored.status.remembered.clone(),
            },
        ),
    }
}

/// The length of `value` as an entry of a JSON list, with its comma.
fn bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len()) + 1
}

/// The instances to list. Where they have too many bytes, the largest are cut, so a small one loses nothing to them.
fn bounded(instances: &[&InstanceStatus]) -> Vec<InstanceStatus> {
    let mut members = LISTED_MEMBERS;
    let mut listed: Vec<_> = instances.iter().take(LISTED_INSTANCES).map(|all| excerpt(all, &mut members)).collect();
    let mut by_size: Vec<_> = listed.iter_mut().map(|instance| (bytes(instance), instance)).collect();
    by_size.sort_by_key(|(size, _)| *size);
    let mut room = LISTED_BYTES;
    for (left, (size, instance)) in (1..=by_size.len()).rev().zip(by_size) {
        let share = room / left;
        if size > share {
            cut(instance, share);
        }
        room -= size.min(share);
    }
    listed
}

/// A copy of `instance` with short messages, and with as many members as there is `room` for.
fn excerpt(instance: &InstanceStatus, room: &mut usize) -> InstanceStatus {
    let short = |text: &String| shortened(text, MESSAGE_LENGTH).into_owned();
    let stages = instance.stages.iter().map(|stage| {
        let members: Vec<_> = stage.members.iter().take(*room).cloned().collect();
        *room -= members.len();
        let waiting_for = stage.waiting_for.as_ref().map(short);
        StageStatus { components: stage.components.clone(), state: stage.state, waiting_for, members }
    });
    InstanceStatus {
        name: instance.name.clone(),
        namespace: instance.namespace.clone(),
        message: short(&instance.message),
        last_progress_time: instance.last_progress_time.clone(),
        last_change_time: instance.last_change_time.clone(),
        stages: stages.collect(),
        ..*instance
    }
}

/// Cuts an instance down to `room` bytes. It keeps the stages that fit, first to last, and then the members that do.
fn cut(instance: &mut InstanceStatus, room: usize) {
    const MEMBERS_KEY: usize = r#","members":[]"#.len();
    let mut stages = std::mem::take(&mut instance.stages);
    let members: Vec<_> = stages.iter_mut().map(|stage| std::mem::take(&mut stage.members)).collect();
    let mut room = room.saturating_sub(bytes(instance));
    let mut fits = |size: usize| room.checked_sub(size).map(|left| room = left).is_some();
    stages.iter_mut().for_each(|stage| stage.components = stage.components.iter().take(FEW).cloned().collect());
    instance.stages = stages.into_iter().take_while(|stage| fits(bytes(stage) + MEMBERS_KEY)).collect();
    for (stage, mut members) in instance.stages.iter_mut().zip(members) {
        members.iter_mut().for_each(|member| member.running.truncate(FEW));
        members.retain(|member| fits(bytes(member)));
        stage.members = members;
    }
}

/// The remembered versions that fit. Past a limit, those of instances without members are left out first. Then the
/// namespace that takes the most room loses its oldest.
fn bounded_versions(cluster: &Cluster, order: &OrderKey, mut all: Vec<Remembered>) -> Vec<Remembered> {
    if all.len() <= REMEMBERED && bytes(&all) <= REMEMBERED_BYTES {
        return all;
    }
    all.sort_by_key(|entry| Reverse(entry.time.0));
    let mut taken = HashMap::<_, usize>::new();
    let ranked = all.iter().map(|entry| {
        let (is_gone, size) = (!has_members(cluster, order, entry), bytes(entry));
        let so_far = taken.entry((is_gone, &entry.namespace)).or_default();
        *so_far += size;
        ((is_gone, *so_far), size, entry)
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|(rank, ..)| *rank);
    let mut room = REMEMBERED_BYTES;
    let fitting = ranked.into_iter().filter(|(_, size, _)| room.checked_sub(*size).map(|left| room = left).is_some());
    fitting.take(REMEMBERED).map(|(.., entry)| entry.clone()).collect()
}

fn has_members(cluster: &Cluster, order: &OrderKey, entry: &Remembered) -> bool {
    let instance = cluster.instance(&InstanceKey::new(order, &entry.namespace, &entry.instance));
    instance.is_some_and(|instance| !instance.members.is_empty())
}

/// The completed versions to store in the status, because a restart could not read them from the cluster. They are each
/// component's last Job success, and the versions of members that are incomplete or gone.
fn remembered(cluster: &Cluster, order: &OrderKey) -> Vec<Remembered> {
    let is_evident = move |key: &InstanceKey, instance: &Instance, last_completed: &LastCompleted| {
        let workload = cluster.workload(&key.namespace, &last_completed.workload);
        instance.has_member(&last_completed.workload) && workload.is_some_and(WorkloadSummary::has_run_its_template)
    };
    let all = cluster.instances_of(order).flat_map(|(key, instance)| {
        instance.completions.iter().map(move |last_completed| (key, instance, last_completed))
    });
    all.filter(move |(key, instance, last_completed)| !is_evident(key, instance, last_completed))
        .map(|(key, _, last_completed)| last_completed.stored(key))
        .collect()
}

/// The entries that a later rollguard release remembered for kinds that this one does not know. They are written back
/// while their instance lasts, so that rolling rollguard back and forward again loses nothing.
fn of_unknown_kinds(
    cluster: &Cluster,
    order: &OrderKey,
    stored: &StoredOrder,
    now: Timestamp,
) -> impl Iterator<Item = Remembered> {
    let lasts = move |entry: &&Remembered| {
        has_members(cluster, order, entry) || now.duration_since(entry.time.0) < KEEP_DEPARTED
    };
    stored.status.remembered.iter().filter(|entry| WorkloadKind::named(&entry.kind).is_none()).filter(lasts).cloned()
}
