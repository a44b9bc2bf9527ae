use super::{follow_hint, release_command};
use crate::api::kept_selector::KeptSelector;
use crate::api::names;
use crate::json::pointer_to_key;
use crate::order::hold::{self, Transition};
use crate::order::{Turn, Update};
use crate::rules::{Check, Control, Finding, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::pointers::template_pointer;
use crate::workload::{Workload, WorkloadKey};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Order, "upgrade-hold", Check::Workload(Kinds::Rolling, check), include_str!("upgrade_hold.md"))
        .controlled(Control::Under(&super::upgrade_order::RULE))
        // A version that is denied anyway must not come with a warning that it is held.
        .superseded_by(&[&super::upgrade_path::RULE])
        .shown_in_rollout()
        .relied_on(reliance);

/// Begins a hold. From then on `upgrade-release` looks after it.
fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    change.write().update().map_or_else(Vec::new, |update| holds(change, &update))
}

/// The findings that hold `update`, for each order that would.
pub(super) fn holds(change: &WorkloadChange<'_>, update: &Update<'_>) -> Vec<Finding> {
    hold::begin(update).iter().flat_map(|transition| describe(change, transition)).collect()
}

fn describe(change: &WorkloadChange<'_>, transition: &Transition) -> Vec<Finding> {
    let Transition::Begin(holding) = transition else { return Vec::new() };
    let cause = match &holding.turn {
        Turn::Wait(blocker) => blocker.situation.clone(),
        _ => format!("waiting {:#} in case this upgrade also changes another stage", holding.settle),
    };
    let message = format!("held {} until its turn: {cause}", holding.subject);
    let held =
        Finding::hold(&holding.pointer, message, follow_hint(change, &holding.order), transition.edits(change.write()));
    [held].into_iter().chain(starved_service(change)).map(|finding| finding.under(&holding.order)).collect()
}

/// Warns if a Service selects a pod label that only the held template has, such as `version: "2.0"`. Services are not
/// held, so that Service selects none of this workload's pods until the hold ends.
fn starved_service(change: &WorkloadChange<'_>) -> Option<Finding> {
    let running = &change.old?.spec.template.metadata.labels;
    let services = change.neighbours()?.services_selecting(&change.new.spec.template.metadata.labels);
    let kept = KeptSelector::of(change.new).filter(|_| change.world.cluster.may_label_pods());
    let will_get =
        |key: &str| !running.has(key) && kept.iter().flat_map(KeptSelector::labels).any(|(own, _)| own == key);
    let mut terms = services.flat_map(|(_, service)| service.selector.iter());
    let (key, value) = terms.find(|(key, value)| running.get(key) != Some(value) && !will_get(key))?;
    let message = format!("a Service selects {key}={value}, which its pods will lack until the hold ends");
    let way_out = format!(
        "to start it now, out of order, run {}; or take that label out of the Service's selector",
        release_command(&change.key(), change.namespace)
    );
    Some(Finding::advise(pointer_to_key(&template_pointer("metadata/labels"), key), message, way_out))
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    let Objects::Workload(kind, Workload { metadata, .. }, _) = objects else { return None };
    metadata.annotations.has(names::HELD).then(|| Reliance {
        message: "it is held until rollguard releases it",
        way_out: format!(
            "wait, or end the hold with {}",
            release_command(&WorkloadKey::new(*kind, &metadata.name), &metadata.namespace)
        ),
    })
}
