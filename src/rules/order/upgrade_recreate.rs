use crate::api::images::Images;
use crate::api::order::InstanceKey;
use crate::order::illegal_move;
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::pointers::container_pointer;

/// This rule only warns, and runs in the mutating phase. A create is never denied for its version, so the validating
/// webhook is not registered for creates of workloads.
pub(crate) static RULE: Rule = Rule::new(
    Pass::Order,
    "upgrade-recreate",
    Check::Workload(Kinds::Rolling, check),
    include_str!("upgrade_recreate.md"),
)
.controlled(Control::Under(&super::upgrade_path::RULE));

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    if change.old.is_some() {
        return Vec::new();
    }
    let template = &change.new.spec.template;
    let findings = change.write().orders().filter_map(|(order, place)| {
        let instance =
            change.world.cluster.instance(&InstanceKey::new(&order.key, change.namespace, place.instance))?;
        let before = &instance.last_completed(&change.key(), place.component)?.image.version;
        let illegal = illegal_move(order, &[before], &order.template_version(&Images::of(template)))?;
        let pointer = container_pointer(template.default_container(), "image");
        let message = format!("it ran {before} before it was deleted, and under {}, {}", order.key, illegal.problem);
        Some(Finding::advise(pointer, message, format!("if its data was kept, {}", illegal.way_out)))
    });
    findings.collect()
}
