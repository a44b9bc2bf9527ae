use super::{overridden_despite, override_hint, release_command};
use crate::api::crd::WhenEarly;
use crate::api::hold::ReleaseRequest;
use crate::api::names;
use crate::kubernetes::meta::label;
use crate::order::hold::{self, Obstacle};
use crate::order::{Blocker, Move, Turn, Update};
use crate::rules::{Action, Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::Workload;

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
    let update = change.write().update().filter(|update| update.honest_hold().is_none());
    let early = update.map_or_else(Vec::new, |update| objections(&update, change.namespace));
    if early.iter().any(|finding| finding.action == Action::Deny) {
        return early;
    }
    early.into_iter().chain(dropped_label(change)).collect()
}

/// What the orders say against an update that starts its version.
fn objections(update: &Update<'_>, namespace: &str) -> Vec<Finding> {
    let request = hold::request(update.write);
    if request == Some(ReleaseRequest::Force) {
        return Vec::new();
    }
    let is_stamped = update.is_stamped();
    // An order that only warns has done so when the held version arrived, or when the order was changed.
    let is_release = update.old.hold.is_some() && update.keeps_target();
    // `upgrade-template` judges a change that leaves the version alone, unless that would end a hold.
    let judged = update.moves().filter(|step| !step.restarts() || update.old.hold.is_some());
    let undecided = judged.filter(|step| match step.order.when_early {
        WhenEarly::Warn => !is_release,
        WhenEarly::Hold | WhenEarly::Deny => !is_stamped,
    });
    let early = undecided.filter_map(|step| {
        let finding = match &step.turn {
            Turn::Wait(blocker) => judge(update, &step, blocker, namespace),
            Turn::OpenAfterSettle if request.is_none() => unsettled(update, &step, namespace)?,
            Turn::OpenAfterSettle | Turn::Open | Turn::Return => return None,
        };
        Some(finding.under(&step.order.key))
    });
    let invalid = hold::invalid_order(update).map(|order| {
        let message = format!("this write would end its hold, but {order} is invalid, so its turn is unknown");
        let release = release_command(&update.old.key, namespace);
        Finding::deny(update.pointer(), message, format!("correct the order, or end the hold with {release}"))
            .under(order)
    });
    early.chain(invalid).collect()
}

/// Denies a version that the mutating webhook would have held for the order's `settle`, had it seen the write.
fn unsettled(update: &Update<'_>, step: &Move<'_>, namespace: &str) -> Option<Finding> {
    let needs_hold =
        step.order.when_early == WhenEarly::Hold && !step.overridden && Obstacle::to(update, step).is_none();
    needs_hold.then(|| {
        let message = format!(
            "under {}, {} must be held in case this upgrade also changes another stage; the mutating webhook did not hold it",
            step.order.key, step.subject()
        );
        Finding::deny(update.pointer(), message, format!("send this again; {}", override_hint(step, namespace)))
    })
}

/// Denies a write that takes the member label off a member. The next write would not reach this webhook.
fn dropped_label(change: &WorkloadChange<'_>) -> Option<Finding> {
    let is_labelled = |workload: &Workload<'_>| workload.metadata.labels.get(names::ORDERED) == Some("true");
    change.old.filter(|old| is_labelled(old) && !is_labelled(change.new))?;
    let (order, _) = change.write().orders().find(|(order, _)| order.when_early != WhenEarly::Warn)?;
    let message = format!(
        "this write drops the label {} from a member of {}, and the mutating webhook did not put it back",
        names::ORDERED,
        order.key
    );
    let pointer = label(names::ORDERED);
    Some(Finding::deny(pointer, message, "send this again, or add the label to the manifest"))
}

pub(super) fn judge(update: &Update<'_>, step: &Move<'_>, blocker: &Blocker, namespace: &str) -> Finding {
    let (pointer, order) = (update.pointer(), &step.order.key);
    if step.overridden {
        return overridden_despite(step, namespace, pointer, &blocker.situation);
    }
    let (from, to) = (&step.mover.started.version, &step.target.version);
    let change = if step.restarts() { step.subject() } else { format!("the version change from {from} to {to}") };
    let early = format!("{change} is early under {order}: {}", blocker.situation);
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
        (WhenEarly::Hold, Some(Obstacle::UnknownStrategy(name))) => deny(
            format!("it cannot be held in the write that changes its strategy to {name}, and {early}"),
            &format!("change the strategy first, without the version, or {resend}"),
        ),
        (WhenEarly::Hold, Some(Obstacle::InvalidStrategy)) => deny(
            format!("it cannot be held with a rollingUpdate that looks invalid, and {early}"),
            &format!("correct the strategy, or {resend}"),
        ),
        (WhenEarly::Hold, None) => deny(format!("{early}; the mutating webhook did not hold it"), &resend),
    }
}
