//! A renamed selector: the running pods' labels, and what later writes make of the one that was kept.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::generated::seeded;
use super::holds::HOLD;
use super::{Sim, app, member, service, shop, with, yaml};
use crate::api::names;
use crate::kubernetes::well_known::HELM_BOOKKEEPING;
use crate::snapshot::Kind;

/// The workload "app" with this selector, and these pod labels beside it.
fn selecting(kind: &str, selector: &str, others: &str) -> Value {
    let mut workload = with(app(kind, "{}"), "spec: {replicas: 2}");
    workload["spec"]["selector"]["matchLabels"] = yaml(selector);
    workload["spec"]["template"]["metadata"]["labels"] = with(yaml(selector), others);
    workload
}

fn renamed(kind: &str) -> Value {
    selecting(kind, "{name: app}", "{}")
}

fn running(kind: &str) -> Sim {
    let mut sim = Sim::new();
    sim.send(selecting(kind, "{app: app}", "{}")).passes();
    sim.complete("app");
    sim
}

fn pod_label(sim: &Sim, pod: &str, key: &str) -> Value {
    sim.objects[&(Kind::Pod, pod.into())]["metadata"]["labels"][key].clone()
}

fn record(sim: &Sim) -> Value {
    sim.get("app")["metadata"]["annotations"][names::SELECTOR_LABELS].take()
}

fn settle(sim: &mut Sim) {
    (0..3).for_each(|_| sim.turn());
}

#[test]
fn the_running_pods_get_the_new_labels_once() {
    for kind in ["Deployment", "StatefulSet"] {
        let mut sim = running(kind);
        sim.send(renamed(kind)).warns("and app=app in the pod labels");
        assert_eq!(sim.template("app")["metadata"]["labels"], json!({"app": "app", "name": "app"}));
        settle(&mut sim);
        assert_eq!(["app-0", "app-1"].map(|pod| pod_label(&sim, pod, "name")), ["app"; 2]);
        assert_eq!(sim.controller.writes, 2);

        // Once it has rolled out, not even a new leader looks at a pod.
        sim.complete("app");
        sim.restart();
        settle(&mut sim);
        assert_eq!(sim.controller.writes, 0);
    }
}

#[test]
fn a_pod_that_comes_back_on_the_old_template_and_a_failed_write_are_made_up_for() {
    let mut sim = running("StatefulSet");
    sim.send(renamed("StatefulSet")).warns("kept spec.selector");
    sim.controller.writes_fail = true;
    settle(&mut sim);
    sim.controller.writes_fail = false;
    sim.pass(5);
    settle(&mut sim);
    assert_eq!(pod_label(&sim, "app-0", "name"), "app");

    let pod = with(sim.objects[&(Kind::Pod, "app-0".into())].clone(), "metadata: {labels: {name: null}}");
    sim.delete(&pod);
    sim.pass(1);
    sim.put(pod);
    settle(&mut sim);
    assert_eq!(pod_label(&sim, "app-0", "name"), "app");
}

#[test]
fn no_label_is_overwritten_and_a_forged_record_labels_nothing() {
    let mut sim = Sim::new();
    sim.send(selecting("Deployment", "{app: app}", "{name: old}")).passes();
    sim.complete("app");
    sim.put(with(sim.objects[&(Kind::Pod, "app-0".into())].clone(), "metadata: {labels: {name: old}}"));
    sim.send(renamed("Deployment"))
        .warns_of(&["kept spec.selector", "without name=app, since rollguard overwrites no label"]);
    settle(&mut sim);
    assert_eq!(pod_label(&sim, "app-0", "name"), "old");

    sim.put(with(sim.get("app"), "metadata: {annotations: {rollguard.dev/selector-labels: 'admin=true'}}"));
    settle(&mut sim);
    assert_eq!(pod_label(&sim, "app-1", "admin"), Value::Null);
}

#[test]
fn without_permission_the_cost_is_told_and_the_pods_are_labelled_when_it_comes() {
    let mut sim = running("Deployment");
    sim.cluster.set_may_label_pods(false);
    sim.send(renamed("Deployment")).warns_of(&["kept spec.selector", "has no endpoints until a new pod is Ready"]);
    settle(&mut sim);
    assert_eq!(sim.controller.writes, 0);
    sim.cluster.set_may_label_pods(true);
    settle(&mut sim);
    assert_eq!(pod_label(&sim, "app-0", "name"), "app");
}

const UNDO: &str = "{metadata: {annotations: null}, spec: {template: {metadata: {labels: {name: null}}}}}";
const ROLLBACK: &str = "spec: {template: {metadata: {labels: {name: null}}}}";

fn service_for(labels: &str) -> Value {
    with(with(service("[]"), "spec: {selector: null}"), &format!("spec: {{selector: {labels}}}"))
}

fn renamed_with_its_service() -> Sim {
    let mut sim = running("Deployment");
    sim.send(service_for("{name: app}")).passes();
    sim.send(renamed("Deployment")).warns("kept spec.selector");
    sim
}

/// The record, the list of repairs and the pod labels.
fn state(sim: &Sim) -> Value {
    json!([
        record(sim),
        sim.get("app")["metadata"]["annotations"][names::REPAIRED],
        sim.template("app")["metadata"]["labels"]
    ])
}

#[test]
fn an_undo_keeps_the_labels_that_a_service_selects() {
    let mut sim = renamed_with_its_service();
    let kept = json!(["name=app", "selector", {"app": "app", "name": "app"}]);
    sim.merge("app", "metadata: {annotations: null}").passes();
    assert_eq!(state(&sim), kept);
    sim.merge("app", UNDO).warns("kept name=app in the pod labels, or Service/app would lose its endpoints");
    assert_eq!(state(&sim), kept);

    // The snapshot has not yet seen the Service go back.
    sim.lags = true;
    sim.send(service_for("{app: app}")).passes();
    sim.merge("app", UNDO).passes();
    assert_eq!(state(&sim), json!([null, "selector", {"app": "app"}]));
}

#[test]
fn a_rollback_gets_its_own_template_though_a_service_that_it_will_remove_still_selects_the_new_labels() {
    let mut sim = renamed_with_its_service();
    sim.field_manager = "helm";
    sim.merge("app", ROLLBACK).warns("its new pods lack name=app, so Service/app loses its endpoints");
    assert_eq!(state(&sim), json!([null, null, {"app": "app"}]));
}

#[test]
fn an_undo_to_another_value_is_warned_of() {
    let mut sim = renamed_with_its_service();
    sim.merge("app", "spec: {template: {metadata: {labels: {name: earlier}}}}").warns("its new pods lack name=app");
    assert_eq!(state(&sim), json!([null, "selector", {"app": "app", "name": "earlier"}]));
}

#[test]
fn a_label_that_rollguard_gave_a_pod_gives_way_to_the_next_attempts() {
    let mut sim = running("Deployment");
    sim.field_manager = "helm";
    for attempt in ["first", "second"] {
        sim.send(selecting("Deployment", &format!("{{name: {attempt}}}"), "{}")).warns("kept spec.selector");
        settle(&mut sim);
        assert_eq!(pod_label(&sim, "app-0", "name"), attempt);
        sim.merge("app", ROLLBACK).passes();
        settle(&mut sim);
    }
}

#[test]
fn a_kept_version_label_is_warned_of_and_then_explained() {
    let versioned = |version| format!("{{app.kubernetes.io/version: {version}}}");
    let mut sim = Sim::new();
    sim.put(selecting("Deployment", "{app: app, app.kubernetes.io/version: 1.0.0}", "{}"));
    sim.send(selecting("Deployment", "{app: app}", &versioned("1.0.0")))
        .warns_of(&["kept spec.selector", "cannot last"]);

    let patched = sim.merge("app", &format!("spec: {{template: {{metadata: {{labels: {}}}}}}}", versioned("1.1.0")));
    patched.is_denied(
        "gives the pods app.kubernetes.io/version=1.1.0; if the manifest's own selector matches its pod labels, run",
    );
    sim.send(selecting("Deployment", "{app: app}", &versioned("1.1.0")))
        .is_denied("which have app.kubernetes.io/version=1.1.0");
    sim.merge("app", "spec: {template: {metadata: {labels: {app.kubernetes.io/version: null}}}}")
        .warns("kept app.kubernetes.io/version=1.0.0 in the pod labels");
}

#[test]
fn a_rename_needs_a_selector_that_matches_its_own_pods() {
    let mut sim = running("Deployment");
    sim.send(with(renamed("Deployment"), "spec: {selector: {matchLabels: {nmae: app}}}"))
        .is_denied("first give the manifest a selector");
}

#[test]
fn an_overlap_is_told_to_a_workload_that_comes_later_by_its_pods_labels_alone() {
    let mut sim = running("Deployment");
    let other = |name: &str, labels| {
        with(selecting("Deployment", labels, "{}"), &format!("metadata: {{name: {name}, labels: {{app: app}}}}"))
    };
    sim.send(other("cache", "{app: cache}")).passes();
    sim.send(selecting("Deployment", "{app: app, role: server}", "{}")).warns("it still matches the pods");
    sim.send(other("console", "{app: app, role: console}"))
        .warns("the selector that rollguard keeps for Deployment/app");
    sim.merge("console", "spec: {replicas: 3}").passes();
}

#[test]
fn a_held_workloads_pods_are_labelled_during_the_hold() {
    let mut sim = shop("1.0", HOLD);
    sim.send(with(service("[]"), "spec: {selector: {app: null, name: web}}")).passes();
    let rename = "spec: {selector: {matchLabels: {app: null, name: web}}, template: {metadata: {labels: {app: null, name: web}}}}";
    sim.send(with(member("web", "2.0"), rename)).warns_of(&["kept spec.selector", "also matches", "held 2.0"]);
    settle(&mut sim);
    assert_eq!((sim.is_held("web"), pod_label(&sim, "web-0", "name")), (true, json!("web")));
}

/// A workload with some of four pod labels, each with one of two values, and a selector of some of those.
fn labelled() -> impl Strategy<Value = Value> {
    let labels = prop::collection::btree_map(
        select(vec!["app", "name", "tier", "heritage"]),
        select(vec!["a", "a", "a", "b"]),
        1..=4,
    );
    labels.prop_flat_map(|labels| {
        subsequence(Vec::from_iter(labels.clone()), 1..=labels.len()).prop_map(move |selector| {
            selecting("DaemonSet", &Value::from_iter(selector).to_string(), &json!(labels).to_string())
        })
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_admitted_update_is_valid_and_has_every_label_that_it_asked_for(first in labelled(), later in [labelled(), labelled()]) {
        let selector = |workload: &Value| workload["spec"]["selector"]["matchLabels"].as_object().unwrap().clone();
        let labels = |workload: &Value| workload["spec"]["template"]["metadata"]["labels"].as_object().unwrap().clone();
        let mut sim = Sim::new();
        sim.put(first.clone());
        for update in later {
            let (live, requested, asked) = (selector(&first), selector(&update), labels(&update));
            let clashes = live.iter().any(|(key, value)| asked.get(key).is_some_and(|asked| asked != value));
            let removes = live.keys().any(|key| !asked.contains_key(key) && !HELM_BOOKKEEPING.contains(&&**key));
            let renames = requested.keys().any(|key| !live.contains_key(key));
            let is_denied = sim.send(update).denial.is_some();
            prop_assert_eq!(is_denied, clashes || (removes && !renames));
            if !is_denied {
                prop_assert_eq!(selector(&sim.get("app")), live.clone());
                prop_assert_eq!(labels(&sim.get("app")), serde_json::Map::from_iter(live.into_iter().chain(asked)));
            }
        }
    }
}
