//! Text files as people's editors and shells save them.

/// Decodes UTF-8, or what a byte order mark names, such as the UTF-16 that PowerShell's `>` writes. The result has `\n`
/// as its only line ending. The error is the number of the first line that is not text.
pub(crate) fn plain_text(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    let text = with_plain_line_endings(text.into_owned());
    // YAML allows no NUL, and its parser would take one for the end of the file.
    let fault = had_errors.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten().or_else(|| text.find('\0'));
    match fault {
        Some(at) => Err(1 + text[..at].matches('\n').count()),
        None => Ok(text),
    }
}

/// Turns every line ending into `\n`. It also drops byte order marks at the start of a line, which `cat` leaves there
/// for each file that it joins.
fn with_plain_line_endings(mut text: String) -> String {
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if text.contains('\u{feff}') {
        text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    }
    text
}
