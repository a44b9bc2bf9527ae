use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "replicas-reset",
    Check::Workload(Kinds::Rolling, check),
    include_str!("replicas_reset.md"),
);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let falls = |live: &i32| *live > 1 && change.new.spec.replicas() == 1;
    let Some(live) = change.old.map(|old| old.spec.replicas()).filter(falls) else { return Vec::new() };
    let autoscaler = change.neighbours().and_then(|namespace| namespace.autoscaler_of(&change.key()));
    let Some(autoscaler) = autoscaler.filter(|_| !change.new.metadata.states("/spec/replicas")) else {
        return Vec::new();
    };
    let message = format!(
        "spec.replicas falls from {live} to the default of 1 while HorizontalPodAutoscaler/{autoscaler} scales it"
    );
    vec![Finding::advise(
        "/spec/replicas",
        message,
        "to keep the count, upgrade without --force, or use `kubectl apply`",
    )]
}
