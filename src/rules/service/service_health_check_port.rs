use super::{KEEPS_ALLOCATIONS_SINCE, recreate};
use crate::json::Edit;
use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "service-health-check-port",
    Check::Service(check),
    include_str!("service_health_check_port.md"),
);

const POINTER: &str = "/spec/healthCheckNodePort";

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let (new, Some(Service { spec: old, .. })) = (&change.new.spec, change.old) else { return Vec::new() };
    if !new.needs_health_check_port() || !old.needs_health_check_port() {
        return Vec::new();
    }
    match (old.health_check_port(), new.health_check_port()) {
        (Some(live), None) => {
            let finding = Finding::silent_repair(
                POINTER,
                format!("kept spec.healthCheckNodePort {live}"),
                vec![Edit::set(POINTER, live)],
            );
            vec![finding.recurring_if(change.server_is_older_than(KEEPS_ALLOCATIONS_SINCE))]
        }
        (Some(live), Some(requested)) if live != requested => vec![Finding::deny(
            POINTER,
            format!("spec.healthCheckNodePort cannot change from {live} to {requested}"),
            format!("if node port {requested} is free, {}; or keep {live}", recreate::way_out(change)),
        )],
        _ => Vec::new(),
    }
}
