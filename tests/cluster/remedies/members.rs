//! A remedy for a member of an order.

use super::{Edition, FIRST, assert_ends_as, installed, journals, node, uids};
use crate::chart::Chart;
use crate::client::{Client, RELEASE};
use crate::harness::{Helm, eventually};
use crate::hold::{assert_finishes, awaited_spec};
use crate::order::declare;
use crate::shop::{Fault, three_kinds};

#[test]
fn each_member_is_re_created_in_its_turn_and_helm_waits_for_the_last() {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, Client::Helm4, three_kinds(), FIRST);
    declare(&shop, awaited_spec(&shop));
    let later = || uids(&[shop.get("gateway"), shop.get("agent")]);
    let before = later();
    shop.inject(Fault::Unready, "store", "2.0.0");
    let next = Edition { version: "2.0.0", tier: "new", ..FIRST };
    let chart = Chart::of(&next.manifests(&shop));

    let upgrade = ns.helm(Helm::V4, "upgrade --wait").args(chart.release(RELEASE)).spawn();

    shop.await_journal("start store 2.0.0");
    eventually("both to wait", || {
        journals(&ns).iter().filter(|it| it["spec"]["message"] == "it is held until its turn").count() == 2
    });
    assert_eq!((shop.held(), later()), (vec!["gateway", "agent"], before));
    shop.lift(Fault::Unready, "store", "2.0.0");
    upgrade.finish().ok();
    assert!(shop.all_run("2.0.0"), "{:#?}", shop.journal());
    shop.assert_rolled(&shop.names());
    assert_ends_as(&shop, next);
    assert_finishes(&shop, "2.0.0");
}
