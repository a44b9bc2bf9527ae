//! What an API server does to an object before admission sees it.

mod defaults;
mod schema;
mod shape;

pub(super) use self::defaults::apply_defaults;
