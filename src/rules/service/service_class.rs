use super::recreate;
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
            // After a replace the class is usually another webhook's, which would add it to a new Service too.
            let way_out = match change.new.metadata.is_sent_whole() {
                true => "update it without a replace, such as Helm's --force, or add it to the manifest".into(),
                false => format!("add it to the manifest or, to drop the class, {}", recreate::way_out(change)),
            };
            vec![Finding::repair(POINTER, message, way_out, vec![Edit::set(POINTER, live)]).recurring()]
        }
        (live, Some(requested)) if live != Some(requested) && !requested.is_empty() => vec![Finding::deny(
            POINTER,
            format!("spec.loadBalancerClass cannot change from {} to {requested}", live.unwrap_or("unset")),
            format!("{}; or keep the live class", recreate::way_out(change)),
        )],
        _ => Vec::new(),
    }
}
