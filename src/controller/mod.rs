//! The work that no admission request triggers. Only the replica that wins [`run_election`] does it.
//!
//! [`Controller`], in `orders/`, ends holds in turn, labels members, and writes each order's status and Events. It
//! schedules its tasks with the `WorkQueue` in `queue.rs`. `labels/` keeps the leader label on the application pods
//! that hold their lock, and `remedies/` takes the steps of the remedies.

mod election;
mod events;
pub(crate) mod labels;
pub(crate) mod orders;
pub(crate) mod queue;
pub(crate) mod remedies;
mod slots;

pub(crate) use election::run_election;
use election::while_leading;
pub(crate) use orders::Controller;
