//! Values of fields in messages.

use serde_json::Value;

use crate::json::field_path;
use crate::kubernetes::difference::Difference;
use crate::text::shortened;

/// Formats a value for a message.
pub(crate) fn shown(value: Option<&Value>) -> String {
    let text = match value {
        None | Some(Value::Null) => return "unset".into(),
        Some(Value::String(text)) if !text.is_empty() => text.clone(),
        Some(other) => other.to_string(),
    };
    shortened(&text, 80).into_owned()
}

/// Such as "spec.completions cannot change from 1 to 2". Messages are logged, so the values are left out where they may
/// hold a secret: in a variable, in a command, and in anything but a single value.
pub(crate) fn cannot_change(Difference { pointer, live, requested }: &Difference) -> String {
    let is_single = [live, requested].into_iter().flatten().all(|value| !value.is_array() && !value.is_object());
    let may_be_secret = pointer.split('/').any(|field| ["env", "args", "command", "httpHeaders"].contains(&field));
    let field = field_path(pointer);
    match is_single && !may_be_secret {
        true => format!("{field} cannot change from {} to {}", shown(live.as_ref()), shown(requested.as_ref())),
        false => format!("{field} cannot change"),
    }
}
