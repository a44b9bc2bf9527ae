//! An order's status, put together from its instances' and kept within a fixed size.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::api::crd::OrderKind;
use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::{InstanceStatus, OrderStatus, Phase, Reason, Remembered};
use crate::snapshot::{Cluster, Instance, KEEP_DEPARTED, LastCompleted, StoredOrder};
use crate::text::{listed, printable, shortened};
use crate::workload::WorkloadKind;

pub(crate) const NO_MEMBERS: &str = "no workload has both the selector's labels and a listed value of componentLabel";

// Together these keep a status under half of etcd's limit for one object.
const LISTED_INSTANCES: usize = 50;
const LISTED_MEMBERS: usize = 1000;
const REMEMBERED: usize = 1500;

/// The status of the order `key`, from the statuses of those of its `instances` that have members.
pub(crate) fn order_status<'s>(
    cluster: &Cluster,
    key: &OrderKey,
    stored: &StoredOrder,
    instances: impl Iterator<Item = &'s InstanceStatus>,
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
    let headline = stalled.clone().or(progressing.clone()).or(complete.clone()).unwrap_or_else(unmatched);

    let condition = |name: &str, holds: bool, cause: Option<(String, String)>| {
        let status = if holds { "True" } else { "False" };
        let (reason, message) = cause.unwrap_or_else(|| (headline.0.clone(), String::new()));
        let unchanged = stored.status.condition(name).filter(|before| before.status == status);
        Condition {
            type_: name.into(),
            status: status.into(),
            reason,
            message: printable(&shortened(&message, 1000)).into_owned(),
            observed_generation: stored.generation,
            last_transition_time: unchanged.map_or(Time(now), |before| before.last_transition_time.clone()),
        }
    };
    OrderStatus {
        observed_generation: stored.generation,
        conditions: vec![
            condition(
                "Ready",
                stalled.is_none() && progressing.is_none() && complete.is_some(),
                Some(headline.clone()),
            ),
            condition("Reconciling", progressing.is_some(), progressing),
            condition("Stalled", stalled.is_some(), stalled),
        ],
        instance_count: u32::try_from(instances.len()).ok(),
        instances: bounded(&instances),
        remembered: match &stored.order {
            Ok(_) => remembered(cluster, key)
                .into_iter()
                .chain(of_unknown_kinds(cluster, key, stored, now))
                .take(REMEMBERED)
                .collect(),
            Err(_) => stored.status.remembered.clone(),
        },
    }
}

fn bounded(instances: &[&InstanceStatus]) -> Vec<InstanceStatus> {
    let mut room = LISTED_MEMBERS;
    let mut listed: Vec<InstanceStatus> = instances.iter().copied().take(LISTED_INSTANCES).cloned().collect();
    for stage in listed.iter_mut().flat_map(|instance| &mut instance.stages) {
        stage.members.truncate(room);
        room -= stage.members.len();
    }
    listed
}

/// The completed versions to store in the status, because a restart could not read them from the cluster. They are each
/// component's last Job success, and the versions of members that are incomplete or gone. Past the limit, those of
/// instances without members are left out first, and then the oldest.
fn remembered(cluster: &Cluster, order: &OrderKey) -> Vec<Remembered> {
    let is_evident = |key: &InstanceKey, instance: &Instance, last_completed: &LastCompleted| {
        let workload =
            cluster.namespace(&key.namespace).and_then(|namespace| namespace.workload(&last_completed.workload));
        instance.members.contains(&last_completed.workload)
            && workload.is_some_and(|tracked| tracked.summary.has_run_its_template())
    };
    let all = cluster.instances_of(order).flat_map(|(key, instance)| {
        instance.completions.iter().map(move |last_completed| (key, instance, last_completed))
    });
    let mut kept: Vec<_> =
        all.filter(|(key, instance, last_completed)| !is_evident(key, instance, last_completed)).collect();
    if kept.len() > REMEMBERED {
        kept.sort_by_key(|(_, instance, last_completed)| {
            std::cmp::Reverse((!instance.members.is_empty(), last_completed.time))
        });
        kept.truncate(REMEMBERED);
    }
    kept.into_iter().map(|(key, _, last_completed)| last_completed.stored(key)).collect()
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
        let instance = cluster.instance(&InstanceKey::new(order, &entry.namespace, &entry.instance));
        instance.is_some_and(|instance| !instance.members.is_empty())
            || now.duration_since(entry.time.0) < KEEP_DEPARTED
    };
    stored.status.remembered.iter().filter(|entry| WorkloadKind::named(&entry.kind).is_none()).filter(lasts).cloned()
}
