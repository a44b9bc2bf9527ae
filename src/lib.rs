//! rollguard, a Kubernetes admission webhook. The interface is its command line; see the README.
//!
//! Each module imports only from those before it in the table in `docs/architecture.md`. `tests/layers.rs` checks that.

mod activity;
mod api;
mod audit;
mod cache;
mod check;
mod cli;
mod client;
mod config;
mod controller;
mod engine;
#[cfg(fuzzing)]
#[path = "../fuzz/checks.rs"]
pub mod fuzz;
mod init;
mod json;
mod keys;
mod kubernetes;
mod manifests;
mod metrics;
mod order;
mod pod_probe;
mod policy;
mod remedy;
mod report;
mod rules;
mod serve;
#[cfg(test)]
mod simulation;
mod snapshot;
mod text;
mod tls;
mod webhook;
mod workload;

/// Runs the command that this process's arguments name.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
