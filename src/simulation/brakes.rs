//! Holding a StatefulSet by `OnDelete`, where its partition would not do.

use serde_json::{Value, json};

use super::holds::{DB_LAST, HOLD};
use super::progress::assert_is;
use super::{Sim, member, shop, with};
use crate::api::hold::ReleaseRequest;
use crate::api::names;
use crate::api::status::{Phase, Reason};
use crate::kubernetes::well_known::LAST_APPLIED;

fn strategy(sim: &Sim) -> Value {
    sim.get("db")["spec"]["updateStrategy"].take()
}

fn db(tag: &str, strategy: &str) -> Value {
    with(member("db", tag), &format!("spec: {{updateStrategy: {strategy}}}"))
}

/// api is complete on 2.0, and db has these `pods` on its way there.
fn half_rolled(pods: &[&str]) -> Sim {
    let mut sim = shop("1.0", DB_LAST);
    sim.send(member("api", "2.0")).passes();
    sim.complete("api");
    sim.send(member("db", "2.0")).passes();
    sim.run("db", pods);
    sim
}

#[test]
fn a_half_rolled_stateful_set_is_held_and_gets_its_own_strategy_back() {
    for own in ["{type: RollingUpdate}", "{type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 2}}"] {
        let mut sim = half_rolled(&["1.0", "2.0!"]);
        sim.send(db("3.0", own)).warns("held 3.0");
        assert_eq!(strategy(&sim), json!({"type": "OnDelete"}));
        sim.merge("db", "metadata: {labels: {touched: 'yes'}}").passes();
        sim.send(db("3.0", own)).passes();
        assert_eq!(strategy(&sim), json!({"type": "OnDelete"}));

        sim.send(member("api", "3.0")).passes();
        sim.complete("api");
        sim.turn();
        assert_eq!((sim.is_held("db"), strategy(&sim)), (false, super::yaml(own)));
    }
}

#[test]
fn a_second_change_of_template_does_not_hide_that_it_is_half_rolled() {
    let mut sim = half_rolled(&["1.0", "2.0"]);
    sim.put(with(sim.get("db"), "status: {updateRevision: more-memory, updatedReplicas: 0}"));
    sim.send(member("db", "3.0")).warns("held 3.0");
    assert_eq!(strategy(&sim), json!({"type": "OnDelete"}));
}

#[test]
fn a_pod_that_is_lost_under_on_delete_is_reported() {
    let mut sim = half_rolled(&["1.0", "2.0"]);
    sim.send(member("db", "3.0")).warns("held 3.0");
    sim.run("db", &["3.0", "2.0"]);
    sim.reconcile();
    sim.pass(2);
    assert_is(&mut sim, Phase::Progressing, Reason::OutOfOrder, "is held, but these pods started on 3.0: db-0");
}

#[test]
fn a_rolling_update_that_a_patch_adds_during_the_hold_is_kept_for_later() {
    let mut sim = half_rolled(&["1.0", "2.0"]);
    sim.send(member("db", "3.0")).warns("held 3.0");
    sim.merge("db", "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}").passes();
    assert_eq!(strategy(&sim), json!({"type": "OnDelete"}));
    sim.request("db", ReleaseRequest::Force).passes();
    assert_eq!(strategy(&sim), json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}));
}

#[test]
fn a_workloads_own_on_delete_is_never_turned_into_a_roll() {
    let mut sim = half_rolled(&["1.0", "2.0"]);
    sim.send(member("db", "3.0")).warns("held 3.0");
    let export = sim.get("db");
    sim.send(db("3.0", "{type: OnDelete}")).passes();
    assert!(sim.is_held("db"));
    sim.send(db("2.0", "{type: OnDelete}")).warns("[on-delete]");
    assert_eq!((sim.is_held("db"), strategy(&sim)), (false, json!({"type": "OnDelete"})));
    sim.send(export).warns_of(&["[on-delete]", "cannot be held"]);
    assert_eq!((sim.is_held("db"), strategy(&sim)), (false, json!({"type": "OnDelete"})));
}

#[test]
fn a_stateful_set_that_leaves_on_delete_is_not_held_on_an_ancient_revision() {
    let mut sim = shop("1.0", DB_LAST);
    let mut db = with(sim.get("db"), "{spec: {updateStrategy: {type: OnDelete}}, status: {currentRevision: '0.1'}}");
    db["status"]["observedGeneration"] = 2.into();
    sim.put(db);
    sim.send(member("db", "2.0")).warns("held 2.0");
    assert_eq!(strategy(&sim), json!({"type": "OnDelete"}));
}

#[test]
fn an_unknown_strategy_is_held_only_if_the_api_server_has_accepted_it() {
    let mut sim = shop("1.0", DB_LAST);
    sim.send(db("2.0", "{type: Later}")).is_denied("cannot be held in the write that changes its strategy to Later");
    sim.send(db("1.0", "{type: Later}")).passes();
    sim.complete("db");
    for _ in 0..2 {
        assert_eq!(sim.send(db("2.0", "{type: Later}")).denial, None);
        assert_eq!((sim.is_held("db"), strategy(&sim)), (true, json!({"type": "OnDelete"})));
    }
    sim.request("db", ReleaseRequest::Force).passes();
    assert_eq!(strategy(&sim), json!({"type": "Later"}));
}

#[test]
fn a_write_that_only_changes_who_manages_a_brakes_field_does_not_make_the_brake_the_users() {
    let stated = json!({"spec": {"paused": false, "updateStrategy": {"type": "RollingUpdate"}}}).to_string();
    let fields = json!({"f:spec": {"f:paused": {}, "f:updateStrategy": {"f:type": {}}}});
    let owner = |operation| json!({"manager": "user", "operation": operation, "fieldsV1": fields});
    let other = json!({"manager": "other", "operation": "Apply", "fieldsV1": {"f:metadata": {}}});
    for (last_applied, before, after) in [
        (Some(&stated), json!([owner("Update")]), json!([owner("Apply")])),
        (Some(&stated), json!([owner("Update")]), json!([owner("Update"), other])),
        (None, json!([owner("Update")]), json!([owner("Apply")])),
        (None, json!([owner("Apply")]), json!([owner("Apply"), other])),
    ] {
        for (mut sim, name) in [(half_rolled(&["1.0", "2.0!"]), "db"), (shop("1.0", HOLD), "web")] {
            sim.send(member(name, "3.0")).warns("held 3.0");
            let mut stored = with(sim.get(name), "metadata: {creationTimestamp: '2025-01-01T00:00:00Z'}");
            stored["metadata"]["managedFields"] = before.clone();
            if let Some(manifest) = last_applied {
                stored["metadata"]["annotations"][LAST_APPLIED] = json!(manifest);
            }
            let record = stored["metadata"]["annotations"][names::HELD].clone();
            sim.put(stored);
            sim.edit(name, |workload| workload["metadata"]["managedFields"] = after.clone()).passes();
            assert_eq!(sim.get(name)["metadata"]["annotations"][names::HELD], record, "{name} after {after}");
        }
    }
}

#[test]
fn a_hold_by_partition_goes_on_under_an_on_delete_that_the_user_brings() {
    let mut sim = shop("1.0", DB_LAST);
    sim.send(member("db", "2.0")).warns("held 2.0");
    sim.send(db("2.0", "{type: OnDelete}")).passes();
    assert!(sim.is_held("db"));

    sim.send(member("api", "2.0")).passes();
    sim.complete("api");
    sim.turn();
    assert_eq!((sim.is_held("db"), strategy(&sim)), (false, json!({"type": "OnDelete"})));
}
