//! Everything that rollguard stores in the cluster. Later rollguard releases must be able to read all of it.
//!
//! [`crd`] has the orders as users write them, and [`order_check`] turns one into an [`order::Order`] that can be
//! evaluated, if it is within the [`limits`]. [`status`] is what the controller writes back. [`names`] lists the labels
//! and annotations, and [`hold`], [`images`], [`own_template`], [`kept_selector`], [`readiness`] and [`leader_probes`]
//! have the formats of their values. [`upgrading`] is the status that is held back to keep clients waiting.
//! [`remedy`] is the record of a request that needs a remedy, and [`journal`] says how far that has come.

pub(crate) mod crd;
pub(crate) mod hold;
pub(crate) mod images;
pub(crate) mod journal;
pub(crate) mod kept_selector;
pub(crate) mod leader_probes;
pub(crate) mod limits;
pub(crate) mod names;
pub(crate) mod order;
pub(crate) mod order_check;
pub(crate) mod own_template;
pub(crate) mod readiness;
pub(crate) mod remedy;
pub(crate) mod status;
pub(crate) mod unknown_fields;
pub(crate) mod upgrading;
