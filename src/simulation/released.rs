//! Tests that rollguard reads what its earlier releases stored, from the golden files in `tests/released`, and survives
//! what later rollguard releases may store.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::sim::NAMESPACE;
use super::{Sim, member, shop, with};
use crate::api::crd::ClusterUpgradeOrderSpec;
use crate::api::hold::{Hold, ReleaseRequest};
use crate::api::leader_probes::InjectedLeaderProbes;
use crate::api::names;
use crate::api::order::OrderKey;
use crate::api::readiness::{InjectedReadiness, ReadinessSetting};
use crate::api::status::{OrderStatus, Phase, Reason};
use crate::kubernetes::lock::Lock;
use crate::order::order_status;
use crate::rules::{Mode, Rule};
use crate::snapshot::{Cluster, Content, Kind, ObjectSummary, StoredOrder};
use crate::workload::Workload;

fn golden(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/1/objects").join(name);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The objects of every format.
fn all_golden() -> Vec<Value> {
    let entries = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let formats = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")).filter(|path| path.is_dir());
    let files = formats.flat_map(|format| entries(&format.join("objects")).collect::<Vec<_>>());
    files.map(|file| serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()).collect()
}

fn kind_of(object: &Value) -> Option<Kind> {
    Kind::identify(object["apiVersion"].as_str()?, object["kind"].as_str()?)
}

fn summary(object: &Value) -> ObjectSummary {
    ObjectSummary::read(kind_of(object).unwrap(), &object.to_string()).unwrap()
}

fn stored_order(object: &Value) -> StoredOrder {
    let Some(Content::Order(order)) = summary(object).content else { panic!("{object} is no order") };
    *order
}

/// Reads one label or annotation of `object` as the product does, and writes it back.
fn reread(object: &Value, key: &str, value: &str) -> Option<String> {
    // A pod has the shape of a pod template.
    let text = if object["kind"] == "Pod" { json!({"spec": {"template": object}}) } else { object.clone() }.to_string();
    let workload: Workload<'_> = crate::json::read(&text).unwrap();
    let template = &workload.spec.template;
    let content = summary(object).content;
    let member = || if let Some(Content::Workload(summary)) = &content { Some(summary) } else { None };
    let as_written = |is_understood: bool| is_understood.then(|| value.to_owned());
    match key {
        names::HELD => Some(Hold::in_force_on(kind_of(object)?.workload()?, &workload)?.to_annotation()),
        names::INJECTED_READINESS => Some(InjectedReadiness::on(template)?.to_annotation()),
        names::INJECTED_LEADER_PROBES => Some(InjectedLeaderProbes::on(template)?.to_annotation()),
        names::RELEASE => {
            let version = value.split_once(':')?.1;
            let before = json!({"metadata": {"resourceVersion": version}}).to_string();
            Some(ReleaseRequest::of(&workload, &crate::json::read(&before).unwrap())?.token(version))
        }
        names::LEADER_LOCK => Some(value.parse::<Lock>().ok()?.to_string()),
        names::VERSION => Some(member()?.images.version.clone()?.into()),
        names::OVERRIDE => Some(member()?.override_version.clone()?.into()),
        names::ORDERED => as_written(member()?.labelled_ordered),
        names::LEADER => as_written(matches!(&content, Some(Content::Pod(pod)) if pod.labelled_leader)),
        names::SKIP | names::REPAIRED => {
            let rules = names::rules_in(Some(value)).map(|name| Some(Rule::named(name)?.name));
            Some(rules.collect::<Option<Vec<_>>>()?.join(","))
        }
        names::MODE => as_written(Mode::parse(value).is_some()),
        names::READINESS => as_written(ReadinessSetting::parse(value).is_some()),
        // These two are read by the rules alone, so the engine must find nothing to change.
        names::DEADLOCK_GUARD | names::LEADER_GATED => {
            let mut sim = Sim::new();
            sim.put(object.clone());
            let answer = sim.edit(&workload.metadata.name, |_| {});
            as_written(answer.denial.is_none() && answer.warnings.is_empty() && answer.patch.is_empty())
        }
        _ => None,
    }
}

#[test]
fn every_released_label_and_annotation_is_read_whole() {
    let mut keys = BTreeSet::new();
    for object in all_golden() {
        let metadata = [&object["metadata"], &object["spec"]["template"]["metadata"]];
        let maps = metadata.into_iter().flat_map(|meta| [&meta["labels"], &meta["annotations"]]);
        for (key, value) in
            maps.filter_map(Value::as_object).flatten().filter(|(key, _)| key.starts_with("rollguard.dev/"))
        {
            let value = value.as_str().unwrap();
            assert_eq!(reread(&object, key, value).as_deref(), Some(value), "{key} on {}", object["metadata"]["name"]);
            keys.insert(key.clone());
        }
    }
    assert!(keys.len() >= 15, "{keys:?}");
}

#[test]
fn every_released_order_and_status_is_read_whole() {
    let orders: Vec<_> =
        all_golden().into_iter().filter(|object| matches!(kind_of(object), Some(Kind::Order(_)))).collect();
    assert!(orders.len() >= 3);
    for object in orders {
        let stored = stored_order(&object);
        let key = stored.order.as_ref().unwrap().key.clone();
        let spec: ClusterUpgradeOrderSpec = serde_json::from_value(object["spec"].clone()).unwrap();
        assert_eq!((&json!(spec), &json!(*stored.status)), (&object["spec"], &object["status"]), "{key}");

        let mut cluster = Cluster::default();
        cluster.apply(summary(&object), None);
        let rewritten = order_status(&cluster, &key, &stored, [].into_iter(), &[], Sim::new().now);
        let sorted = |entries: &[_]| entries.iter().map(|entry| json!(entry).to_string()).collect::<BTreeSet<_>>();
        assert_eq!(sorted(&rewritten.remembered), sorted(&stored.status.remembered), "{key}");
    }
}

#[test]
fn an_unknown_value_in_a_status_costs_nothing_else() {
    let released = golden("order-stalled.json");
    let read = |pointer: &str, value: Value| {
        let mut object = released.clone();
        *object.pointer_mut(pointer).unwrap() = value;
        json!(*stored_order(&object).status)
    };
    let status_with = |pointer: &str, change: &dyn Fn(&mut Value)| {
        let mut object = released.clone();
        change(object.pointer_mut(pointer).unwrap());
        object["status"].take()
    };
    for field in ["reason", "phase", "stages/1/state", "stages/1/members/0/state"] {
        let pointer = format!("/status/instances/0/{field}");
        assert_eq!(read(&pointer, "FromTheFuture".into()), status_with(&pointer, &|value| *value = "Unknown".into()));
    }
    let drop_first = |list: &mut Value| drop(list.as_array_mut().unwrap().remove(0));
    let members = "/status/instances/0/stages/2/members";
    assert_eq!(read(&format!("{members}/0/kind"), "FromTheFuture".into()), status_with(members, &drop_first));
    assert_eq!(read("/status/remembered/0/time", json!({})), status_with("/status/remembered", &drop_first));
}

#[test]
fn unknown_fields_in_an_order_and_in_records_are_passed_over() {
    let order = golden("order-stalled.json");
    let later = with(order.clone(), "{spec: {later: true, versions: {later: 1}}, status: {later: [1]}}");
    let (order, later) = (stored_order(&order), stored_order(&later));
    assert_eq!((later.order, later.status), (order.order, order.status));

    for (file, key, parent) in [
        ("held-deployment.json", names::HELD, "/metadata/annotations"),
        ("injected-leader-probes-lease.json", names::INJECTED_LEADER_PROBES, "/spec/template/metadata/annotations"),
    ] {
        let mut object = golden(file);
        let record = &mut object.pointer_mut(parent).unwrap()[key];
        let released = record.as_str().unwrap().to_owned();
        *record = released.replacen('{', r#"{"later":{"a":[1]},"#, 1).into();
        assert_eq!(reread(&object, key, ""), Some(released));
    }
}

#[test]
fn after_a_rollback_the_remembered_versions_and_the_clocks_still_count() {
    let mut sim = shop("1.0", "versions: {maxStep: Minor}");
    sim.send(member("db", "1.1")).passes();
    sim.run("db", &["1.1!", "1.1!"]);
    sim.reconcile();

    let key = OrderKey::new(NAMESPACE, "shop");
    let mut order = sim.objects[&(key.kind().into(), "shop".into())].clone();
    let agent = with(order["status"]["remembered"][0].clone(), "{kind: FromTheFuture, name: agent}");
    order["status"]["remembered"].as_array_mut().unwrap().push(agent.clone());
    order["status"]["instances"][0]["reason"] = "FromTheFuture".into();
    sim.put(order);
    sim.pass(600);
    sim.restart();

    sim.send(member("db", "1.2")).is_denied("1.0 to 1.2 skips a minor");
    let instance = sim.reconcile().status;
    assert_eq!((instance.phase, instance.reason), (Phase::Stalled, Reason::PodFailing));
    let written: &OrderStatus = &sim.cluster.order(&key).unwrap().status;
    assert_eq!((written.instances[0].reason, json!(written.remembered.last())), (Reason::PodFailing, agent));
}
