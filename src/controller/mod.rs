//! The controller.

mod election;
mod events;
pub(crate) mod labels;
pub(crate) mod orders;
pub(crate) mod queue;

pub(crate) use election::run_election;
pub(crate) use orders::Controller;
