//! Reading parts of a JSON text by pointer, without building the whole of it.
//!
//! A legal object can be 28 MB and 5,000 levels deep. Skipping a value is a loop, not a recursion,
//! so only the levels that a pointer names cost stack or memory.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::view::Text;

/// An object's JSON, which may sit inside a larger text such as a review.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Json<'a> {
    text: &'a str,
    root: &'static str,
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, root: "" }
    }

    pub fn within(text: &'a str, root: &'static str) -> Self {
        Self { text, root }
    }

    /// The text of the value at `pointer`, also where the text breaks off after it.
    pub fn at(&self, pointer: &str) -> Option<&'a str> {
        let mut wanted = Wanted::default();
        wanted.add(segments(self.root).chain(segments(pointer)));
        let mut found = None;
        // The error ends the walk, so that the rest of the text is not read.
        let _ = self.walk(&wanted, &mut |raw| {
            found = Some(raw);
            Err(Error::custom("found"))
        });
        found.filter(|text| *text != "null")
    }

    /// The object with only the values at `pointers` and the way to them. Arrays keep their length.
    pub fn excerpt<'p>(&self, pointers: impl Iterator<Item = &'p str>) -> serde_json::Result<Value> {
        let mut wanted = Wanted::default();
        for pointer in pointers {
            wanted.add(segments(self.root).chain(segments(pointer)));
        }
        let mut whole = self.walk(&wanted, &mut serde_json::from_str)?;
        Ok(whole.pointer_mut(self.root).map(Value::take).unwrap_or_default())
    }

    fn walk(&self, wanted: &Wanted<'_>, read: &mut Read<'_, 'a>) -> serde_json::Result<Value> {
        Walk { wanted, read }.deserialize(&mut serde_json::Deserializer::from_str(self.text))
    }
}

/// `parent` extended by a map key, which may hold `/` or `~`.
pub(crate) fn pointer_to_key(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub(crate) fn segments(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    pointer.split('/').skip(1).map(|segment| {
        if segment.contains('~') {
            Cow::Owned(segment.replace("~1", "/").replace("~0", "~"))
        } else {
            Cow::Borrowed(segment)
        }
    })
}

/// A pointer as Kubernetes names fields: `spec.ports[0].nodePort`.
pub(crate) fn field_path(pointer: &str) -> String {
    segments(pointer).fold(String::new(), |path, segment| {
        if segment.contains(['.', '/']) || segment.parse::<usize>().is_ok() {
            format!("{path}[{segment}]")
        } else if path.is_empty() {
            segment.into_owned()
        } else {
            format!("{path}.{segment}")
        }
    })
}

/// A set of pointers, as a tree.
#[derive(Default)]
struct Wanted<'p> {
    whole: bool,
    children: HashMap<Cow<'p, str>, Wanted<'p>>,
}

impl<'p> Wanted<'p> {
    fn add(&mut self, path: impl Iterator<Item = Cow<'p, str>>) {
        path.fold(self, |node, key| node.children.entry(key).or_default()).whole = true;
    }
}

type Read<'r, 'de> = dyn FnMut(&'de str) -> serde_json::Result<Value> + 'r;

struct Walk<'w, 'r, 'de> {
    wanted: &'w Wanted<'w>,
    read: &'w mut Read<'r, 'de>,
}

impl<'de> DeserializeSeed<'de> for Walk<'_, '_, 'de> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.wanted.whole {
            (self.read)(<&RawValue>::deserialize(deserializer)?.get()).map_err(Error::custom)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Walk<'_, '_, 'de> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = map.next_key::<Text<'_>>()? {
            if let Some(wanted) = self.wanted.children.get(key.as_str()) {
                let read = &mut *self.read;
                kept.insert(key.to_string(), map.next_value_seed(Walk { wanted, read })?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(Value::Object(kept))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        loop {
            let read = &mut *self.read;
            let element = match self.wanted.children.get(kept.len().to_string().as_str()) {
                Some(wanted) => seq.next_element_seed(Walk { wanted, read })?,
                None => seq.next_element::<IgnoredAny>()?.map(|_| Value::Null),
            };
            match element {
                Some(element) => kept.push(element),
                None => return Ok(Value::Array(kept)),
            }
        }
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXT: &str = r#"{"in": {"a/b": {"x": 1}, "list": [{"y": 2}, {"y": 3, "z": 4}], "no": null}}"#;

    #[test]
    fn finds_values_by_pointer() {
        let json = Json::within(TEXT, "/in");
        assert_eq!(json.at(&pointer_to_key("", "a/b")), Some(r#"{"x": 1}"#));
        assert_eq!(json.at("/list/1/z"), Some("4"));
        for absent in ["/list/2", "/no", "/no/deeper", "/a~1b/x/deeper", "/other"] {
            assert_eq!(json.at(absent), None, "{absent}");
        }
    }

    #[test]
    fn an_excerpt_keeps_only_the_named_paths() {
        let excerpt = Json::within(TEXT, "/in").excerpt(["/list/1/y", "/new/key"].into_iter());
        assert_eq!(excerpt.unwrap(), json!({"list": [null, {"y": 3}]}));
    }

    #[test]
    fn depth_beside_the_path_costs_no_stack() {
        let text = format!(r#"{{"deep":{}1{},"a":2}}"#, r#"{"k":"#.repeat(50_000), "}".repeat(50_000));
        assert_eq!(Json::new(&text).at("/a"), Some("2"));
    }
}
