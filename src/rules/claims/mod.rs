//! Claims.

pub(super) mod claim_metadata;
pub(super) mod claim_order;
pub(super) mod claim_spec;
pub(super) mod pairs;
