use super::moves::orders;
use crate::kubernetes::image::Images;
use crate::order::illegal_move;
use crate::rules::{Change, Check, Control, Finding, Rule, WORKLOADS};
use crate::snapshot::InstanceKey;
use crate::workload::Workload;

/// The validating webhook is not registered for creates, which it could never deny.
pub(crate) const RULE: Rule =
    Rule::mutating("upgrade-recreate", Check::Workload(WORKLOADS, check), include_str!("upgrade_recreate.md"))
        .controlled(Control::Under("upgrade-path"));

fn check(change: &Change<'_, Workload<'_>>) -> Vec<Finding> {
    if change.old.is_some() {
        return Vec::new();
    }
    let template = &change.new.spec.template;
    let findings = orders(change).filter_map(|(order, place)| {
        let instance =
            change.world.cluster.instance(&InstanceKey::new(&order.key, change.namespace, place.instance))?;
        let before = &instance.last_completed(&change.key(), place.component)?.image.version;
        let illegal = illegal_move(order, &[before], &order.template_version(&Images::of(template)))?;
        let pointer = format!("/spec/template/spec/containers/{}/image", template.default_container());
        let message = format!("it ran {before} before it was deleted, and under {}, {}", order.key, illegal.problem);
        Some(Finding::advise(pointer, message, format!("if its data was kept, {}", illegal.way_out)))
    });
    findings.collect()
}
