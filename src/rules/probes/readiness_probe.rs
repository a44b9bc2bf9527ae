use serde_json::json;

use super::as_written::{changes_template, manifest_has};
use super::containers::{applications, configured_ports};
use super::readiness_evidence::{Conclusion, ProbeSelector};
use super::wrapper;
use crate::api::names;
use crate::api::readiness::{Handler, InjectedReadiness, Protocol, ReadinessSetting};
use crate::json::Edit;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::template::{Container, Probe};
use crate::rules::{Action, Check, Finding, InAudit, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::pointers::{container_pointer, template_annotation};
use crate::workload::{DEPLOYMENT, Workload};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Inject,
    "readiness-probe",
    Check::Workload(Kinds::Replicated, check),
    include_str!("readiness_probe.md"),
)
.audited_as(InAudit::HintsOnly)
.relied_on(reliance);

/// Where a write's record of the injected probe, `rollguard.dev/injected-readiness`, was found.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    /// The new template has the record, and nothing shows that it was restored. This is the usual case in a patch.
    Kept,
    /// The write brings the record along with its probe, from `kubectl rollout undo` or an exported manifest. Both are
    /// meant as they are, so the probe is not chosen again.
    Restored,
    /// Only the live template has the record. A replace drops it, and so does a patch with `annotations: null`.
    Lost,
}

fn check<'a>(change: &WorkloadChange<'a>) -> Vec<Finding> {
    if change.new.metadata.controller().is_some() {
        return Vec::new();
    }
    let template = &change.new.spec.template;
    let live = change.old.and_then(|old| InjectedReadiness::on(&old.spec.template));
    let sent =
        InjectedReadiness::on(template).filter(|sent| live.is_none() || template.container(&sent.container).is_some());
    let is_exported = || change.new.metadata.states(&template_annotation(names::INJECTED_READINESS));
    let findings = match (&sent, &live) {
        (Some(record), _) if (change.old.is_some() && sent != live) || is_exported() => {
            maintain(change, record, Found::Restored)
        }
        (Some(record), _) => maintain(change, record, Found::Kept),
        (None, Some(record)) => maintain(change, record, Found::Lost),
        (None, None) if is_wanted(change) => inject(change).into_iter().collect(),
        (None, None) => Vec::new(),
    };
    // Editing the template restarts the pods, so the probe changes only in a write that replaces the pods anyway.
    if findings.is_empty() || change.rolls_pods() { findings } else { Vec::new() }
}

/// Whether a workload with no injected probe is to get one, given evidence.
fn is_wanted(change: &WorkloadChange<'_>) -> bool {
    change.new.spec.template.annotation(names::READINESS).is_some()
        || (change.old.is_none() && change.kind == DEPLOYMENT)
}

/// Whether this write's probe may be inferred, and so depend on the namespace's label and Services.
pub(crate) fn infers_probe(change: &WorkloadChange<'_>) -> bool {
    let template = &change.new.spec.template;
    let has_record = |workload: &Workload<'_>| workload.spec.template.annotation(names::INJECTED_READINESS).is_some();
    let may_get_one = |(_, container): &(usize, &Container<'_>)| {
        container.readiness_probe.is_none()
            && (container.ports.is_set()
                || container.liveness_probe.is_some()
                || !configured_ports(container).is_empty())
    };
    let is_candidate = has_record(change.new)
        || change.old.is_some_and(has_record)
        || (is_wanted(change) && applications(template).iter().any(may_get_one));
    is_candidate
        && matches!(template.annotation(names::READINESS), None | Some("auto"))
        && change.new.metadata.controller().is_none()
        && change.kind.has_replicas()
        && change.rolls_pods()
}

fn inject<'a>(change: &WorkloadChange<'a>) -> Option<Finding> {
    let selector = ProbeSelector::new(change);
    let (index, container) =
        selector.serving_container().filter(|(_, container)| container.readiness_probe.is_none())?;
    let pointer = container_pointer(index, "readinessProbe");
    match selector.conclude(container) {
        Conclusion::Probe(handler, source) => {
            let message = format!("added the readiness probe {handler} to {}, from {source}", container.name);
            // The probe has only a handler. A patch would merge any timings into a probe that the user adds later.
            let edits = vec![
                Edit::set(&pointer, json!({handler.field(): handler.json()})),
                write_record(container, Some(&handler)),
            ];
            let or_label = match change.new.spec.template.annotation(names::READINESS) {
                Some(_) => "",
                None => " or the namespace label",
            };
            let way_out = format!("to turn it off, set the pod annotation{or_label} {}=off", names::READINESS);
            Some(Finding::repair(pointer, message, way_out, edits))
        }
        Conclusion::Unsafe(reason) | Conclusion::NoEvidence(reason) => {
            let message =
                format!("{} gets no readiness probe: {}", container.name, reason.filter(|_| change.old.is_none())?);
            Some(Finding::hint(pointer, message, how_to_get_one()))
        }
    }
}

/// Looks after a probe that an earlier write injected. It gives way to the user's own probe, is put back after a
/// replace, follows a port that moved, and is removed when it is declined or its evidence is gone.
fn maintain<'a>(change: &WorkloadChange<'a>, record: &InjectedReadiness, found: Found) -> Vec<Finding> {
    let forget = Edit::remove(template_annotation(names::INJECTED_READINESS));
    let injected = || inject(change).filter(|finding| matches!(finding.action, Action::Repair { .. }));
    let Some((index, container)) = change.new.spec.template.container(&record.container) else {
        let dropped = Finding::silent_repair(forget.pointer().to_owned(), "dropped a stale record", vec![forget]);
        return vec![injected().unwrap_or(dropped)];
    };
    let pointer = container_pointer(index, "readinessProbe");
    let repair = |message: &str, edits| Finding::silent_repair(&pointer, message, edits);
    let field = |handler: &Handler| format!("{pointer}/{}", handler.field());
    let unwrapped = wrapper::unwrapped_network_probe(change, index).map(|probe| probe.to_string());
    let unwrapped = unwrapped.as_deref().and_then(|probe| serde_json::from_str::<Probe<'_>>(probe).ok());
    let probe = unwrapped.as_ref().or(container.readiness_probe.as_ref()).filter(|probe| probe.handler_count() > 0);

    let meta = &change.new.metadata;
    if let Some(probe) = probe.filter(|probe| is_users(probe, record, found, meta)) {
        let leftover = merged_in(probe, record, meta).map(|part| Edit::remove(format!("{pointer}/{part}")));
        let edits = leftover.into_iter().chain([forget]).collect();
        let dropped = if probe.handler_count() > 1 { Finding::cleanup } else { Finding::silent_repair };
        return vec![dropped(&pointer, "dropped the injected readiness probe for the manifest's own", edits)];
    }

    let is_settled = found == Found::Restored || is_unchanged(change, record);
    let selector = (!is_settled).then(|| ProbeSelector::new(change));
    if selector.as_ref().is_some_and(|selector| selector.names_another(container)) {
        let dropped = repair("dropped the injected readiness probe", vec![forget, Edit::remove(&pointer)]);
        return [dropped].into_iter().chain(injected()).collect();
    }
    let handler = match &selector {
        Some(selector) => follow(change, selector, record, container),
        None => Ok(record.handler.clone()),
    };
    let mut edits = vec![write_record(container, handler.as_ref().ok())];
    match &handler {
        Ok(handler) if *handler == record.handler && probe.is_some() => {}
        Ok(handler) => edits.extend([Edit::remove(field(&record.handler)), Edit::set(field(handler), handler.json())]),
        Err(_) => edits.push(Edit::remove(&pointer)),
    }
    if let Err(Some(reason)) = handler {
        let message =
            format!("removed the injected readiness probe {} from {}: {reason}", record.handler, container.name);
        // A replace has dropped the probe already, and a repair that changes nothing is not reported.
        return vec![match found == Found::Lost && container.readiness_probe.is_none() {
            true => Finding::advise(pointer, message, how_to_get_one()),
            false => Finding::repair(pointer, message, how_to_get_one(), edits),
        }];
    }
    if handler.is_err() {
        return vec![Finding::cleanup(pointer, "removed the injected readiness probe, as asked", edits)];
    }
    let is_needless = edits.len() == 1 && found != Found::Lost;
    let message = format!("kept the injected readiness probe of {} in step", container.name);
    (!is_needless).then(|| repair(&message, edits)).into_iter().collect()
}

fn write_record(container: &Container<'_>, handler: Option<&Handler>) -> Edit {
    let record =
        handler.map(|handler| InjectedReadiness { container: container.name.to_string(), handler: handler.clone() });
    Edit::set_or_remove(template_annotation(names::INJECTED_READINESS), record.map(|record| record.to_annotation()))
}

/// Whether the probe is the user's own. It is if it differs from the recorded one. An identical probe is the user's
/// only if their manifest is known to state it.
fn is_users(probe: &Probe<'_>, record: &InjectedReadiness, found: Found, meta: &Meta<'_>) -> bool {
    let differs = probe.handler_count() > 1 || !record.handler.is_in(probe) || probe.has_own_timings();
    differs
        || match found {
            Found::Lost if meta.is_sent_whole() => true,
            // After an undo, the traces of the last apply describe the revision that was undone, so they prove nothing.
            Found::Restored => false,
            _ => manifest_has(meta, &record.container, &format!("readinessProbe/{}", record.handler.field())),
        }
}

/// The part of the injected probe that a patch has left inside the user's own, and that must be removed. It is a second
/// handler, as when the user's `httpGet` lands beside the injected `tcpSocket`, or the injected `httpGet.path` where
/// their manifest states none.
fn merged_in(probe: &Probe<'_>, record: &InjectedReadiness, meta: &Meta<'_>) -> Option<&'static str> {
    if probe.handler_count() > 1 {
        return record.handler.is_in(probe).then(|| record.handler.field());
    }
    let Protocol::Http { path } = &record.handler.protocol else { return None };
    let states = |field| manifest_has(meta, &record.container, &format!("readinessProbe/{field}"));
    (probe.http_get.get()?.path == path.as_str() && states("httpGet") && !states("httpGet/path"))
        .then_some("httpGet/path")
}

/// Whether the container is there already, and its pods would not be replaced but for a change of probe.
fn is_unchanged(change: &WorkloadChange<'_>, record: &InjectedReadiness) -> bool {
    change.old.is_some_and(|old| old.spec.template.container(&record.container).is_some()) && !changes_template(change)
}

/// Whether the annotation `rollguard.dev/readiness` says `off`, or this write removes it.
fn is_declined(change: &WorkloadChange<'_>) -> bool {
    let setting =
        |workload: &Workload<'_>| ReadinessSetting::parse(workload.spec.template.annotation(names::READINESS)?);
    setting(change.new)
        .map_or_else(|| change.old.and_then(setting).is_some(), |setting| setting == ReadinessSetting::Off)
}

/// The handler that the injected probe should have now that the template has changed. An error removes the probe, and is
/// the reason unless the user asked for that.
fn follow<'a>(
    change: &WorkloadChange<'a>,
    selector: &ProbeSelector<'_, 'a>,
    record: &InjectedReadiness,
    container: &Container<'a>,
) -> Result<Handler, Option<String>> {
    if is_declined(change) || selector.is_off() {
        return Err(None);
    }
    let successor = || {
        let (_, before) = change.old?.spec.template.container(&record.container)?;
        let is_tcp = record.handler.protocol == Protocol::Tcp;
        selector.successor(&record.handler.port, before, container).filter(|_| is_tcp).map(Handler::tcp)
    };
    let explained = |reason: Option<String>| reason.or(Some("it is no longer certain to be safe".into()));
    match selector.conclude(container) {
        Conclusion::Probe(handler, _) => Ok(handler),
        Conclusion::NoEvidence(reason) => successor().ok_or_else(|| explained(reason)),
        Conclusion::Unsafe(reason) => Err(explained(reason)),
    }
}

fn how_to_get_one() -> String {
    format!("to get one, name it in the pod annotation {}, as in tcp:PORT", names::READINESS)
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    let Objects::Workload(_, workload, _) = objects else { return None };
    workload.spec.template.annotation(names::INJECTED_READINESS).map(|_| Reliance {
        message: "its readiness probe is injected, and a replace without rollguard drops it",
        way_out: "give the manifest a probe, with a timing of its own".into(),
    })
}
