//! The engine away from admission: `check` on manifests, and `audit` over a running cluster.
//!
//! Nothing here talks to a cluster. The command line reads one and passes on what it found.

mod api_server;
pub(crate) mod audit;
pub(crate) mod check;
mod input;
mod parallel;
pub(crate) mod report;

pub(crate) use input::Source;
