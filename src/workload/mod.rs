//! Workloads.

mod view;

pub(crate) use view::{Condition, Workload, WorkloadSpec};
