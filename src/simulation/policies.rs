//! Modes, relaxations and exemptions.

use serde_json::json;

use super::sim::Answer;
use super::{Sim, app, member, order, shop, with};
use crate::engine::{Request, decide};
use crate::policy::Policy;
use crate::rules::{Phase, Rule, World};
use crate::snapshot::Kind;

fn change_selector(config: &str, namespace_mode: &str, skip: &str) -> Answer {
    let mut sim = Sim::new();
    sim.policy = Policy::parse(config).unwrap();
    sim.put(
        json!({"kind": "Namespace", "metadata": {"name": "zoo", "labels": {"rollguard.dev/mode": namespace_mode}}}),
    );
    sim.put(app("Deployment", "{}"));
    sim.merge(
        "app",
        &format!("{{metadata: {{annotations: {{rollguard.dev/skip: '{skip}'}}}}, spec: {{selector: null}}}}"),
    )
}

#[test]
fn labels_and_annotations_only_relax_and_only_what_is_not_locked() {
    let locked = "rules: {selector: {locked: true}}";
    for (config, namespace, skip, expected) in [
        ("", "", "", "enforce"),
        ("mode: off", "", "", "off"),
        ("{mode: warn, rules: {selector: enforce}}", "", "", "enforce"),
        ("rules: {selector: false}", "", "", "off"),
        ("", "warn", "", "warn"),
        ("", "enforce", "claim-spec", "enforce"),
        ("", "", "claim-spec, selector", "off"),
        (locked, "off", "selector", "enforce"),
        ("exempt: {namespaces: [zoo]}", "", "", "off"),
        ("{mode: warn, namespaces: {zoo: enforce}}", "", "", "enforce"),
        ("{mode: off, namespaces: {zoo: warn}}", "", "", "warn"),
        ("{mode: warn, namespaces: {farm: enforce}}", "", "", "warn"),
        ("{mode: warn, namespaces: {zoo: enforce}}", "enforce", "", "enforce"),
        ("{mode: warn, namespaces: {zoo: enforce}}", "warn", "", "warn"),
        ("{mode: warn, namespaces: {zoo: enforce}}", "", "selector", "off"),
        ("{mode: warn, namespaces: {zoo: enforce}, rules: {selector: warn}}", "", "", "warn"),
        ("{mode: warn, namespaces: {zoo: enforce}, rules: {selector: {locked: true}}}", "off", "", "enforce"),
        ("{namespaces: {zoo: off}, rules: {selector: enforce}}", "", "", "off"),
        ("{namespaces: {zoo: off}, rules: {selector: {mode: enforce, locked: true}}}", "", "", "enforce"),
        ("{namespaces: {zoo: enforce}, exempt: {namespaces: [zoo]}}", "", "", "off"),
    ] {
        let answer = change_selector(config, namespace, skip);
        match expected {
            "enforce" => answer.warns(": kept spec.selector"),
            "warn" => answer.warns(": in warn mode; would have kept spec.selector"),
            _ => answer.passes(),
        }
        assert_eq!(answer.patch.is_empty(), expected != "enforce", "{config} {namespace} {skip}");
    }
}

#[test]
fn a_label_that_would_raise_the_mode_says_what_can() {
    let told = "label rollguard.dev/mode=enforce cannot raise the mode above warn; rollguard's administrator can, with the \
                chart value policy.namespaces.zoo=enforce";
    let answer = change_selector("mode: warn", "enforce", "");
    answer.warns_of(&["would have kept spec.selector", told]);
    assert!(answer.patch.is_empty());

    let label = |config, old: Option<&str>, new: &str| {
        let namespace =
            |mode: &str| json!({"metadata": {"name": "zoo", "labels": {"rollguard.dev/mode": mode}}}).to_string();
        let (new, old) = (namespace(new), old.map(namespace));
        let (request, sim) = (Request::read(Kind::Namespace, "zoo", &new, old.as_deref()).unwrap(), Sim::new());
        decide(Phase::Validate, &request, &Policy::parse(config).unwrap(), World::of(&sim.cluster, sim.now))
            .warnings()
            .concat()
    };
    assert!(label("mode: warn", None, "enforce").starts_with(&format!("Namespace/zoo: its {told}")));
    assert!(label("mode: off", Some("off"), "warn").contains("cannot raise the mode above off"));
    assert!(label("", None, "enforced").contains("has no effect"));
    assert_eq!(label("mode: warn", Some("enforce"), "enforce"), "");
    assert_eq!(label("{mode: warn, namespaces: {zoo: enforce}}", None, "enforce"), "");
}

#[test]
fn a_mistyped_namespace_label_is_pointed_out_when_rollguard_acts() {
    for (label, value, cure) in
        [("rollguard.dev/mode", "warning", "warn or off"), ("rollguard.dev/readiness", "false", "auto or off")]
    {
        let mut sim = shop("1", "{}");
        sim.put(json!({"kind": "Namespace", "metadata": {"name": "zoo", "labels": {label: value}}}));
        sim.send(member("web", "1")).passes();

        let answer = sim.send(member("web", "2"));
        answer.is_denied("is early");
        let told = format!("its namespace's label {label}={value} has no effect; write {cure}");
        assert!(matches!(&answer.warnings[..], [warning] if warning.contains(&told)), "{answer:#?}");
    }
}

#[test]
fn a_lock_on_the_order_keeps_its_findings_in_an_audit() {
    let (open, locked) = (Policy::default(), Policy::parse("rules: {upgrade-order: {locked: true}}").unwrap());
    let skip = Some("selector, stuck-partition, out-of-order");
    let waived = |policy: &Policy| {
        ["stuck-partition", "out-of-order", "lease-deadlock", "selector"]
            .map(|finding| policy.waives(Rule::named(finding).unwrap(), &Default::default(), "zoo", skip))
    };
    assert_eq!(waived(&open), [true, true, false, false]);
    assert_eq!(waived(&locked), [true, false, false, false]);
    change_selector("", "", "selector, stuck-partition").passes();
}

#[test]
fn holding_follows_the_order_rule() {
    let skipping =
        |rule| with(member("web", "2"), &format!("metadata: {{annotations: {{rollguard.dev/skip: {rule}}}}}"));
    shop("1", "whenEarly: Hold").send(skipping("upgrade-order")).passes();
    shop("1", "whenEarly: Hold").send(skipping("upgrade-hold")).is_denied("did not hold it");

    let mut sim = shop("1", "whenEarly: Hold");
    sim.policy = Policy::parse("{mode: warn, rules: {upgrade-order: {mode: enforce, locked: true}}}").unwrap();
    sim.send(skipping("upgrade-hold")).warns(": held 2");

    let mut sim = shop("1", "whenEarly: Hold");
    sim.policy = Policy::parse("mode: warn").unwrap();
    sim.send(member("web", "2")).warns("would have held 2");
    assert!(!sim.is_held("web"));
    sim.send(order("{whenEarly: Hold, versions: {maxStep: Major}}")).passes();
    sim.send(member("api", "3")).warns("would have denied: under UpgradeOrder/shop, version 1 to 3 skips");
}

#[test]
fn an_object_that_is_being_deleted_is_never_in_the_way() {
    let mut sim = shop("1", "{}");
    sim.put(with(sim.get("web"), "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}"));
    sim.send(member("web", "2")).passes();
}

#[test]
fn a_bad_config_is_named_by_line_and_key() {
    for (config, parts) in [
        ("mode: warn\nrulez: {}", ["line 2", "rulez"]),
        ("rules:\n  selector: warn\n  selecter: warn", ["line 3", "unknown rule `selecter`"]),
        ("rules:\n  selector: loud", ["line 2", "selector: loud"]),
        ("rules:\n  selector:\n    lock: true", ["line 3", "lock"]),
        ("rules:\n  upgrade-release: off", ["line 2", "has no mode"]),
        ("exempt:\n  users: admin", ["line 2", "users"]),
        ("namespaces:\n  team-*: enforce", ["line 2", "not the name of a namespace"]),
        ("namespaces:\n  zoo: on", ["line 2", "zoo: on"]),
        ("mode: warn\nmode: off", ["line 2", "mode"]),
    ] {
        let error = Policy::parse(config).unwrap_err();
        assert!(parts.iter().all(|part| error.contains(part)), "{config}: {error}");
    }
}

#[test]
fn relaxing_the_path_leaves_the_order_in_force() {
    let skipping = with(member("web", "1.5"), "metadata: {annotations: {rollguard.dev/skip: upgrade-path}}");
    shop("1.0", "versions: {maxStep: Minor}").send(skipping.clone()).is_denied("is early");
    shop("1.0", "{whenEarly: Hold, versions: {maxStep: Minor}}").send(skipping).warns("held 1.5");
}
