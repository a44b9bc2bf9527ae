//! Typos in an order, when it is applied and in its status.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Sim, member, order, shop, with};
use crate::api::crd::OrderKind;
use crate::snapshot::Kind;

/// The reason and the message of the condition `Mismatch`.
fn condition(sim: &mut Sim) -> Option<String> {
    (0..3).for_each(|_| sim.turn());
    let order = &sim.objects[&(Kind::Order(OrderKind::Namespaced), "shop".into())];
    let found = order["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == "Mismatch")?;
    Some(format!("{}: {}", found["reason"].as_str().unwrap(), found["message"].as_str().unwrap()))
}

#[test]
fn each_typo_is_named_with_the_nearest_name_until_it_is_mended() {
    let stages = |db, web| format!("stages: [{db}, {{components: [api]}}, {web}]");
    for (spec, reason, message) in [
        (
            "selector: {matchLabels: {app: shpo}}",
            "NothingSelected",
            "spec.selector matches no workload: none has app=shpo; the nearest is app=shop, on Deployment/api",
        ),
        (
            "selector: {matchLabels: {app: null, apps: shop}}",
            "NothingSelected",
            "none has apps=shop; the nearest is app=shop",
        ),
        (
            "selector: {matchLabels: {app: billing}}",
            "NothingSelected",
            "none has app=billing; the values in use are shop",
        ),
        (
            "componentLabel: tier",
            "UnknownLabel",
            "is tier, and no selected workload has that label; the nearest is component",
        ),
        (
            "instanceLabel: release",
            "UnknownLabel",
            "spec.instanceLabel is release, and no selected workload has that label",
        ),
        (
            "versions: {image: shp}",
            "UnknownImage",
            "is shp, which no member runs, so no versions are compared; the nearest is shop",
        ),
        (
            &stages("{components: [database]}", "{components: [web]}"),
            "UnknownComponent",
            "no selected workload has component=database; the nearest is db, on StatefulSet/db",
        ),
        (
            &stages("{components: [db]}", "{components: [web, cache]}"),
            "UnknownComponent",
            "components[1] is cache, and",
        ),
        (
            &stages("{components: [db]}", "{components: [webs], required: false}"),
            "UnlistedWorkload",
            "does not list web, so the selected Deployment/web is not ordered; the nearest that it lists is webs",
        ),
    ] {
        let mut sim = shop("1", "{}");
        assert_eq!(condition(&mut sim), None);
        sim.send(order(spec)).warns(message);
        let told = condition(&mut sim).unwrap();
        assert!(told.starts_with(reason) && told.contains(message), "{told}");
        sim.send(order("{}")).passes();
        assert_eq!(condition(&mut sim), None, "{spec}");
    }
}

#[test]
fn a_field_that_the_api_server_dropped_is_found_in_kubectls_copy() {
    for (written, message) in [
        (
            "spec: {versions: {downgrades: Deny}}",
            "spec.versions.downgrades is not a field, and has no effect; the nearest is spec.versions.downgrade",
        ),
        ("spec: {downgrade: Deny}", "the nearest is spec.versions.downgrade"),
        ("whenEarly: Hold", "whenEarly is not a field, and has no effect; the nearest is spec.whenEarly"),
        ("spec: {stages: [{components: [db], sook: 1m}]}", "the nearest is spec.stages[0].soak"),
    ] {
        let mut sim = shop("1", "{}");
        let mut sent = order("{}");
        let copy = Value::from(with(order("{}"), written).to_string());
        sent["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": copy});
        sim.send(sent).warns(message);
        assert!(condition(&mut sim).unwrap().contains(message));
    }
}

#[test]
fn the_status_follows_the_workloads() {
    let mut sim = shop("1", "{}");
    sim.send(member("schema", "1")).passes();
    assert_eq!(condition(&mut sim), None);

    sim.send(member("cache", "1")).passes();
    assert!(condition(&mut sim).unwrap().starts_with("UnlistedWorkload: spec.stages does not list cache"));
    sim.delete(&sim.get("cache"));
    assert_eq!(condition(&mut sim), None);
}

#[test]
fn what_is_meant_stays_quiet() {
    let mut sim = shop("1", "{}");
    let optional = "{components: [cache], required: false}, {components: [queue], required: true}";
    sim.send(order(&format!("stages: [{{components: [db, api, web]}}, {optional}]"))).passes();

    let excluded = "selector: {matchExpressions: [{key: component, operator: NotIn, values: [web]}]}";
    sim.send(order(&format!("{{stages: [{{components: [db, api]}}], {excluded}}}"))).passes();
    sim.send(with(order("stages: [{components: [web]}]"), "metadata: {name: front}")).passes();

    let skipping =
        with(order("versions: {image: other}"), "metadata: {annotations: {rollguard.dev/skip: order-mismatch}}");
    sim.send(skipping).passes();
    assert_eq!(condition(&mut sim), None);
}

#[test]
fn a_mismatch_that_lasts_gets_one_event_and_an_install_gets_none() {
    let events_after = |sim: &mut Sim, seconds| {
        sim.turn();
        sim.controller.instant += Duration::from_secs(seconds);
        sim.turn();
        Vec::from_iter(sim.controller.events.iter().filter(|event| event.starts_with("Mismatch")).cloned())
    };
    let mut sim = Sim::new();
    sim.send(order("{}")).passes();
    for name in ["db", "api", "web"] {
        sim.send(member(name, "1")).passes();
        assert_eq!(events_after(&mut sim, 20), [""; 0]);
    }
    sim.send(member("cache", "1")).passes();
    assert_eq!(events_after(&mut sim, 20), [""; 0]);
    assert!(events_after(&mut sim, 20)[0].starts_with("Mismatch: spec.stages does not list cache"));
    sim.send(member("web", "1")).passes();
    assert_eq!(events_after(&mut sim, 600).len(), 1);
}

#[test]
fn a_job_that_an_optional_stage_all_but_names_is_reported() {
    let staged =
        |job| order(&format!("stages: [{{components: [{job}], required: false}}, {{components: [db, api, web]}}]"));
    let mut sim = shop("1", "{}");
    sim.send(member("schema", "1")).passes();
    sim.send(staged("shema")).warns("the selected Job/schema is not ordered; the nearest that it lists is shema");
    sim.send(staged("schedule")).passes();
}

#[test]
fn a_component_that_the_selector_leaves_out_is_named() {
    let typo = "selector: {matchExpressions: [{key: component, operator: In, values: [db, api, wbe]}]}";
    shop("1", "{}").send(order(typo)).warns("Deployment/web has it, but spec.selector leaves that out");
}
