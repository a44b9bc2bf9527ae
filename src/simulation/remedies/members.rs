//! A remedy for a member of an order.

use serde_json::Value;

use super::{ALL_ON, Server};
use crate::policy::Policy;
use crate::simulation::{member, order, running, with};

/// The stages `web`, then `db`, then the Job `schema`, all on 1.0. The remedy is for `subject`.
fn shop(subject: &Value, spec: &str) -> Server {
    let stages = "spec: {stages: [{components: [web]}, {components: [db]}, {components: [schema]}]}";
    let mut server = Server::new(Policy::default());
    server.sim = running(&["web"], "1.0", with(order(spec), stages));
    server.sim.policy = Policy::parse(ALL_ON).unwrap();
    server.apply(subject);
    server.settle();
    server
}

fn renamed(tag: &str) -> Value {
    with(member("db", tag), "spec: {serviceName: other}")
}

#[track_caller]
fn assert_waits(server: &mut Server, part: &str) {
    let uid = server.workload().unwrap()["metadata"]["uid"].take();
    server.settle();
    assert!(server.stored_journal().unwrap().spec.message.contains(part), "{:#?}", server.journal);
    assert_eq!(server.workload().unwrap()["metadata"]["uid"], uid);
}

#[test]
fn a_held_member_stays_stopped_after_its_release_and_gets_its_strategy_back() {
    let own = "spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}}";
    let mut server = shop(&with(member("db", "1.0"), own), "whenEarly: Hold");
    server.apply(&with(renamed("2.0"), own)).warns_of(&["[recreate-workloads]", "[upgrade-hold]"]);
    assert_waits(&mut server, "held until its turn");

    server.sim.send(member("web", "2.0")).passes();
    server.sim.complete("web");
    server.sim.reconcile();
    assert!(
        !server.sim.is_held("db")
            && server.workload().unwrap()["spec"]["updateStrategy"]["rollingUpdate"]["partition"] == i32::MAX
    );
    server.sim.turn();
    assert_eq!(server.workload().unwrap()["metadata"]["labels"]["rollguard.dev/upgrading"], "true");

    server.settle();
    server.assert_is(&with(renamed("2.0"), own), "released");
    server.sim.turn();
    assert!(server.workload().unwrap()["metadata"]["labels"]["rollguard.dev/upgrading"].is_null());
}

#[test]
fn an_early_member_is_denied_as_before_and_the_create_in_its_turn_never_is() {
    let mut server = shop(&member("db", "1.0"), "whenEarly: Deny");
    server.apply(&renamed("2.0")).is_denied("[upgrade-order]");
    server.sim.send(member("web", "2.0")).passes();
    server.sim.complete("web");
    server.apply(&renamed("2.0")).warns("scheduled");
    server.sim.run("web", &["2.0!"]);
    server.settle();
    server.assert_is(&renamed("2.0"), "in its turn");
}

#[test]
fn under_the_template_trigger_a_restart_that_no_template_shows_waits_too() {
    let mut server = shop(&member("db", "1.0"), "{whenEarly: Hold, trigger: Template}");
    server.sim.run("web", &["1.0", "1.0!"]);
    server.apply(&renamed("1.0")).warns("scheduled");
    assert_waits(&mut server, "Deployment/web (stage 1)");
    server.sim.complete("web");
    server.settle();
    // The restart is a new pod template, which is held for the order's `settle`.
    assert!(server.sim.is_held("db"));
    for _ in 0..12 {
        server.sim.turn();
        server.tick();
    }
    server.assert_is(&renamed("1.0"), "after web");
}

#[test]
fn a_job_is_replaced_in_its_turn() {
    let mut server = shop(&member("schema", "1.0"), "whenEarly: Hold");
    server.apply(&member("schema", "2.0")).warns("scheduled");
    assert_waits(&mut server, "Deployment/web (stage 1) runs 1.0");
    server.sim.send(member("web", "2.0")).passes();
    server.sim.complete("web");
    server.settle();
    assert_eq!((server.sim.tag("schema"), server.journal), ("2.0".into(), None));
}

#[test]
fn the_next_stage_waits_for_a_remedy_whose_pods_are_all_ready() {
    let mut server = Server::new(Policy::default());
    server.sim = running(&["db", "api"], "1.0", order("{whenEarly: Deny, coupling: Independent}"));
    server.sim.policy = Policy::parse(ALL_ON).unwrap();
    server.apply(&with(member("db", "1.0"), "spec: {podManagementPolicy: Parallel}")).warns("no pod restarts");
    server.sim.complete("db");
    server.sim.send(member("api", "2.0")).is_denied("StatefulSet/db (stage 1) is being re-created");
}
