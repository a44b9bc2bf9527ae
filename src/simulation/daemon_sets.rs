//! DaemonSets as members.

use serde_json::{Value, json};

use super::progress::assert_is;
use super::{Sim, container, member, order, running, service, with, yaml};
use crate::api::names;
use crate::api::status::{Phase, Reason};
use crate::snapshot::Kind;
use crate::workload::WorkloadKind;

const OWN: &str = "{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";

fn kite(when_early: &str) -> Sim {
    let stages = "[{components: [db]}, {components: [agent]}, {components: [web]}]";
    running(&["db", "agent", "web"], "1.0", order(&format!("{{whenEarly: {when_early}, stages: {stages}}}")))
}

fn agent(tag: &str, strategy: &str) -> Value {
    with(member("agent", tag), &format!("spec: {{updateStrategy: {strategy}}}"))
}

fn strategy(sim: &Sim) -> Value {
    sim.get("agent")["spec"]["updateStrategy"].take()
}

#[test]
fn it_waits_its_turn_gets_its_own_strategy_back_and_is_waited_for() {
    let mut sim = kite("Hold");
    sim.send(agent("2.0", OWN)).warns("held 2.0 until its turn: StatefulSet/db");
    sim.send(member("web", "2.0")).warns("held 2.0");
    sim.send(agent("2.0", OWN)).passes();
    assert_eq!(strategy(&sim), json!({"type": "OnDelete"}));

    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.turn();
    assert_eq!((sim.is_held("agent"), strategy(&sim)), (false, yaml(OWN)));
    sim.run("agent", &["2.0", "1.0"]);
    assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "DaemonSet/agent is rolling to 2.0: 1/2 updated");
    assert!(sim.is_held("web"));
    sim.complete("agent");
    sim.turn();
    assert!(!sim.is_held("web"));
}

#[test]
fn it_is_denied_when_early_and_its_own_on_delete_never_becomes_a_roll() {
    kite("Deny").send(member("agent", "2.0")).is_denied("StatefulSet/db (stage 1) runs 1.0");

    let mut sim = kite("Hold");
    sim.send(agent("2.0", "{type: OnDelete}")).warns("OnDelete strategy of its own cannot be held");
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.turn();
    assert_eq!((sim.is_held("agent"), strategy(&sim)), (false, json!({"type": "OnDelete"})));
}

#[test]
fn an_on_delete_that_it_is_given_during_its_hold_stays() {
    let mut sim = kite("Hold");
    sim.send(agent("2.0", OWN)).warns("held 2.0");
    sim.send(agent("2.0", "{type: OnDelete}")).passes();
    assert!(sim.is_held("agent"));
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.turn();
    assert_eq!((sim.is_held("agent"), strategy(&sim)), (false, json!({"type": "OnDelete"})));
}

/// The simulator has no validation of its own, so these writes go on to the validating webhook.
#[test]
fn a_strategy_that_the_api_server_would_refuse_is_never_hidden_in_a_hold() {
    for limits in [
        "{maxSurge: 1}",
        "{maxUnavailable: 0%}",
        "{maxUnavailable: -1}",
        "{maxUnavailable: 101%}",
        "{maxUnavailable: '1'}",
    ] {
        let invalid = format!("{{type: RollingUpdate, rollingUpdate: {limits}}}");
        let mut sim = kite("Hold");
        sim.send(agent("2.0", &invalid)).is_denied("a rollingUpdate that looks invalid");
        sim.send(agent("2.0", "{type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}")).warns("held 2.0");
        sim.merge("agent", &format!("spec: {{updateStrategy: {{rollingUpdate: {limits}}}}}")).is_denied("end its hold");
    }
}

#[test]
fn a_pod_that_is_lost_during_its_hold_is_reported() {
    let mut sim = kite("Hold");
    sim.send(agent("2.0", OWN)).warns("held 2.0");
    sim.run("agent", &["1.0", "2.0"]);
    sim.turn();
    sim.pass(2);
    assert_is(&mut sim, Phase::Progressing, Reason::OutOfOrder, "is held, but these pods started on 2.0: agent-1");
}

#[test]
fn it_is_held_when_it_is_created_again_over_its_orphaned_pods() {
    let mut sim = kite("Hold");
    sim.orphan("agent");
    for name in ["agent-0", "agent-1"] {
        let orphan = "metadata: {ownerReferences: null, generateName: agent-, labels: {pod-template-generation: '1'}}";
        sim.put(with(sim.objects[&(Kind::Pod, name.into())].clone(), orphan));
    }
    sim.send(agent("2.0", OWN)).warns("held 2.0");
}

#[test]
fn a_role_that_cannot_list_them_leaves_them_out_and_orders_the_rest() {
    let stages = "[{components: [db]}, {components: [agent]}, {components: [web]}]";
    let mut sim = running(&["db", "web"], "1.0", order(&format!("{{whenEarly: Hold, stages: {stages}}}")));
    let kind = Kind::Workload(WorkloadKind::named("DaemonSet").unwrap());
    sim.cluster.set_watched(kind, false);
    sim.send(member("web", "2.0")).warns("cannot watch daemonsets");
    sim.cluster.set_refused(kind);

    sim.lags = true;
    ["1.0", "2.0"].into_iter().for_each(|tag| sim.send(member("agent", tag)).passes());
    assert_eq!(sim.get("agent")["metadata"]["labels"][names::ORDERED], Value::Null);
    sim.lags = false;
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.turn();
    assert!(!sim.is_held("web"));
}

#[test]
fn it_gets_no_probe() {
    let mut sim = Sim::new();
    sim.send(service("[{name: http, port: 80}]")).passes();
    let mut agent = member("agent", "1.0");
    container(&mut agent)["livenessProbe"] = json!({"tcpSocket": {"port": 80}});
    assert!(sim.send(agent).rules.is_empty());
}
