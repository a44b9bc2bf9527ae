//! Giving a re-created workload's fields back to their managers.
//!
//! The API server ignores `managedFields` in a create, and makes the creator the owner of every field. The user's next
//! server-side apply would then conflict with rollguard, and could remove nothing. A mutating webhook may set them, so
//! rollguard's own does. A patch follows, in case that call was lost.

use serde_json::{Value, json};

use super::call::Call;
use super::observed::Stored;
use crate::api::names::FIELD_MANAGER;

fn entries(workload: &Stored) -> impl Iterator<Item = &Value> {
    workload.object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER
}

/// Whether rollguard owns a part of the workload's spec.
pub(super) fn is_unclaimed(workload: &Stored) -> bool {
    entries(workload).any(|entry| is_ours(entry) && entry["fieldsV1"].get("f:spec").is_some())
}

/// The managers that the successor of `old` is to have.
pub(crate) fn inherited_managers(old: &Stored) -> impl Iterator<Item = &Value> {
    entries(old).filter(|entry| !is_ours(entry) && entry["subresource"] != "status")
}

/// The patch that gives `new` the managers of `old`. A manager that has written `new` already keeps what it has gained.
pub(super) fn restore(old: &Stored, new: &Stored) -> Call {
    let mut all: Vec<_> = entries(new).filter(|entry| !is_ours(entry)).cloned().collect();
    for entry in inherited_managers(old) {
        let is_same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key]);
        match all.iter_mut().find(is_same) {
            // An apply has stated all its fields again.
            Some(later) if later["operation"] == "Apply" && later["time"] != entry["time"] => {}
            Some(later) => json_patch::merge(&mut later["fieldsV1"], &entry["fieldsV1"]),
            None => all.push(entry.clone()),
        }
    }
    set(new, all)
}

/// The patch that ends rollguard's ownership of any part of the spec, if it has some.
pub(super) fn disclaim(workload: &Stored) -> Option<Call> {
    is_unclaimed(workload).then(|| set(workload, entries(workload).filter(|it| !is_ours(it)).cloned().collect()))
}

fn set(workload: &Stored, entries: Vec<Value>) -> Call {
    // The API server ignores an empty list, and takes one empty entry to mean none.
    let entries = if entries.is_empty() { vec![json!({})] } else { entries };
    workload.patch(json!({"metadata": {"managedFields": entries}}), "restore its field managers")
}
