//! The engine away from admission: on manifests, and over a running cluster.

mod api_server;
mod input;
mod parallel;
