//! Ways in which a version might start out of turn without any member leaving its place.

use serde_json::json;

use super::holds::{HOLD, held, roll_out, send_all};
use super::progress::assert_is;
use super::{Sim, member, order, shop, with};
use crate::api::hold::ReleaseRequest;
use crate::api::status::{Phase, Reason};
use crate::snapshot::Kind;

const INDEPENDENT: &str = "{whenEarly: Hold, versions: {coupling: Independent}}";

/// db is rolling to 2.0, and api and web are held.
fn mid_upgrade() -> Sim {
    let mut sim = shop("1.0", HOLD);
    send_all(&mut sim, "2.0");
    sim.turn();
    sim
}

fn held_after_a_while(sim: &mut Sim) -> Vec<&'static str> {
    sim.pass(60);
    (0..3).for_each(|_| sim.turn());
    held(sim)
}

#[test]
fn an_order_that_changes_to_deny_or_to_another_selector_releases_in_turn() {
    for spec in ["whenEarly: Deny", "{whenEarly: Hold, componentLabel: renamed}"] {
        let mut sim = mid_upgrade();
        sim.send(order(spec)).despite_mismatch().passes();
        sim.request("web", ReleaseRequest::Turn).passes();
        assert_eq!(held_after_a_while(&mut sim), ["api", "web"], "{spec}");
        assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
    }
}

#[test]
fn an_invalid_order_keeps_its_holds_until_it_is_corrected() {
    let mut sim = mid_upgrade();
    sim.put(order("whenEarly: Later"));
    sim.restart();
    sim.request("web", ReleaseRequest::Turn).passes();
    sim.merge("web", "spec: {paused: false}").warns("UpgradeOrder/shop is invalid");
    sim.loses_mutate = true;
    sim.merge("web", "spec: {paused: false}").is_denied("UpgradeOrder/shop is invalid");
    sim.loses_mutate = false;
    assert_eq!(held_after_a_while(&mut sim), ["api", "web"]);
    sim.send(order(HOLD)).passes();
    assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
}

#[test]
fn a_hold_under_an_invalid_order_can_be_taken_back_or_ended() {
    let mut sim = mid_upgrade();
    sim.put(order("whenEarly: Later"));
    sim.send(member("web", "1.0")).passes();
    assert_eq!(held(&sim), ["api"]);
    sim.send_delete(&order("{}")).warns("this ends the hold of Deployment/api;");
    assert!(held_after_a_while(&mut sim).is_empty());
}

#[test]
fn only_warn_or_deleting_the_last_order_releases_and_both_say_so() {
    let mut sim = mid_upgrade();
    sim.send(order("whenEarly: Warn")).warns("this ends the hold of Deployment/api, Deployment/web;");
    assert!(held_after_a_while(&mut sim).is_empty());

    let mut sim = mid_upgrade();
    let second = with(order("whenEarly: Deny"), "metadata: {name: second}");
    sim.send(second.clone()).passes();
    sim.send_delete(&order("{}")).passes();
    assert_eq!(held_after_a_while(&mut sim), ["api", "web"]);
    sim.send_delete(&second).warns("this ends the hold of Deployment/api, Deployment/web;");
    assert!(held_after_a_while(&mut sim).is_empty());
}

#[test]
fn a_force_token_starts_no_version_but_the_one_that_is_held() {
    let forced = |sim: &mut Sim, tag| {
        let token = ReleaseRequest::Force.token(sim.get("web")["metadata"]["resourceVersion"].as_str().unwrap());
        sim.send(with(member("web", tag), &format!("metadata: {{annotations: {{rollguard.dev/release: '{token}'}}}}")))
    };
    let mut sim = shop("1.0", "{}");
    forced(&mut sim, "2.0").is_denied("is early");
    let mut sim = mid_upgrade();
    forced(&mut sim, "3.0").warns("held 3.0");
    assert_eq!(sim.get("web")["metadata"]["annotations"].get("rollguard.dev/release"), None);
}

#[test]
fn an_independent_version_that_the_mutating_webhook_never_saw_is_denied() {
    let mut sim = shop("1.0", INDEPENDENT);
    sim.loses_mutate = true;
    let upgrade = |name| with(member(name, "2.0"), "metadata: {labels: {rollguard.dev/ordered: 'true'}}");
    sim.send(upgrade("web")).is_denied("the mutating webhook did not hold it");
    sim.send(upgrade("db")).passes();
}

#[test]
fn a_stamp_that_the_mutating_webhook_did_not_give_is_taken_off() {
    let mut sim = shop("1.0", "{}");
    let stamp = format!("2.0@{}", sim.get("web")["metadata"]["resourceVersion"].as_str().unwrap());
    let annotation = format!("metadata: {{annotations: {{rollguard.dev/turn: '{stamp}'}}}}");
    sim.send(with(member("web", "2.0"), &annotation)).is_denied("is early");
}

#[test]
fn a_member_cannot_lose_its_label_behind_the_mutating_webhooks_back() {
    let mut sim = shop("1.0", "{}");
    sim.loses_mutate = true;
    sim.send(member("web", "1.0"))
        .is_denied("drops the label rollguard.dev/ordered from a member of UpgradeOrder/shop");
}

#[test]
fn a_stage_is_not_complete_until_its_pods_are_available() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.send(with(member("db", "2.0"), "spec: {minReadySeconds: 60}")).passes();
    sim.lags = true;
    sim.complete("db");
    sim.put(with(sim.get("db"), "status: {availableReplicas: 0}"));
    sim.lags = false;
    sim.restart();
    assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "2/2 ready, 0 of them for minReadySeconds");
    assert!(sim.is_held("api"));
}

#[test]
fn a_rollback_keeps_its_order_when_another_webhook_turns_tags_into_digests() {
    for restarts in [false, true] {
        let mut sim = shop("1.0", HOLD);
        sim.pod_tag = |tag| format!("@sha256:{}", tag.replace('.', "0"));
        send_all(&mut sim, "2.0");
        roll_out(&mut sim);
        send_all(&mut sim, "1.0");
        sim.run("web", &["1.0", "2.0"]);
        sim.turn();
        if restarts {
            sim.restart();
        }
        assert_eq!(held_after_a_while(&mut sim), ["db", "api"]);
        assert_eq!(roll_out(&mut sim), ["web", "api", "db"]);
    }
}

#[test]
fn no_turn_is_decided_while_a_watch_is_broken() {
    let mut sim = mid_upgrade();
    sim.complete("db");
    sim.cluster.set_watched(Kind::Pod, false);
    sim.request("api", ReleaseRequest::Turn).passes();
    assert_eq!(held_after_a_while(&mut sim), ["api", "web"]);
    sim.pass(10);
    assert_is(&mut sim, Phase::Progressing, Reason::StaleCache, "rollguard cannot watch pods");
    sim.cluster.set_watched(Kind::Pod, true);
    assert_eq!(held_after_a_while(&mut sim), ["web"]);

    let mut sim = shop("1.0", "{}");
    sim.cluster.set_watched(Kind::Pod, false);
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.send(member("api", "2.0")).is_denied("rollguard cannot watch pods");
    sim.edit("api", |api| api["spec"]["replicas"] = json!(3)).passes();
}
