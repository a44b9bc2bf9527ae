//! What the API server does to an object before admission sees it: it decodes it and fills in defaults.
//!
//! `check` needs this to judge a manifest as the webhook would. A [`shape::Shape`] lists a type's fields with their
//! fixed defaults, and the functions in [`defaults`] add the defaults that depend on another field.

pub(crate) mod defaults;
pub(crate) mod fields;
mod quantity;
pub(crate) mod shape;
