use super::release_command;
use crate::api::{names, upgrading};
use crate::json::Edit;
use crate::kubernetes::meta::{annotation, label};
use crate::rules::{Check, Control, Finding, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::{Workload, WorkloadKey};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Order, "clients-wait", Check::Workload(Kinds::Rolling, check), include_str!("clients_wait.md"))
        .controlled(Control::Under(&super::upgrade_order::RULE))
        .relied_on(reliance);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    [label_upkeep(change), copied_record(change)].into_iter().flatten().collect()
}

/// Adds the label to a change, and keeps it through a replace. A patch can take it off, as the controller's does.
fn label_upkeep(change: &WorkloadChange<'_>) -> Option<Finding> {
    let [has, had] = [Some(change.new), change.old].map(|it| it.is_some_and(|it| upgrading::is_labelled(&it.metadata)));
    let pointer = || label(names::UPGRADING);
    let set = || vec![Edit::set(pointer(), "true")];
    if had && !has && change.new.metadata.is_sent_whole() {
        return Some(Finding::cleanup(pointer(), "kept its clients waiting", set()));
    }
    let is_wanted = || change.write().update().is_some_and(|update| update.makes_clients_wait());
    match (has, had) {
        (false, _) if is_wanted() => Some(Finding::silent_repair(pointer(), "made its clients wait", set())),
        (true, false) if !is_wanted() => {
            let message = format!("dropped a copy of {}", names::UPGRADING);
            Some(Finding::cleanup(pointer(), message, vec![Edit::remove(pointer())]))
        }
        _ => None,
    }
}

/// An export has the record, and so does the ReplicaSet that `kubectl rollout undo` copies from. It would pass for the
/// controller's word once the generation has reached it.
fn copied_record(change: &WorkloadChange<'_>) -> Option<Finding> {
    let sent = change.new.metadata.annotations.get(names::OBSERVED_GENERATION)?;
    let stored = change.old.and_then(|old| old.metadata.annotations.get(names::OBSERVED_GENERATION));
    let pointer = annotation(names::OBSERVED_GENERATION);
    let message = format!("dropped a copy of {}", names::OBSERVED_GENERATION);
    (stored != Some(sent)).then(|| Finding::cleanup(&pointer, message, vec![Edit::remove(&pointer)]))
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    let Objects::Workload(kind, Workload { metadata, .. }, _) = objects else { return None };
    upgrading::is_labelled(metadata).then(|| Reliance {
        message: "its status is held back, so that clients wait until its upgrade is complete",
        way_out: format!(
            "wait, or end that with {}",
            release_command(&WorkloadKey::new(*kind, &metadata.name), &metadata.namespace)
        ),
    })
}
