//! What a pending request has removed, and a later patch brings back.
//!
//! A client patches the stored object, which still has the live values. If an earlier manifest has dropped a label of the
//! selector, the next one has nothing to say about it, and so it arrives again.

use serde_json::Value;

use crate::json::pointer_to_key;

/// The fields by which Kubernetes pairs the items of a pod's lists. The first that an item has counts.
const MERGE_KEYS: [&str; 4] = ["mountPath", "containerPort", "devicePath", "name"];

/// `sent` without the parts that `live` has, that `requested` lacks, and that it has merely carried along. `None` if
/// that is all of it. `is_stated` tells whether the sender's manifest is known to have the field at a pointer.
pub(super) fn without(
    pointer: &str,
    [live, requested, sent]: [&Value; 3],
    is_stated: &dyn Fn(&str) -> bool,
) -> Option<Value> {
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
            let item = |item: &Value| match MERGE_KEYS.into_iter().find(|key| item.get(key).is_some()) {
                Some(key) => {
                    let namesake =
                        |list: &Value| list.as_array()?.iter().find(|other| other[key] == item[key]).cloned();
                    let [live, requested] = [live, requested].map(|list| namesake(list).unwrap_or_default());
                    without("", [&live, &requested, item], &|_| false)
                }
                None => Some(item.clone()),
            };
            Some(items.iter().filter_map(item).collect())
        }
        _ => Some(sent.clone()),
    }
}
