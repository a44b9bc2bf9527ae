//! Rules for what a client's merge gets wrong. A patch is merged into the live object before rollguard sees it, and the
//! result can differ from the manifest: `merge-leftovers` drops what was carried over and no longer fits, and
//! `lost-ports` restores what was lost.
//!
//! They run in a pass of their own, so that every other rule reads the corrected object.

pub(super) mod lost_ports;
pub(super) mod merge_leftovers;
