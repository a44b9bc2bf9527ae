//! Reading and changing parts of a JSON text, without building the whole of it.
//!
//! [`read`] fills a view: a struct that borrows from the text, made of [`Text`], [`List`], [`TextMap`] and [`Lazy`]
//! fields. [`Json`] finds values by pointer and applies a patch to the text. An [`Edit`] is a change to one field.
//!
//! A legal object can be 28 MB and 5,000 levels deep. Skipping a value is a loop, not a recursion, so only the levels
//! that a view or a pointer names cost stack or memory.

mod edit;
mod patched;
mod reader;
mod skip;
mod view;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use json_patch::jsonptr::Token;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub(crate) use self::edit::{Edit, merge_diff, merge_patch};
use self::reader::{Reader, UNREAD};
pub(crate) use self::view::{Lazy, List, Text, TextMap};

/// Reads a view. The parts that it leaves unread are only checked for closed quotes and brackets.
pub(crate) fn read<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    let mut reader = Reader::new(text);
    match T::deserialize(&mut reader) {
        Ok(view) if reader.peek().is_none() => Ok(view),
        _ => Err(explain::<T>(text)),
    }
}

/// Asks serde_json what is wrong with a text that the reader refused, and where. If serde_json finds nothing wrong, the
/// reader has a bug. That is reported as an error, since using serde_json's view would hide it.
#[cold]
fn explain<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Error {
    let error = serde_json::from_str::<T>(text).err();
    // Callers treat some errors as an absent field, so tests and fuzzing would not notice this one.
    debug_assert!(error.is_some(), "the JSON reader refused a valid {}", std::any::type_name::<T>());
    error.unwrap_or_else(|| Error::custom("rollguard's JSON reader refused valid JSON, which is a bug in rollguard"))
}

/// A value's JSON text, unparsed. It can be deserialized by [`read`] and by serde_json.
pub(super) struct Unread<'a>(pub &'a str);

impl<'de> Deserialize<'de> for Unread<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct UnreadVisitor;

        impl<'de> Visitor<'de> for UnreadVisitor {
            type Value = &'de str;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("any JSON")
            }

            fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<&'de str, E> {
                Ok(text)
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, serde_json: D) -> Result<&'de str, D::Error> {
                <&RawValue>::deserialize(serde_json).map(RawValue::get)
            }
        }

        deserializer.deserialize_newtype_struct(UNREAD, UnreadVisitor).map(Self)
    }
}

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

    /// The object at the pointer `root` in `text`.
    pub fn within(text: &'a str, root: &'static str) -> Self {
        Self { text, root }
    }

    /// The text of the value at `pointer`, or `None` if it is absent or `null`. Nothing after the value is read, so the
    /// text may break off there.
    pub fn at(&self, pointer: &str) -> Option<&'a str> {
        self.reader_at(pointer)?.skip().ok().filter(|text| *text != "null")
    }

    /// The value at `pointer`, or `None` if it is absent, `null` or no `T`.
    pub fn value_at<T: Deserialize<'a>>(&self, pointer: &str) -> Option<T> {
        serde_json::from_str(self.at(pointer)?).ok()
    }

    /// A copy of the object with only the values at `pointers` and their parents. Arrays keep their length, with `null`
    /// for the other items.
    pub fn excerpt<'p>(&self, pointers: impl Iterator<Item = &'p str>) -> serde_json::Result<Value> {
        let mut wanted = Wanted::default();
        for pointer in pointers {
            wanted.add(segments(pointer));
        }
        self.reader_at("").map_or(Ok(Value::Null), |mut reader| wanted.deserialize(&mut reader))
    }

    fn reader_at(&self, pointer: &str) -> Option<Reader<'a>> {
        let mut reader = Reader::new(self.text);
        segments(self.root).chain(segments(pointer)).try_for_each(|segment| reader.enter(&segment))?;
        Some(reader)
    }
}

/// `parent` extended by a map key, which may hold `/` or `~`.
pub(crate) fn pointer_to_key(parent: &str, key: &str) -> String {
    [parent, "/", Token::new(key).encoded()].concat()
}

/// [`Value::pointer`], without its two allocations for each segment.
pub(crate) fn lookup<'v>(value: &'v Value, pointer: &str) -> Option<&'v Value> {
    segments(pointer).try_fold(value, |parent, segment| match parent {
        Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
        _ => parent.get(&*segment),
    })
}

pub(crate) fn segments(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    pointer.split('/').skip(1).map(|segment| match segment.contains('~').then(|| Token::from_encoded(segment)) {
        Some(Ok(token)) => Cow::Owned(token.decoded().into_owned()),
        _ => Cow::Borrowed(segment),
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
    children: BTreeMap<Cow<'p, str>, Wanted<'p>>,
}

impl<'p> Wanted<'p> {
    fn add(&mut self, path: impl Iterator<Item = Cow<'p, str>>) {
        path.fold(self, |node, key| node.children.entry(key).or_default()).whole = true;
    }
}

impl<'de> DeserializeSeed<'de> for &Wanted<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.whole {
            serde_json::from_str(Unread::deserialize(deserializer)?.0).map_err(Error::custom)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for &Wanted<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = map.next_key::<Text<'_>>()? {
            if let Some(wanted) = self.children.get(key.as_str()) {
                kept.insert(key.to_string(), map.next_value_seed(wanted)?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(Value::Object(kept))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        loop {
            let element = match self.children.get(kept.len().to_string().as_str()) {
                Some(wanted) => seq.next_element_seed(wanted)?,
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
    fn reads_what_serde_json_reads() {
        let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
        let spaced = " {\"a\\n\" : [ 1 , -2.5e3 , true , false , null , \"\\u00e9\\\"\" , { } , [ ] ] }\n";
        for text in [TEXT, spaced, &deep, "", "{", "[1,]", "[1 2]", "{1:2}", "{\"a\"}", "nul", "01", "1 1", "\"\\x\""] {
            let shown = |read: serde_json::Result<Value>| read.map_err(|error| error.to_string());
            assert_eq!(shown(read(text)), shown(serde_json::from_str(text)), "{text}");
        }
    }

    #[test]
    fn its_limit_on_depth_is_serde_jsons() {
        for (depth, is_read) in [(127, true), (128, false)] {
            let text = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
            assert_eq!([read::<Value>(&text).is_ok(), serde_json::from_str::<Value>(&text).is_ok()], [is_read; 2]);
        }
    }

    #[test]
    fn it_reads_an_enum() {
        #[derive(Debug, PartialEq, Deserialize)]
        enum Animal {
            Otter,
            Seal,
        }
        assert_eq!(read::<Vec<Animal>>(r#"["Seal", "\u004ftter"]"#).unwrap(), [Animal::Seal, Animal::Otter]);
    }

    #[test]
    #[cfg_attr(debug_assertions, should_panic = "the JSON reader refused a valid")]
    fn what_only_serde_json_can_read_is_a_fault() {
        let error = read::<BTreeMap<u8, u8>>(r#"{"1": 2}"#).unwrap_err();
        assert!(error.to_string().contains("a bug in rollguard"), "{error}");
    }

    #[test]
    fn depth_beside_the_path_costs_no_stack() {
        let text = format!(r#"{{"deep":{}1{},"a":2}}"#, r#"{"k":"#.repeat(50_000), "}".repeat(50_000));
        assert_eq!(Json::new(&text).at("/a"), Some("2"));
    }
}
