//! The forms of tags, `stayWithin`, and the limits on orders and their status.

use serde_json::{Value, json};

use super::sim::{Answer, NAMESPACE, Sim};
use super::{annotated, member, order, shop, with};
use crate::api::limits::{LISTED_BYTES, REMEMBERED_BYTES};
use crate::api::order::OrderKey;
use crate::api::status::OrderStatus;

/// The answer when the first stage goes from one tag to another under these path `rules`.
fn moved(rules: &str, from: &str, to: &str) -> Answer {
    shop(from, &format!("versions: {{{rules}}}")).send(member("db", to))
}

/// Lets the controller finish, and returns the status that it stored.
fn status(sim: &mut Sim) -> OrderStatus {
    (0..5).for_each(|_| sim.turn());
    let writes = sim.controller.writes;
    sim.turn();
    assert_eq!(sim.controller.writes, writes, "the status does not come to rest");
    (*sim.cluster.order(&OrderKey::new(NAMESPACE, "shop")).unwrap().status).clone()
}

fn in_instance(mut workload: Value, instance: &str) -> Value {
    workload["metadata"]["labels"]["app.kubernetes.io/instance"] = instance.into();
    workload
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("c{index}")).collect()
}

#[test]
fn a_downgrade_between_dated_or_prefixed_tags_is_denied() {
    for (older, newer) in [
        ("BUILD.2024-02-28T23-10-00Z", "BUILD.2024-03-01T01-00-00Z"),
        ("20240228", "20240301"),
        ("2024-02-28", "2024-03-01"),
        ("ubi9-3.9-1.2", "ubi9-3.10-1.2"),
    ] {
        moved("downgrade: Deny", older, newer).passes();
        moved("downgrade: Deny", newer, older).is_denied("is a downgrade");
    }
    moved("maxStep: Minor", "ubi9-3.8", "ubi9-3.10").is_denied("go to 3.9 first");
}

#[test]
fn a_path_that_cannot_be_checked_is_warned_of() {
    let waypoint = "waypoints: [{before: '5.0', reach: '4.4'}]";
    for (rules, from, to, unchecked) in [
        ("downgrade: Deny, maxStep: Major", "3.1-fpm", "stable-fpm", Some("downgrade, maxStep")),
        ("downgrade: Deny", "ubi9-3.1", "ubi8-3.2", Some("downgrade")),
        ("downgrade: Deny", "sha-7654321", "sha-1234567", Some("downgrade")),
        ("downgrade: Deny", "3.1-r2", "3.1-r1", None),
        ("downgrade: Deny, stayWithin: Major", "20240228", "20240301", Some("stayWithin")),
        ("maxStep: Major", "2021-02-28", "2024-03-01", Some("maxStep")),
        ("downgrade: Deny", "2024-03-01", "20240228", Some("downgrade")),
        ("maxStep: Minor", "abc1234", "9.0", Some("maxStep")),
        ("stayWithin: Minor", "16", "16.2", Some("stayWithin")),
        (waypoint, "ubi9-4.0", "ubi9-5.0", Some("waypoints")),
        (waypoint, "latest", "5.0", Some("waypoints")),
        (waypoint, "latest", "4.4", None),
        ("denied: [{from: '2', to: '3'}]", "2.1", "latest", Some("denied")),
        ("denied: [{from: '2', to: '3'}]", "1.1", "latest", None),
        ("denied: [{from: '2', to: '3'}]", "latest", "3.0", Some("denied")),
        ("", "3.1", "latest", None),
    ] {
        let answer = moved(rules, from, to);
        match unchecked {
            Some(rules) => answer.warns(&format!("from {from} to {to} cannot be checked: {rules} cannot")),
            None => answer.passes(),
        }
    }
}

#[test]
fn an_unchecked_version_still_waits_for_its_turn() {
    shop("1.0", "versions: {downgrade: Deny}").send(member("api", "edge")).is_denied("is early");
    let mut sim = shop("1.0", "{whenEarly: Hold, versions: {downgrade: Deny}}");
    sim.send(member("api", "edge"));
    assert!(sim.is_held("api"));
}

#[test]
fn stay_within_denies_leaving_the_series_unless_overridden() {
    for (series, from, to, denial) in [
        ("Major", "11.7.0-r9", "12.0.0-r1", Some("leaves the series 11; stay on 11.x")),
        ("Major", "12.1.0-r1", "12.6.0-r4", None),
        ("Major", "ubi9-11.7", "ubi9-12.0", Some("leaves the series 11")),
        ("Minor", "12.1.0", "12.1.9", None),
        ("Minor", "12.1.0", "12.2.0-rc1", Some("leaves the series 12.1; stay on 12.1.x")),
        ("Minor", "12.1.0", "13", Some("leaves the series 12.1")),
        ("Minor", "12.1.0", "12.0.0", Some("leaves the series 12.1")),
    ] {
        let answer = moved(&format!("stayWithin: {series}"), from, to);
        denial.map_or_else(|| answer.passes(), |denial| answer.is_denied(denial));
    }
    let overriding = with(member("db", "2.0"), "metadata: {annotations: {rollguard.dev/override: '2.0'}}");
    shop("1.0", "versions: {stayWithin: Major}").send(overriding).warns("override admits 2.0");
    shop("1.0", "{whenEarly: Warn, versions: {stayWithin: Major}}").send(member("db", "2.0")).warns("leaves");
    shop("1.0", "{whenEarly: Hold, versions: {stayWithin: Major}}").send(member("web", "2.0")).is_denied("leaves");
}

#[test]
fn dated_tags_roll_back_in_reverse() {
    let mut sim = shop("20240301", "{}");
    sim.send(member("db", "20240228")).is_denied("a downgrade runs in reverse");
    sim.send(member("web", "20240228")).passes();
}

#[test]
fn the_dates_of_different_images_are_not_compared() {
    let mut sim = Sim::new();
    sim.send(order("{}")).passes();
    for (name, image) in [("db", "zoo/db:20230101"), ("api", "zoo/api:20240101")] {
        sim.send(member(name, image)).passes();
        sim.complete(name);
    }
    assert_eq!(sim.reconcile().trouble, None);
    sim.send(member("api", "zoo/api:20240201")).passes();
}

#[test]
fn an_order_past_a_limit_has_one_fault() {
    let stages = |count| names(count).into_iter().map(|name| json!({"components": [name]})).collect::<Vec<_>>();
    let within = json!({"key": "app", "operator": "In", "values": names(5000)});
    for (spec, fault) in [
        (json!({"stages": [{"components": names(100_000)}]}), "bytes, and the limit is 262144"),
        (json!({"stages": [{"components": vec!["twice"; 5001]}]}), "spec.stages has 5001 components"),
        (json!({"stages": stages(201)}), "spec.stages has 201 stages"),
        (json!({"selector": {"matchExpressions": [within]}}), "spec.selector has 5003 keys and values"),
        (json!({"versions": {"denied": vec![json!({"to": "1"}); 501]}}), "spec.versions.denied has 501"),
        (json!({"versions": {"denied": [{"to": "1.".repeat(200) + "1"}]}}), "401 bytes in one version"),
        (json!({"versions": {"image": "a".repeat(256)}}), "spec.versions.image has 256"),
    ] {
        let (mut sim, mut large) = (Sim::new(), order("{}"));
        json_patch::merge(&mut large["spec"], &spec);
        sim.send(large.clone()).is_denied(fault);

        sim.put(large);
        let stored = sim.cluster.order(&OrderKey::new(NAMESPACE, "shop")).unwrap();
        assert_eq!(stored.order.as_ref().unwrap_err().len(), 1);
        let status = status(&mut sim);
        let stalled = status.condition("Stalled").unwrap();
        assert!(stalled.reason == "InvalidOrder" && stalled.message.contains(fault), "{stalled:?}");
    }
    let mut largest = order("{}");
    largest["spec"]["stages"] = names(5000).chunks(25).map(|names| json!({"components": names})).collect();
    Sim::new().send(largest).passes();
}

#[test]
fn a_large_order_that_is_stored_already_is_still_enforced() {
    let (mut sim, mut large) = (shop("1.0", "{}"), order("{}"));
    let stages = large["spec"]["stages"].as_array_mut().unwrap();
    stages.extend(names(2000).chunks(20).map(|names| json!({"components": names})));
    let denied = (0..400).map(|patch| json!({"to": format!("3.0.{patch}")}));
    large["spec"]["versions"] = json!({"denied": denied.collect::<Vec<_>>()});
    sim.put(large);
    assert_eq!(status(&mut sim).condition("Ready").unwrap().status, "True");
    sim.send(member("api", "2.0")).is_denied("is early");
    sim.send(member("db", "3.0.399")).is_denied("is a denied move");
}

#[test]
fn the_faults_of_an_order_are_few_and_short() {
    let (mut sim, mut bad) = (Sim::new(), order("{}"));
    bad["spec"]["stages"] = json!([{"components": vec!["?".repeat(2000); 100]}]);
    sim.put(bad);
    let faults = sim.cluster.order(&OrderKey::new(NAMESPACE, "shop")).unwrap().order.clone().unwrap_err();
    assert!(faults.len() == 20 && faults.iter().all(|fault| fault.message().len() < 300));
}

#[test]
fn long_version_annotations_leave_the_status_small() {
    let mut sim = shop("1.0", "{}");
    for index in 0..8 {
        let workload = in_instance(member(&format!("api-{index}"), "1.0"), "loud");
        sim.put(annotated(workload, "version", &format!("{}{index}", "x".repeat(200_000))));
    }
    let status = status(&mut sim);
    assert!(json!(status).to_string().len() < 10_000);
    assert_eq!(status.instances.iter().flat_map(|instance| instance.members()).count(), 11);
}

#[test]
fn large_instances_are_cut_and_a_small_one_is_listed_whole() {
    let mut sim = shop("1.0", "{}");
    let whole = status(&mut sim).instances.remove(0);
    let long = |index: usize| format!("{index}{}", "x".repeat(240));
    for index in 0..900 {
        let mut workload = in_instance(member("api", &long(index)), &format!("loud-{}", index % 3));
        workload["metadata"]["name"] = long(index).into();
        sim.put(workload);
    }
    let instances = status(&mut sim).instances;
    let size = json!(instances).to_string().len();
    assert!((LISTED_BYTES * 9 / 10..=LISTED_BYTES).contains(&size), "{size}");
    assert!(instances.len() == 4 && instances.contains(&whole));
}

#[test]
fn a_wide_order_with_many_instances_has_a_bounded_status() {
    let (mut sim, mut wide) = (Sim::new(), order("{}"));
    let components: Vec<_> = names(3000).into_iter().chain(["api".into()]).collect();
    wide["spec"]["stages"] = components.chunks(16).map(|names| json!({"components": names})).collect();
    sim.put(wide);
    (0..50).for_each(|index| sim.put(in_instance(member(&format!("api-{index}"), "1.0"), &index.to_string())));
    let instances = status(&mut sim).instances;
    assert!(instances.len() == 50 && json!(instances).to_string().len() <= LISTED_BYTES);
}

#[test]
fn the_remembered_versions_of_one_namespace_do_not_crowd_out_anothers() {
    let entry = |namespace: &str, index: usize, version: String, time: &str| {
        json!({
            "namespace": namespace, "instance": index.to_string(), "component": "schema", "kind": "Job", "name": "",
            "version": version, "repository": "zoo/shop", "time": time,
        })
    };
    let loud = (0..600).map(|index| entry("loud", index, "x".repeat(1000), "2029-12-31T12:00:00Z"));
    let quiet = entry("quiet", 0, "1.0".into(), "2029-12-31T06:00:00Z");
    let (mut sim, mut stored) = (Sim::new(), order("stallAfter: soon"));
    stored["status"] = json!({"remembered": loud.chain([quiet]).collect::<Vec<_>>()});
    sim.put(stored);
    let remembered = status(&mut sim).remembered;
    assert!(json!(remembered).to_string().len() <= REMEMBERED_BYTES + 1);
    assert!(remembered.iter().any(|entry| entry.namespace == "quiet"));
}
