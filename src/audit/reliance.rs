//! Objects that would behave differently once rollguard is gone, by the records that it left.

use crate::api::names;
use crate::engine::Request;
use crate::report::{Finding, Level, Subject};
use crate::rules::{RULES, Reliance};

pub(super) fn findings(subject: &Subject, request: &Request<'_>) -> Vec<Finding<'static>> {
    let repairs = names::rules_in(request.metadata().annotations.get(names::REPAIRED)).map(|name| {
        let message = "its manifest applies only because rollguard repairs it";
        Finding::by_name(name, Level::Relies, subject, message, "`rollguard check --live` shows the line to change")
    });
    let others = RULES.iter().filter_map(|rule| {
        let Reliance { message, way_out } = (rule.reliance)(&request.objects)?;
        Some(Finding::new(rule, Level::Relies, subject, message, &way_out))
    });
    repairs.chain(others).collect()
}
