//! Today's binary on what earlier releases stored and made public, which `tests/released` keeps.

#[path = "../../released/fields.rs"]
mod fields;
mod golden;
mod interface;
#[path = "../../released/lists.rs"]
mod lists;
mod mid_upgrade;
mod objects;
