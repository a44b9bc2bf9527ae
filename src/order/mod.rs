//! May this member move, and what should happen next? Pure: the time is an argument.

mod diagnosis;
mod gate;
mod instance;
mod jobs;
mod member;
mod path;
mod plan;
mod stages;
mod status;

pub(crate) use diagnosis::Diagnosis;
pub(crate) use gate::{Blocker, Turn};
pub(crate) use instance::{InstanceView, PeerReads};
pub(crate) use member::Member;
pub(crate) use path::{IllegalMove, illegal_move};
pub(crate) use plan::Plan;
pub(crate) use status::{NO_MEMBERS, order_status};
