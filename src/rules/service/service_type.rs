use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-type", Check::Service(check), include_str!("service_type.md"));

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let was_load_balancer = change.old.is_some_and(|old| old.spec.is_load_balancer());
    if !was_load_balancer || change.new.spec.service_type() != "ClusterIP" || change.new.metadata.states("/spec/type") {
        return Vec::new();
    }
    let message = "spec.type goes from LoadBalancer to the default, ClusterIP, so the load balancer goes away";
    vec![Finding::advise("/spec/type", message, "if that is not meant, put `type: LoadBalancer` in the manifest")]
}
