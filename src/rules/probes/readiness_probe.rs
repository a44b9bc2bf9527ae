use serde_json::{Value, json};

use super::readiness_evidence::{Conclusion, ProbeSelector};
use crate::api::names;
use crate::api::readiness::{Handler, InjectedReadiness, Protocol, ReadinessSetting};
use crate::json::{Edit, Json, pointer_to_key};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::template::{Container, Probe};
use crate::rules::{Action, Check, Finding, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::pointers::{POD_TEMPLATE, container_pointer, template_annotation};
use crate::workload::{DEPLOYMENT, Workload};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Inject,
    "readiness-probe",
    Check::Workload(Kinds::Rolling, check),
    include_str!("readiness_probe.md"),
)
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
    let is_wanted =
        template.annotation(names::READINESS).is_some() || (change.old.is_none() && change.kind == DEPLOYMENT);
    let is_exported = || change.new.metadata.states(&template_annotation(names::INJECTED_READINESS));
    let findings = match (&sent, &live) {
        (Some(record), _) if (change.old.is_some() && sent != live) || is_exported() => {
            maintain(change, record, Found::Restored)
        }
        (Some(record), _) => maintain(change, record, Found::Kept),
        (None, Some(record)) => maintain(change, record, Found::Lost),
        (None, None) if is_wanted => inject(change).into_iter().collect(),
        (None, None) => Vec::new(),
    };
    // Editing the template restarts the pods, so the probe changes only in a write that replaces the pods anyway.
    if findings.is_empty() || change.rolls_pods() { findings } else { Vec::new() }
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
            Some(Finding::repair(pointer, message, "a probe of your own replaces it", edits))
        }
        Conclusion::Unsafe(reason) | Conclusion::NoEvidence(reason) => {
            let message =
                format!("{} gets no readiness probe: {}", container.name, reason.filter(|_| change.old.is_none())?);
            Some(Finding::advise(pointer, message, format!("add one, or set {}", names::READINESS)))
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
    let probe = container.readiness_probe.as_ref().filter(|probe| probe.handler_count() > 0);

    let meta = &change.new.metadata;
    if let Some(probe) = probe.filter(|probe| is_users(probe, record, found, meta)) {
        let leftover = merged_in(probe, record, meta).map(|part| Edit::remove(format!("{pointer}/{part}")));
        let edits = leftover.into_iter().chain([forget]).collect();
        return vec![repair("dropped the injected readiness probe for the manifest's own", edits)];
    }

    let is_settled = found == Found::Restored || is_unchanged(change, record);
    let selector = (!is_settled).then(|| ProbeSelector::new(change));
    if selector.as_ref().is_some_and(|selector| selector.names_another(container)) {
        let dropped = repair("dropped the injected readiness probe", vec![forget, Edit::remove(&pointer)]);
        return [dropped].into_iter().chain(injected()).collect();
    }
    let handler = match &selector {
        Some(selector) => follow(change, selector, record, container),
        None => Some(record.handler.clone()),
    };
    let mut edits = vec![write_record(container, handler.as_ref())];
    match &handler {
        Some(handler) if *handler == record.handler && probe.is_some() => {}
        Some(handler) => {
            edits.extend([Edit::remove(field(&record.handler)), Edit::set(field(handler), handler.json())])
        }
        None => edits.push(Edit::remove(&pointer)),
    }
    if handler.is_none() && !is_declined(change) {
        let message = format!(
            "removed the injected readiness probe {} from {}: there is no longer a sign that the container listens on that port",
            record.handler, container.name
        );
        return vec![Finding::repair(pointer, message, format!("add one, or set {}", names::READINESS), edits)];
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
            _ => manifest_has(meta, &record.container, record.handler.field()),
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
    let states = |field| manifest_has(meta, &record.container, field);
    (probe.http_get.get()?.path == path.as_str() && states("httpGet") && !states("httpGet/path"))
        .then_some("httpGet/path")
}

/// Whether the pod template equals the live one, apart from its readiness probes and their record. The probe is chosen
/// again only when the template changes anyway, so that a new Service or an upgrade of rollguard restarts no pods.
fn is_unchanged(change: &WorkloadChange<'_>, record: &InjectedReadiness) -> bool {
    change.old.is_some_and(|old| old.spec.template.container(&record.container).is_some())
        && as_written(change.new_json) == as_written(change.old_json)
}

/// Whether the annotation `rollguard.dev/readiness` says `off`, or this write removes it.
fn is_declined(change: &WorkloadChange<'_>) -> bool {
    let setting =
        |workload: &Workload<'_>| ReadinessSetting::parse(workload.spec.template.annotation(names::READINESS)?);
    setting(change.new)
        .map_or_else(|| change.old.and_then(setting).is_some(), |setting| setting == ReadinessSetting::Off)
}

/// The handler that the injected probe should have now that the template has changed. `None` removes the probe.
fn follow<'a>(
    change: &WorkloadChange<'a>,
    selector: &ProbeSelector<'_, 'a>,
    record: &InjectedReadiness,
    container: &Container<'a>,
) -> Option<Handler> {
    if is_declined(change) {
        return None;
    }
    match (selector.conclude(container), &record.handler) {
        (Conclusion::Probe(handler, _), _) => Some(handler),
        (Conclusion::NoEvidence(_), Handler { protocol: Protocol::Tcp, port }) => {
            let (_, before) = change.old?.spec.template.container(&record.container)?;
            selector.successor(port, before, container).map(Handler::tcp)
        }
        _ => None,
    }
}

/// A template without its readiness probes and their record.
fn as_written(object: Json<'_>) -> Option<Value> {
    let mut template: Value = serde_json::from_str(object.at(POD_TEMPLATE)?).ok()?;
    let mut annotations = template.get_mut("metadata")?.as_object_mut()?.remove("annotations").unwrap_or(json!({}));
    annotations.as_object_mut()?.retain(|key, _| key != names::INJECTED_READINESS);
    template["metadata"]["annotations"] = annotations;
    for container in template.pointer_mut("/spec/containers")?.as_array_mut()? {
        container.as_object_mut()?.remove("readinessProbe");
    }
    Some(template)
}

/// Whether an apply shows that the manifest has this `field` of the container's readiness probe.
fn manifest_has(meta: &Meta<'_>, container: &str, field: &str) -> bool {
    let containers =
        pointer_to_key("/f:spec/f:template/f:spec/f:containers", &format!("k:{}", json!({"name": container})));
    let in_last_applied = |manifest| {
        let (index, _) = serde_json::from_str::<Workload<'_>>(manifest).ok()?.spec.template.container(container)?;
        Json::new(manifest).at(&container_pointer(index, &format!("readinessProbe/{field}")))
    };
    meta.applied(&format!("{containers}/f:readinessProbe/f:{}", field.replace('/', "/f:")))
        || meta.last_applied().and_then(in_last_applied).is_some()
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    let Objects::Workload(_, workload, _) = objects else { return None };
    workload.spec.template.annotation(names::INJECTED_READINESS).map(|_| Reliance {
        message: "its readiness probe is injected, and a replace without rollguard drops it",
        way_out: "give the manifest a probe, with a timing of its own".into(),
    })
}
