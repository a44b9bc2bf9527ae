//! The built binary over real TLS, with no cluster: what any caller can send, and what it gets back.

mod harness;

mod access;
mod bad_input;
mod config;
mod first_run;
mod interface;
mod limits;
mod observing;
mod shutdown;
mod stalls;
