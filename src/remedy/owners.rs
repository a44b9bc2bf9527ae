//! Giving a re-created workload's fields back to their managers.
//!
//! The API server ignores `managedFields` in a create, and makes the creator the owner of every field. The user's next
//! server-side apply would then conflict with rollguard, and could remove nothing.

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

/// Whether rollguard owns the field at `pointer`, which is in managedFields' notation.
pub(super) fn owns(workload: &Stored, pointer: &str) -> bool {
    entries(workload).any(|entry| is_ours(entry) && entry["fieldsV1"].pointer(pointer).is_some())
}

/// Whether rollguard has created the workload, and still owns its fields.
pub(super) fn is_unclaimed(workload: &Stored) -> bool {
    owns(workload, "/f:spec/f:template")
}

/// The patch that gives `new` the managers of `old`. A manager that has written `new` already keeps what it has gained.
pub(super) fn restore(old: &Stored, new: &Stored) -> Call {
    let mut all: Vec<_> = entries(new).filter(|entry| !is_ours(entry)).cloned().collect();
    for entry in entries(old).filter(|entry| !is_ours(entry) && entry["subresource"] != "status") {
        let is_same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key]);
        match all.iter_mut().find(is_same) {
            // An apply has stated all its fields again.
            Some(later) if later["operation"] == "Apply" => {}
            Some(later) => json_patch::merge(&mut later["fieldsV1"], &entry["fieldsV1"]),
            None => all.push(entry.clone()),
        }
    }
    set(new, all)
}

/// The patch that ends rollguard's ownership of any part of the spec, if it has some.
pub(super) fn disclaim(workload: &Stored) -> Option<Call> {
    owns(workload, "/f:spec").then(|| set(workload, entries(workload).filter(|it| !is_ours(it)).cloned().collect()))
}

fn set(workload: &Stored, entries: Vec<Value>) -> Call {
    // The API server ignores an empty list, and takes one empty entry to mean none.
    let entries = if entries.is_empty() { vec![json!({})] } else { entries };
    workload.patch(json!({"metadata": {"managedFields": entries}}), "restore its field managers")
}
