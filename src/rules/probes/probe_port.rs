use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::containers::port_number;
use super::side::{Hazard, due};
use crate::rules::{Check, Finding, InAudit, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::pointers::container_pointer;

pub(crate) static RULE: Rule =
    Rule::new(Pass::Deadlock, "probe-port", Check::Workload(Kinds::Replicated, check), include_str!("probe_port.md"))
        .audited_as(InAudit::Hazard);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    due(change, |side| {
        let mut findings = Vec::new();
        for (index, container) in side.template().spec.containers.iter().enumerate() {
            let probes = [
                ("readinessProbe", &container.readiness_probe),
                ("livenessProbe", &container.liveness_probe),
                ("startupProbe", &container.startup_probe),
            ];
            for (field, probe) in probes {
                // A number works whether or not it is declared; a name does not.
                if let Some((handler, action)) = probe.as_ref().and_then(|probe| probe.network_action())
                    && let IntOrString::String(name) = &action.port
                    && port_number(container, &action.port).is_none()
                {
                    let message = format!(
                        "the {field} of {} names the port {name:?}, which that container lacks, so it cannot run",
                        container.name
                    );
                    let finding = Finding::advise(
                        container_pointer(index, &format!("{field}/{handler}/port")),
                        message,
                        "declare the port, or use its number",
                    );
                    // The kubelet ignores a liveness probe that it cannot run. Either other kind keeps the pod unready.
                    findings.push(Hazard { finding, is_certain: field != "livenessProbe" });
                }
            }
        }
        findings
    })
}
