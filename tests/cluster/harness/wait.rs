//! Waiting on conditions.

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough that only a real failure reaches it, even on a loaded machine.
pub(super) fn patience() -> Duration {
    let seconds = env::var("ROLLGUARD_TEST_PATIENCE").map_or(180, |seconds| seconds.parse().unwrap());
    Duration::from_secs(seconds)
}

/// Polls until `holds` is true, or panics naming `what`.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Polls until `find` gives a value, or panics naming `what`.
#[track_caller]
pub(crate) fn eventually_some<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < patience(), "gave up waiting for {what}");
        // Polling backs off with its own cost, so that waiting tests leave the cores to the cluster.
        sleep((asked.elapsed() * 4).clamp(Duration::from_millis(100), Duration::from_secs(2)));
    }
}
