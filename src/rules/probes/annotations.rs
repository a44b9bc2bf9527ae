use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::declares;
use crate::api::names;
use crate::api::readiness::{FORMS, Handler, ReadinessSetting};
use crate::kubernetes::lock::Lock;
use crate::kubernetes::meta::annotation;
use crate::rules::{Check, Finding, InAudit, Kinds, Pass, Rule, WorkloadChange};
use crate::text::shortened;
use crate::workload::Workload;
use crate::workload::pointers::template_annotation;

pub(crate) static RULE: Rule =
    Rule::new(Pass::Inject, "annotations", Check::Workload(Kinds::Replicated, check), include_str!("annotations.md"))
        .audited_as(InAudit::Hazard);

/// Reports only the faults that this write introduces, so a stored malformed annotation blocks no update.
fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    change.introduced(|workload| {
        let mut findings = malformed(workload);
        for key in [names::READINESS, names::LEADER_GATED, names::LEADER_LOCK, names::VERSION] {
            if workload.metadata.annotations.has(key) && workload.spec.template.annotation(key).is_none() {
                let message = format!("{key} has no effect on the workload's own metadata");
                findings.push(Finding::advise(
                    annotation(key),
                    message,
                    "move it to spec.template.metadata.annotations",
                ));
            }
        }
        let skipped = names::rules_in(workload.metadata.annotations.get(names::SKIP));
        for name in skipped.filter(|name| Rule::named(name).is_none()) {
            let message = format!("{} names {:?}, which is no rule", names::SKIP, shortened(name, 60));
            findings.push(Finding::advise(annotation(names::SKIP), message, "`rollguard explain` lists them"));
        }
        findings
    })
}

fn malformed(workload: &Workload<'_>) -> Vec<Finding> {
    let template = &workload.spec.template;
    let mut findings = Vec::new();
    let mut require = |key: &str, forms: &str, is_valid: &dyn Fn(&str) -> bool| {
        if let Some(value) = template.annotation(key).filter(|value| !is_valid(value)) {
            let message = format!("the annotation {key} cannot be {:?}", shortened(value, 60));
            findings.push(Finding::deny(template_annotation(key), message, format!("write {forms}")));
        }
    };
    require(names::READINESS, FORMS, &|value| ReadinessSetting::parse(value).is_some());
    require(names::READINESS, "a port's number, or a name that a container declares", &|value| match Handler::parse(
        value,
    ) {
        Some(Handler { port: port @ IntOrString::String(_), .. }) => {
            template.spec.containers.iter().any(|container| declares(container, &port))
        }
        _ => true,
    });
    require(names::LEADER_GATED, "\"true\" or \"false\"", &|value| matches!(value, "true" | "false"));
    require(names::LEADER_LOCK, "lease/NAME or configmap/NAME", &|value| value.parse::<Lock>().is_ok());
    findings
}
