//! Upgrade order: whether a member may start a version now, and what should happen to its instance next.
//!
//! An [`InstanceView`] arranges one instance's members by stage, and both users of this folder work from one. Admission
//! wraps a request in a [`WorkloadWrite`] and gets a [`Move`] for each order, with the gate's [`Turn`]. The controller
//! asks for a [`Plan`], which has the instance's status and the holds to end. The time is always an argument.
//!
//! ```text
//!                         snapshot
//!                            |
//!                       instance.rs    one instance by stage, with jobs.rs and departed.rs
//!                            |
//!                         gate.rs      is it this member's turn?
//!              +-------------+-------------+
//!          admission                   controller
//!              |                           |
//!          update.rs     one write       plan.rs <- stages.rs      states and clocks
//!              | <- path.rs                |     <- diagnosis.rs   why it is stuck
//!              | <- peers.rs               +-> status.rs           the order's status
//!              | <- recreation.rs          +-> hold/release.rs     the write that ends a hold
//!          hold/mod.rs   its patch
//! ```
//!
//! `clients.rs` serves both sides too: it says which writes make their clients wait, and when those may go. `lag.rs`
//! finds the members whose status has to be asked for again. `mismatch/` finds the typos in an order, by comparing it with
//! the workloads that it could select.

mod clients;
mod departed;
mod diagnosis;
mod gate;
pub(crate) mod hold;
mod instance;
mod jobs;
mod lag;
mod mismatch;
mod path;
mod peers;
mod plan;
mod recreation;
mod stages;
mod status;
mod update;

pub(crate) use clients::WaitEnd;
pub(crate) use diagnosis::Diagnosis;
pub(crate) use gate::{Blocker, Turn};
pub(crate) use instance::InstanceView;
pub(crate) use mismatch::{Fit, Mismatch};
pub(crate) use path::{illegal_move, unchecked_move};
pub(crate) use peers::PeerReads;
pub(crate) use plan::Plan;
pub(crate) use recreation::{OldPods, Recreation};
pub(crate) use status::{NO_MEMBERS, order_status};
pub(crate) use update::{Move, Update, WorkloadWrite};
