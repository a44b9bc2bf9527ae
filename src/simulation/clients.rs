//! `clientsWait`: the label, the status that it holds back, and every way in which a wait ends.

use serde_json::{Value, json};

use super::progress::assert_is;
use super::{Sim, member, order, running, shop, with};
use crate::api::hold::ReleaseRequest;
use crate::api::names;
use crate::api::status::{Phase, Reason};
use crate::policy::Policy;
use crate::snapshot::Kind;

const WAIT: &str = "{whenEarly: Hold, clientsWait: true}";
const ALL: [&str; 3] = ["api", "web", "db"];
const NONE: [&str; 0] = [];
const SKIPS: &str = "`helm --wait` skips a paused Deployment";

impl Sim {
    /// The workloads that have the label, in Helm's order. Each must have a status that no client trusts.
    pub fn awaited(&self) -> Vec<&str> {
        let labelled = self.objects.iter().filter(|(_, it)| it["metadata"]["labels"][names::UPGRADING] == "true");
        labelled.inspect(|(_, it)| assert!(!is_observed(it), "{it}")).map(|((_, name), _)| name.as_str()).collect()
    }

    fn wait(&mut self, seconds: i64) {
        self.turn();
        self.pass(seconds);
        self.turn();
    }
}

fn is_observed(workload: &Value) -> bool {
    workload["status"]["observedGeneration"].as_i64() >= workload["metadata"]["generation"].as_i64()
}

/// 2.0 has been sent to every member, and the first stage has started.
fn upgrading(spec: &str) -> Sim {
    let mut sim = shop("1.0", spec);
    for name in ALL {
        assert_eq!(sim.send(member(name, "2.0")).denial, None);
        sim.run(name, &["1.0", "1.0"]);
    }
    sim
}

fn finish(sim: &mut Sim) {
    for name in ["db", "api", "web"] {
        sim.turn();
        assert!(!sim.is_held(name), "{name}");
        sim.complete(name);
    }
}

#[track_caller]
fn assert_nothing_is_held_back(sim: &Sim) {
    for workload in ALL.map(|name| sim.get(name)) {
        let has_trace =
            [names::UPGRADING, names::OBSERVED_GENERATION].iter().any(|it| workload.to_string().contains(it));
        assert!(is_observed(&workload) && !has_trace, "{workload}");
    }
}

#[test]
fn clients_wait_through_every_stage_its_soak_and_the_settle() {
    let stages = "[{components: [db], soak: 30s}, {components: [api]}, {components: [web], soak: 20s}]";
    let mut sim = upgrading(&format!("{{whenEarly: Hold, clientsWait: true, stages: {stages}}}"));
    for (name, soak) in [("db", 30), ("api", 0), ("web", 20)] {
        assert!(!sim.is_held(name));
        sim.complete(name);
        sim.wait(soak);
        assert_eq!(sim.awaited(), ALL);
    }
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "every stage is complete");
    sim.wait(4);
    assert_eq!(sim.awaited(), ALL);
    sim.wait(1);
    assert_nothing_is_held_back(&sim);
}

#[test]
fn a_status_from_before_a_change_is_not_taken_for_a_held_back_one() {
    let mut sim = upgrading(WAIT);
    sim.complete("db");
    sim.merge("db", "spec: {template: {metadata: {annotations: {restarted: now}}}}").passes();
    // A controller that has not caught up writes the stored status again.
    sim.send_status(sim.get("db"));
    sim.restart();
    assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "db is about to roll");
    assert!(sim.is_held("api"));
}

#[test]
fn a_new_leader_and_a_second_change_each_start_the_settle_again() {
    let disturbances: [fn(&mut Sim); 2] = [
        |sim| {
            sim.restart();
            sim.cluster.mark_all_dirty();
        },
        |sim| {
            sim.send(member("db", "3.0")).passes();
            sim.complete("db");
        },
    ];
    for disturb in disturbances {
        let mut sim = upgrading(WAIT);
        finish(&mut sim);
        sim.wait(4);
        disturb(&mut sim);
        sim.wait(4);
        assert_eq!(sim.awaited(), ALL);
        sim.wait(1);
        assert_nothing_is_held_back(&sim);
    }
}

#[test]
fn a_stall_keeps_clients_waiting_and_a_rollback_lets_them_go() {
    let mut sim = upgrading(WAIT);
    sim.run("db", &["1.0", "2.0!"]);
    sim.wait(600);
    assert_is(&mut sim, Phase::Stalled, Reason::PodFailing, "db-1");
    assert_eq!(sim.awaited(), ALL);

    for name in ALL {
        assert_eq!(sim.send(member(name, "1.0")).denial, None);
        sim.complete(name);
    }
    sim.wait(5);
    assert_nothing_is_held_back(&sim);
}

#[test]
fn a_wait_ends_when_no_order_asks_for_it() {
    let changes: [fn(&mut Sim); 3] = [
        |sim| drop(sim.send_delete(&order(WAIT))),
        |sim| sim.send(order("whenEarly: Hold")).passes(),
        |sim| {
            sim.policy = Policy::default().exempting(Some(super::sim::NAMESPACE));
            sim.cluster.mark_all_dirty();
        },
    ];
    for change in changes {
        let mut sim = upgrading(WAIT);
        sim.turn();
        change(&mut sim);
        (0..3).for_each(|_| sim.turn());
        assert_nothing_is_held_back(&sim);
    }
}

#[test]
fn no_wait_ends_while_a_watch_is_broken_or_a_second_order_is_unfinished() {
    let mut sim = upgrading(WAIT);
    finish(&mut sim);
    sim.cluster.set_watched(Kind::Pod, false);
    sim.wait(60);
    assert_eq!(sim.awaited(), ALL);

    let second = order("{clientsWait: true, stages: [{components: [web], soak: 10m}]}");
    sim.send(with(second, "metadata: {name: slow}")).passes();
    sim.cluster.set_watched(Kind::Pod, true);
    sim.wait(5);
    assert_eq!(sim.awaited(), ["web"]);
}

#[test]
fn clients_do_not_wait_for_what_was_never_sent_for_an_autoscaler_or_for_a_finished_release() {
    let mut sim = shop("1.0", WAIT);
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.merge("web", "spec: {replicas: 3}").passes();
    sim.run("web", &["1.0", "1.0", "1.0!"]);
    assert_eq!(sim.awaited(), ["db"]);
    sim.wait(5);
    assert_nothing_is_held_back(&sim);

    let mut sim = shop("1.0", WAIT);
    sim.send(member("db", "2.0")).passes();
    sim.send(member("web", "2.0")).warns("held 2.0");
    sim.request("web", ReleaseRequest::Force).passes();
    ["db", "web"].into_iter().for_each(|name| sim.complete(name));
    sim.wait(5);
    assert_is(&mut sim, Phase::Stalled, Reason::OutOfOrder, "ahead of Deployment/api");
    assert_nothing_is_held_back(&sim);
}

#[test]
fn clients_do_not_wait_for_a_sick_pod_of_a_member_that_was_sent_nothing() {
    let mut sim = shop("1.0", WAIT);
    sim.run("web", &["1.0", "1.0!"]);
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.wait(5);
    assert_nothing_is_held_back(&sim);
}

#[test]
fn a_member_whose_status_was_refused_is_nudged_until_it_is_written() {
    let nudged = |sim: &Sim| sim.get("db")["metadata"]["labels"][names::NUDGED].take();
    let mut sim = upgrading(WAIT);
    sim.run("db", &["1.0", "2.0!"]);
    sim.wait(300);
    assert_eq!(nudged(&sim), Value::Null);

    sim.put_pods(&sim.get("db"), &["2.0", "2.0"]);
    let mut nudges = vec![];
    for seconds in [4, 1, 5] {
        sim.wait(seconds);
        nudges.push(nudged(&sim));
    }
    assert!(nudges[0].is_null() && nudges[1].is_string() && nudges[2] != nudges[1], "{nudges:?}");

    sim.complete("db");
    finish(&mut sim);
    sim.wait(5);
    assert_eq!(nudged(&sim), Value::Null);
}

#[test]
fn only_an_ordered_change_under_an_enforced_order_gets_the_label() {
    let mut sim = shop("1.0", WAIT);
    sim.merge("db", "spec: {replicas: 3, template: {metadata: {annotations: {restarted: now}}}}").passes();
    sim.send(member("web-new", "1.0")).passes();
    sim.send(with(member("db", "1.1"), "metadata: {annotations: {rollguard.dev/skip: clients-wait}}")).passes();
    sim.policy = Policy::parse("rules: {upgrade-order: warn}").unwrap();
    sim.send(member("db", "2.0")).passes();
    assert_eq!(sim.awaited(), NONE);
    assert_eq!(upgrading("whenEarly: Hold").awaited(), NONE);

    for when_early in ["Deny", "Warn"] {
        let mut sim = shop("1.0", &format!("{{whenEarly: {when_early}, clientsWait: true}}"));
        sim.send(member("db", "2.0")).passes();
        assert_eq!(sim.awaited(), ["db"]);
    }
}

#[test]
fn a_replace_keeps_the_label_a_patch_removes_it_and_a_copy_means_nothing() {
    let mut sim = upgrading(WAIT);
    let exported = sim.get("db");
    sim.send(member("db", "2.0")).passes();
    assert_eq!(sim.awaited(), ALL);
    sim.merge("db", "metadata: {labels: {rollguard.dev/upgrading: null}}").passes();
    assert_eq!(sim.awaited(), ["api", "web"]);

    let mut elsewhere = Sim::new();
    elsewhere.send(exported).passes();
    assert!(!elsewhere.get("db")["metadata"].to_string().contains("rollguard.dev/upgrading"));
    assert_eq!(elsewhere.get("db")["metadata"]["annotations"][names::OBSERVED_GENERATION], Value::Null);
}

#[test]
fn a_first_generation_and_a_workload_that_is_being_deleted_are_not_held_back() {
    for (metadata, generation) in [("{}", 1), ("{deletionTimestamp: '2030-01-01T00:00:00Z'}", 2)] {
        let mut sim = Sim::new();
        for tag in ["1.0", "2.0"].into_iter().take(generation) {
            let labelled = with(member("web", tag), "metadata: {labels: {rollguard.dev/upgrading: 'true'}}");
            sim.put(with(labelled, &format!("metadata: {metadata}")));
        }
        sim.complete("web");
        assert_eq!(sim.get("web")["status"]["observedGeneration"], json!(generation));
    }
}

#[test]
fn a_hold_says_when_nothing_may_keep_helm_waiting() {
    let says_so = |sim: &mut Sim, name: &str| {
        let answer = sim.send(member(name, "2.0"));
        answer.warns("held 2.0");
        answer.warnings[0].contains(SKIPS)
    };
    let after_job = |members: &[&str], spec: &str| {
        let stages: Vec<_> = ["schema"].iter().chain(members).map(|name| json!({"components": [name]})).collect();
        let mut sim = running(members, "1.0", with(order(spec), &json!({"spec": {"stages": stages}}).to_string()));
        sim.send(member("schema", "2.0")).passes();
        sim
    };
    assert!(says_so(&mut after_job(&["api", "web"], WAIT), "api"));
    assert!(!says_so(&mut after_job(&["api", "web"], "whenEarly: Hold"), "api"));
    assert!(!says_so(&mut after_job(&["api", "db"], WAIT), "api"));
    assert!(!says_so(&mut after_job(&["db"], WAIT), "db"));

    let mut sim = after_job(&["api", "web"], WAIT);
    sim.end_job("schema", "Complete");
    assert!(!says_so(&mut sim, "web"), "api has yet to be sent, and will start at once");

    let suspended = order("{whenEarly: Hold, clientsWait: true, suspend: true}");
    assert!(says_so(&mut running(&["api", "web"], "1.0", suspended), "api"));
    let mut sim = shop("1.0", WAIT);
    sim.merge("db", "metadata: {labels: {release: another}}").passes();
    assert!(says_so(&mut sim, "api"));

    let mut sim = shop("1.0", "{whenEarly: Hold, clientsWait: true, versions: {coupling: Independent}}");
    assert!(says_so(&mut sim, "api"));
    sim.send(member("db", "7.0")).passes();
    assert!(!says_so(&mut sim, "web"));
}
