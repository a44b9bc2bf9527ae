use crate::json::Edit;
use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-class", Check::Service(check), include_str!("service_class.md"));

const POINTER: &str = "/spec/loadBalancerClass";

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let (new, Some(Service { spec: old, .. })) = (&change.new.spec, change.old) else { return Vec::new() };
    if !new.is_load_balancer() || !old.is_load_balancer() {
        return Vec::new();
    }
    match (old.load_balancer_class.as_deref(), new.load_balancer_class.as_deref()) {
        (Some(live), None | Some("")) => {
            let message = format!("kept spec.loadBalancerClass {live}, which the update omits");
            vec![
                Finding::repair(POINTER, message, "add it to the manifest", vec![Edit::set(POINTER, live)]).recurring(),
            ]
        }
        (live, Some(requested)) if live != Some(requested) && !requested.is_empty() => vec![Finding::deny(
            POINTER,
            format!("spec.loadBalancerClass cannot change from {} to {requested}", live.unwrap_or("unset")),
            "keep it, or delete the Service and create it again, which replaces the load balancer",
        )],
        _ => Vec::new(),
    }
}
