use super::{overridden_despite, override_hint, release_command};
use crate::api::crd::WhenEarly;
use crate::order::hold::{self, Obstacle};
use crate::order::{Blocker, Move, Turn, Update};
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Validate,
    "upgrade-order",
    Check::Workload(Kinds::Rolling, check),
    include_str!("upgrade_order.md"),
)
// `upgrade-path` takes precedence because waiting would not make an illegal version legal. `upgrade-hold` does because,
// in warn mode, a version that it would have held must not also be reported as early.
.superseded_by(&[&super::upgrade_path::RULE, &super::upgrade_hold::RULE]);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let starts = |update: &Update<'_>| update.honest_hold().is_none() && !hold::may_end_early(update);
    let Some(update) = change.write().update().filter(starts) else { return Vec::new() };
    let early = update.moves().filter_map(|step| {
        let Turn::Wait(blocker) = &step.turn else { return None };
        Some(judge(&update, &step, blocker, change.namespace).under(&step.order.key))
    });
    early.collect()
}

fn judge(update: &Update<'_>, step: &Move<'_>, blocker: &Blocker, namespace: &str) -> Finding {
    let (pointer, order) = (update.pointer(), &step.order.key);
    if step.overridden {
        return overridden_despite(step, namespace, pointer, &blocker.situation);
    }
    let (from, to) = (&step.mover.started.version, &step.target.version);
    let early = format!("the version change from {from} to {to} is early under {order}: {}", blocker.situation);
    let wait = format!("`rollguard wait {} -n {namespace}`", order.name);
    let resend = match &blocker.way_out {
        Some(first) => format!("{first}, then send this again"),
        None => format!("wait for that ({wait}), then send this again"),
    };
    let deny = |message: String, way_out: &str| {
        Finding::deny(&pointer, message, format!("{way_out}; {}", override_hint(step, namespace)))
    };
    match (step.order.when_early, Obstacle::to(update, step)) {
        (WhenEarly::Warn, _) => {
            Finding::advise(&pointer, early, "it starts now anyway, since the order has whenEarly: Warn")
        }
        (WhenEarly::Deny, _) => deny(early, &resend),
        (WhenEarly::Hold, _) if update.old.hold.is_some() && !update.old.owned => {
            let release = release_command(&update.old.key, namespace);
            deny(
                format!("this write would end its hold, and {early}"),
                &format!("send it again, or end the hold with {release}"),
            )
        }
        (WhenEarly::Hold, Some(Obstacle::Unstoppable(why))) => {
            Finding::advise(&pointer, early, format!("{why}, so it starts now"))
        }
        (WhenEarly::Hold, Some(Obstacle::HalfRolled)) => deny(
            format!("it is half rolled and cannot be held, and {early}"),
            &format!(
                "send this again when that stage is complete, or when this workload has finished rolling ({wait})"
            ),
        ),
        (WhenEarly::Hold, None) => deny(format!("{early}; the mutating webhook did not hold it"), &resend),
    }
}
