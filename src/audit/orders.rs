//! What the orders say of their instances, judged afresh: no controller need have run.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;

use crate::api::names;
use crate::api::order::Order;
use crate::api::status::{Phase, Reason};
use crate::kubernetes::version::Version;
use crate::order::{Diagnosis, Fit, InstanceView};
use crate::policy::Policy;
use crate::report::{Finding, Level, Subject};
use crate::rules::ORDER_SPEC;
use crate::rules::reports::{MISSED_UPGRADE, OUT_OF_ORDER, STALLED_UPGRADE};
use crate::snapshot::{Cluster, StoredOrder};
use crate::text::listed;

/// `sees_all` says that `cluster` has every namespace.
pub(super) fn findings(cluster: &Cluster, policy: &Policy, sees_all: bool, now: Timestamp) -> Vec<Finding<'static>> {
    let of_orders = cluster.orders().flat_map(|(key, stored)| match &stored.order {
        Ok(order) => {
            let mut findings = of_order(cluster, order, stored, policy, now);
            let mismatches = Fit::of_stored(cluster, stored, sees_all);
            let told = mismatches.iter().map(|mismatch| Finding::of_mismatch(key, mismatch));
            findings.extend(told.filter(|finding| !finding.is_waived(policy, cluster, stored.skip.as_deref())));
            findings
        }
        Err(faults) => {
            let subject = Subject::new(key.kind(), &key.namespace, &key.name);
            let message = format!("it orders nothing: {}", listed(faults.iter().map(|fault| fault.message())));
            vec![Finding::new(&ORDER_SPEC, Level::Hazard, &subject, &message, "correct the order")]
        }
    });
    let is_judged = |finding: &Finding<'_>| {
        let namespace = &finding.subject.namespace;
        let label = cluster.namespace_label(namespace, names::MODE);
        !policy.exempts_namespace(namespace)
            && !finding.rule.is_some_and(|rule| policy.turns_off(rule, namespace, label))
    };
    of_orders.filter(is_judged).collect()
}

fn of_order(
    cluster: &Cluster,
    order: &Order,
    stored: &StoredOrder,
    policy: &Policy,
    now: Timestamp,
) -> Vec<Finding<'static>> {
    let mut findings = Vec::new();
    let mut settled = Vec::new();
    for (key, _) in cluster.instances_of(&order.key).filter(|(key, _)| !policy.exempts_namespace(&key.namespace)) {
        let mut view = InstanceView::of(cluster, order, key.clone(), now);
        let plan = view.plan(stored.status.instance(key));
        let way_out = format!("`rollguard status {} -n {}` shows every stage", order.key.name, key.namespace);
        let mut report = |rule, trouble: Diagnosis| {
            let subject = Subject::new(trouble.workload.kind, &key.namespace, &trouble.workload.name);
            let problem = trouble.message.strip_prefix(&trouble.workload.to_string()).unwrap_or(&trouble.message);
            let message = format!("under {}, it{problem}", order.key);
            findings.push(Finding::new(rule, Level::Hazard, &subject, &message, &way_out));
        };
        view.out_of_order().for_each(|trouble| report(&OUT_OF_ORDER, trouble));
        // These two reasons are reported by `out-of-order` and `stuck-partition` instead.
        if let Some(stall) =
            plan.trouble.filter(|trouble| !matches!(trouble.reason, Reason::OutOfOrder | Reason::Partition))
        {
            report(&STALLED_UPGRADE, stall);
        }
        if plan.status.phase == Phase::Complete {
            settled.push(view);
        }
    }
    findings.extend(left_behind(order, &settled));
    findings
}

/// Reports the members of finished instances that run an older version of their image than another such member does.
fn left_behind(order: &Order, settled: &[InstanceView<'_>]) -> Vec<Finding<'static>> {
    let members = || settled.iter().flat_map(|view| view.members().map(move |(_, member)| (view, member)));
    let mut newest = HashMap::<&str, &Version>::new();
    for (_, member) in members() {
        let known = newest.entry(&member.target.repository).or_insert(&member.target.version);
        if member.target.version.is_above(known) {
            *known = &member.target.version;
        }
    }
    let behind = members().filter_map(|(view, member)| {
        let (own, key) = (&member.target.version, &member.workload.key);
        let newest = newest.get(&*member.target.repository).filter(|newest| newest.is_above(own))?;
        let message = format!("it runs {own}, while others under {} have reached {newest}", order.key);
        let subject = Subject::new(key.kind, &view.key.namespace, &key.name);
        Some(Finding::new(&MISSED_UPGRADE, Level::Behind, &subject, &message, "upgrade it, unless it is meant to stay"))
    });
    behind.collect()
}
