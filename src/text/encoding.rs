//! Text files as people's editors and shells save them.

/// The text, with `\n` as its only line ending. The error is the first line that cannot be decoded.
pub(crate) fn plain_text(bytes: Vec<u8>) -> Result<String, usize> {
    decode(bytes).map(with_plain_line_endings)
}

/// Decodes UTF-8, or the UTF-16 that PowerShell's `>` writes.
fn decode(bytes: Vec<u8>) -> Result<String, usize> {
    let line_after = |good: &[u8]| 1 + good.iter().filter(|&&byte| byte == b'\n').count();
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes)
                .map_err(|bad| line_after(&bad.as_bytes()[..bad.utf8_error().valid_up_to()]));
        }
    };
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| line_after(text.as_bytes()))?);
    }
    match odd_byte {
        [] => Ok(text),
        _ => Err(line_after(text.as_bytes())),
    }
}

/// Also drops byte order marks, which `cat` leaves at the start of each file that it joins.
fn with_plain_line_endings(mut text: String) -> String {
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if text.contains('\u{feff}') {
        text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    }
    text
}
