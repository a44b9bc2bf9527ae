//! The state of upgrades as metrics. Only the leader exports them.

use prometheus::{IntGauge, IntGaugeVec, Registry};

use super::effects::{GaugeUpdate, PHASES};
use crate::api::order::InstanceKey;
use crate::metrics::{gauges, registered};
use crate::order::Diagnosis;

pub(super) struct Metrics {
    leader: IntGauge,
    instances: IntGaugeVec,
    held: IntGaugeVec,
    stalled: IntGaugeVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        // Prometheus uses the labels `namespace` and `instance` for the scrape target, so these names differ.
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

    pub fn update(&self, update: GaugeUpdate) {
        let gauge = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let phases = PHASES.map(|phase| format!("{phase:?}"));
        match update {
            GaugeUpdate::Counts { order, instances, held } => {
                for (phase, count) in phases.iter().zip(instances) {
                    self.instances.with_label_values(&[&*order.namespace, &order.name, phase]).set(gauge(count));
                }
                self.held.with_label_values(&[&*order.namespace, &order.name]).set(gauge(held));
            }
            // An order that was deleted before its first status has no series, so an error here means nothing.
            GaugeUpdate::OrderGone(order) => {
                for phase in &phases {
                    let _ = self.instances.remove_label_values(&[&*order.namespace, &order.name, phase]);
                }
                let _ = self.held.remove_label_values(&[&*order.namespace, &order.name]);
            }
            GaugeUpdate::Stall { instance, before, after } => {
                let [before, after] = [before, after].map(|cause| Some(stall_labels(&instance, &cause?)));
                if let Some(after) = &after {
                    self.stalled.with_label_values(after).set(1);
                }
                if let Some(before) = before.filter(|before| Some(before) != after.as_ref()) {
                    let _ = self.stalled.remove_label_values(&before);
                }
            }
        }
    }
}

fn stall_labels(instance: &InstanceKey, cause: &Diagnosis) -> [String; 7] {
    let InstanceKey { order, namespace, name } = instance;
    let [a, b, c, d] = [&order.namespace, &order.name, namespace, name].map(ToString::to_string);
    let partition = cause.partition.map(|partition| partition.to_string()).unwrap_or_default();
    [a, b, c, d, format!("{:?}", cause.reason), cause.workload.to_string(), partition]
}
