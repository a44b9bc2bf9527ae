//! Views of objects, the orders, and the snapshot of the cluster. Pure: no I/O and no clock.

pub(crate) mod claim;
pub(crate) mod cluster;
pub(crate) mod crd;
pub(crate) mod encoding;
pub(crate) mod hold;
pub(crate) mod image;
pub(crate) mod json;
mod kind;
pub(crate) mod lock;
pub(crate) mod meta;
pub(crate) mod names;
pub(crate) mod order;
pub(crate) mod order_check;
pub(crate) mod prose;
pub(crate) mod quantity;
pub(crate) mod record;
pub(crate) mod selector;
pub(crate) mod service;
pub(crate) mod status;
pub(crate) mod summary;
pub(crate) mod template;
mod version;
pub(crate) mod view;
pub(crate) mod workload;

pub(crate) use cluster::{Cluster, InstanceKey};
pub(crate) use kind::Kind;
pub(crate) use order::{Order, OrderKey, Release};
pub(crate) use record::{Record, Resource};
pub(crate) use service::Service;
pub(crate) use summary::{PodSummary, WorkloadKey, WorkloadSummary};
pub(crate) use version::Version;
pub(crate) use workload::Workload;
