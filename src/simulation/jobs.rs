//! Jobs as members.

use serde_json::{Value, json};

use super::{Sim, member, order, shop, with};
use crate::api::status::Reason;

const JOB_FIRST: &str = "stages: [{components: [schema], required: true}, {components: [api]}]";

fn job(name: &str, tag: &str) -> Value {
    with(member("schema", tag), &format!("metadata: {{name: {name}}}"))
}

fn succeed(sim: &mut Sim, name: &str, tag: &str) {
    sim.pass(10);
    sim.send(job(name, tag)).passes();
    sim.pass(10);
    sim.end_job(name, "Complete");
}

#[test]
fn a_job_gates_its_successor_also_once_it_is_deleted() {
    let mut sim = shop("1.0", JOB_FIRST);
    sim.send(member("api", "2.0")).is_denied("the required stage 1 (schema) has no members");
    sim.send(member("schema", "2.0")).passes();
    sim.send(member("api", "2.0")).is_denied("Job/schema (stage 1) is still running at 2.0");
    sim.end_job("schema", "Failed");
    sim.send(member("api", "2.0")).is_denied("failed at 2.0 (Ended); run Job/schema again");
    sim.end_job("schema", "Complete");
    sim.delete(&member("schema", "2.0"));
    sim.reconcile();
    sim.restart();
    sim.send(member("api", "3.0")).is_denied("last succeeded at 2.0; run Job/schema at 3.0 first");
    sim.send(member("api", "2.0")).passes();
    sim.complete("api");
    sim.send(member("api", "1.0")).passes();
}

#[test]
fn every_job_of_a_component_must_succeed_or_be_retried() {
    let mut sim = shop("1.0", JOB_FIRST);
    for name in ["tables", "indexes", "views"] {
        sim.send(job(name, "2.0")).passes();
    }
    sim.end_job("views", "Complete");
    sim.pass(10);
    sim.end_job("tables", "Failed");
    sim.send(member("api", "2.0")).is_denied("Job/indexes (stage 1) is still running");
    sim.pass(10);
    sim.end_job("indexes", "Complete");
    sim.delete(&job("indexes", "2.0"));
    sim.send(member("api", "2.0")).is_denied("Job/tables (stage 1) failed");
    succeed(&mut sim, "tables-again", "2.0");
    sim.delete(&job("tables-again", "2.0"));
    sim.send(member("api", "2.0")).passes();
}

#[test]
fn a_job_that_hangs_on_another_version_is_replaced_by_a_later_success() {
    let mut sim = shop("1.0", JOB_FIRST);
    sim.send(job("mistyped", "20.0")).passes();
    succeed(&mut sim, "corrected", "2.0");
    sim.send(member("api", "2.0")).passes();
}

#[test]
fn a_rollback_between_builds_needs_no_job() {
    let [old, new, next] = ["1.0.0_561_2d21d97", "1.0.0_562_9f3c1aa", "1.0.0_563_77ab0c1"];
    let mut sim = shop(old, JOB_FIRST);
    for tag in [new, next] {
        sim.send(member("api", tag)).is_denied(&format!("at {tag} first"));
        succeed(&mut sim, "schema", tag);
        sim.delete(&job("schema", tag));
        sim.send(member("api", tag)).passes();
        sim.complete("api");
        sim.reconcile();
        sim.restart();
        sim.send(member("api", old)).passes();
        sim.complete("api");
    }
}

#[test]
fn a_failed_job_is_a_stall_unless_it_is_the_hook_of_an_upgrade_that_was_never_sent() {
    for (hook, image, sent, expected) in [
        (None, "2.0", "1.0", Reason::JobFailed),
        (Some("pre-upgrade"), "2.0", "2.0", Reason::JobFailed),
        (Some("pre-upgrade"), "zoo/migrate:10", "1.0", Reason::Complete),
        (Some("post-upgrade"), "zoo/migrate:10", "1.0", Reason::JobFailed),
        (Some("post-upgrade"), "2.0", "1.0", Reason::Complete),
    ] {
        let mut sim = shop("1.0", &format!("{{whenEarly: Hold, {JOB_FIRST}}}"));
        let mut failing = job("schema", image);
        failing["metadata"]["annotations"] = hook.map(|hook| json!({"helm.sh/hook": hook})).into();
        sim.send(failing).passes();
        sim.end_job("schema", "Failed");
        sim.send(member("api", sent));
        assert_eq!(sim.reconcile().status.reason, expected, "{hook:?} {image} {sent}");
    }
}

#[test]
fn what_an_earlier_stage_runs_is_no_rollback_to_a_new_process() {
    let mut sim = shop("3f2a1bc", "{}");
    succeed(&mut sim, "schema", "3f2a1bc");
    sim.send(member("db", "0c9d8e7")).passes();
    sim.complete("db");
    // Members join a new order in no particular order.
    for _ in 0..20 {
        sim.delete(&order("{}"));
        sim.send(order("stages: [{components: [db]}, {components: [schema]}, {components: [api]}]"))
            .despite_mismatch()
            .passes();
        sim.send(member("api", "0c9d8e7")).is_denied("run Job/schema at 0c9d8e7 first");
    }
}
