//! Stored data.

pub(crate) mod crd;
pub(crate) mod hold;
pub(crate) mod images;
pub(crate) mod leader_probes;
pub(crate) mod names;
pub(crate) mod order;
pub(crate) mod order_check;
pub(crate) mod readiness;
pub(crate) mod status;
