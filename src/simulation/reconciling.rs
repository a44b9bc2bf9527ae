//! What the controller writes, and when.

use super::{Sim, member, order, shop, with};
use crate::policy::Policy;

const HOLD: &str = "whenEarly: Hold";

fn is_labelled(sim: &Sim, name: &str) -> bool {
    sim.get(name)["metadata"]["labels"]["rollguard.dev/ordered"] == "true"
}

/// web is held, and the stages before it have just completed.
fn web_is_due() -> Sim {
    let mut sim = shop("1", HOLD);
    sim.send(member("web", "2")).warns("held 2");
    for name in ["db", "api"] {
        sim.turn();
        sim.send(member(name, "2")).passes();
        sim.complete(name);
    }
    sim
}

#[test]
fn each_step_of_an_upgrade_is_announced_once_and_then_nothing_is_written() {
    let mut sim = web_is_due();
    (0..3).for_each(|_| sim.turn());
    sim.complete("web");
    (0..3).for_each(|_| sim.turn());
    assert_eq!(
        sim.controller.events,
        [
            "Held: instance zoo/: Deployment/web is held on its way to 2",
            "Released: instance zoo/: Deployment/web is released to 2",
            "Complete: instance zoo/: every stage is complete",
        ]
    );
    sim.restart();
    sim.pass(3600);
    sim.turn();
    assert_eq!(sim.controller.writes, 0);
}

#[test]
fn a_timer_alone_ends_a_hold_after_a_soak() {
    let mut sim = shop("1", "{whenEarly: Hold, stages: [{components: [db], soak: 30s}, {components: [api]}]}");
    sim.send(member("db", "2")).passes();
    sim.send(member("api", "2")).warns("held 2");
    sim.complete("db");
    (0..3).for_each(|_| sim.turn());
    sim.pass(29);
    sim.turn();
    assert!(sim.is_held("api"));
    sim.pass(1);
    sim.turn();
    assert!(!sim.is_held("api"));
}

#[test]
fn a_release_that_failed_is_tried_again_with_no_news() {
    let mut sim = web_is_due();
    sim.controller.writes_fail = true;
    (0..3).for_each(|_| sim.turn());
    sim.controller.writes_fail = false;
    assert!(sim.is_held("web"));
    sim.pass(5);
    sim.turn();
    assert!(!sim.is_held("web"));
}

#[test]
fn a_release_from_a_stale_snapshot_is_refused_by_the_webhook() {
    let mut sim = web_is_due();
    sim.lags = true;
    sim.send(member("api", "1")).passes();
    assert_eq!(sim.reconcile().release.len(), 1);
    assert!(sim.is_held("web"));
}

#[test]
fn a_hold_under_two_orders_ends_when_both_agree() {
    let mut sim = shop("1", "{whenEarly: Hold, stages: [{components: [db]}, {components: [web]}]}");
    let other = order("{whenEarly: Hold, stages: [{components: [api]}, {components: [web]}]}");
    sim.send(with(other, "metadata: {name: other}")).passes();
    sim.send(member("web", "2")).warns("held 2");
    for (name, stays_held) in [("db", true), ("api", false)] {
        sim.send(member(name, "2")).passes();
        sim.complete(name);
        sim.turn();
        assert_eq!(sim.is_held("web"), stays_held, "after {name}");
    }
}

#[test]
fn members_are_labelled_when_their_order_comes_and_freed_when_it_goes() {
    let mut sim = Sim::new();
    for name in ["db", "web"] {
        sim.send(member(name, "1")).passes();
        sim.complete(name);
    }
    sim.send(order(HOLD)).despite_mismatch().passes();
    sim.turn();
    assert!(is_labelled(&sim, "db") && is_labelled(&sim, "web"));
    sim.send(member("web", "2")).warns("held 2");
    sim.delete(&order("{}"));
    (0..2).for_each(|_| sim.turn());
    assert!(!sim.is_held("web") && !is_labelled(&sim, "db") && !is_labelled(&sim, "web"));
}

#[test]
fn members_in_an_exempt_namespace_lose_the_label() {
    let mut sim = shop("1", "{}");
    assert!(is_labelled(&sim, "db"));
    sim.policy = Policy::parse("exempt: {namespaces: [zoo]}").unwrap();
    sim.turn();
    assert!(!is_labelled(&sim, "db"));
}
