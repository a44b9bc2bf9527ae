use serde_json::Value;

use super::leftovers::restated;
use super::sender::{is_imperative, is_manifest};
use crate::api::names;
use crate::api::remedy::{self, Requested};
use crate::json::Edit;
use crate::kubernetes::meta::{annotation, label};
use crate::order::hold::manifest_sets;
use crate::remedy::{Stored, as_requested};
use crate::rules::shell::word;
use crate::rules::{Check, Control, Finding, Kinds, Objects, Pass, Reliance, Rule, WorkloadChange};
use crate::workload::Workload;
use crate::workload::pointers::POD_TEMPLATE;

pub(crate) static RULE: Rule =
    Rule::new(Pass::Resume, "remedy-request", Check::Workload(Kinds::All, check), include_str!("remedy_request.md"))
        .controlled(Control::Always)
        .relied_on(reliance);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let (pointer, meta) = (annotation(names::REMEDY), &change.new.metadata);
    let Some(old) = change.old else {
        let copy = Finding::cleanup(pointer, "applied the request that came with a copy", of_copy(change));
        return [copy].into_iter().chain(kept_replicas(change)).collect();
    };
    let mut edits = marks(change, old);
    let Some(pending) = Requested::on(&old.metadata) else {
        // An export from the time of an earlier request has its brake too.
        let copied =
            Requested::copied_to(meta).map(|copied| copied.brake_off(change.kind, &change.new.spec, |_, own| own));
        edits.extend(copied.into_iter().flatten().chain([Edit::remove(&pointer)]));
        return vec![Finding::cleanup(pointer, "kept the marks of a remedy true", edits)];
    };
    if is_manifest(change, &pending) {
        edits.extend(brake_off(change, &pending).into_iter().chain(restated(change, &pending)));
        edits.push(Edit::remove(&pointer));
    } else if meta.annotations.has(names::REMEDY) || matches!(change.field_manager, "" | "kubectl-rollout") {
        // `kubectl rollout undo` drops a Deployment's annotations, and takes back no Service.
        edits.extend(brake_off(change, &pending).into_iter().chain([pending.record()]));
    } else {
        edits.extend(pending.restore().into_iter().chain(brake_off(change, &pending)));
        edits.extend(pending.live_template.map(|template| Edit::set(POD_TEMPLATE, template)));
    }
    vec![Finding::cleanup(pointer, "brought the pending request up to date", edits)]
}

/// A client that finds no workload in mid-remedy creates it, and knows nothing of the replicas that an autoscaler gave it.
fn kept_replicas(change: &WorkloadChange<'_>) -> Option<Finding> {
    let replaced: Workload<'_> = crate::json::read(change.world.replaced?).ok()?;
    let (pointer, live) = ("/spec/replicas", replaced.spec.replicas());
    (change.new.spec.replicas() == 1 && live != 1 && remedy::is_scaled(&replaced.metadata)).then(|| {
        Finding::cleanup(pointer, "kept the replicas of the workload that it replaces", vec![Edit::set(pointer, live)])
    })
}

/// A create can have all that was requested, as when a backup is restored.
fn of_copy(change: &WorkloadChange<'_>) -> Vec<Edit> {
    let removals = [names::REMEDY, names::RECREATED_FROM].map(|key| Edit::remove(annotation(key)));
    let wanted = Requested::copied_to(&change.new.metadata).and_then(|copied| {
        let mut object: Value = change.new_json.value_at("")?;
        object["metadata"]["uid"] = copied.uid.as_str().into();
        let spec = as_requested(&Stored::read(change.kind, &object.to_string()).ok()?)["spec"].take();
        Some(copied.restore().into_iter().chain([Edit::set("/spec", spec)]))
    });
    wanted.into_iter().flatten().chain(removals).collect()
}

/// Only the controller adds these annotations and the finalizer, and only a patch of its own takes them off.
fn marks(change: &WorkloadChange<'_>, old: &Workload<'_>) -> Vec<Edit> {
    let (new, old) = (&change.new.metadata, &old.metadata);
    let stored = |key| Edit::set_or_remove(annotation(key), old.annotations.get(key));
    let may_end = change.field_manager == names::FIELD_MANAGER && !new.annotations.has(names::RECREATED_FROM);
    // A user may remove the list of grown claims, to have a smaller size denied again.
    let is_dropped =
        !new.annotations.has(names::GROWN) && (new.is_sent_whole() || !is_imperative(change.field_manager));
    let loses_finalizer = remedy::has_finalizer(old) && !remedy::has_finalizer(new) && new.is_sent_whole();
    let edits = [
        (!may_end).then(|| stored(names::RECREATED_FROM)),
        is_dropped.then(|| stored(names::GROWN)),
        // `remedy-brake` puts it back while a request is pending. The controller takes it off the other kinds.
        change.kind.runs_once().then(|| Edit::remove(label(names::UPGRADING))),
        loses_finalizer.then(|| Edit::set("/metadata/finalizers/-", names::REMEDY)),
    ];
    edits.into_iter().flatten().collect()
}

/// `remedy-brake` puts it on again, if a request is still pending after this write.
fn brake_off(change: &WorkloadChange<'_>, pending: &Requested) -> Vec<Edit> {
    let spec = &change.new.spec;
    let is_stated = |field: &str| manifest_sets(change.write(), field);
    pending.brake_off(change.kind, spec, |brake, recorded| {
        brake.own_values(recorded, brake.read(spec, change.new_json), &is_stated)
    })
}

fn reliance(objects: &Objects<'_>) -> Option<Reliance> {
    let Objects::Workload(_, Workload { metadata, .. }, _) = objects else { return None };
    remedy::is_under_remedy(metadata).then(|| Reliance {
        message: "a remedy is re-creating it",
        way_out: format!(
            "wait, or finish or withdraw that with `rollguard release --all -n {}`",
            word(&metadata.namespace)
        ),
    })
}
