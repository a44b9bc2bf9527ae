//! `suspend`, the stop button.

use super::progress::assert_is;
use super::{Sim, member, order, shop, with};
use crate::api::hold::ReleaseRequest;
use crate::api::status::{Phase, Reason};

const RESUME: &str = "`rollguard resume shop -n zoo`";

fn set(sim: &mut Sim, when_early: &str, suspend: bool) {
    sim.send(order(&format!("{{whenEarly: {when_early}, suspend: {suspend}}}"))).passes();
}

#[test]
fn even_the_first_stage_is_held_for_as_long_as_it_takes_and_that_is_no_stall() {
    let mut sim = shop("1.0", "{whenEarly: Hold, suspend: true}");
    assert_is(&mut sim, Phase::Complete, Reason::Suspended, "the order is suspended; every stage is complete");
    for name in ["db", "web"] {
        sim.send(member(name, "2.0")).warns(&format!("the order is suspended; {RESUME} lets it go on"));
    }
    sim.turn();
    sim.pass(86400);
    sim.request("db", ReleaseRequest::Turn).passes();
    assert_is(&mut sim, Phase::Progressing, Reason::Suspended, &format!("waiting for: {RESUME}"));
    assert!(sim.is_held("db"));

    set(&mut sim, "Hold", false);
    assert_is(&mut sim, Phase::Progressing, Reason::Holding, "");
    assert!(!sim.is_held("db") && sim.is_held("web"));
    assert!(!sim.controller.events.iter().any(|event| event.starts_with("Stalled")), "{:?}", sim.controller.events);
}

#[test]
fn what_rolls_goes_on_and_can_still_stall_or_return() {
    for when_early in ["Hold", "Deny"] {
        let mut sim = shop("1.0", &format!("whenEarly: {when_early}"));
        sim.send(member("db", "2.0")).passes();
        sim.run("db", &["1.0", "2.0!"]);
        set(&mut sim, when_early, true);
        assert_eq!(sim.merge("db", "spec: {template: {metadata: {annotations: {restarted: now}}}}").denial, None);
        assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "the order is suspended; StatefulSet/db");
        sim.pass(600);
        assert_is(&mut sim, Phase::Stalled, Reason::PodFailing, "db-1");

        assert_eq!(sim.send(member("db", "1.0")).denial, None);
        assert!(!sim.is_held("db"));
    }
}

#[test]
fn deny_refuses_every_new_version_until_it_is_resumed_or_overridden() {
    let mut sim = shop("1.0", "suspend: true");
    for (name, tag) in [("db", "2.0"), ("web", "0.9")] {
        sim.send(member(name, tag)).is_denied(&format!("the order is suspended; run {RESUME}, then send this again"));
    }
    sim.send(with(member("db", "1.1"), "metadata: {annotations: {rollguard.dev/override: '1.1'}}")).warns("admits 1.1");
    set(&mut sim, "Deny", false);
    sim.send(member("db", "2.0")).passes();
}

#[test]
fn a_hold_that_another_order_has_suspended_is_no_stall_either() {
    let mut sim = shop("1.0", "whenEarly: Hold");
    sim.send(with(order("{whenEarly: Hold, suspend: true}"), "metadata: {name: freeze}")).passes();
    sim.send(member("db", "2.0")).warns("suspended");
    sim.turn();
    sim.pass(3600);
    assert_is(&mut sim, Phase::Progressing, Reason::Holding, "UpgradeOrder/freeze, where the order is suspended");
}
