//! A remedy that cannot go on, and the writes that arrive meanwhile.

use super::{Edition, FIRST, NODE, assert_ends_as, await_blocked, claims, installed, node, refuse, rollback, uids};
use crate::client::Client;
use crate::harness::{Helm, assert_mentions, eventually};
use crate::shop::{deployment, stateful_set};

#[test]
fn a_refused_create_deletes_nothing_is_reported_everywhere_and_is_tried_again() {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 1)], FIRST);
    let before = uids(&shop.workloads());
    refuse(&ns, Some("trial"));
    let next = Edition { version: "2.0.0", tier: "new", size: Some("2Gi"), ..FIRST };

    next.send(&shop, Client::Apply).ok();

    assert_mentions(&await_blocked(&ns, "not now"), &["cannot create it again"]);
    assert_eq!((uids(&shop.workloads()), shop.journal()), (before, Vec::new()));
    assert_eq!(claims(&ns)[0]["spec"]["resources"]["requests"]["storage"], "1Gi");
    assert_mentions(
        &ns.rollguard("status").ok().stdout,
        &["StatefulSet/shop-store", "grow-volumes and recreate-workloads: Blocked"],
    );
    assert_eq!(ns.rollguard("status -o json").json()["remedies"][0]["blocked"], true);
    let audit = ns.rollguard("audit").run();
    assert_eq!(audit.code, Some(1));
    assert_mentions(&audit.stdout, &["[blocked-remedy]", "[remedy-request]"]);
    let events = |reason: &str| ns.list(&format!("events --field-selector reason={reason}")).len();
    eventually("an Event", || events("RemedyBlocked") > 0);
    let rollguard = &NODE.as_ref().unwrap().1;
    assert!(rollguard.metric("rollguard_remedies", &["grow-volumes", "blocked"]) >= 1.0);

    ns.kubectl("annotate statefulset/shop-store note=kept").ok().silent();
    refuse(&ns, None);
    assert_ends_as(&shop, next);
    assert_eq!(shop.get("store")["metadata"]["annotations"]["note"], "kept");
    eventually("the last Event", || events("RemedyCompleted") == 1);
    assert_eq!(events("RemedyBlocked"), 1);
    assert!(rollguard.metric("rollguard_remedies_ended_total", &["grow-volumes", "completed"]) >= 1.0);
}

/// Under `unfinalize` the workloads have been deleted, and their pods have the new labels already.
#[test]
fn a_second_update_and_a_rollback_win_before_and_after_the_delete() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Helm3, vec![stateful_set("store", 1), deployment("gateway", 1)], first);
    for step in ["trial", "unfinalize"] {
        refuse(&ns, Some(step));
        Edition { tier: "new", ..first }.send(&shop, Client::Helm3).ok();
        await_blocked(&ns, "not now");
        rollback(&ns, Helm::V3, 1).ok();
        refuse(&ns, None);
        assert_ends_as(&shop, first);
        assert_eq!(shop.journal(), [""; 0], "{step}");
    }

    refuse(&ns, Some("unfinalize"));
    Edition { tier: "new", ..first }.send(&shop, Client::Helm3).ok();
    await_blocked(&ns, "not now");
    let last = Edition { version: "2.0.0", tier: "newer", ..first };
    last.send(&shop, Client::Helm4).ok();
    refuse(&ns, None);
    assert_ends_as(&shop, last);
}

#[test]
fn a_rollback_that_helm_3_would_have_nothing_to_send_for_wins_too() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Helm3, vec![stateful_set("store", 1)], first);
    refuse(&ns, Some("trial"));
    Edition { patch: "spec: {serviceName: other}", ..first }.send(&shop, Client::Helm3).ok();
    await_blocked(&ns, "not now");

    rollback(&ns, Helm::V3, 1).ok();

    assert_ends_as(&shop, first);
    assert_eq!(shop.get("store")["metadata"]["annotations"]["meta.helm.sh/release-namespace"], ns.name);
}

#[test]
fn an_uninstall_of_the_release_is_not_undone() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Helm4, vec![stateful_set("store", 1)], first);
    refuse(&ns, Some("trial"));
    Edition { tier: "new", ..first }.send(&shop, Client::Helm4).ok();
    await_blocked(&ns, "not now");

    ns.helm(Helm::V4, "uninstall rendered").ok();
    refuse(&ns, None);

    eventually("the journal to go", || super::journals(&ns).is_empty());
    assert!(shop.workloads().is_empty());
}

#[test]
fn a_pending_claim_survives_an_edit_and_a_lost_pod_and_can_be_withdrawn() {
    let Some(ns) = node() else { return };
    let first = Edition { size: None, ..FIRST };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 1)], first);
    refuse(&ns, Some("trial"));
    Edition { version: "2.0.0", ..FIRST }.send(&shop, Client::Apply).ok();
    await_blocked(&ns, "not now");

    ns.kubectl("edit statefulset/shop-store").env("KUBE_EDITOR", "sed -i /Seconds:.60$/s/60/50/").ok();
    let set = shop.get("store");
    assert!(set["metadata"]["annotations"]["rollguard.dev/remedy"].is_string(), "{set}");
    assert_eq!(set["spec"]["template"]["spec"]["terminationGracePeriodSeconds"], 50);
    ns.kubectl("delete pod shop-store-0").ok();
    shop.await_all("1.0.0");

    ns.kubectl("annotate statefulset/shop-store rollguard.dev/remedy-").ok().silent();
    assert_ends_as(&shop, first);
    assert!(shop.journal().iter().all(|line| line.ends_with("1.0.0")), "{:#?}", shop.journal());
}
