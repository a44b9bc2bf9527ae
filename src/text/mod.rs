//! Text that comes from users, or is shown to them.
//!
//! [`printable`], [`printable_json`], [`shortened`] and [`listed`] make users' text safe and short enough for a message.
//! [`plain_text`] decodes a file, [`parse_duration`] reads the durations in flags and orders, and [`checksum`] stands in
//! for text that is too long to store. [`nearest`] finds the name that a typo was meant to be.

mod checksum;
mod duration;
mod encoding;
mod nearest;
mod prose;
mod table;

pub(crate) use checksum::checksum;
pub(crate) use duration::parse_duration;
pub(crate) use encoding::plain_text;
pub(crate) use nearest::{is_slip, nearest};
pub(crate) use prose::{listed, printable, printable_json, shortened};
pub(crate) use table::table;
