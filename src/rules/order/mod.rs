//! The rules that apply an order to its members. `crate::order` makes the decisions, and these rules turn them into
//! [`Finding`]s.
//!
//! In the mutating phase, `upgrade-hold` begins a hold, `upgrade-release` keeps or ends it, `order-label` and
//! `clients-wait` label members, `upgrade-orphans` and `upgrade-recreate` judge a member that is created again, and
//! `upgrade-template` an early change that leaves the version alone. In the validating phase, `upgrade-order` judges an
//! early version, `upgrade-path` an illegal one, and `order-spec`, `order-mismatch` and `order-release` a change to the
//! order itself.

pub(super) mod clients_wait;
pub(super) mod order_label;
pub(super) mod order_mismatch;
pub(super) mod order_release;
pub(super) mod order_spec;
pub(super) mod upgrade_hold;
pub(super) mod upgrade_order;
pub(super) mod upgrade_orphans;
pub(super) mod upgrade_path;
pub(super) mod upgrade_recreate;
pub(super) mod upgrade_release;
pub(super) mod upgrade_template;

use super::finding::Finding;
use super::shell::{object, word};
use crate::api::names;
use crate::api::order::OrderKey;
use crate::order::Move;
use crate::rules::WorkloadChange;
use crate::snapshot::StoredOrder;
use crate::workload::WorkloadKey;

const ESCAPES_HELM: &str = "`helm --wait` skips a paused Deployment, so it returns early unless this upgrade also \
    changes a member that is not paused";

/// The last resort that a denial offers.
fn override_hint(step: &Move<'_>, namespace: &str) -> String {
    let annotation = format!("{}={}", names::OVERRIDE, step.target.version);
    format!(
        "to admit it anyway, first run {}",
        annotate(step, namespace, &format!("{} --overwrite", word(&annotation)))
    )
}

fn annotate(step: &Move<'_>, namespace: &str, arguments: &str) -> String {
    let workload = &step.mover.workload.key;
    format!("`kubectl annotate {} {arguments}`", object(workload.kind.name(), &workload.name, namespace))
}

/// The warning for a move that passes only because of its override.
fn overridden_despite(step: &Move<'_>, namespace: &str, pointer: String, objection: &str) -> Finding {
    let message = format!("{} admits {} against {}: {objection}", names::OVERRIDE, step.subject(), step.order.key);
    let remove = annotate(step, namespace, &format!("{}-", names::OVERRIDE));
    Finding::advise(pointer, message, format!("remove it afterwards with {remove}"))
}

/// What to do about a hold.
fn follow_hint(change: &WorkloadChange<'_>, order: &OrderKey) -> String {
    let is_suspended = change.world.cluster.order(order).is_some_and(StoredOrder::is_suspended);
    let escapes_helm = change.write().update().is_some_and(|update| update.may_escape_helm());
    let parts = [
        is_suspended.then(|| format!("{} lets it go on", order.resume_command())),
        escapes_helm.then(|| ESCAPES_HELM.into()),
        Some(format!("follow it with `rollguard wait {} -n {}`", order.name, change.namespace)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

fn release_command(workload: &WorkloadKey, namespace: &str) -> String {
    format!("`rollguard release {} -n {namespace}`", workload.to_string().to_lowercase())
}
