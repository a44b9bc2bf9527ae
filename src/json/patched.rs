//! Applying a JSON patch to a text. What the patch does not touch stays the same byte for byte, which views rely on
//! when they compare a field with the old object's.

use std::fmt::{self, Display};

use json_patch::PatchOperation;
use serde_json::Value;

use super::reader::Reader;
use super::view::Text;
use super::{Json, segments};

impl Json<'_> {
    /// The object's text after `patch`, or `None` if an operation does not fit it.
    pub fn patched(&self, patch: &[PatchOperation]) -> Option<String> {
        let values: Vec<_> = patch.iter().map(|operation| value_of(operation).map(Value::to_string)).collect();
        let mut root = Node::Unread(self.at("")?);
        for (operation, value) in patch.iter().zip(&values) {
            let mut path: Vec<_> = segments(operation.path().as_str()).collect();
            let last = path.pop()?;
            let (is_object, children) = path.iter().try_fold(&mut root, |node, key| node.child(key))?.open()?;
            let found = position(is_object, children, &last);
            let new = value.as_deref().map(Node::Unread);
            match (operation, found) {
                (PatchOperation::Remove(_), _) => drop(children.remove(found?)),
                (PatchOperation::Add(_), Some(index)) if !is_object => children.insert(index, (Text::default(), new?)),
                (_, Some(index)) => children[index].1 = new?,
                (PatchOperation::Add(_), None) => children.push((last.into(), new?)),
                _ => return None,
            }
        }
        Some(root.to_string())
    }
}

fn value_of(operation: &PatchOperation) -> Option<&Value> {
    match operation {
        PatchOperation::Add(add) => Some(&add.value),
        PatchOperation::Replace(replace) => Some(&replace.value),
        _ => None,
    }
}

/// An array's items have empty keys.
type Children<'a> = Vec<(Text<'a>, Node<'a>)>;

/// A value that is opened only as far as the patch's paths go.
enum Node<'a> {
    Unread(&'a str),
    Open { is_object: bool, children: Children<'a> },
}

impl<'a> Node<'a> {
    fn open(&mut self) -> Option<(bool, &mut Children<'a>)> {
        if let Self::Unread(text) = *self {
            let children = Reader::new(text).children()?.into_iter().map(|(key, value)| (key, Self::Unread(value)));
            *self = Self::Open { is_object: text.starts_with('{'), children: children.collect() };
        }
        let Self::Open { is_object, children } = self else { return None };
        Some((*is_object, children))
    }

    fn child(&mut self, key: &str) -> Option<&mut Self> {
        let (is_object, children) = self.open()?;
        let index = position(is_object, children, key)?;
        Some(&mut children[index].1)
    }
}

fn position(is_object: bool, children: &Children<'_>, key: &str) -> Option<usize> {
    match is_object {
        true => children.iter().position(|(known, _)| *known == key),
        false => key.parse().ok().filter(|index| *index < children.len()),
    }
}

impl Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (is_object, children) = match self {
            Self::Unread(text) => return f.write_str(text),
            Self::Open { is_object, children } => (*is_object, children),
        };
        f.write_str(if is_object { "{" } else { "[" })?;
        for (index, (key, child)) in children.iter().enumerate() {
            f.write_str(if index > 0 { "," } else { "" })?;
            if is_object {
                write!(f, "{}:", Value::from(key.as_str()))?;
            }
            child.fmt(f)?;
        }
        f.write_str(if is_object { "}" } else { "]" })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXT: &str = r#"{"z":{"b": "\u003c", "a": 1.0},"list":[1,{"k\"":null},3],"none":{},"empty":[]}"#;

    fn patched(patch: Value) -> Option<String> {
        Json::new(TEXT).patched(&serde_json::from_value::<json_patch::Patch>(patch).unwrap())
    }

    #[test]
    fn it_agrees_with_the_library_and_keeps_the_text_of_the_rest() {
        let patch = json!([
            {"op": "remove", "path": "/list/0"},
            {"op": "add", "path": "/list/0/k\"", "value": {"x": []}},
            {"op": "add", "path": "/list/0/k\"/x/-", "value": 4},
            {"op": "add", "path": "/list/1", "value": 2},
            {"op": "replace", "path": "/list/2", "value": "three"},
            {"op": "add", "path": "/none/a~1b", "value": true},
            {"op": "add", "path": "/empty/-", "value": 0},
        ]);
        let mut expected: Value = serde_json::from_str(TEXT).unwrap();
        json_patch::patch(&mut expected, &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap()).unwrap();
        let text = patched(patch).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
        assert!(text.starts_with(r#"{"z":{"b": "\u003c", "a": 1.0},"list":"#), "{text}");
    }

    #[test]
    fn an_operation_that_does_not_fit_gives_nothing() {
        for (op, path) in [("remove", "/gone"), ("replace", "/list/3"), ("add", "/gone/a"), ("add", "/z/a/deeper")] {
            assert_eq!(patched(json!([{"op": op, "path": path, "value": 1}])), None, "{op} {path}");
        }
    }
}
