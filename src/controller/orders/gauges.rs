//! The state of upgrades as metrics. Only the leader exports them.

use prometheus::{IntGauge, IntGaugeVec, Registry};

use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::{InstanceStatus, Phase, State};
use crate::metrics::{gauges, registered};
use crate::order::Plan;

const PHASES: [(Phase, &str); 3] =
    [(Phase::Stalled, "Stalled"), (Phase::Progressing, "Progressing"), (Phase::Complete, "Complete")];

pub(super) struct Metrics {
    leader: IntGauge,
    instances: IntGaugeVec,
    held: IntGaugeVec,
    stalled: IntGaugeVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        // Prometheus claims the labels `namespace` and `instance` for the target.
        let stall =
            ["order_namespace", "order", "instance_namespace", "instance_name", "reason", "workload", "partition"];
        Ok(Self {
            leader: registered(
                registry,
                IntGauge::new("rollguard_leader", "1 on the replica that runs the controller.")?,
            )?,
            instances: gauges(
                registry,
                "rollguard_order_instances",
                "An order's instances, by phase.",
                &["order_namespace", "order", "phase"],
            )?,
            held: gauges(
                registry,
                "rollguard_held_workloads",
                "An order's members that are held.",
                &["order_namespace", "order"],
            )?,
            stalled: gauges(
                registry,
                "rollguard_upgrade_stalled",
                "1 for each stalled instance, with the cause.",
                &stall,
            )?,
        })
    }

    pub fn reset(&self, leads: bool) {
        self.leader.set(leads.into());
        [&self.instances, &self.held, &self.stalled].into_iter().for_each(IntGaugeVec::reset);
    }

    pub fn count_order<'s>(&self, order: &OrderKey, instances: impl Iterator<Item = &'s InstanceStatus> + Clone) {
        let gauge = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        for (phase, name) in PHASES {
            let count = instances.clone().filter(|instance| instance.phase == phase).count();
            self.instances.with_label_values(&[&*order.namespace, &order.name, name]).set(gauge(count));
        }
        let held = instances.flat_map(InstanceStatus::members).filter(|member| member.state == State::Held).count();
        self.held.with_label_values(&[&*order.namespace, &order.name]).set(gauge(held));
    }

    pub fn forget_order(&self, order: &OrderKey) {
        // An order that was deleted before its first status has no series.
        for (_, name) in PHASES {
            let _ = self.instances.remove_label_values(&[&*order.namespace, &order.name, name]);
        }
        let _ = self.held.remove_label_values(&[&*order.namespace, &order.name]);
    }

    pub fn replace_stall(&self, key: &InstanceKey, before: Option<&Plan>, after: Option<&Plan>) {
        let labels = |plan: Option<&Plan>| {
            let cause = plan.filter(|plan| plan.status.phase == Phase::Stalled)?.trouble.as_ref()?;
            let [a, b, c, d] =
                [&key.order.namespace, &key.order.name, &key.namespace, &key.name].map(ToString::to_string);
            let partition = cause.partition.map(|partition| partition.to_string()).unwrap_or_default();
            Some([a, b, c, d, format!("{:?}", cause.reason), cause.workload.to_string(), partition])
        };
        let (before, after) = (labels(before), labels(after));
        if let Some(after) = &after {
            self.stalled.with_label_values(after).set(1);
        }
        if let Some(before) = before.filter(|before| Some(before) != after.as_ref()) {
            let _ = self.stalled.remove_label_values(&before);
        }
    }
}
