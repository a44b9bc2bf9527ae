use super::rollout::{DEFAULT_SHARE, MAX_UNAVAILABLE, limits, share, unavailable};
use super::side::{Hazard, due};
use crate::kubernetes::selector;
use crate::kubernetes::template::PodTemplate;
use crate::rules::shell::object;
use crate::rules::{Check, Finding, InAudit, Kinds, Pass, Rule, WorkloadChange};
use crate::snapshot::Namespace;
use crate::workload::DEPLOYMENT;
use crate::workload::pointers::{container_pointer, template_pointer};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Deadlock,
    "surge-deadlock",
    Check::Workload(Kinds::Only(DEPLOYMENT), check),
    include_str!("surge_deadlock.md"),
)
.audited_as(InAudit::HazardWithoutRoom);

const ANTI_AFFINITY: &str = "spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    due(change, |side| {
        let (spec, template) = (&side.written.spec, &side.written.spec.template);
        // If only the leader is Ready, `leader-deadlock` already repairs the Deployment or warns about it.
        if spec.replicas() == 0 || unavailable(spec) > 0 || side.gated_by().is_some() {
            return Vec::new();
        }
        let message =
            |verb, obstacle| format!("a rollout {verb} deadlock: no old pod may go first, and the new one {obstacle}");
        // A host port or an anti-affinity gets only a hint, because most clusters have a node to spare for the new pod.
        let placement = host_port(template).or_else(|| anti_affinity(template));
        let placement = placement.map(|(pointer, obstacle)| {
            Hazard::possible(Finding::hint(pointer, message("can", obstacle), way_out(change)))
        });
        let storage = change.neighbours().and_then(|namespace| exclusive_claim(template, namespace));
        let storage = storage.map(|(pointer, obstacle, is_certain)| {
            let message = message(if is_certain { "will" } else { "can" }, obstacle);
            Hazard { finding: Finding::advise(pointer, message, way_out(change)), is_certain }
        });
        storage.or(placement).into_iter().collect()
    })
}

fn way_out(change: &WorkloadChange<'_>) -> String {
    let meta = &change.new.metadata;
    // The next apply would undo a patch of a field that the manifest states, or fail on a conflict with it.
    if meta.states(MAX_UNAVAILABLE) || limits(&change.new.spec).0 != share(DEFAULT_SHARE) {
        return "use the strategy Recreate, or set maxUnavailable to 1, in the manifest or the chart's values".into();
    }
    // The patch is YAML, because Helm escapes the double quotes in a warning.
    let patch = "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}";
    let deployment = object(change.kind.name(), meta.display_name(), change.namespace);
    format!("use the strategy Recreate, or run `kubectl patch {deployment} -p '{patch}'`")
}

fn host_port(template: &PodTemplate<'_>) -> Option<(String, String)> {
    let on_host = template.spec.host_network == Some(true);
    let containers = template.spec.containers.iter().enumerate();
    containers.filter(|(_, container)| on_host || container.ports.text().contains("hostPort")).find_map(
        |(index, container)| {
            let ports = container.ports.or_default();
            let port = ports
                .iter()
                .find_map(|port| port.host_port.filter(|port| *port != 0).or(on_host.then_some(port.container_port)))?;
            Some((container_pointer(index, "ports"), format!("needs a spare node for hostPort {port}")))
        },
    )
}

/// The pointer and the wording for a required anti-affinity that keeps a new pod away from the old ones. A term with
/// `pod-template-hash` in `matchLabelKeys` does not, since it applies only within one revision.
fn anti_affinity(template: &PodTemplate<'_>) -> Option<(String, String)> {
    let affinity =
        Some(&template.spec.affinity).filter(|affinity| affinity.text().contains("requiredDuringScheduling"))?;
    let terms = affinity.get()?.pod_anti_affinity?.required_during_scheduling_ignored_during_execution?;
    let (index, term) = terms.iter().enumerate().find(|(_, term)| {
        let is_per_revision = term.match_label_keys.iter().flatten().any(|key| key == "pod-template-hash");
        !is_per_revision
            && term
                .label_selector
                .as_ref()
                .is_some_and(|wanted| selector::matches(wanted, |key| template.metadata.labels.get(key)))
    })?;
    Some((
        template_pointer(&format!("{ANTI_AFFINITY}/{index}/topologyKey")),
        format!("needs a spare {} for its required anti-affinity", term.topology_key),
    ))
}

/// The pointer and the wording for a claim that the new pod may be unable to mount, and whether that is certain.
fn exclusive_claim(template: &PodTemplate<'_>, namespace: &Namespace) -> Option<(String, String, bool)> {
    let volumes = template.spec.volumes.or_default();
    let claims = volumes.iter().enumerate().filter_map(|(index, volume)| {
        let claim = &volume.persistent_volume_claim.as_ref()?.claim_name;
        let mode = namespace.exclusive_mode(claim)?;
        let is_certain = mode == "ReadWriteOncePod";
        let place = if is_certain { "" } else { " on another node" };
        let obstacle = format!("cannot mount the {mode} claim {claim}{place}");
        Some((template_pointer(&format!("spec/volumes/{index}")), obstacle, is_certain))
    });
    claims.min_by_key(|(.., is_certain)| !is_certain)
}
