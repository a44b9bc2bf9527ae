use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-type", Check::Service(check), include_str!("service_type.md"));

const POINTER: &str = "/spec/type";

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let Some(old) = change.old.filter(|old| old.spec.is_load_balancer()) else { return Vec::new() };
    let is_omitted = || match change.manifest {
        Some(manifest) => manifest.at(POINTER).is_none_or(|stated| matches!(stated, "null" | "\"\"")),
        // A replace does not show whether the line was there, and it is the usual way to lose one.
        None if change.new.metadata.is_sent_whole() => !change.new.metadata.states(POINTER),
        None => change.new.metadata.omits(POINTER, &old.metadata),
    };
    if change.new.spec.service_type() != "ClusterIP" || !is_omitted() {
        return Vec::new();
    }
    let message = "spec.type goes from LoadBalancer to the default, ClusterIP, so the load balancer goes away";
    vec![Finding::advise(POINTER, message, "if that is not meant, put `type: LoadBalancer` in the manifest")]
}
