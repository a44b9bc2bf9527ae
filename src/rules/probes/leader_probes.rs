use serde_json::Value;

use super::as_written::manifest_has;
use super::delivery;
use super::leader_injection::Injection;
use super::wrapper::{NetworkProbe, at, own_command, own_timeout, probe_command};
use crate::api::leader_probes::{InjectedLeaderProbes, runs_rollguard};
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::lock::LockKind;
use crate::kubernetes::template::{Container, Probe};
use crate::rules::{Check, Finding, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::pointers::{container_pointer, template_annotation};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Wrap, "leader-probes", Check::Workload(Kinds::Replicated, check), include_str!("leader_probes.md"))
        .relied_on(reliance);

/// The least `timeoutSeconds` of a wrapped exec probe. The kubelet counts a timeout as a failure, so the deadlines
/// in `pod_probe` are shorter than this timeout and the next.
const READINESS_TIMEOUT: i32 = 3;
/// The `timeoutSeconds` of the injected liveness probe. The value is uncommon on purpose: when a patch merges the
/// user's own probe into the injected one, a 7 shows that the timeout is rollguard's and can be removed.
const LIVENESS_TIMEOUT: i32 = 7;

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let template = &change.new.spec.template;
    // Removing the last annotation sends `annotations: null`, which takes the record along.
    let wiped = || {
        InjectedLeaderProbes::on(&change.old?.spec.template).filter(|_| delivery::init_container(template).is_some())
    };
    let record = InjectedLeaderProbes::on(template).or_else(wiped);
    let finding = match (Injection::wanted(change), &record) {
        (Some(injection), _) => inject(change, injection),
        (None, Some(record)) => Some(remove(change, record)),
        (None, None) => return Vec::new(),
    };
    // Editing the template restarts the pods, so the probes change only in a write that replaces the pods anyway.
    if !change.rolls_pods() {
        return Vec::new();
    }
    record.and_then(|record| make_valid(change, &record)).into_iter().chain(finding).collect()
}

/// A patch puts the user's handlers beside rollguard's, and the API server refuses a probe with two. So one goes, even if
/// this rule is relaxed. A wrapper stays if it runs that very probe, so that an unchanged apply restarts nothing.
fn make_valid(change: &WorkloadChange<'_>, record: &InjectedLeaderProbes) -> Option<Finding> {
    let (index, container) = change.new.spec.template.container(&record.container)?;
    let is_doubled = |probe: &Option<Probe<'_>>| {
        probe.as_ref().is_some_and(|probe| probe.handler_count() > 1 && runs_rollguard(probe))
    };
    let readiness = is_doubled(&container.readiness_probe).then(|| {
        let kept = NetworkProbe::of(change, index).and_then(|probe| probe.keep_wrapper(index, container));
        kept.unwrap_or_else(|| unwrap(change, index, container, Some(record)))
    });
    let liveness = is_doubled(&container.liveness_probe).then(|| withdraw_liveness(change, index, container));
    let edits: Vec<_> = readiness.into_iter().chain(liveness).flatten().collect();
    (!edits.is_empty()).then(|| {
        Finding::cleanup(container_pointer(index, "readinessProbe"), "left each probe with one handler", edits)
    })
}

/// Wraps the readiness probe in `rollguard probe ready`. For a Lease, it also adds `rollguard probe alive` to a container
/// with no liveness probe of its own. If neither applies, it removes an earlier injection.
fn inject(change: &WorkloadChange<'_>, injection: Injection<'_>) -> Option<Finding> {
    let Injection { lock, index, container, network, image, application_image, earlier } = injection;
    let (template, pointer) = (&change.new.spec.template, template_annotation(names::LEADER_LOCK));
    let is_exec = container.readiness_probe.as_ref().is_some_and(|probe| probe.handler_count() == 1);
    let command = if is_exec { own_command(&container.readiness_probe) } else { Vec::new() };
    let wraps = network.is_some() || !command.is_empty();
    let watches_leader = lock.kind == LockKind::Lease
        && container.liveness_probe.as_ref().is_none_or(|probe| probe.handler_count() == 0 || is_only_ours(probe));
    if !wraps && !watches_leader {
        return InjectedLeaderProbes::on(template).map(|record| remove(change, &record));
    }
    let Some(image) = image else {
        let message = "it gets no leader-election probes: rollguard has no image to copy them from";
        return Some(Finding::advise(pointer, message, "give rollguard --probe-image"));
    };

    let mut edits = delivery::add(template, index, container, &image);
    let mut record = InjectedLeaderProbes {
        container: container.name.to_string(),
        image,
        application_image,
        timeout_seconds: None,
        liveness: watches_leader,
        network: network.is_some(),
    };
    let own_timeout = timeout(change, container, earlier.as_ref());
    if let Some((mut probe, port)) = network {
        probe.timeout = own_timeout;
        edits.extend(probe.wrap(index, &lock, port));
    } else if wraps {
        record.timeout_seconds = own_timeout.try_into().ok().filter(|own| *own < READINESS_TIMEOUT);
        let arguments = std::iter::once("--").chain(command.iter().map(|word| word.as_str()));
        edits.push(Edit::set(at(index, "exec/command"), probe_command("ready", &lock, arguments)));
        edits.push(Edit::set(at(index, "timeoutSeconds"), own_timeout.max(READINESS_TIMEOUT.into())));
    } else if earlier.is_some() {
        edits.extend(unwrap(change, index, container, earlier.as_ref()));
    }
    if watches_leader {
        edits
            .push(Edit::set(container_pointer(index, "livenessProbe/exec/command"), probe_command("alive", &lock, [])));
        edits.push(Edit::set(container_pointer(index, "livenessProbe/timeoutSeconds"), LIVENESS_TIMEOUT));
    } else if earlier.as_ref().is_some_and(|earlier| earlier.liveness) {
        edits.extend(withdraw_liveness(change, index, container));
    }
    edits.push(Edit::set(template_annotation(names::INJECTED_LEADER_PROBES), record.to_annotation()));

    let probes = match (wraps, watches_leader) {
        (true, true) => "readiness and liveness",
        (true, false) => "readiness",
        (false, _) => "liveness only",
    };
    let message = format!("added leader-election probes for {lock} to {} ({probes})", container.name);
    if earlier.is_some_and(|earlier| earlier.network || !record.network) {
        return Some(Finding { differs_from_manifest: wraps, ..Finding::silent_repair(pointer, message, edits) });
    }
    let needs = match template.spec.automount_service_account_token {
        Some(false) => "they need a service account token, which automountServiceAccountToken denies them",
        _ => "its service account must be able to get that lock",
    };
    let way_out = format!("{needs}; to turn them off, remove {}", names::LEADER_LOCK);
    Some(Finding { differs_from_manifest: wraps, ..Finding::repair(pointer, message, way_out, edits) })
}

fn remove(change: &WorkloadChange<'_>, record: &InjectedLeaderProbes) -> Finding {
    let (template, pointer) = (&change.new.spec.template, template_annotation(names::INJECTED_LEADER_PROBES));
    let container = template.container(&record.container);
    let mut edits = vec![Edit::remove(&pointer)];
    edits.extend(delivery::remove(template, container));
    if let Some((index, container)) = container {
        if record.liveness {
            edits.extend(withdraw_liveness(change, index, container));
        }
        edits.extend(unwrap(change, index, container, Some(record)));
    }
    let removed =
        if template.annotation(names::LEADER_LOCK).is_none() { Finding::cleanup } else { Finding::silent_repair };
    removed(pointer, "removed the leader-election probes", edits)
}

/// The edits that give a container its own readiness probe back. A timeout that the user has set since is kept.
fn unwrap(
    change: &WorkloadChange<'_>,
    index: usize,
    container: &Container<'_>,
    record: Option<&InjectedLeaderProbes>,
) -> Vec<Edit> {
    let Some(probe) = &container.readiness_probe else { return Vec::new() };
    let mut edits = Vec::new();
    if runs_rollguard(probe) {
        let command = own_command(&container.readiness_probe);
        match NetworkProbe::of(change, index) {
            Some(network) => edits.extend(network.restore(index)),
            None if command.is_empty() => {}
            None => edits.push(Edit::set(
                at(index, "exec/command"),
                command.iter().map(|word| word.as_str()).collect::<Value>(),
            )),
        }
    }
    edits.push(Edit::set(at(index, "timeoutSeconds"), timeout(change, container, record)));
    edits
}

/// The readiness probe's own timeout, whichever kind of wrapper has raised it.
fn timeout(change: &WorkloadChange<'_>, container: &Container<'_>, record: Option<&InjectedLeaderProbes>) -> i64 {
    let timeout = own_timeout(change, container);
    let before = record.and_then(|record| record.timeout_seconds);
    before.filter(|_| timeout == i64::from(READINESS_TIMEOUT)).map_or(timeout, i64::from)
}

/// Removes the injected liveness probe. If a patch has merged the user's own probe into it, only rollguard's command
/// and timeout are removed.
fn withdraw_liveness(change: &WorkloadChange<'_>, index: usize, container: &Container<'_>) -> Vec<Edit> {
    let Some(probe) = &container.liveness_probe else { return Vec::new() };
    if is_only_ours(probe) {
        return vec![Edit::remove(container_pointer(index, "livenessProbe"))];
    }
    let is_stated = || manifest_has(&change.new.metadata, &container.name, "livenessProbe/timeoutSeconds");
    let leftovers = [
        ("livenessProbe/exec", runs_rollguard(probe)),
        ("livenessProbe/timeoutSeconds", probe.timeout_seconds == Some(LIVENESS_TIMEOUT) && !is_stated()),
    ];
    leftovers
        .into_iter()
        .filter(|(_, is_left)| *is_left)
        .map(|(field, _)| Edit::remove(container_pointer(index, field)))
        .collect()
}

fn is_only_ours(probe: &Probe<'_>) -> bool {
    probe.handler_count() == 1 && runs_rollguard(probe)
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
