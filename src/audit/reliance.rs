//! Objects that would behave differently once rollguard is gone, by the records that it left.

use crate::api::names;
use crate::engine::{Objects, Request};
use crate::report::{Finding, Level, Subject};

pub(super) fn findings(subject: &Subject, request: &Request<'_>) -> Vec<Finding<'static>> {
    let relies = |rule: &str, message, way_out: &str| Finding::new(rule, Level::Relies, subject, message, way_out);
    let annotations = &request.metadata().annotations;
    let repairs = names::rules_in(annotations.get(names::REPAIRED)).map(|rule| {
        relies(
            rule,
            "its manifest applies only because rollguard repairs it",
            "`rollguard check --live` shows the line to change",
        )
    });
    let mut findings: Vec<_> = repairs.collect();

    if let Objects::Service(service, _) = &request.objects
        && service.spec.selector.or_default().has(names::LEADER)
    {
        let message = "it selects the leader label, which follows a failover only while rollguard runs";
        findings.push(relies("leader-probes", message, "select the pods by their own labels"));
    }
    let Objects::Workload(_, workload, _) = &request.objects else { return findings };
    let in_template = &workload.spec.template.metadata.annotations;
    if in_template.has(names::INJECTED_READINESS) {
        let message = "its readiness probe is injected, and a replace without rollguard drops it";
        findings.push(relies("readiness-probe", message, "give the manifest a probe, with a timing of its own"));
    }
    if in_template.has(names::INJECTED_LEADER_PROBES) {
        let message = "its leader-election probes are injected, and its pods need rollguard's image to start";
        let way_out = format!(
            "remove {} while rollguard runs; afterwards it takes `kubectl replace`, not an apply",
            names::LEADER_LOCK
        );
        findings.push(relies("leader-probes", message, &way_out));
    }
    if annotations.has(names::DEADLOCK_GUARD) {
        let message = "its rollouts finish only because rollguard sets maxUnavailable";
        findings.push(relies("leader-deadlock", message, "put maxUnavailable: 100% in the manifest"));
    }
    if annotations.has(names::HELD) {
        let target = subject.to_string().to_lowercase();
        let way_out = format!("wait, or end the hold with `rollguard release {target} -n {}`", subject.namespace);
        findings.push(relies("upgrade-hold", "it is held until rollguard releases it", &way_out));
    }
    findings
}
