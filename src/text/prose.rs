//! Putting users' text into warnings, logs, Events and terminals.

use std::borrow::Cow;
use std::fmt::Display;

/// `text` on one line, with control and direction-changing characters spelled out.
///
/// The API server drops a warning that holds a control character, and a terminal obeys one.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_plain_ascii = text.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~'));
    if is_plain_ascii || !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// The same JSON, with the characters escaped that JSON allows but a terminal would obey, such as DEL and the C1 controls.
pub(crate) fn printable_json(json: &str) -> Cow<'_, str> {
    // JSON's own rules escape everything below a space, so what is left of that is indentation.
    let needs_escape = |c: char| c > ' ' && is_unsafe(c);
    if !json.contains(needs_escape) {
        return Cow::Borrowed(json);
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// Whether `c` is a control character, or one that breaks a line or changes the direction of text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `limit` characters of `text`, and an ellipsis if there were more.
pub(crate) fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match (text.len() > limit).then(|| text.char_indices().nth(limit)).flatten() {
        Some((end, _)) => Cow::Owned(format!("{}...", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// The first few items, and a count of the rest.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\nb\u{1b}[2J\u{202e}é"), "a\\nb\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn escaped_json_means_the_same() {
        let value = serde_json::json!(["\n\u{7f}\u{9b}\u{61c}\u{200f}\u{202e}é"]);
        let escaped = printable_json(&format!("{value:#}")).into_owned();
        assert_eq!(escaped, "[\n  \"\\n\\u007f\\u009b\\u061c\\u200f\\u202eé\"\n]");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&escaped).unwrap(), value);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(shortened("ééé", 2), "éé...");
        assert_eq!(shortened("éé", 2), "éé");
        assert_eq!(listed(1..=6), "1, 2, 3, 4 and 2 more");
    }
}
