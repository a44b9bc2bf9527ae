//! The controller.

mod election;
mod events;
pub(crate) mod labels;
mod orders;
mod queue;

pub(crate) use election::run_election;
pub(crate) use orders::Controller;
