//! rollguard on real clusters, driven through kubectl and Helm as a user would.
//!
//! One binary, so that its tests share clusters. `harness` explains how to write one.

mod activity;
mod chart;
mod client;
mod connect;
mod connection;
mod corpus;
mod gitops;
mod harness;
mod hold;
mod immutable;
mod install;
mod isolation;
mod offline;
mod order;
mod presets;
mod probes;
mod released;
mod remedies;
mod serving;
mod shop;
mod soak;
mod tutorial;
