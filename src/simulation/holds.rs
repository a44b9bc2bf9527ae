//! Holding, re-asserting and releasing.

use serde_json::{Value, json};

use super::sim::NAMESPACE;
use super::{Sim, annotated, member, order, shop, with};
use crate::api::hold::ReleaseRequest;
use crate::api::order::{InstanceKey, OrderKey};
use crate::order::InstanceView;

pub const HOLD: &str = "whenEarly: Hold";
pub const DB_LAST: &str = "{whenEarly: Hold, stages: [{components: [api]}, {components: [db]}]}";
const NAMES: [&str; 3] = ["db", "api", "web"];

pub fn held(sim: &Sim) -> Vec<&'static str> {
    NAMES.into_iter().filter(|name| sim.is_held(name)).collect()
}

pub fn send_all(sim: &mut Sim, tag: &str) {
    for name in ["web", "api", "db"] {
        assert_eq!(sim.send(member(name, tag)).denial, None);
    }
}

/// Completes whatever is free to roll, and returns the members in the order in which they did.
pub fn roll_out(sim: &mut Sim) -> Vec<&'static str> {
    let mut rolled = Vec::new();
    for _ in NAMES {
        sim.reconcile();
        let free: Vec<_> = NAMES.into_iter().filter(|name| !sim.is_held(name) && !rolled.contains(name)).collect();
        assert_eq!(free.len(), 1, "{free:?} are free after {rolled:?}");
        sim.complete(free[0]);
        rolled.push(free[0]);
    }
    rolled
}

#[test]
fn one_upgrade_rolls_in_order_and_a_rollback_in_reverse() {
    let mut sim = shop("1.0", HOLD);
    send_all(&mut sim, "2.0");
    send_all(&mut sim, "2.0");
    assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
    send_all(&mut sim, "1.0");
    assert_eq!(roll_out(&mut sim), ["web", "api", "db"]);
    for name in NAMES {
        let left = with(sim.get(name)["metadata"]["annotations"].take(), "rollguard.dev/turn: null");
        assert_eq!((left, &sim.get(name)["spec"]["paused"]), (json!({}), &Value::Null));
    }
}

#[test]
fn independent_members_wait_for_the_release_to_settle() {
    let mut sim = shop("1.0", "{whenEarly: Hold, versions: {coupling: Independent}}");
    sim.send(member("web", "2.0")).warns("waiting 5s in case this upgrade also changes another stage");
    assert_eq!(sim.reconcile().look_again_at.unwrap().duration_since(sim.now).as_secs(), 5);
    sim.pass(4);
    sim.send(member("api", "7.0")).warns("held 7.0");
    sim.reconcile();
    sim.pass(4);
    assert!(sim.reconcile().release.is_empty());
    sim.send(member("db", "3.0")).passes();
    sim.reconcile();
    sim.pass(5);
    assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);

    send_all(&mut sim, "1.0");
    sim.reconcile();
    sim.pass(5);
    assert_eq!(roll_out(&mut sim), ["web", "api", "db"]);
}

#[test]
fn the_users_own_values_come_back_exactly() {
    for strategy in [
        "{type: RollingUpdate}",
        "{rollingUpdate: {partition: 0}}",
        "{rollingUpdate: {partition: 1, maxUnavailable: 2}}",
    ] {
        let mut sim = shop("1.0", DB_LAST);
        let manifest = with(member("db", "2.0"), &format!("spec: {{updateStrategy: {strategy}}}"));
        sim.send(manifest.clone()).warns("held 2.0");
        assert_eq!(sim.get("db")["spec"]["updateStrategy"]["rollingUpdate"]["partition"], i32::MAX);
        sim.merge("db", "metadata: {labels: {touched: 'yes'}}").passes();
        sim.request("db", ReleaseRequest::Force).passes();
        assert_eq!(sim.get("db")["spec"], manifest["spec"]);
    }
    let mut sim = shop("1.0", HOLD);
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.send(with(member("api", "2.0"), "spec: {paused: true}")).passes();
    sim.request("api", ReleaseRequest::Force).passes();
    assert_eq!((sim.is_held("api"), &sim.get("api")["spec"]["paused"]), (false, &json!(true)));
}

#[test]
fn no_write_of_a_user_ends_a_hold_early() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("web", "2.0")).warns("held 2.0");
    let record = sim.get("web")["metadata"]["annotations"].take();
    sim.merge("web", "spec: {paused: false}").warns("held 2.0 until its turn");
    sim.merge("web", "metadata: {annotations: {rollguard.dev/release: 'force:1'}}").passes();
    sim.request("web", ReleaseRequest::Turn).passes();
    sim.edit("web", |web| {
        web["metadata"]["annotations"]["rollguard.dev/held"] = r#"{"target":"2.0","from":{"containers":[]}}"#.into()
    })
    .passes();
    assert_eq!(
        (&sim.get("web")["metadata"]["annotations"], &sim.get("web")["spec"]["paused"]),
        (&record, &json!(true))
    );

    sim.merge("web", "metadata: {annotations: {rollguard.dev/held: null}}").warns("held 2.0");
    sim.request("web", ReleaseRequest::Force).passes();
    assert_eq!(sim.get("web")["spec"]["paused"], Value::Null, "the hold's pause became the user's");
}

#[test]
fn a_copied_hold_is_dropped() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("web", "2.0")).warns("held 2.0");
    let export = sim.get("web");
    sim.send(member("web", "1.0")).passes();
    assert!(held(&sim).is_empty());
    sim.edit("web", |web| web["metadata"]["annotations"] = export["metadata"]["annotations"].clone()).passes();
    assert!(held(&sim).is_empty());
    sim.send(with(export, "metadata: {name: web-copy}")).warns("so it starts now");
    assert_eq!((sim.is_held("web-copy"), &sim.get("web-copy")["spec"]["paused"]), (false, &Value::Null));
}

#[test]
fn a_second_upgrade_and_a_rollback_in_mid_flight_both_end() {
    for (tag, expected) in [("3.0", ["db", "api", "web"]), ("0.9", ["web", "api", "db"])] {
        let mut sim = shop("1.0", HOLD);
        send_all(&mut sim, "2.0");
        sim.complete("db");
        sim.reconcile();
        sim.run("api", &["1.0", "2.0"]);
        send_all(&mut sim, tag);
        assert_eq!(roll_out(&mut sim), expected);
    }
}

#[test]
fn what_cannot_be_stopped_passes_with_a_warning() {
    for (patch, why) in [
        (
            "spec: {updateStrategy: {type: OnDelete}}",
            &["[on-delete]", "OnDelete strategy of its own cannot be held"][..],
        ),
        ("metadata: {ownerReferences: [{controller: true}]}", &["another controller"]),
    ] {
        let mut sim = shop("1.0", DB_LAST);
        sim.send(with(member("db", "2.0"), patch)).warns_of(why);
        assert!(held(&sim).is_empty());
    }
}

#[test]
fn other_images_do_not_start_a_held_version_that_the_order_now_forbids() {
    for versions in ["{}", "{maxStep: Minor}"] {
        let mut sim = shop("1.0", HOLD);
        sim.send(annotated(member("web", "1.5"), "version", "1.5")).warns("held 1.5");
        sim.send(order(&format!("{{whenEarly: Deny, versions: {versions}}}"))).passes();
        sim.send(annotated(member("web", "rebuilt"), "version", "1.5")).is_denied("is early");
        assert!(sim.is_held("web"), "{versions}");
    }
}

#[test]
fn a_version_between_the_running_one_and_a_broken_one_is_reached() {
    for coupling in ["Lockstep", "Independent"] {
        let mut sim = shop(
            "1.0",
            &format!(
                "{{whenEarly: Hold, settle: 0s, stages: [{{components: [db]}}, {{components: [api]}}], versions: {{coupling: {coupling}}}}}"
            ),
        );
        for name in ["db", "api"] {
            sim.send(member(name, "2.0"));
            sim.reconcile();
            sim.run(name, if name == "db" { &["2.0", "2.0"] } else { &["1.0", "1.0", "2.0!"] });
        }
        sim.send(member("db", "1.5")).warns("held 1.5");
        sim.send(member("api", "1.5")).passes();
        sim.complete("api");
        sim.reconcile();
        assert!(held(&sim).is_empty(), "{coupling}");
    }
}

#[test]
fn an_independent_rollback_does_not_wait_for_the_health_of_a_later_stage() {
    let mut sim = shop("2.0", "{whenEarly: Hold, settle: 0s, versions: {coupling: Independent}}");
    sim.send(member("db", "1.0")).warns("held 1.0");
    sim.send(member("web", "1.0")).passes();
    assert!(sim.reconcile().release.is_empty());
    sim.run("web", &["1.0!", "1.0!"]);
    sim.reconcile();
    assert!(held(&sim).is_empty());
}

#[test]
fn a_hold_that_takes_a_services_endpoints_says_so() {
    let mut sim = shop("1.0", HOLD);
    sim.put(super::yaml("{kind: Service, metadata: {name: web}, spec: {selector: {app: app, version: two}}}"));
    let answer = sim.send(with(member("web", "2.0"), "spec: {template: {metadata: {labels: {version: two}}}}"));
    assert!(sim.is_held("web") && answer.warnings[1].contains("a Service selects version=two"), "{answer:?}");
}

#[test]
fn a_path_that_one_order_forbids_does_not_silence_another() {
    let two_orders = |first: &str, second: &str| {
        let mut sim = shop("1.0", first);
        sim.send(with(order(second), "metadata: {name: second}")).passes();
        sim.send(member("web", "1.5"))
    };
    let strict = "{whenEarly: Hold, versions: {maxStep: Minor}}";
    for (first, second) in [(HOLD, strict), (strict, HOLD)] {
        let answer = two_orders(first, second);
        answer.is_denied("skips a minor version");
        assert_eq!(answer.rules, ["order-label", "upgrade-hold", "upgrade-path"], "{first} {second}");
    }
    assert_eq!(two_orders("{}", strict).rules, ["order-label", "upgrade-path", "upgrade-order"]);
    two_orders(HOLD, HOLD).warns("follow it with `rollguard wait second -n zoo`");
}

#[test]
fn an_injected_init_container_is_no_reason_to_end_a_hold() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.send(annotated(sim.get("api"), "leader-lock", "lease/api")).warns("added leader-election probes");
    assert!(sim.is_held("api"));
}

#[test]
fn taking_back_a_held_version_keeps_the_probe_image_that_the_pods_run() {
    for (name, is_upgraded_first) in [("api", false), ("api", true), ("db", false), ("db", true)] {
        let locked = |tag| annotated(member(name, tag), "leader-lock", "lease/shop");
        let mut sim =
            shop("1.0", &format!("{{whenEarly: Hold, stages: [{{components: [web]}}, {{components: [{name}]}}]}}"));
        sim.send(locked("1.0")).warns("added leader-election probes");
        sim.complete(name);
        let running = sim.template(name);

        if is_upgraded_first {
            sim.probe_image = Some("zoo/rollguard:2");
        }
        sim.send(locked("2.0")).warns("held 2.0");
        sim.probe_image = Some("zoo/rollguard:2");
        sim.send(locked("1.0")).passes();
        assert_eq!((sim.template(name), sim.is_held(name)), (running, false), "{name} {is_upgraded_first}");
    }
}

#[test]
fn a_probe_image_that_a_mirror_renamed_is_not_recorded_as_injected() {
    let locked = |tag| annotated(member("api", tag), "leader-lock", "lease/shop");
    let rename_for_mirror = |sim: &mut Sim| {
        let mut api = sim.get("api");
        api["spec"]["template"]["spec"]["initContainers"][0]["image"] = "mirror/rollguard:1".into();
        sim.put(api);
    };
    let mut sim = shop("1.0", HOLD);
    sim.send(locked("1.0")).warns("added leader-election probes");
    rename_for_mirror(&mut sim);
    sim.complete("api");
    let running = sim.template("api");

    sim.send(locked("2.0")).warns("held 2.0");
    rename_for_mirror(&mut sim);
    sim.send(locked("1.0")).passes();
    rename_for_mirror(&mut sim);
    assert_eq!(sim.template("api"), running);
}

#[test]
fn a_hold_for_another_order_names_that_order() {
    let mut sim = shop("1.0", HOLD);
    let contrary = order("{whenEarly: Hold, stages: [{components: [web]}, {components: [db]}]}");
    sim.send(with(contrary, "metadata: {name: contrary}")).passes();
    sim.send(member("db", "2.0")).warns("held");
    let (key, now) = (InstanceKey::new(&OrderKey::new(NAMESPACE, "shop"), NAMESPACE, ""), sim.now);
    let order = sim.cluster.order(&key.order).unwrap().order.as_ref().unwrap();
    let message = InstanceView::of(&sim.cluster, order, key, now).plan(None).status.message;
    assert!(message.ends_with("UpgradeOrder/contrary, where Deployment/web (stage 1) runs 1.0"), "{message}");
}
