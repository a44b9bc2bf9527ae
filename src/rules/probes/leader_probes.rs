use serde_json::Value;

use super::containers::applications;
use super::delivery::{self, BINARY};
use super::election::gated_probe;
use crate::api::hold::Hold;
use crate::api::leader_probes::InjectedLeaderProbes;
use crate::api::names;
use crate::json::{Edit, Text};
use crate::kubernetes::lock::{Lock, LockKind};
use crate::kubernetes::template::{Container, PodTemplate, Probe};
use crate::rules::{Check, Finding, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::pointers::{container_pointer, template_annotation};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Inject, "leader-probes", Check::Workload(Kinds::Rolling, check), include_str!("leader_probes.md"))
        .relied_on(reliance);

/// The least `timeoutSeconds` of a wrapped readiness probe. The kubelet counts a timeout as a failure, so the deadlines
/// in `pod_probe` are shorter than this timeout and the next.
const READINESS_TIMEOUT: i32 = 3;
/// The `timeoutSeconds` of the injected liveness probe. The value is uncommon on purpose: when a patch merges the
/// user's own probe into the injected one, a 7 shows that the timeout is rollguard's and can be removed.
const LIVENESS_TIMEOUT: i32 = 7;

/// The probes that a template is to have.
struct Injection<'a> {
    lock: Lock,
    index: usize,
    container: &'a Container<'a>,
    /// The rollguard image that the probes are copied from.
    image: Option<String>,
    /// The application's image at the time when `image` was chosen.
    application_image: String,
    /// The record of an earlier injection, from the new template or the live one.
    earlier: Option<InjectedLeaderProbes>,
}

impl<'a> Injection<'a> {
    /// `None` unless the template names a valid lock and no other controller owns the workload.
    fn wanted(change: &WorkloadChange<'a>) -> Option<Self> {
        let template = &change.new.spec.template;
        let lock = template
            .annotation(names::LEADER_LOCK)?
            .parse()
            .ok()
            .filter(|_| change.new.metadata.controller().is_none())?;
        let old = change.old.map(|old| &old.spec.template);
        let live = old.and_then(InjectedLeaderProbes::on);
        let earlier = InjectedLeaderProbes::on(template).or(live.clone());
        let (index, container) = earlier
            .as_ref()
            .and_then(|record| template.container(&record.container))
            .or_else(|| contender(template))?;

        // Prefer the record that was made for the container's present image. A manifest that was exported from the
        // cluster keeps its first record while its image is edited, so the live record may be the one that fits.
        let fits = |record: &InjectedLeaderProbes| container.image == record.application_image.as_str();
        let earlier = earlier.clone().filter(fits).or(live.clone().filter(fits)).or(earlier);

        // The recorded probe image is kept until the application's own image changes, so that upgrading rollguard
        // restarts no pods.
        let is_new = |image: &str| container.image != image;
        let kept = earlier.as_ref().filter(|record| {
            let was = old.and_then(|old| old.container(&container.name));
            earlier != live || !is_new(&record.application_image) || was.is_none_or(|(_, was)| !is_new(&was.image))
        });
        let (recorded, current) = (earlier.as_ref().map(|record| record.image.as_str()), change.world.probe_image);
        let image = match kept {
            Some(record) => Some(record.image.clone()),
            None => live
                .and_then(|live| running_image(change, container, &live))
                .or_else(|| current.or(recorded).map(Into::into)),
        };
        let application_image = kept.map_or(container.image.as_str(), |record| &record.application_image).into();
        Some(Self { lock, index, container, image, application_image, earlier })
    }
}

/// The probe image of a held workload's pods, if `container` goes back to the image that they run. Any other would
/// restart pods that never left that version.
fn running_image(
    change: &WorkloadChange<'_>,
    container: &Container<'_>,
    live: &InjectedLeaderProbes,
) -> Option<String> {
    let old = change.old?;
    let running = Hold::in_force_on(change.kind, old)?.from;
    let returns = container.image == &*running.container(&container.name)?.image;
    // Where another webhook renames images, as for a mirror, the hold does not have the name that was injected.
    let is_as_injected = delivery::init_container(&old.spec.template)?.image == live.image.as_str();
    running.container(delivery::NAME).filter(|_| returns && is_as_injected).map(|init| init.image.to_string())
}

/// Whether a readiness probe of this template runs through `rollguard probe ready`, which lets standbys pass.
pub(super) fn is_wrapped(template: &PodTemplate<'_>) -> bool {
    template.spec.containers.iter().filter_map(|container| container.readiness_probe.as_ref()).any(is_ours)
}

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let template = &change.new.spec.template;
    // Removing the last annotation sends `annotations: null`, which takes the record along.
    let wiped = || {
        InjectedLeaderProbes::on(&change.old?.spec.template).filter(|_| delivery::init_container(template).is_some())
    };
    let findings = match (Injection::wanted(change), InjectedLeaderProbes::on(template).or_else(wiped)) {
        (Some(injection), _) => inject(template, &injection),
        (None, Some(record)) => vec![remove(template, &record)],
        (None, None) => return Vec::new(),
    };
    // Editing the template restarts the pods, so the probes change only in a write that replaces the pods anyway.
    if change.rolls_pods() { findings } else { Vec::new() }
}

/// The container that most likely takes part in the election: one whose readiness is known to wait for leadership, else
/// an application container with an exec readiness probe, else the first application container.
fn contender<'t, 'a>(template: &'t PodTemplate<'a>) -> Option<(usize, &'t Container<'a>)> {
    let proven = template.spec.containers.iter().enumerate().find(|(_, container)| gated_probe(container).is_some());
    let candidates = applications(template);
    proven.or_else(|| {
        candidates
            .iter()
            .find(|(_, container)| !command(&container.readiness_probe).is_empty())
            .or(candidates.first())
            .copied()
    })
}

/// Wraps an exec readiness probe in `rollguard probe ready`. For a Lease, it also adds `rollguard probe alive` to a
/// container with no liveness probe of its own. If neither applies, it removes an earlier injection.
fn inject(template: &PodTemplate<'_>, injection: &Injection<'_>) -> Vec<Finding> {
    let Injection { lock, index, container, earlier, .. } = injection;
    let pointer = template_annotation(names::LEADER_LOCK);
    let at = |field| container_pointer(*index, field);
    let readiness = command(&container.readiness_probe);
    let original = unwrapped(&readiness);
    let watches_leader = lock.kind == LockKind::Lease
        && container.liveness_probe.as_ref().is_none_or(|probe| probe.handler_count() == 0 || is_only_ours(probe));
    if original.is_empty() && !watches_leader {
        return InjectedLeaderProbes::on(template).map(|record| remove(template, &record)).into_iter().collect();
    }
    let Some(image) = &injection.image else {
        return vec![Finding::advise(
            pointer,
            "it gets no leader-election probes: rollguard has no image to copy them from",
            "give rollguard --probe-image",
        )];
    };

    let mut edits = Vec::new();
    let mut record = InjectedLeaderProbes {
        container: container.name.to_string(),
        image: image.clone(),
        application_image: injection.application_image.clone(),
        timeout_seconds: None,
        liveness: watches_leader,
    };
    let probe_command = |verb: &str| [BINARY, "probe", verb, "--lock", &lock.to_string()].map(Value::from);
    if !original.is_empty() {
        let wrapped = probe_command("ready")
            .into_iter()
            .chain(["--".into()])
            .chain(original.iter().map(|word| word.as_str().into()));
        let timeout = container.readiness_probe.as_ref().and_then(|probe| probe.timeout_seconds).unwrap_or(1);
        record.timeout_seconds = match timeout {
            ..READINESS_TIMEOUT => Some(timeout),
            READINESS_TIMEOUT => earlier.as_ref().and_then(|earlier| earlier.timeout_seconds),
            _ => None,
        };
        edits.push(Edit::set(at("readinessProbe/exec/command"), wrapped.collect::<Value>()));
        edits.push(Edit::set(at("readinessProbe/timeoutSeconds"), timeout.max(READINESS_TIMEOUT)));
    } else {
        edits.extend(earlier.as_ref().and_then(|earlier| restore_timeout(*index, container, earlier)));
    }
    if watches_leader {
        edits.push(Edit::set(at("livenessProbe/exec/command"), probe_command("alive").to_vec()));
        edits.push(Edit::set(at("livenessProbe/timeoutSeconds"), LIVENESS_TIMEOUT));
    } else if earlier.as_ref().is_some_and(|earlier| earlier.liveness) {
        edits.extend(withdraw_liveness(*index, container));
    }
    edits.extend(delivery::add(template, *index, container, image));
    edits.push(Edit::set(template_annotation(names::INJECTED_LEADER_PROBES), record.to_annotation()));

    let message = format!("added leader-election probes for {lock} to {}", container.name);
    if earlier.is_some() {
        return vec![Finding::silent_repair(pointer, message, edits)];
    }
    let way_out = match template.spec.automount_service_account_token {
        Some(false) => "they need a service account token, which automountServiceAccountToken denies them",
        _ => "its service account must be able to get that lock",
    };
    vec![Finding::repair(pointer, message, way_out, edits)]
}

fn remove(template: &PodTemplate<'_>, record: &InjectedLeaderProbes) -> Finding {
    let pointer = template_annotation(names::INJECTED_LEADER_PROBES);
    let container = template.container(&record.container);
    let mut edits = vec![Edit::remove(&pointer)];
    edits.extend(delivery::remove(template, container));
    if let Some((index, container)) = container {
        let at = |field: &str| container_pointer(index, field);
        if record.liveness {
            edits.extend(withdraw_liveness(index, container));
        }
        let readiness = command(&container.readiness_probe);
        if unwrapped(&readiness).len() < readiness.len() {
            edits.push(Edit::set(
                at("readinessProbe/exec/command"),
                unwrapped(&readiness).iter().map(|word| word.as_str()).collect::<Value>(),
            ));
        }
        edits.extend(restore_timeout(index, container, record));
    }
    Finding::silent_repair(pointer, "removed the leader-election probes", edits)
}

/// Puts back the readiness timeout that the injection raised, unless the user has set another since.
fn restore_timeout(index: usize, container: &Container<'_>, record: &InjectedLeaderProbes) -> Option<Edit> {
    let is_raised = container.readiness_probe.as_ref()?.timeout_seconds == Some(READINESS_TIMEOUT);
    let own = record.timeout_seconds.filter(|_| is_raised)?;
    Some(Edit::set(container_pointer(index, "readinessProbe/timeoutSeconds"), own))
}

/// Removes the injected liveness probe. If a patch has merged the user's own probe into it, only rollguard's command
/// and timeout are removed.
fn withdraw_liveness(index: usize, container: &Container<'_>) -> Vec<Edit> {
    let Some(probe) = &container.liveness_probe else { return Vec::new() };
    if is_only_ours(probe) {
        return vec![Edit::remove(container_pointer(index, "livenessProbe"))];
    }
    let leftovers = [
        ("livenessProbe/exec", is_ours(probe)),
        ("livenessProbe/timeoutSeconds", probe.timeout_seconds == Some(LIVENESS_TIMEOUT)),
    ];
    leftovers
        .into_iter()
        .filter(|(_, is_left)| *is_left)
        .map(|(field, _)| Edit::remove(container_pointer(index, field)))
        .collect()
}

fn command<'a>(probe: &Option<Probe<'a>>) -> Vec<Text<'a>> {
    probe.as_ref().map(|probe| probe.exec.or_default().command.to_vec()).unwrap_or_default()
}

/// The user's own command: what follows `rollguard probe ready --lock LOCK --`, or all of an unwrapped command.
fn unwrapped<'c, 'a>(command: &'c [Text<'a>]) -> &'c [Text<'a>] {
    match command {
        [binary, _probe, _ready, _flag, _lock, separator, original @ ..] if *binary == BINARY && *separator == "--" => {
            original
        }
        _ => command,
    }
}

fn is_ours(probe: &Probe<'_>) -> bool {
    probe.exec.or_default().command.first().is_some_and(|binary| *binary == BINARY)
}

fn is_only_ours(probe: &Probe<'_>) -> bool {
    probe.handler_count() == 1 && is_ours(probe)
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    if let Objects::Service(service, _) = objects {
        return service.spec.selector.or_default().has(names::LEADER).then(|| Reliance {
            message: "it selects the leader label, which follows a failover only while rollguard runs",
            way_out: "select the pods by their own labels".into(),
        });
    }
    let Objects::Workload(_, workload, _) = objects else { return None };
    workload.spec.template.annotation(names::INJECTED_LEADER_PROBES).map(|_| Reliance {
        message: "its leader-election probes are injected, and its pods need rollguard's image to start",
        way_out: format!(
            "remove {} while rollguard runs; afterwards it takes `kubectl replace`, not an apply",
            names::LEADER_LOCK
        ),
    })
}
