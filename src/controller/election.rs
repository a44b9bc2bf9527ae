//! The election of the replica that runs the controller.
//!
//! A leader that loses the API server keeps believing that it leads. That is harmless, since every
//! write is guarded by resourceVersion and the webhook judges each release afresh.

use std::time::Duration;

use kube::Client;
use kube_lease_manager::LeaseManagerBuilder;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::warn;

/// The Lease's duration, which is how long holds can wait for a new leader after the old one is killed.
const LEASE_SECONDS: u64 = 10;
const RENEW_SECONDS_EARLY: u64 = 5;
const RETRY: Duration = Duration::from_secs(2);

/// Keeps `leading` current. When `shutdown` completes, hands the Lease over and returns.
pub(crate) async fn run_election(
    client: Client,
    name: &str,
    leading: watch::Sender<bool>,
    shutdown: impl Future<Output = ()>,
) {
    let mut holder = None;
    let follow = async {
        let manager = loop {
            let builder = LeaseManagerBuilder::new(client.clone(), name)
                .with_namespace(client.default_namespace())
                .with_identity(identity())
                .with_duration(LEASE_SECONDS)
                .with_grace(RENEW_SECONDS_EARLY)
                .with_field_manager("rollguard");
            match builder.build().await {
                Ok(manager) => break manager,
                Err(error) => warn!(lease = name, %error, "cannot join the leader election; trying again"),
            }
            sleep(RETRY).await;
        };
        let (mut leads, task) = manager.watch().await;
        holder = Some(task);
        loop {
            leading.send_replace(*leads.borrow_and_update());
            if leads.changed().await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        () = follow => {}
        () = shutdown => {}
    }
    leading.send_replace(false);
    // The manager's receiver has been dropped by now, which makes its task give up the Lease.
    if let Some(task) = holder {
        let _ = timeout(RETRY, task).await;
    }
}

/// The pod's name, and something that tells this process from one that ran there before.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "rollguard".into());
    format!("{host}_{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()))
}
