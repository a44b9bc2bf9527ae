//! Stored data.

pub(crate) mod crd;
pub(crate) mod hold;
pub(crate) mod images;
pub(crate) mod names;
pub(crate) mod order;
pub(crate) mod order_check;
pub(crate) mod status;
