//! What the race with the standby check needs of the user's own probe.

use tokio::time::Instant;

/// A run of the user's own readiness probe.
pub(super) trait Original {
    /// Waits for the result. The wait can be cancelled, and repeated after the probe has ended.
    async fn passes(&mut self) -> bool;

    /// Why the probe failed, unless it has printed that itself.
    fn failure(&self) -> Option<&str>;

    /// Whether the probe has ended because its program is missing, in which case it would fail on a leader too.
    fn is_missing(&mut self) -> bool;

    /// Makes sure, by `deadline`, that nothing of the probe will outlive this process.
    async fn end_by(&mut self, deadline: Instant);
}
