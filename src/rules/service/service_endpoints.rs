use crate::kubernetes::selector::joined;
use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule};
use crate::text::shortened;

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "service-endpoints", Check::Service(check), include_str!("service_endpoints.md"))
        .also_reported();

/// The live and the requested selector, if an update changes one for another. An operator that moves its own Service
/// knows why, and must not wait for pods to be read.
pub(crate) fn selectors_to_compare(new: &Service<'_>, old: &Service<'_>) -> Option<[String; 2]> {
    if new.spec.selector == old.spec.selector || !new.spec.has_address() || new.metadata.controller().is_some() {
        return None;
    }
    let [live, requested] = [old, new].map(|service| joined(service.spec.selector.or_default().iter()));
    (!live.is_empty() && !requested.is_empty() && live != requested).then_some([live, requested])
}

fn check(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let old = change.old.filter(|_| change.world.loses_endpoints);
    let Some([live, requested]) = old.and_then(|old| selectors_to_compare(change.new, old)) else { return Vec::new() };
    let message = format!(
        "it loses its endpoints: no Ready pod matches {}, while some match the live selector {}",
        shortened(&requested, 240),
        shortened(&live, 240)
    );
    let way_out = "they return once the rest of the upgrade has labelled or started such pods; if that fails, \
                   `helm rollback` or the old manifest brings them back";
    vec![Finding::advise("/spec/selector", message, way_out)]
}
