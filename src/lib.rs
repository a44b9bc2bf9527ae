//! rollguard, a Kubernetes admission webhook. The interface is its command line; see the README.
//!
//! Imports run one way, and adapters never import each other:
//!
//! ```text
//! model <- order <- rules <- engine <- api, snapshot, metrics <- adapters <- serve <- cli
//! ```

mod api;
mod cache;
mod cli;
mod config;
mod controller;
mod engine;
#[cfg(fuzzing)]
#[path = "../fuzz/checks.rs"]
pub mod fuzz;
mod leader_label;
mod metrics;
mod model;
mod offline;
mod order;
mod probe;
mod rules;
mod serve;
mod snapshot;
mod tls;
mod webhook;

/// Runs the command that this process's arguments name.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
