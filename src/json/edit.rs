//! A change to one field of an object.

use serde_json::{Value, json};

use super::segments;

/// One change to the new object. The engine creates missing parents and drops what changes nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    /// Sets the value at a pointer. A last segment of `-` appends to an array.
    Set(String, Value),
    Remove(String),
    /// Reorders the array at a pointer: element `i` becomes the one whose index is the list's `i`th number.
    Reorder(String, Vec<usize>),
}

impl Edit {
    pub fn set(pointer: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::Set(pointer.into(), value.into())
    }

    pub fn remove(pointer: impl Into<String>) -> Self {
        Self::Remove(pointer.into())
    }

    pub fn set_or_remove(pointer: impl Into<String>, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => Self::set(pointer, value),
            None => Self::remove(pointer),
        }
    }

    pub fn pointer(&self) -> &str {
        match self {
            Self::Set(pointer, _) | Self::Remove(pointer) | Self::Reorder(pointer, _) => pointer,
        }
    }
}

/// The edits as a JSON merge patch. Such a patch cannot reach into an array, so no pointer may name one.
pub(crate) fn merge_patch(edits: impl IntoIterator<Item = Edit>) -> Value {
    let mut patch = json!({});
    for edit in edits {
        let field = segments(edit.pointer()).fold(&mut patch, |parent, key| &mut parent[&*key]);
        *field = if let Edit::Set(_, value) = edit { value } else { Value::Null };
    }
    patch
}

/// The JSON merge patch that turns `from` into `to`.
pub(crate) fn merge_diff(from: &Value, to: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (from, to) else { return to.clone() };
    before.keys().chain(after.keys()).map(|key| (key.clone(), merge_diff(&from[key], &to[key]))).collect()
}
