//! What a pending request has removed, and a later patch brings back.
//!
//! A client patches the stored object, which still has the live values. If an earlier manifest has dropped a label of the
//! selector, the next one has nothing to say about it, and so it arrives again.

use std::collections::HashMap;

use serde_json::Value;

use crate::api::remedy::Requested;
use crate::json::{Edit, Json, pointer_to_key};
use crate::rules::WorkloadChange;
use crate::workload::pointers::{template_label, template_pointer};

/// The fields by which Kubernetes pairs the items of a pod's lists. The first that an item has counts.
const MERGE_KEYS: [&str; 4] = ["mountPath", "containerPort", "devicePath", "name"];

/// Takes out of a manifest's patch what it has only carried along from the stored object.
pub(super) fn restated(change: &WorkloadChange<'_>, pending: &Requested) -> Vec<Edit> {
    let (meta, manager) = (&change.new.metadata, change.field_manager);
    if meta.is_sent_whole() {
        return Vec::new();
    }
    // Helm 3 leaves no trace of its manifest. Where it sends the live value whole, that is taken for a rollback.
    let is_known = meta.is_applied_by(manager) || (meta.last_applied().is_some() && !manager.contains("helm"));
    let is_stated = |pointer: &str| meta.states(pointer);
    let at = |json: Json<'_>, pointer: &str| json.value_at::<Value>(pointer).unwrap_or_default();
    let (mut edits, mut keeps_labels_out, mut claims) = (Vec::new(), is_known, Value::Null);
    for (field, requested) in &pending.spec {
        let pointer = format!("/spec/{field}");
        let (live, mut sent) = (at(change.old_json, &pointer), at(change.new_json, &pointer));
        let is_default = field == "podManagementPolicy" && requested == "OrderedReady";
        // Inside a Job's lists, not even an apply's traces tell a rollback from a repeated removal.
        if sent != live || (is_known && !change.kind.runs_once()) {
            keeps_labels_out |= field == "selector";
            let lasting =
                without(&pointer, [&live, if is_default { &Value::Null } else { requested }, &sent], &is_stated);
            let lasting = lasting.unwrap_or_else(|| requested.clone());
            if lasting != sent {
                edits.push(Edit::set_or_remove(&pointer, Some(lasting.clone()).filter(|it| !it.is_null())));
            }
            sent = lasting;
        }
        if field == "volumeClaimTemplates" {
            claims = sent;
        }
    }
    let dropped = pending.pod_labels.iter().filter(|(_, value)| value.is_none() && keeps_labels_out);
    edits.extend(dropped.map(|(key, _)| template_label(key)).filter(|pointer| !is_stated(pointer)).map(Edit::Remove));
    edits.extend(stand_ins_out(change, pending, &claims));
    edits
}

/// A stand-in stays only if it is mounted and no claim has its name, as after a rollback to an `emptyDir`.
fn stand_ins_out(change: &WorkloadChange<'_>, pending: &Requested, claims: &Value) -> Vec<Edit> {
    let pod: Value = change.new_json.value_at(&template_pointer("spec")).unwrap_or_default();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let containers = items(&pod["containers"]).into_iter().chain(items(&pod["initContainers"]));
    let mounts = Vec::from_iter(containers.flat_map(|container| items(&container["volumeMounts"])));
    let is_spare = |volume: &Value| {
        let is_claim = items(claims).iter().any(|claim| claim["metadata"]["name"] == volume["name"]);
        pending.stands_in(volume) && (is_claim || mounts.iter().all(|mount| mount["name"] != volume["name"]))
    };
    let spare = items(&pod["volumes"]).into_iter().enumerate().rev().filter(|(_, volume)| is_spare(volume));
    spare.map(|(index, _)| Edit::remove(template_pointer(&format!("spec/volumes/{index}")))).collect()
}

/// `sent` without the parts that `live` has, that `requested` lacks, and that it has merely carried along. `None` if
/// that is all of it. `is_stated` tells whether the sender's manifest is known to have the field at a pointer.
fn without(pointer: &str, [live, requested, sent]: [&Value; 3], is_stated: &dyn Fn(&str) -> bool) -> Option<Value> {
    match sent {
        _ if requested.is_null() && sent == live && !is_stated(pointer) => None,
        Value::Object(fields) if requested.is_object() => {
            let field = |(key, value): (&String, &Value)| {
                Some((
                    key.clone(),
                    without(&pointer_to_key(pointer, key), [&live[key], &requested[key], value], is_stated)?,
                ))
            };
            Some(Value::Object(fields.iter().filter_map(field).collect()))
        }
        Value::Array(items) if requested.is_array() => {
            let [live, requested] = [live, requested].map(|list| {
                HashMap::<_, _>::from_iter(
                    list.as_array().into_iter().flatten().filter_map(|it| Some((identity(it)?, it))),
                )
            });
            let item = |item: &Value| match identity(item) {
                Some(key) => {
                    let [live, requested] = [&live, &requested].map(|list| *list.get(&key).unwrap_or(&&Value::Null));
                    without("", [live, requested, item], &|_| false)
                }
                None => Some(item.clone()),
            };
            Some(items.iter().filter_map(item).collect())
        }
        _ => Some(sent.clone()),
    }
}

fn identity(item: &Value) -> Option<String> {
    MERGE_KEYS.into_iter().find_map(|key| Some(item.get(key)?.to_string()))
}
