//! `replace-stuck-pods`.

use super::{Edition, FIRST, assert_ends_as, installed, node, uids};
use crate::client::Client;
use crate::harness::{assert_mentions, eventually};
use crate::shop::{Fault, stateful_set};

#[test]
fn a_rollback_gets_past_a_broken_pod_once_its_disruption_budget_allows() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, patch: "spec: {podManagementPolicy: OrderedReady}", ..FIRST };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 2)], first);
    let healthy = uids(&shop.pods()[..1]);
    ns.kubectl("create poddisruptionbudget all --selector tier=old --min-available 2").ok();
    shop.inject(Fault::Crash, "store", "2.0.0");
    Edition { version: "2.0.0", ..first }.send(&shop, Client::Apply).ok();
    let try_rollback = || ns.apply(&first.manifests(&shop)).arg("--dry-run=server").ok().stderr;
    eventually("the crash to be known", || try_rollback().contains("rollguard evicts that pod"));

    first.send(&shop, Client::Apply).ok();

    let events = |reason: &str| ns.list(&format!("events --field-selector reason={reason}"));
    eventually("the budget's refusal", || !events("RemedyBlocked").is_empty());
    assert_mentions(&events("RemedyBlocked")[0]["message"].to_string(), &["shop-store-1", "disruption budget"]);
    ns.kubectl("delete poddisruptionbudget all").ok();
    assert_ends_as(&shop, first);
    assert_eq!((uids(&shop.pods()[..1]), events("RemedyCompleted").len()), (healthy, 1));
}

#[test]
fn an_upgrade_that_grows_volumes_and_breaks_a_pod_can_be_rolled_back() {
    let Some(ns) = node() else { return };
    let first = Edition { patch: "spec: {podManagementPolicy: OrderedReady}", ..FIRST };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 1)], first);
    shop.inject(Fault::Crash, "store", "2.0.0");
    let larger = Edition { size: Some("2Gi"), ..first };
    Edition { version: "2.0.0", ..larger }.send(&shop, Client::Apply).ok();
    shop.await_journal("start store 2.0.0");

    first.send(&shop, Client::Apply).ok();

    assert_ends_as(&shop, larger);
}
