//! Text.

mod duration;
mod encoding;
mod prose;

pub(crate) use duration::parse_duration;
pub(crate) use encoding::plain_text;
pub(crate) use prose::{is_unsafe, listed, printable, shortened};
