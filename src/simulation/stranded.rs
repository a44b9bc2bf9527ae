//! Holds that might never end, and writes that might be refused for no reason.

use serde_json::json;

use super::holds::{HOLD, held, roll_out, send_all};
use super::progress::assert_is;
use super::{Sim, member, order, shop, with};
use crate::api::status::{Phase, Reason};
use crate::snapshot::ObjectSummary;

/// db has just completed 2.0 and soaks for a minute, while api is held.
fn soaking() -> Sim {
    let mut sim = shop("1.0", "{whenEarly: Hold, stages: [{components: [db], soak: 60s}, {components: [api]}]}");
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.turn();
    sim
}

#[test]
fn writes_that_change_no_running_pod_do_not_restart_a_soak() {
    for field in ["revisionHistoryLimit", "replicas"] {
        let mut sim = soaking();
        for round in 0..6 {
            assert!(sim.is_held("api"), "{field}");
            sim.pass(10);
            sim.edit("db", |db| db["spec"][field] = json!(3 + round % 2)).passes();
            sim.turn();
            sim.complete("db");
            sim.turn();
        }
        assert!(!sim.is_held("api"), "{field}");
    }
}

#[test]
fn an_autoscaler_does_not_hide_that_a_hold_is_blocked() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("web", "2.0")).warns("held 2.0");
    for replicas in 3..7 {
        sim.turn();
        sim.complete("db");
        sim.turn();
        sim.pass(150);
        sim.merge("db", &format!("spec: {{replicas: {replicas}}}")).passes();
    }
    assert_is(&mut sim, Phase::Stalled, Reason::Blocked, "Deployment/web is held");
}

#[test]
fn a_stage_completes_when_another_webhook_renames_its_pods_tags() {
    let mut sim = shop("1.0", HOLD);
    sim.pod_tag = |tag| format!(":{tag}-zarf-1234");
    send_all(&mut sim, "2.0");
    assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "every stage is complete");
}

#[test]
fn a_write_between_the_two_phases_turns_no_hold_into_a_denial() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.between_phases = Some(with(sim.get("db"), "spec: {template: {metadata: {annotations: {restarted: now}}}}"));
    sim.send(member("api", "2.0")).passes();
}

#[test]
fn a_held_deployment_that_can_make_no_pod_is_released() {
    for keeps_replica_sets in [true, false] {
        let mut sim = shop("1.0", HOLD);
        sim.controller.keeps_replica_sets = keeps_replica_sets;
        sim.send(member("web", "2.0")).warns("held 2.0");
        sim.run("web", &["1.0", "1.0"]);
        sim.turn();
        assert!(sim.is_held("web"));
        sim.run("web", &[]);
        sim.turn();
        assert_eq!(sim.is_held("web"), keeps_replica_sets);
    }
}

#[test]
fn leaving_on_delete_ends_its_stall_at_once() {
    let mut sim = shop("1.0", "{}");
    sim.send(with(member("db", "2.0"), "spec: {updateStrategy: {type: OnDelete}}")).warns("[on-delete]");
    sim.run("db", &["1.0", "1.0"]);
    sim.turn();
    sim.pass(600);
    assert_is(&mut sim, Phase::Stalled, Reason::OnDelete, "must be deleted");
    sim.send(member("db", "2.0")).passes();
    assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "StatefulSet/db");
}

#[test]
fn a_suspended_job_is_not_called_running() {
    let mut sim = shop("1.0", "stages: [{components: [schema]}, {components: [db]}]");
    sim.send(with(member("schema", "2.0"), "spec: {suspend: true}")).passes();
    sim.send(member("db", "2.0")).is_denied("Job/schema (stage 1) is suspended at 2.0");
}

#[test]
fn releases_that_hang_in_one_namespace_do_not_delay_another() {
    let mut sim = shop("1.0", HOLD);
    sim.controller.hangs_in = vec!["aviary", "barn", "cave"];
    sim.send(member("web", "2.0")).warns("held 2.0");
    for (namespace, index) in
        sim.controller.hangs_in.clone().into_iter().flat_map(|name| (0..16).map(move |i| (name, i)))
    {
        let copy = with(sim.get("web"), &format!("metadata: {{namespace: {namespace}, name: web-{index}}}"));
        let kind = super::sim::key(&copy).0;
        sim.cluster.apply(ObjectSummary::read(kind, &copy.to_string()).unwrap(), None);
    }
    sim.turn();
    sim.delete(&order("{}"));
    for _ in 0..2 {
        sim.pass(1);
        sim.turn();
    }
    assert!(held(&sim).is_empty());
}
