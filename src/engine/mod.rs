//! The one engine behind the webhook, `check` and `audit`: it runs the rules that apply, under
//! their modes, and turns their findings into a verdict. Pure.

mod patch;
mod request;
mod verdict;

use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::policy::Policy;
use crate::rules::{self, Action, Check, Finding, Mode, RULES, Rule};
use crate::workload::WorkloadKey;
pub(crate) use request::{Objects, Request};
pub(crate) use verdict::{Outcome, Ruling, Verdict};

pub(crate) use crate::rules::{Phase, World};

pub(crate) fn decide(phase: Phase, request: &Request<'_>, policy: &Policy, world: World<'_>) -> Verdict {
    let meta = request.metadata();
    let mut verdict = Verdict::about(request.kind, meta.display_name());
    if is_exempt(request, policy) {
        return verdict;
    }
    let relaxed = policy
        .relaxed_by(world.cluster.namespace_label(&request.namespace, names::MODE), meta.annotations.get(names::SKIP));
    for rule in RULES.iter().copied().filter(|rule| rule.phase == phase) {
        let findings = run(rule, request, world, &|other| relaxed.mode(other));
        if !findings.is_empty() {
            verdict.add(rule, relaxed.mode(rule), findings);
        }
    }
    if !verdict.is_allowed() {
        verdict.drop_repairs();
    } else if phase == Phase::Mutate {
        let record = repair_record(request, &verdict);
        verdict.settle_patch(request.new_json, record);
    }
    if verdict.rulings.iter().any(|ruling| !ruling.is_silent()) {
        let rule = &rules::ANNOTATIONS;
        verdict.add(rule, relaxed.mode(rule), rules::mistyped_labels(world.cluster, &request.namespace));
    }
    verdict
}

/// The workloads in the request's namespace that are worth reading live before deciding.
pub(crate) fn peers(request: &Request<'_>, policy: &Policy, world: World<'_>) -> Vec<WorkloadKey> {
    match &request.objects {
        Objects::Workload(kind, new, old) if !is_exempt(request, policy) => request
            .change(*kind, new, old, world, &|_| Mode::Enforce)
            .write()
            .update()
            .map_or_else(Vec::new, |update| update.peers()),
        _ => Vec::new(),
    }
}

/// Nothing may stand between an object that is being deleted and the removal of its finalizers.
fn is_exempt(request: &Request<'_>, policy: &Policy) -> bool {
    let is_going = request.old_metadata().is_some_and(|old| old.deletion_timestamp.is_set());
    is_going || !request.kind.is_judged() || policy.exempts(&request.namespace, &request.sender)
}

fn run(rule: &Rule, request: &Request<'_>, world: World<'_>, mode_of: &dyn Fn(&Rule) -> Mode) -> Vec<Finding> {
    match (rule.check, &request.objects) {
        (Check::Service(check), Objects::Service(new, old)) => check(&request.change((), new, old, world, mode_of)),
        (Check::Workload(kinds, check), Objects::Workload(kind, new, old)) if kinds.include(*kind) => {
            check(&request.change(*kind, new, old, world, mode_of))
        }
        (Check::Order(check), Objects::Order(kind, new, old)) => {
            check(&request.change(*kind, new, old, world, mode_of))
        }
        _ => Vec::new(),
    }
}

/// The edit that keeps `rollguard.dev/repaired` true. A write that is not a whole manifest, such
/// as a scale or an annotation, says nothing about the manifest and leaves the list alone.
fn repair_record(request: &Request<'_>, verdict: &Verdict) -> Option<Edit> {
    let recurs = |ruling: &&Ruling| {
        ruling.outcome == Outcome::Repaired && matches!(ruling.finding.action, Action::Repair { recurring: true, .. })
    };
    let mut rules: Vec<_> = verdict.rulings.iter().filter(recurs).map(|ruling| ruling.rule.name).collect();
    rules.sort_unstable();
    rules.dedup();
    if !rules.is_empty() {
        return Some(Edit::set(annotation(names::REPAIRED), rules.join(",")));
    }
    let (new, old) = (request.metadata(), request.old_metadata()?);
    let listed = new.annotations.get(names::REPAIRED)?;
    (old.annotations.get(names::REPAIRED) == Some(listed) && new.reapplied_since(old))
        .then(|| Edit::remove(annotation(names::REPAIRED)))
}
