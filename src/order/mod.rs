//! May this member move, and what should happen next? Pure: the time is an argument.

mod diagnosis;
mod gate;
pub(crate) mod hold;
mod instance;
mod jobs;
mod member;
mod path;
mod plan;
mod stages;
mod status;
mod update;

pub(crate) use diagnosis::Diagnosis;
pub(crate) use gate::{Blocker, Turn};
pub(crate) use instance::{InstanceView, PeerReads};
pub(crate) use path::illegal_move;
pub(crate) use plan::Plan;
pub(crate) use status::{NO_MEMBERS, order_status};
pub(crate) use update::{Move, Update, WorkloadWrite};
