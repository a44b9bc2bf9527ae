//! Objects that would behave differently once rollguard is gone, by the records that it left.

use crate::api::names;
use crate::engine::Request;
use crate::report::{Finding, Level, Subject};
use crate::rules::{RULES, Reliance, ending_reliance};

pub(super) fn findings(subject: &Subject, request: &Request<'_>) -> Vec<Finding<'static>> {
    let listed = || names::rules_in(request.metadata().annotations.get(names::REPAIRED));
    let repairs = listed().map(|name| {
        let message = "its manifest applies only because rollguard repairs it";
        // The other repairs' ways out depend on the manifest, which the cluster does not have.
        let way_out = ending_reliance(listed(), &subject.name, &subject.namespace)
            .unwrap_or_else(|| "`rollguard check --live` on its manifest shows the field and how to end this".into());
        Finding::by_name(name, Level::Relies, subject, message, &way_out)
    });
    let others = RULES.iter().filter_map(|rule| {
        let Reliance { message, way_out } = (rule.reliance)(&request.objects)?;
        Some(Finding::new(rule, Level::Relies, subject, message, &way_out))
    });
    repairs.chain(others).collect()
}
