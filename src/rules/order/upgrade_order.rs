use super::holding::{Obstacle, can_hold, obstacle};
use super::moves::{Move, Update, orders};
use super::upgrade_hold;
use crate::api::crd::WhenEarly;
use crate::api::hold::ReleaseRequest;
use crate::order::{Blocker, Turn};
use crate::rules::{Check, Finding, Kinds, Mode, Rule, WorkloadChange};

pub(crate) const RULE: Rule =
    Rule::validating("upgrade-order", Check::Workload(Kinds::Rolling, check), include_str!("upgrade_order.md"));

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(update) = Update::of(change).filter(|update| update.honest_hold().is_none()) else { return Vec::new() };
    let same_target = update.old.hold.is_some() && update.old.images == update.new.images;
    let is_released = match change.old.and_then(|old| ReleaseRequest::of(change.new, old)) {
        Some(ReleaseRequest::Force) => same_target,
        _ => same_target && orders(change).all(|(order, _)| order.when_early != WhenEarly::Hold),
    };
    if is_released {
        return Vec::new();
    }
    let legal = update.moves().filter(|step| {
        step.overridden || step.order.when_early == WhenEarly::Warn || same_target || !update.is_off_path(step)
    });
    let early = legal.filter_map(|step| match &step.turn {
        Turn::Wait(_) if would_have_held(change, &update, &step) => None,
        Turn::Wait(blocker) => Some(judge(&update, &step, blocker, change.namespace)),
        _ => None,
    });
    early.collect()
}

/// In a trial nothing is held, which must not read as a denial to come.
fn would_have_held(change: &WorkloadChange<'_>, update: &Update<'_, '_>, step: &Move<'_>) -> bool {
    [&RULE, &upgrade_hold::RULE].map(change.mode_of) == [Mode::Warn; 2] && can_hold(update, step)
}

fn judge(update: &Update<'_, '_>, step: &Move<'_>, blocker: &Blocker, namespace: &str) -> Finding {
    let (pointer, order) = (update.pointer(), &step.order.key);
    if step.overridden {
        return step.overridden_despite(pointer, &blocker.situation);
    }
    let early = format!("the version change {} is early under {order}: {}", step.versions(), blocker.situation);
    let wait = format!("`rollguard wait {} -n {namespace}`", order.name);
    let resend = match &blocker.remedy {
        Some(remedy) => format!("{remedy}, then send this again"),
        None => format!("wait for that ({wait}), then send this again"),
    };
    let deny = |message: String, way_out: &str| {
        Finding::deny(&pointer, message, format!("{way_out}; {}", step.override_hint()))
    };
    match (step.order.when_early, obstacle(update, step)) {
        (WhenEarly::Warn, _) => Finding::advise(&pointer, early, "it starts now all the same"),
        (WhenEarly::Deny, _) => deny(early, &resend),
        (WhenEarly::Hold, _) if update.old.hold.is_some() && !update.old.owned => {
            let release = format!("`rollguard release {} -n {namespace}`", update.old.key.to_string().to_lowercase());
            deny(
                format!("this write would end its hold, and {early}"),
                &format!("send it again, or end the hold with {release}"),
            )
        }
        (WhenEarly::Hold, Some(Obstacle::Unstoppable(why))) => {
            Finding::advise(&pointer, early, format!("{why}, so it is not kept back"))
        }
        (WhenEarly::Hold, Some(Obstacle::HalfRolled)) => deny(
            format!("it is half rolled and cannot be held, and {early}"),
            &format!("send this again when that stage is complete, or its own rollout is ({wait})"),
        ),
        (WhenEarly::Hold, None) => deny(format!("{early}; the mutating webhook did not hold it"), &resend),
    }
}
