//! One YAML or JSON document as a JSON value.
//!
//! This works from parser events, not through serde, to type scalars and order merges exactly as
//! kubectl does, and to take the items of a list one at a time.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};

use super::error::Cause;
use super::scalar;

/// The deepest custom resource definitions, with their schemas, reach about 40 levels.
pub(super) const MAX_DEPTH: usize = 100;
/// Bounds what aliases add, in proportion, so that many small documents cannot add up to a bomb.
pub(super) const MAX_ALIAS_GROWTH: usize = 100;
/// The limit on one object's size. It is generous, since the API server accepts only 3 MiB.
pub(super) const MAX_OBJECT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Document {
    /// Everything but the entries of a top-level `items`.
    pub(super) root: Value,
    pub(super) start: usize,
    /// Those entries and where each lies, as JSON text, which takes a tenth of a value's memory.
    pub(super) items: Vec<(Range<usize>, String)>,
}

/// A cause, and its offset in the document.
pub(super) type Fault = (usize, Cause);

pub(super) fn parse(text: &str) -> Result<Document, Fault> {
    let mut reader = Reader {
        text,
        events: Parser::new_from_str_with_options(text, options()),
        anchors: HashMap::new(),
        size: 0,
        anchored: 0,
        deepest: 0,
        max_size: text.len().saturating_mul(MAX_ALIAS_GROWTH),
        object_start: 0,
        at: 0..0,
        items: Vec::new(),
    };
    reader.document().map_err(|fault| unrendered(text, fault))
}

/// Turns a syntax error into [`Cause::Template`] if the text looks like an unrendered Helm template. A template fails
/// to parse in many ways, none of which names the real cause.
fn unrendered(text: &str, (at, cause): Fault) -> Fault {
    if !matches!(cause, Cause::Syntax(_)) {
        return (at, cause);
    }
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        // Rendered text has `{{` too, but indented, in block scalars such as alerting rules.
        let at_fault = (start..start + line.len()).contains(&at);
        let directive = line.starts_with("{{") || (start <= at && line.trim_start().starts_with("{{-"));
        if directive || (at_fault && line.contains("{{")) {
            return (start, Cause::Template);
        }
        start += line.len();
    }
    (at, cause)
}

struct Anchored {
    value: Value,
    size: usize,
    height: usize,
}

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    /// Roughly the bytes that the values read so far take as JSON, with aliases expanded.
    size: usize,
    max_size: usize,
    /// What `size` was when the current object began.
    object_start: usize,
    /// Roughly the bytes that the copies in `anchors` take. Nested anchors multiply those even with no alias at all.
    anchored: usize,
    deepest: usize,
    /// Where the latest event lies.
    at: Range<usize>,
    items: Vec<(Range<usize>, String)>,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Document, Fault> {
        let mut document = Document::default();
        loop {
            let event = self.next()?;
            if matches!(event, Event::StreamEnd) {
                document.items = std::mem::take(&mut self.items);
                return Ok(document);
            } else if event.is_node() && !document.root.is_null() {
                return Err(self.syntax("a second document needs `---` before it"));
            } else if event.is_node() {
                document.start = self.at.start;
                document.root = self.value(event, 0)?;
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Fault> {
        let Some(next) = self.events.next_event() else {
            return Err(self.syntax("the document ends early"));
        };
        let (event, span) = next.map_err(|error| self.scan_fault(&error))?;
        self.at = bytes(&span);
        Ok(event)
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Fault> {
        let anchor = event.anchor_id();
        let size_before = self.size;
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        self.grow(4, depth)?;
        let value = match event {
            Event::Scalar(text, style, _, tag) => self.scalar(&text, style, tag.as_deref())?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::Alias(id) => self.alias(id, depth)?,
            _ => return Err(self.syntax("expected a value")),
        };
        if let Some(id) = anchor {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchored += size;
            if self.anchored > MAX_OBJECT_BYTES {
                return Err((self.at.start, Cause::TooManyAnchors));
            }
            self.anchors.insert(id, Anchored { value: value.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Fault> {
        self.grow(text.len(), 0)?;
        let typed = match tag {
            Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
            None => style == ScalarStyle::Plain,
        };
        if !typed {
            return Ok(text.into());
        }
        scalar::resolve(text).ok_or_else(|| self.syntax("JSON has no infinity or NaN; quote the value"))
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut values = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::Array(values)),
                event => values.push(self.value(event, depth + 1)?),
            }
        }
    }

    /// As in kubectl, the last of two equal keys wins, and so does a merge that follows a key.
    fn mapping(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut map = Map::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(Value::Object(map)),
                Event::Scalar(key, ScalarStyle::Plain, ..) if key == "<<" => {
                    let event = self.next()?;
                    let merged = self.value(event, depth + 1)?;
                    self.merge(merged, &mut map)?;
                    continue;
                }
                event => self.key(event, depth)?,
            };
            let value = match self.next()? {
                Event::SequenceStart(..) if depth == 0 && key == "items" => self.list_items()?,
                event => self.value(event, depth + 1)?,
            };
            if map.insert(key.clone(), value).is_some() && depth == 0 && key == "kind" {
                // kubectl would drop the first object without a word.
                return Err(self.syntax("a second `kind`; put `---` between objects"));
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, Fault> {
        let at = self.at.start;
        let scalar = matches!(event, Event::Scalar(..) | Event::Alias(_));
        match scalar.then(|| self.value(event, depth + 1)).transpose()? {
            Some(Value::String(key)) => Ok(key),
            Some(key @ (Value::Bool(_) | Value::Number(_))) => Ok(key.to_string()),
            _ => Err((at, Cause::Syntax("a key must be a string".into()))),
        }
    }

    fn merge(&self, merged: Value, into: &mut Map<String, Value>) -> Result<(), Fault> {
        match merged {
            Value::Object(entries) => into.extend(entries),
            Value::Array(maps) => maps.into_iter().rev().try_for_each(|map| self.merge(map, into))?,
            _ => return Err(self.syntax("`<<` needs a mapping or a list of mappings")),
        }
        Ok(())
    }

    fn list_items(&mut self) -> Result<Value, Fault> {
        loop {
            self.object_start = self.size;
            let event = self.next()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok(Value::Array(Vec::new()));
            }
            let start = self.at.start;
            let item = self.value(event, 2)?;
            self.items.push((start..self.at.end.max(start), item.to_string()));
        }
    }

    fn alias(&mut self, id: usize, depth: usize) -> Result<Value, Fault> {
        let Some(&Anchored { size, height, .. }) = self.anchors.get(&id) else {
            return Err(self.syntax("an alias inside its own anchor"));
        };
        self.grow(size, depth + height)?;
        Ok(self.anchors[&id].value.clone())
    }

    fn grow(&mut self, size: usize, depth: usize) -> Result<(), Fault> {
        self.size += size;
        self.deepest = self.deepest.max(depth);
        let cause = if depth > MAX_DEPTH {
            Cause::TooDeep
        } else if self.size > self.max_size {
            Cause::TooManyAliases
        } else if self.size - self.object_start > MAX_OBJECT_BYTES {
            Cause::ObjectTooLarge
        } else {
            return Ok(());
        };
        Err((self.at.start, cause))
    }

    fn syntax(&self, problem: &str) -> Fault {
        (self.at.start, Cause::Syntax(problem.into()))
    }

    fn scan_fault(&self, error: &ScanError) -> Fault {
        let at = error.marker().byte_offset().unwrap_or(self.at.start);
        match error.kind() {
            ErrorKind::RecursionLimitExceeded => (at, Cause::TooDeep),
            // The parser points at the value before the tab, on an earlier line.
            ErrorKind::TabInPlainScalar => {
                let tab = self.text.get(at..).and_then(|rest| rest.find('\t')).unwrap_or(0);
                (at + tab, Cause::Syntax("a tab in the indentation; use spaces".into()))
            }
            _ => (at, Cause::Syntax(error.info())),
        }
    }
}

pub(super) fn options() -> Options {
    let mut options = Options::default();
    options.set_emit_comments(false);
    options
}

/// The span as a byte range. A parser over a string always knows its byte offsets, so the default is never used.
pub(super) fn bytes(span: &Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}
