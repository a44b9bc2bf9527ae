//! From edits to a JSON patch that is known to apply.
//!
//! Each operation is tried on an excerpt of the object as sent, so fields that rollguard does not
//! know are never read, let alone rewritten.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::{Value, json};

use crate::json::{Edit, Json, lookup, segments};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PatchError {
    #[error("cannot read the fields to repair: {0}")]
    Read(#[from] serde_json::Error),
    #[error("cannot repair {0}")]
    Apply(String),
}

pub(super) fn build(object: Json<'_>, edits: &[&Edit]) -> Result<Vec<PatchOperation>, PatchError> {
    if edits.is_empty() {
        return Ok(Vec::new());
    }
    let sent = object.excerpt(edits.iter().map(|edit| edit.pointer()))?;
    let mut patched = sent.clone();
    let mut patch = Vec::new();
    for edit in edits {
        let failed = || PatchError::Apply(edit.pointer().to_owned());
        if let Some(operation) = operation(&patched, edit).map_err(|()| failed())? {
            json_patch::patch_unsafe(&mut patched, std::slice::from_ref(&operation)).map_err(|_| failed())?;
            patch.push(operation);
        }
    }
    // One rule may put back what another took away.
    Ok(if patched == sent { Vec::new() } else { patch })
}

fn operation(object: &Value, edit: &Edit) -> Result<Option<PatchOperation>, ()> {
    let path = |pointer: &str| PointerBuf::parse(pointer).map_err(drop);
    let replace = |pointer, value| Ok(Some(PatchOperation::Replace(ReplaceOperation { path: path(pointer)?, value })));
    match (edit, lookup(object, edit.pointer())) {
        (Edit::Remove(_), None) => Ok(None),
        (Edit::Remove(pointer), Some(_)) => Ok(Some(PatchOperation::Remove(RemoveOperation { path: path(pointer)? }))),
        (Edit::Set(_, value), Some(current)) if current == value => Ok(None),
        (Edit::Set(pointer, value), Some(current)) if !current.is_null() => replace(pointer, value.clone()),
        (Edit::Set(pointer, value), _) => {
            let (pointer, value) = with_missing_parents(object, pointer, value.clone());
            Ok(Some(PatchOperation::Add(AddOperation { path: path(pointer)?, value })))
        }
        (Edit::Reorder(pointer, order), current) => {
            let elements = order.iter().map(|index| current?.get(index).cloned());
            replace(pointer, elements.collect::<Option<Value>>().ok_or(())?)
        }
    }
}

/// Rewrites an add whose parents are missing or null as an add of the first missing one. Setting `/a/b/c` to 1 where
/// only `/a` exists becomes adding `{"c": 1}` at `/a/b`.
fn with_missing_parents<'p>(object: &Value, mut pointer: &'p str, mut value: Value) -> (&'p str, Value) {
    while let Some((parent, _)) = pointer.rsplit_once('/')
        && !parent.is_empty()
        && lookup(object, parent).is_none_or(Value::is_null)
    {
        let key = segments(pointer).last().unwrap_or_default();
        value = if key == "-" { json!([value]) } else { json!({ key: value }) };
        pointer = parent;
    }
    (pointer, value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(object: Value, edits: &[Edit]) -> Result<Value, PatchError> {
        build(Json::new(&object.to_string()), &edits.iter().collect::<Vec<_>>()).map(|patch| json!(patch))
    }

    #[test]
    fn creates_missing_parents_once() {
        let edits = [Edit::set("/meta/notes/a~1b", 1), Edit::set("/meta/notes/c", 2), Edit::set("/list/-", 3)];
        assert_eq!(
            patch(json!({"meta": {"notes": null}}), &edits).unwrap(),
            json!([
                {"op": "add", "path": "/meta/notes", "value": {"a/b": 1}},
                {"op": "add", "path": "/meta/notes/c", "value": 2},
                {"op": "add", "path": "/list", "value": [3]},
            ])
        );
    }

    #[test]
    fn edits_that_change_nothing_make_no_patch() {
        let edits = [Edit::set("/a", 1), Edit::remove("/gone"), Edit::remove("/b"), Edit::set("/b", 2)];
        assert_eq!(patch(json!({"a": 1, "b": 2}), &edits).unwrap(), json!([]));
    }

    #[test]
    fn a_reordering_keeps_earlier_edits_and_unknown_fields() {
        let edits = [Edit::set("/list/0/x", 1), Edit::Reorder("/list".into(), vec![1, 0])];
        let patch = patch(json!({"list": [{"new": true}, {}]}), &edits).unwrap();
        assert_eq!(patch[1]["value"], json!([{}, {"new": true, "x": 1}]));
    }

    #[test]
    fn an_edit_that_cannot_apply_is_an_error() {
        let error = patch(json!({"list": []}), &[Edit::set("/list/3/x", 1)]).unwrap_err();
        assert_eq!(error.to_string(), "cannot repair /list/3/x");
    }
}
