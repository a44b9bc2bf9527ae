//! Continuous writes, each of which needs both webhooks.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::api_server_metric;
use super::shop::{Shop, member};
use crate::harness::eventually;

const BATCH: u64 = 16;

/// Runs `disturb` under writes to members' versions, and asserts that rollguard answered every one.
/// They are dry runs, which pass through admission like any other and start no rollout.
pub(super) fn none_fails_during(shop: &Shop, disturb: impl FnOnce()) {
    let ns = &shop.0;
    let members = (0..BATCH).map(|index| {
        let mut member = member(&format!("load-{index}"), "db", 0);
        member["metadata"]["labels"]["app.kubernetes.io/instance"] = "load".into();
        member
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": members.collect::<Vec<_>>()});
    ns.apply(&list.to_string()).ok();
    let selector = "-l app.kubernetes.io/instance=load,rollguard.dev/ordered=true";
    eventually("the members' labels", || ns.list(&format!("deployments {selector}")).len() as u64 == BATCH);
    let metric = |name| api_server_metric(&ns.cluster, name);
    let calls = || metric("apiserver_admission_webhook_request_total");
    // The mutating webhook's failures are hidden from the sender.
    let failed_open = || metric("apiserver_admission_webhook_fail_open_count");
    let (calls_before, failed_open_before) = (calls(), failed_open());

    let (stop, writes) = (AtomicBool::new(false), AtomicU64::new(0));
    let write = || {
        while !stop.load(Relaxed) {
            ns.kubectl(&format!("set image deployments {selector} main=registry.example/shop:1.1.0 --dry-run=server"))
                .ok();
            writes.fetch_add(BATCH, Relaxed);
            // Leaves some of the machine to the cluster.
            thread::sleep(Duration::from_millis(100));
        }
    };
    thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        scope.spawn(write);
        disturb();
    });

    let writes = writes.into_inner();
    eprintln!("{writes} writes went through");
    assert_eq!(failed_open(), failed_open_before);
    assert!(writes > 0 && calls() - calls_before >= 2 * writes);
    ns.kubectl(&format!("delete deployments {selector}")).ok();
}

/// Ends the writer even if the test panics.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
