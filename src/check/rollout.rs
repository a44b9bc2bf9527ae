//! The order in which the members of each instance would roll in this upgrade.

use std::collections::BTreeMap;

use crate::api::crd::Trigger;
use crate::api::order::InstanceKey;
use crate::report::{ObjectResult, Rollout, Step};
use crate::snapshot::{Cluster, WorkloadSummary};

#[derive(Default)]
pub(super) struct Rollouts(BTreeMap<InstanceKey, Moves>);

#[derive(Default)]
struct Moves {
    steps: Vec<Step>,
    any_up: bool,
    any_down: bool,
}

impl Rollouts {
    /// Notes the workload's change under each of its orders. Call this before `workload` is applied to `cluster`, which
    /// supplies the version that it comes from.
    pub fn note(
        &mut self,
        cluster: &Cluster,
        namespace: &str,
        workload: &WorkloadSummary,
        result: ObjectResult,
        has_new_template: impl Fn() -> bool,
    ) {
        let before = cluster.namespace(namespace).and_then(|namespace| namespace.workload(&workload.key));
        for order in cluster.orders_in(namespace) {
            let Some(place) = workload.labelled_place(order) else { continue };
            let from = before.map(|before| order.template_version(before.summary.started_images()).version);
            let to = order.template_version(&workload.images).version;
            let restarts = || order.trigger == Trigger::Template && (workload.hold.is_some() || has_new_template());
            if from.as_ref() == Some(&to) && !restarts() {
                continue;
            }
            let moves = self.0.entry(InstanceKey::new(&order.key, namespace, place.instance)).or_default();
            moves.any_up |= from.as_ref().is_some_and(|from| to.is_above(from));
            moves.any_down |= from.as_ref().is_some_and(|from| from.is_above(&to));
            moves.steps.push(Step {
                stage: place.stage + 1,
                kind: workload.key.kind,
                name: workload.key.name.to_string(),
                from: from.map(|version| version.to_string()),
                to: to.to_string(),
                verdict: result,
            });
        }
    }

    /// Creating is never ordered, so a first install has no rollout to show.
    pub fn finish(self) -> Vec<Rollout> {
        let is_upgrade = |step: &Step| step.from.is_some() && !step.kind.runs_once();
        let upgrades = self.0.into_iter().filter(|(_, moves)| moves.steps.iter().any(is_upgrade));
        let rollouts = upgrades.map(|(key, Moves { mut steps, any_up, any_down })| {
            let downgrade = any_down && !any_up;
            steps.sort_by(|a, b| if downgrade { b.stage.cmp(&a.stage) } else { a.stage.cmp(&b.stage) });
            Rollout {
                order_kind: key.order.kind().into(),
                order: key.order.name.into(),
                namespace: key.namespace.into(),
                instance: key.name.into(),
                downgrade,
                steps,
            }
        });
        rollouts.collect()
    }
}
