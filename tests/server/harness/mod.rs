//! A server to start, two ways to call it, and reviews to send.

mod client;
pub(crate) mod reviews;
mod server;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub(crate) use client::{Authority, Connection, Http2, Reply, request};
pub(crate) use server::{Server, Setup};

/// Long enough that only a real failure reaches it, even on a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
