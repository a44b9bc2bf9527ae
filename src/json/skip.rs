//! Finding where a JSON value ends, many bytes at a step.
//!
//! Most of a review is never read: managedFields, variables, volumes. Checking its grammar would
//! cost as much as the TLS and HTTP around it, so only quotes and brackets are followed.

use wide::u8x16;

const LANES: usize = 16;
const BLOCK: usize = 64;
/// The only bit in which `[` and `]` differ from `{` and `}`.
const CURLY: u8 = 0x20;

/// The length of the string that `text` starts with, quotes included, and whether it has escapes.
#[inline]
pub(super) fn string(text: &[u8]) -> Option<(usize, bool)> {
    let (mut at, mut has_escapes) = (1, false);
    while at < text.len() {
        let lanes = u8x16::from_array(padded(&text[at..]));
        let stops = places(lanes, b'"') | places(lanes, b'\\');
        if stops == 0 {
            at += LANES;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        if text[at] == b'"' {
            return Some((at + 1, has_escapes));
        }
        (at, has_escapes) = (at + 2, true);
    }
    None
}

/// The length of the object or array that `text` starts with.
pub(super) fn container(text: &[u8]) -> Option<usize> {
    let (mut depth, mut strings) = (0_usize, Strings::default());
    for start in (0..text.len()).step_by(BLOCK) {
        let block = Block::of(&padded(&text[start..]));
        let mut brackets = (block.opening | block.closing) & !strings.within(&block);
        let closing = (brackets & block.closing).count_ones() as usize;
        if closing < depth {
            // Too few brackets close in this block to end the value, so counting them is enough.
            depth = depth + brackets.count_ones() as usize - 2 * closing;
            continue;
        }
        while brackets != 0 {
            let place = brackets.trailing_zeros();
            depth = if block.opening >> place & 1 == 1 { depth + 1 } else { depth.checked_sub(1)? };
            if depth == 0 {
                return Some(start + place as usize + 1);
            }
            brackets &= brackets - 1;
        }
    }
    None
}

/// Where the quotes, backslashes and brackets are in 64 bytes of text. In each mask, bit `n` stands for byte `n`.
#[derive(Default)]
struct Block {
    quotes: u64,
    backslashes: u64,
    opening: u64,
    closing: u64,
}

impl Block {
    fn of(bytes: &[u8; BLOCK]) -> Self {
        let mut block = Self::default();
        for (index, lanes) in bytes.as_chunks::<LANES>().0.iter().enumerate() {
            let (lanes, shift) = (u8x16::from_array(*lanes), index * LANES);
            let curled = lanes | u8x16::splat(CURLY);
            block.quotes |= places(lanes, b'"') << shift;
            block.backslashes |= places(lanes, b'\\') << shift;
            block.opening |= places(curled, b'{') << shift;
            block.closing |= places(curled, b'}') << shift;
        }
        block
    }
}

/// The state that carries from one block to the next: whether it ended inside a string, or on an escaping backslash.
#[derive(Default)]
struct Strings {
    is_open: bool,
    is_escaping: bool,
}

impl Strings {
    /// The bytes of the next block that are inside a string.
    fn within(&mut self, block: &Block) -> u64 {
        let mut escaped = u64::from(self.is_escaping);
        let mut escapes = block.backslashes & !escaped;
        while escapes != 0 {
            let first = escapes & escapes.wrapping_neg();
            escaped |= first << 1;
            escapes &= !(first | escaped);
        }
        self.is_escaping = (block.backslashes & !escaped) >> (BLOCK - 1) == 1;

        // Each bit becomes the parity of the quotes up to it.
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(block.quotes & !escaped, |bits, shift| bits ^ (bits << shift));
        let within = if self.is_open { !parity } else { parity };
        self.is_open = within >> (BLOCK - 1) == 1;
        within
    }
}

/// A mask with bit `n` set where lane `n` is `byte`.
#[inline]
fn places(lanes: u8x16, byte: u8) -> u64 {
    lanes.simd_eq(u8x16::splat(byte)).to_bitmask().into()
}

#[inline]
fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    text.first_chunk().copied().unwrap_or_else(|| {
        let mut bytes = [0; N];
        bytes[..text.len()].copy_from_slice(text);
        bytes
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn escapes_and_brackets_in_strings_count_for_nothing_wherever_a_block_ends() {
        for before in 0..2 * BLOCK {
            for tricky in ["\\", "\\\\", "\\\\\\", "\"", "\\\"", "\"]", "]}", "{[", "é"] {
                let text = json!("x".repeat(before) + tricky).to_string();
                assert_eq!(string(format!("{text},\"\"").as_bytes()), Some((text.len(), text.contains('\\'))));

                let whole = format!("[{text},{{{text}:[]}}]");
                assert_eq!(container(format!("{whole}]]").as_bytes()), Some(whole.len()), "{whole}");
                assert_eq!(container(&whole.as_bytes()[..whole.len() - 1]), None, "{whole}");
            }
        }
    }

    #[test]
    fn a_string_that_breaks_off_has_no_end() {
        for text in ["\"", "\"a", "\"a\\", "\"a\\\""] {
            assert_eq!(string(text.as_bytes()), None, "{text}");
        }
    }
}
