//! What the sender is told of a remedy: what will happen, and whether pods restart.

use super::admission::Plan;
use crate::api::remedy::Remedy;
use crate::kubernetes::selector;
use crate::rules::probes::as_written::replaces_pods;
use crate::rules::shell::word;
use crate::text::listed;
use crate::workload::{DEPLOYMENT, Progress};

impl Plan<'_, '_> {
    /// Whether the running pods are not the requested ones.
    pub fn restarts_pods(&self) -> bool {
        let changes_claims = !self.volumes.gained.is_empty() || !self.volumes.lost.is_empty();
        let (old, new) = (&self.old.spec.strategy, &self.change.new.spec.strategy);
        let Progress { updated, total, .. } = self.change.kind.progress(self.old);
        let resumes = old.is_on_delete() && new.is_rolling() && updated < total;
        changes_claims || resumes || self.changes("serviceName") || replaces_pods(self.change)
    }
}

/// The field that the finding is about, its message and its way out.
pub(super) fn describe(plan: &Plan<'_, '_>, remedy: Remedy) -> (&'static str, String, String) {
    let follow = format!("follow it with `rollguard status -n {}`", word(plan.change.namespace));
    let field = plan.change.kind.fixed_fields().iter().find(|field| plan.changes(field)).unwrap_or(&"template");
    match remedy {
        Remedy::GrowVolumes => {
            let sizes = listed(plan.volumes.grown.iter().map(|(claim, size)| format!("{claim:?} to {size}")));
            let message = format!(
                "scheduled the growth of {sizes}: rollguard grows the PVCs, and re-creates the StatefulSet around its running pods"
            );
            ("volumeClaimTemplates", message, format!("{}; {follow}", pods(plan)))
        }
        Remedy::RecreateJobs => {
            let has_ended = plan.change.kind.progress(plan.old).end.is_some();
            let when = if has_ended { "now" } else { "once it has ended" };
            let message = format!(
                "scheduled its replacement, since a Job's spec.{field} cannot change: rollguard deletes it {when}, and runs the new one"
            );
            (field, message, format!("a client that waits for Jobs may take the old one's result; {follow}"))
        }
        Remedy::RecreateWorkloads | Remedy::ReplaceStuckPods => {
            let message = format!("scheduled its re-creation with {}", changes(plan).join(", "));
            let costs = [Some(pods(plan).into())].into_iter().chain(costs(plan)).chain([Some(follow)]);
            (field, message, Vec::from_iter(costs.flatten()).join("; "))
        }
    }
}

fn changes(plan: &Plan<'_, '_>) -> Vec<String> {
    let (new, old) = (&plan.change.new.spec, &plan.old.spec);
    let terms = |selector| format!("{{{}}}", listed(selector::terms(selector)));
    let live = old.selector.or_default();
    let claims = |verb, names: &[String]| {
        (!names.is_empty())
            .then(|| format!("the claim {} {verb}", listed(names.iter().map(|name| format!("{name:?}")))))
    };
    let all = [
        plan.changes("selector")
            .then(|| format!("spec.selector {} in place of {}", terms(&plan.selector), terms(&live))),
        (new.service_name != old.service_name).then(|| {
            format!(
                "spec.serviceName {} in place of {}",
                new.service_name,
                old.service_name.non_empty().unwrap_or("none")
            )
        }),
        (new.pod_management_policy() != old.pod_management_policy())
            .then(|| format!("spec.podManagementPolicy {}", new.pod_management_policy())),
        claims("added", &plan.volumes.gained),
        claims("removed", &plan.volumes.lost),
    ];
    all.into_iter().flatten().collect()
}

fn pods(plan: &Plan<'_, '_>) -> &'static str {
    let strategy = &plan.change.new.spec.strategy;
    match plan.restarts_pods() {
        false => "no pod restarts",
        true if strategy.is_on_delete() => "under OnDelete, each pod changes only when you delete it",
        true if !plan.volumes.gained.is_empty() => "its pods restart one at a time, lowest first",
        true => "its pods restart, as its strategy says",
    }
}

fn costs(plan: &Plan<'_, '_>) -> [Option<String>; 3] {
    let (name, running) = (&plan.old.metadata.name, &plan.old.spec.template.metadata.labels);
    let is_cut_off = plan.change.kind == DEPLOYMENT && !selector::matches(&plan.selector, |key| running.get(key));
    let lost = listed(plan.volumes.lost.iter().map(|claim| format!("{claim}-{name}-*")));
    [
        is_cut_off.then(|| "a Service that selects the new labels has no endpoints until a new pod is Ready".into()),
        (!plan.volumes.gained.is_empty()).then(|| "a new volume starts empty".into()),
        (!lost.is_empty()).then(|| format!("the PVCs {lost} stay, but no pod will mount them")),
    ]
}
