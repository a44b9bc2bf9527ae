//! If only the leader is Ready, a rolling update deadlocks: the new pod waits for the lock, and the old pod keeps the
//! lock until the new one is Ready. The *deadlock guard* breaks that by setting `maxUnavailable` to 100%.

use super::election::{hint, proof, standby_cure};
use super::rollout::{DEFAULT_SHARE, MAX_UNAVAILABLE, limits, share, unavailable};
use super::side::{Hazard, Side, due};
use crate::api::names;
use crate::api::readiness::as_text;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::rules::{Check, Finding, InAudit, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::pointers::container_pointer;
use crate::workload::{DEPLOYMENT, Workload};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Deadlock,
    "leader-deadlock",
    Check::Workload(Kinds::Only(DEPLOYMENT), check),
    include_str!("leader_deadlock.md"),
)
.audited_as(InAudit::Hazard)
.relied_on(reliance);

const MAX_SURGE: &str = "/spec/strategy/rollingUpdate/maxSurge";
const ALL: &str = "100%";

/// Sets the guard if there is proof that only the leader is Ready and the user has left the strategy at its defaults. A
/// strategy that the user chose, or that Terraform manages, gets a warning instead. The guard is removed when it no
/// longer applies.
fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let (meta, spec) = (&change.new.metadata, &change.new.spec);
    let is_recorded = |workload: &Workload<'_>| workload.metadata.annotations.has(names::DEADLOCK_GUARD);
    let was_guarded = is_recorded(change.new) || change.old.is_some_and(is_recorded);
    let evidence = Side::new_of(change).gated_by();
    let hazards = || due(change, |side| hazard(side.written).filter(|_| !side.is_wrapped()).into_iter().collect());
    if evidence.is_none() && !was_guarded {
        return hazards();
    }

    let (max_unavailable, max_surge) = limits(spec);
    let is_unchosen = spec.strategy.is_rolling() && meta.controller().is_none() && !meta.states(MAX_UNAVAILABLE);
    let is_ours = is_unchosen && was_guarded && max_unavailable == share(ALL);
    let is_default = is_unchosen
        && [max_unavailable, max_surge] == [DEFAULT_SHARE; 2].map(share)
        && !meta.states(MAX_SURGE)
        && !change.is_managed_by_terraform();
    let record = annotation(names::DEADLOCK_GUARD);

    let Some(evidence) = evidence.filter(|_| is_ours || is_default) else {
        let edits = [Edit::remove(&record)]
            .into_iter()
            .chain(is_ours.then(|| Edit::set(MAX_UNAVAILABLE, DEFAULT_SHARE)))
            .collect();
        let withdrawn =
            was_guarded.then(|| Finding::silent_repair(MAX_UNAVAILABLE, "removed the deadlock guard", edits));
        return withdrawn.into_iter().chain(hazards()).collect();
    };
    let edits = vec![Edit::set(MAX_UNAVAILABLE, ALL), Edit::set(record, "maxUnavailable")];
    let message = format!("set maxUnavailable to {ALL}, since readiness waits for leadership ({evidence})");
    let cost = match spec.replicas() {
        ..=1 => "a rollout now stops the old pod first, even for a bad image",
        _ => "a rollout now stops every old pod first, even for a bad image, and standbys stay unready",
    };
    vec![match was_guarded {
        true => Finding::silent_repair(MAX_UNAVAILABLE, message, edits),
        false => Finding::repair(
            MAX_UNAVAILABLE,
            message,
            format!(
                "{cost}; to avoid that, {}; to turn this off, set the pod annotation {}=false",
                standby_cure(evidence),
                names::LEADER_GATED
            ),
            edits,
        ),
    }]
}

/// Warns of a rollout that will or may deadlock. The old leader is the only Ready pod, so a rollout ends only if
/// `maxUnavailable` lets every old pod go.
fn hazard(workload: &Workload<'_>) -> Option<Hazard> {
    let (spec, template) = (&workload.spec, &workload.spec.template);
    let if_stuck = |hazard: Hazard| (unavailable(spec) < spec.replicas().into()).then_some(hazard);
    let finding = match proof(template) {
        Some(evidence) => {
            let limit = as_text(&limits(spec).0);
            let message = format!(
                "rollouts will deadlock: readiness waits for leadership ({evidence}) and maxUnavailable is {limit}"
            );
            let cure = format!("set maxUnavailable to {ALL}, or {}", standby_cure(evidence));
            Some(Hazard::certain(Finding::advise(MAX_UNAVAILABLE, message, cure)))
        }
        None if template.annotation(names::LEADER_GATED).is_some() => None,
        None => template.spec.containers.iter().enumerate().find_map(|(index, container)| {
            let hint = hint(container)?;
            let message =
                format!("rollouts may deadlock if the readiness of {} waits for leadership: {hint}", container.name);
            let way_out =
                format!("say whether it does with the pod annotation {}: \"true\" or \"false\"", names::LEADER_GATED);
            Some(Hazard::possible(Finding::hint(container_pointer(index, "readinessProbe"), message, way_out)))
        }),
    };
    finding.and_then(if_stuck)
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    let Objects::Workload(_, workload, _) = objects else { return None };
    workload.metadata.annotations.has(names::DEADLOCK_GUARD).then(|| Reliance {
        message: "its rollouts finish only because rollguard sets maxUnavailable",
        way_out: "put maxUnavailable: 100% in the manifest".into(),
    })
}
