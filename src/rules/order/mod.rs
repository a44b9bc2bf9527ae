//! Upgrade order: what is denied, what is held, and the upkeep that both depend on.

mod holding;
mod moves;
pub(super) mod order_label;
pub(super) mod order_spec;
pub(super) mod upgrade_hold;
pub(super) mod upgrade_order;
pub(super) mod upgrade_path;
pub(super) mod upgrade_recreate;
pub(super) mod upgrade_release;

pub(crate) use moves::peers;
