use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::container_pointer;
use super::containers::{declares, port_number};
use super::handler::{Handler, Wish};
use super::readiness_evidence::{Conclusion, Inquiry};
use crate::model::json::{Json, pointer_to_key};
use crate::model::meta::Meta;
use crate::model::template::{Container, PodTemplate};
use crate::model::{Kind, Workload, names};
use crate::rules::finding::template_annotation;
use crate::rules::{Action, Change, Check, Edit, Finding, Rule, WORKLOADS};

pub(crate) const RULE: Rule =
    Rule::mutating("readiness-probe", Check::Workload(WORKLOADS, check), include_str!("readiness_probe.md"));

/// `CONTAINER=HANDLER` in the pod template, where `kubectl rollout undo` brings it back with the probe.
#[derive(Clone, PartialEq)]
struct Record {
    container: String,
    handler: Handler,
}

impl Record {
    fn on(template: &PodTemplate<'_>) -> Option<Self> {
        let (container, handler) = template.annotation(names::INJECTED_READINESS)?.split_once('=')?;
        Some(Self { container: container.into(), handler: Handler::parse(handler)? })
    }

    fn write(container: &Container<'_>, handler: Option<&Handler>) -> Edit {
        let text = handler.map(|handler| format!("{}={handler}", container.name));
        Edit::set_or_remove(template_annotation(names::INJECTED_READINESS), text)
    }
}

fn check<'a>(change: &Change<'a, Workload<'a>>) -> Vec<Finding> {
    if change.new.metadata.controller().is_some() {
        return Vec::new();
    }
    let template = &change.new.spec.template;
    let (sent, live) = (Record::on(template), change.old.and_then(|old| Record::on(&old.spec.template)));
    let finding = match sent.as_ref().or(live.as_ref()) {
        Some(record) => maintain(change, record, sent.is_some(), sent.is_some() && sent != live),
        None if template.annotation(names::READINESS).is_some()
            || (change.old.is_none() && change.kind == Kind::Deployment) =>
        {
            inject(change)
        }
        None => None,
    };
    // Pods that would otherwise stay are never restarted for a probe's sake.
    finding.filter(|_| change.rolls_pods()).into_iter().collect()
}

fn inject<'a>(change: &Change<'a, Workload<'a>>) -> Option<Finding> {
    let inquiry = Inquiry::new(change);
    let (index, container) =
        inquiry.serving_container().filter(|(_, container)| container.readiness_probe.is_none())?;
    let pointer = container_pointer(index, "readinessProbe");
    match inquiry.conclude(container) {
        Conclusion::Probe(handler, source) => {
            let message = format!("added the readiness probe {handler} to {}, from {source}", container.name);
            // Timings would leak into a probe that the user adds later.
            let edits = vec![
                Edit::set(&pointer, json!({handler.field(): handler.json()})),
                Record::write(container, Some(&handler)),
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

/// `is_recorded`: the template as sent has the record. `is_restored`: and it is not the live one's.
fn maintain<'a>(
    change: &Change<'a, Workload<'a>>,
    record: &Record,
    is_recorded: bool,
    is_restored: bool,
) -> Option<Finding> {
    let forget = Edit::remove(template_annotation(names::INJECTED_READINESS));
    let Some((index, container)) = change.new.spec.template.container(&record.container) else {
        let injected = inject(change).filter(|finding| matches!(finding.action, Action::Repair { .. }));
        return injected.or_else(|| {
            is_recorded
                .then(|| Finding::silent_repair(forget.pointer().to_owned(), "dropped a stale record", vec![forget]))
        });
    };
    let pointer = container_pointer(index, "readinessProbe");
    let field = |handler: &Handler| format!("{pointer}/{}", handler.field());
    let probe = container.readiness_probe.as_ref().filter(|probe| probe.handler_count() > 0);

    if let Some(probe) = probe.filter(|probe| {
        probe.handler_count() > 1
            || !is_recorded
            || !record.handler.is_in(probe)
            || probe.has_own_timings()
            || manifest_has_probe(&change.new.metadata, &container.name)
    }) {
        // A patch merges the user's handler in beside ours, which the API server would refuse.
        let ours =
            (probe.handler_count() > 1 && record.handler.is_in(probe)).then(|| Edit::remove(field(&record.handler)));
        let edits: Vec<_> = ours.into_iter().chain(is_recorded.then_some(forget)).collect();
        return (!edits.is_empty()).then(|| {
            Finding::silent_repair(&pointer, "dropped the injected readiness probe for the manifest's own", edits)
        });
    }

    let keeps = is_restored && change.old.is_some();
    let handler = if keeps { Some(record.handler.clone()) } else { follow(change, record, container) };
    let mut edits = vec![Record::write(container, handler.as_ref())];
    match &handler {
        Some(handler) if *handler == record.handler && probe.is_some() => return None,
        Some(handler) => {
            edits.extend([Edit::remove(field(&record.handler)), Edit::set(field(handler), handler.json())])
        }
        None => edits.push(Edit::remove(&pointer)),
    }
    Some(Finding::silent_repair(
        &pointer,
        format!("kept the injected readiness probe of {} in step", container.name),
        edits,
    ))
}

/// The handler for the container as it is now. Only a template that changes anyway is a reason to
/// think again: a new Service or a new rollguard must not restart the pods.
fn follow<'a>(change: &Change<'a, Workload<'a>>, record: &Record, container: &Container<'a>) -> Option<Handler> {
    let old = change.old.map(|old| &old.spec.template);
    let (wish, old_wish) =
        (change.new.spec.template.annotation(names::READINESS), old.and_then(|old| old.annotation(names::READINESS)));
    let before = old.and_then(|old| old.container(&record.container)).map(|(_, container)| container);
    if before.is_some() && as_written(change.new_json) == as_written(change.old_json) {
        return Some(record.handler.clone());
    }
    if wish.is_none() && old_wish.and_then(Wish::parse).is_some() {
        return None;
    }
    match Inquiry::new(change).conclude(container) {
        Conclusion::Probe(handler, _) => Some(handler),
        Conclusion::Unsafe(_) => None,
        Conclusion::NoEvidence(_) => {
            Some(Handler { port: moved_port(&record.handler.port, before?, container)?, ..record.handler.clone() })
        }
    }
}

/// A template without its readiness probes and their record.
fn as_written(object: Json<'_>) -> Option<Value> {
    let mut template: Value = serde_json::from_str(object.at("/spec/template")?).ok()?;
    let mut annotations = template.get_mut("metadata")?.as_object_mut()?.remove("annotations").unwrap_or(json!({}));
    annotations.as_object_mut()?.retain(|key, _| key != names::INJECTED_READINESS);
    template["metadata"]["annotations"] = annotations;
    for container in template.pointer_mut("/spec/containers")?.as_array_mut()? {
        container.as_object_mut()?.remove("readinessProbe");
    }
    Some(template)
}

/// Whether an apply shows that the manifest has this container's probe, however like ours it is.
fn manifest_has_probe(meta: &Meta<'_>, container: &str) -> bool {
    let manifest = meta.last_applied().and_then(|manifest| serde_json::from_str::<Workload<'_>>(manifest).ok());
    let containers =
        pointer_to_key("/f:spec/f:template/f:spec/f:containers", &format!("k:{}", json!({"name": container})));
    // An exported manifest has our record beside the probe.
    let has_probe = meta.applied(&format!("{containers}/f:readinessProbe"))
        || manifest.is_some_and(|manifest| {
            manifest.spec.template.container(container).is_some_and(|(_, own)| own.readiness_probe.is_some())
        });
    has_probe && !meta.states(&template_annotation(names::INJECTED_READINESS))
}

/// Where a declared port went, for when its Service has yet to follow. `None` if that is unknown.
fn moved_port(port: &IntOrString, before: &Container<'_>, now: &Container<'_>) -> Option<IntOrString> {
    if declares(now, port) {
        return Some(port.clone());
    }
    let number = port_number(before, port)?;
    let (old_ports, new_ports) = (before.ports.or_default(), now.ports.or_default());
    let was = old_ports.iter().find(|old| old.container_port == number)?;
    let successor = match (&*old_ports, &*new_ports) {
        ([_], [only]) => only,
        _ => new_ports.iter().find(|new| !was.name.is_empty() && new.name == was.name)?,
    };
    successor.is_tcp().then_some(IntOrString::Int(successor.container_port))
}
