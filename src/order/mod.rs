//! May this member move, and what should happen next? Pure: the time is an argument.

mod diagnosis;
mod gate;
mod jobs;
mod lineup;
mod member;
mod path;
mod plan;
mod report;
mod stages;

pub(crate) use diagnosis::Diagnosis;
pub(crate) use gate::{Blocker, Turn};
pub(crate) use lineup::{Evidence, Lineup};
pub(crate) use member::Member;
pub(crate) use path::{IllegalMove, illegal_move};
pub(crate) use plan::Plan;
pub(crate) use report::{NO_MEMBERS, order_status};
