//! Finds the field that a JSON pointer names in an object's text.
//!
//! Few fields are ever reported, so the object is parsed again for each of them, and nothing is
//! kept for the others.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser};

use super::yaml::{bytes, options};
use crate::json::segments;

type Located<'a> = (Event<'a>, Range<usize>);

/// Where `pointer` is written in the object at `object`. For a field that is omitted, or that an
/// alias brings, this is the nearest field around it that is written.
pub(super) fn locate(text: &str, object: Range<usize>, pointer: &str) -> Range<usize> {
    let before = text.get(..object.start).unwrap_or_default();
    let body = text.get(object.clone()).unwrap_or_default();
    // An item of a list starts in mid-line, and its first key must line up with the others.
    let indent = match body.starts_with('{') {
        true => 0,
        false => before.len() - before.rfind('\n').map_or(0, |at| at + 1),
    };
    let aligned = " ".repeat(indent) + body;

    let mut options = options();
    options.emit_unresolved_aliases = true;
    let mut events = Parser::new_from_str_with_options(&aligned, options)
        .map_while(Result::ok)
        .map(|(event, span)| (event, bytes(&span)))
        .skip_while(|(event, _)| !event.is_node());

    let mut found = indent..indent;
    let mut node = events.next();
    for segment in segments(pointer) {
        let Some((place, child)) = node.and_then(|(parent, _)| child(&parent, &segment, &mut events)) else {
            break;
        };
        (found, node) = (place, Some(child));
    }
    let in_text = |at: usize| object.start + at.saturating_sub(indent);
    in_text(found.start)..in_text(found.end)
}

/// Advances to the child called `name`, and returns its place: the key, and a scalar value too.
fn child<'a>(
    parent: &Event<'a>,
    name: &str,
    events: &mut impl Iterator<Item = Located<'a>>,
) -> Option<(Range<usize>, Located<'a>)> {
    let has_keys = match parent {
        Event::MappingStart(..) => true,
        Event::SequenceStart(..) => false,
        _ => return None,
    };
    for index in 0.. {
        let first = events.next().filter(|(event, _)| event.is_node())?;
        let head = first.1.clone();
        let (wanted, value) = match has_keys {
            true => (first.0.scalar().is_some_and(|(key, _)| key == name), events.next()?),
            false => (name.parse() == Ok(index), first),
        };
        if wanted {
            let end = if value.0.scalar().is_some() { value.1.end } else { head.end };
            return Some((head.start..end.max(head.end), value));
        }
        skip(&value.0, events)?;
    }
    None
}

fn skip<'a>(node: &Event<'a>, events: &mut impl Iterator<Item = Located<'a>>) -> Option<()> {
    let step = |event: &Event<'_>| match event {
        Event::MappingStart(..) | Event::SequenceStart(..) => 1,
        Event::MappingEnd | Event::SequenceEnd => -1,
        _ => 0,
    };
    let mut open = step(node);
    while open > 0 {
        open += step(&events.next()?.0);
    }
    Some(())
}
