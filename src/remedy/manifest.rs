//! The object that a remedy creates, made from the one that it deletes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::call::{Call, Verb};
use super::observed::Stored;
use super::volumes;
use crate::api::names;
use crate::api::remedy::Requested;
use crate::json::{Edit, merge_patch};
use crate::kubernetes::meta::{annotation, label};
use crate::kubernetes::well_known::{JOB_LABELS, TEMPLATE_GENERATION};
use crate::workload::DEPLOYMENT;
use crate::workload::pointers::{MIN_READY_SECONDS, template_label};

fn apply(object: &mut Value, edits: impl IntoIterator<Item = Edit>) {
    json_patch::merge(object, &merge_patch(edits));
}

/// The stored object with the values that were asked for, and without what was only there for the remedy.
pub(crate) fn as_requested(workload: &Stored) -> Value {
    let mut object = workload.object.clone();
    if let Some(recorded) = Requested::on(&workload.view().metadata) {
        apply(&mut object, recorded.restore().into_iter().chain(brake_off(workload, &recorded)));
    }
    workload.requested().inspect(|requested| requested.fulfil(workload.kind, &mut object));
    object
}

pub(super) fn brake_off(workload: &Stored, requested: &Requested) -> Vec<Edit> {
    requested.brake_off(workload.kind, &workload.view().spec, |_, own| own)
}

/// The object to create in the place of `old`.
pub(super) fn as_created(old: &Stored) -> Value {
    let (requested, resource) = (as_requested(old), old.kind.resource());
    let meta = &requested["metadata"];
    let mut new = json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": meta["name"], "labels": meta["labels"], "annotations": meta["annotations"]},
        "spec": requested["spec"],
    });
    let stale = [names::REMEDY, names::OBSERVED_GENERATION, names::TURN].map(annotation);
    let mut edits = Vec::from_iter(stale.into_iter().chain([label(names::NUDGED)]).map(Edit::remove));
    edits.push(Edit::set(annotation(names::RECREATED_FROM), old.uid()));
    edits.extend(records(old, &new));
    if old.kind.runs_once() {
        edits.push(Edit::remove(label(names::UPGRADING)));
        if new["spec"]["manualSelector"] != true {
            let labels = JOB_LABELS.into_iter().flat_map(|key| [label(key), template_label(key)]);
            edits.extend(labels.chain(["/spec/selector".into()]).map(Edit::remove));
        }
    } else if old.kind != DEPLOYMENT {
        edits.push(Edit::set(MIN_READY_SECONDS, min_ready_seconds(&new) + 1));
    }
    // A DaemonSet takes a pod with this number for an updated one, whatever its revision.
    let generation = meta["annotations"][TEMPLATE_GENERATION].as_str().and_then(|text| text.parse::<u64>().ok());
    edits.extend(
        generation.map(|number| Edit::set(annotation(TEMPLATE_GENERATION), number.saturating_add(1).to_string())),
    );
    apply(&mut new, edits);
    new
}

pub(super) fn create(old: &Stored, new: Value) -> Call {
    Call::new(Verb::Create, old.kind.resource(), old.name(), new, "create it again".into())
}

/// Notes the claims that grow, and takes the repairs that end here off their list.
fn records(old: &Stored, new: &Value) -> Vec<Edit> {
    let annotations = old.view().metadata.annotations;
    let list = |key, names: BTreeSet<&str>| {
        Edit::set_or_remove(annotation(key), (!names.is_empty()).then(|| Vec::from_iter(names).join(",")))
    };
    let growing = volumes::growing(&old.object, new);
    let grown = names::rules_in(annotations.get(names::GROWN)).chain(growing.iter().map(String::as_str));
    let grown = grown.filter(|claim| volumes::templates(new).any(|(name, _)| name == *claim));
    let changes = |field: &str| old.object["spec"][field] != new["spec"][field];
    let lasts = |rule: &&str| match *rule {
        "selector" => !changes("selector"),
        "claim-metadata" | "claim-order" => !changes("volumeClaimTemplates"),
        _ => true,
    };
    let repaired = names::rules_in(annotations.get(names::REPAIRED)).filter(lasts);
    let kept = changes("selector").then(|| Edit::remove(annotation(names::SELECTOR_LABELS)));
    [list(names::GROWN, grown.collect()), list(names::REPAIRED, repaired.collect())].into_iter().chain(kept).collect()
}

/// The patch that notes the grown claims on `new`, if another client has created that in the moment before rollguard.
pub(super) fn grown_claims(old: &Stored, new: &Stored) -> Option<Call> {
    let pointer = annotation(names::GROWN);
    let grown = as_created(old).pointer(&pointer).filter(|_| new.object.pointer(&pointer).is_none())?.clone();
    Some(new.patch(merge_patch([Edit::set(pointer, grown)]), "note its grown claims"))
}

fn min_ready_seconds(object: &Value) -> i64 {
    object.pointer(MIN_READY_SECONDS).and_then(Value::as_i64).unwrap_or(0)
}

/// The patch that takes back the extra second of `minReadySeconds` with which `new` was created. Its purpose is to raise
/// the generation, since Helm 4 cannot be kept waiting in the first. A Deployment's rises with its annotations.
pub(super) fn second_generation(old: &Stored, new: &Stored) -> Option<Call> {
    let own = min_ready_seconds(&as_requested(old));
    let is_due = min_ready_seconds(&new.object) == own + 1 && old.kind != DEPLOYMENT;
    let edit = Edit::set_or_remove(MIN_READY_SECONDS, (own > 0).then_some(own));
    is_due.then(|| new.patch(merge_patch([edit]), "restore its minReadySeconds"))
}
