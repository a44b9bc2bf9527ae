//! Continuous writes, each of which needs both webhooks.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use serde_json::json;

use super::api_server_metric;
use super::shop::{Shop, member};
use crate::harness::{Cmd, Namespace, eventually};

const WRITERS: usize = 3;
const BATCH: u64 = 50;

/// Runs `disturb` under writes to a member's version, and asserts that rollguard answered every one.
/// They are dry runs, which pass through admission like any other and start no rollout.
pub(super) fn none_fails_during(shop: &Shop, disturb: impl FnOnce()) {
    let ns = &shop.0;
    let mut load = member("load", "db", 0);
    load["metadata"]["labels"]["app.kubernetes.io/instance"] = "load".into();
    ns.apply(&load.to_string()).ok();
    eventually("the member's label", || {
        ns.get("deployment/load")["metadata"]["labels"]["rollguard.dev/ordered"] == "true"
    });
    let metric = |name| api_server_metric(&ns.cluster, name);
    let calls = || metric("apiserver_admission_webhook_request_total");
    // The mutating webhook's failures are hidden from the sender.
    let failed_open = || metric("apiserver_admission_webhook_fail_open_count");
    let (calls_before, failed_open_before) = (calls(), failed_open());

    let (stop, writes) = (AtomicBool::new(false), AtomicU64::new(0));
    let write = || {
        while !stop.load(Relaxed) {
            batch(ns).ok();
            writes.fetch_add(BATCH, Relaxed);
        }
    };
    thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        for _ in 0..WRITERS {
            scope.spawn(write);
        }
        disturb();
    });

    let writes = writes.into_inner();
    eprintln!("{writes} writes went through");
    assert_eq!(failed_open(), failed_open_before);
    assert!(writes > 0 && calls() - calls_before >= 2 * writes);
    ns.kubectl("delete deployment/load").ok();
}

/// With curl, since kubectl sends only five requests a second. The rate leaves some of the machine to the cluster.
fn batch(ns: &Namespace) -> Cmd {
    let config = ns.kubectl("config view --raw -o json").json();
    let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap();
    let image = "/spec/template/spec/containers/0/image";
    let patch = json!([{"op": "replace", "path": image, "value": "registry.example/shop:1.1.0"}]);
    ns.cluster
        .command("curl")
        .words(&format!(
            "--silent --show-error --fail-early --fail-with-body --cacert ca.crt --oauth2-bearer {token} --rate 15/s
             --request PATCH --header Content-Type:application/json-patch+json --data {patch}"
        ))
        .arg(format!("{server}/apis/apps/v1/namespaces/{}/deployments/load?dryRun=All&n=[1-{BATCH}]", ns.name))
}

/// Ends the writer even if the test panics.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
