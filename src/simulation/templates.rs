//! `trigger: Template`: changes that leave the version alone.

use serde_json::{Value, json};

use super::progress::assert_is;
use super::{Sim, annotated, container, member, order, shop, with};
use crate::api::own_template::checksum;
use crate::api::status::{Phase, Reason};
use crate::json::{self, Json};
use crate::policy::Policy;

const HOLD: &str = "{whenEarly: Hold, trigger: Template}";

fn set(name: &str, tag: &str, setting: &str) -> Value {
    let mut workload = member(name, tag);
    container(&mut workload)["args"] = json!([setting]);
    workload
}

fn held(sim: &Sim) -> Vec<&str> {
    ["db", "api", "web"].into_iter().filter(|name| sim.is_held(name)).collect()
}

#[test]
fn one_changed_value_restarts_one_stage_at_a_time() {
    let mut sim = shop("1.0", HOLD);
    sim.send(set("api", "1.0", "-v")).warns("held the new pod template until its turn: waiting 5s");
    sim.send(set("web", "1.0", "-v")).warns("held the new pod template until its turn: Deployment/api");
    assert_is(&mut sim, Phase::Progressing, Reason::Holding, "Deployment/api is held with a new pod template");
    sim.send(set("db", "1.0", "-v")).passes();
    sim.send(set("web", "1.0", "-v")).passes();
    sim.pass(5);
    for (name, waiting) in [("db", &["api", "web"][..]), ("api", &["web"]), ("web", &[])] {
        sim.turn();
        assert_eq!(held(&sim), waiting);
        sim.complete(name);
    }
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "");
    let events = sim.controller.events.join("\n");
    assert!(events.contains("Deployment/api is held on its way to a new pod template of 1.0"), "{events}");
}

#[test]
fn each_further_change_starts_the_settle_again() {
    let mut sim = shop("1.0", HOLD);
    for setting in ["-v", "-vv"] {
        sim.send(set("web", "1.0", setting));
        sim.turn();
        sim.pass(4);
        sim.turn();
        assert_eq!(held(&sim), ["web"]);
    }
    sim.pass(1);
    sim.turn();
    assert!(held(&sim).is_empty());
}

#[test]
fn only_the_template_that_the_pods_have_takes_a_hold_back() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("web", "2.0")).warns("held 2.0");
    sim.send(set("web", "1.0", "-v"));
    assert_eq!(held(&sim), ["web"]);
    sim.send(member("web", "1.0")).passes();
    assert_eq!((held(&sim).len(), &sim.get("web")["spec"]["paused"]), (0, &Value::Null));
}

#[test]
fn a_new_version_waits_for_an_earlier_stage_that_only_restarts() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.send(member("api", "2.0")).warns("in case this upgrade also changes another stage");
    sim.send(set("db", "2.0", "-v")).passes();
    sim.turn();
    sim.pass(5);
    sim.turn();
    assert_eq!(held(&sim), ["api"]);
}

#[test]
fn deny_refuses_it_only_while_an_earlier_stage_moves() {
    let mut sim = shop("1.0", "trigger: Template");
    sim.send(set("web", "1.0", "-v")).passes();
    sim.lags = true;
    sim.send(set("db", "1.0", "-v")).passes();
    sim.send(set("api", "1.0", "-v"))
        .is_denied("the new pod template is early under UpgradeOrder/shop: StatefulSet/db");
    sim.merge("api", "spec: {replicas: 5}").passes();
    sim.send(with(set("api", "1.0", "-v"), "metadata: {annotations: {rollguard.dev/override: '1.0'}}")).warns("admits");

    sim.policy = Policy::parse("mode: warn").unwrap();
    sim.send(set("web", "1.0", "-vv")).warns("would have denied");
}

#[test]
fn it_passes_without_the_mutating_webhook_but_a_hold_does_not_end_without_it() {
    let mut sim = shop("1.0", HOLD);
    sim.send(set("db", "1.0", "-v")).passes();
    sim.send(set("api", "1.0", "-v")).warns("held");
    sim.loses_mutate = true;
    let labelled = |name| with(set(name, "1.0", "-v"), "metadata: {labels: {rollguard.dev/ordered: 'true'}}");
    sim.send(labelled("web")).passes();
    sim.send(labelled("api")).is_denied("this write would end its hold");
}

#[test]
fn a_member_on_its_way_down_is_not_held_for_the_stage_that_waits_for_it() {
    let mut sim = shop("2.0", HOLD);
    sim.send(member("web", "1.0")).passes();
    sim.run("web", &["2.0", "1.0!"]);
    sim.send(member("api", "1.0")).warns("held 1.0");
    sim.send(set("web", "1.0", "--fixed")).passes();
}

#[test]
fn the_trigger_version_lets_such_a_hold_go_and_never_begins_one() {
    let mut sim = shop("1.0", HOLD);
    sim.send(set("db", "1.0", "-v")).passes();
    sim.send(set("api", "1.0", "-v")).warns("held");
    sim.send(member("web", "2.0")).warns("held");
    sim.send(order("whenEarly: Hold")).warns("this ends the hold of Deployment/api; they start");
    sim.turn();
    sim.send(set("api", "1.0", "-vv")).passes();
    assert_eq!(held(&sim), ["web"]);
}

#[test]
fn it_is_suspended_and_awaited_as_a_version_is() {
    let mut sim = shop("1.0", "{whenEarly: Hold, trigger: Template, clientsWait: true, suspend: true}");
    sim.send(set("db", "1.0", "-v")).warns("the order is suspended");
    assert_eq!(sim.awaited(), ["db"]);
}

#[test]
fn what_rollguard_injects_is_no_change() {
    let mut probed = annotated(member("web", "1.0"), "leader-lock", "lease/web");
    container(&mut probed)["readinessProbe"] = json!({"httpGet": {"port": 80}});
    let inferred = annotated(member("web", "1.0"), "readiness", "tcp:80");
    for manifest in [probed, annotated(inferred.clone(), "leader-lock", "lease/web"), inferred] {
        let mut sim = shop("1.0", "whenEarly: Hold");
        assert_eq!(sim.send(manifest.clone()).denial, None);
        assert_ne!(sim.template("web"), manifest["spec"]["template"]);
        sim.send(order("{whenEarly: Hold, trigger: Template, suspend: true}")).passes();

        sim.send(manifest.clone()).passes();
        assert!(held(&sim).is_empty());
        sim.send(with(manifest.clone(), "spec: {template: {spec: {hostname: web}}}")).warns("held");
        sim.send(manifest).passes();
        assert!(held(&sim).is_empty());
    }
}

/// Holds store the checksum, so a later release must work out the same one.
#[test]
fn a_templates_checksum_never_changes() {
    let of = |text: &str| checksum(&json::read(text).unwrap(), Json::new(text));
    let plain =
        r#"{"spec":{"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"image":"x","name":"m"}]}}}}"#;
    let other = r#"{"spec": {"template": {"spec": {"containers": [{"name": "m", "image": "x"}]},
        "metadata": {"creationTimestamp": null, "annotations": {}, "labels": {"a": "b"}}}}}"#;
    assert_eq!([of(plain), of(other)], ["af6944d68bcb7594"; 2]);
}
