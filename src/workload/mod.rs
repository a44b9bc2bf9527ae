//! The kinds of workload, each described once in a file of its own.
//!
//! A [`WorkloadKind`] is a handle to one [`kind::Description`]: the API resource, how it reports [`Progress`], which
//! pods are its own, and the [`Brake`] that stops its rollout. Other folders ask the description instead of matching on
//! the kind. [`Workload`] is the view of an object of any kind, and [`pointers`] says where its pod template is.
//!
//! To add a kind, write its file and list it in [`WorkloadKind::ALL`].

mod brake;
mod daemon_set;
mod deployment;
mod job;
mod kind;
mod on_delete;
pub(crate) mod pointers;
mod progress;
mod replicas;
mod stateful_set;
mod view;

pub(crate) use brake::{Brake, OwnStrategy, OwnValues};
pub(crate) use deployment::DEPLOYMENT;
pub(crate) use job::JOB;
pub(crate) use kind::{WorkloadKey, WorkloadKind};
pub(crate) use progress::{End, Progress};
pub(crate) use stateful_set::STATEFUL_SET;
pub(crate) use view::{Workload, WorkloadSpec};

impl WorkloadKind {
    /// Every kind, in the order in which Helm sends them. Reports sort by this order too.
    pub const ALL: &[Self] = &[daemon_set::DAEMON_SET, DEPLOYMENT, STATEFUL_SET, JOB];
}
