use crate::rules::shell::object;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "replicas-reset",
    Check::Workload(Kinds::Replicated, check),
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
    let workload = object(change.kind.name(), &change.new.metadata.name, change.namespace);
    // A replace resets the count every time, and a patch only when the manifest stops stating it.
    let cause =
        if change.new.metadata.is_sent_whole() { "; it falls at every replace, such as Helm's --force" } else { "" };
    let way_out = format!("run `kubectl scale {workload} --replicas={live}` to get it back{cause}");
    vec![Finding::advise("/spec/replicas", message, way_out)]
}
