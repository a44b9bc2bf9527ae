//! StatefulSets whose update passes and then goes nowhere.

use super::{Sim, member, with};
use crate::rules::{left_behind, stuck_now};
use crate::simulation::sim::NAMESPACE;
use crate::workload::{STATEFUL_SET, WorkloadKey};

/// db, in no order, on its way from 1 to 2 with these `pods`.
pub fn rolling(spec: &str, pods: &[&str]) -> Sim {
    let mut sim = Sim::new();
    sim.put(with(member("db", "1"), spec));
    sim.complete("db");
    sim.edit("db", |set| super::container(set)["image"] = "zoo/shop:2".into());
    sim.run("db", pods);
    sim
}

/// What `audit` says of db.
fn audited(sim: &Sim) -> Option<String> {
    let (namespace, key) = ((NAMESPACE, sim.cluster.namespace(NAMESPACE)?), WorkloadKey::new(STATEFUL_SET, "db"));
    stuck_now(namespace, &key, sim.now).or_else(|| left_behind(namespace, &key)).map(|finding| finding.message)
}

#[test]
fn the_fix_and_the_rollback_both_name_the_pod_and_so_does_audit() {
    for tag in ["3", "1"] {
        let mut sim = rolling("{}", &["1", "2?!"]);
        sim.merge("db", "spec: {replicas: 3}").passes();
        assert_eq!(audited(&sim), None);
        sim.send(member("db", tag)).warns("run `kubectl delete pod db-1 -n zoo`. An administrator can");
        sim.run("db", &["1", "2?!"]);
        assert!(audited(&sim).unwrap().starts_with("pod db-1 is failing (ImagePullBackOff)"));
        sim.complete("db");
        assert_eq!(audited(&sim), None);
    }
}

#[test]
fn a_pod_that_will_be_replaced_anyway_is_not_reported() {
    for (spec, pods) in [("spec: {podManagementPolicy: Parallel}", ["1", "2!"]), ("{}", ["1", "2"])] {
        let mut sim = rolling(spec, &pods);
        sim.send(with(member("db", "3"), spec)).passes();
        sim.run("db", &pods);
        assert_eq!(audited(&sim), None);
    }
}

#[test]
fn an_unready_pod_counts_once_it_has_had_time_to_start() {
    for (seconds, warnings) in [(29, &[][..]), (30, &["pod db-1 is not Ready"])] {
        let mut sim = rolling("{}", &["1", "2!"]);
        sim.put(with(sim.objects[&(crate::snapshot::Kind::Pod, "db-1".into())].clone(), "status: null"));
        sim.pass(seconds);
        sim.send(member("db", "3")).warns_of(warnings);
    }
}

#[test]
fn on_delete_is_told_of_when_the_template_changes_and_until_the_pods_have() {
    let on_delete = "spec: {updateStrategy: {type: OnDelete}}";
    let mut sim = rolling(on_delete, &["1", "2"]);
    assert_eq!(audited(&sim).unwrap(), "under OnDelete these pods still have an older template: db-0");
    sim.send(with(member("db", "2"), on_delete)).passes();
    sim.send(with(member("db", "3"), on_delete)).warns("[on-delete]");
    sim.complete("db");
    assert_eq!(audited(&sim), None);

    let operated = with(with(member("db", "4"), on_delete), "metadata: {ownerReferences: [{controller: true}]}");
    sim.send(operated).passes();
    sim.run("db", &["3", "3"]);
    assert_eq!(audited(&sim), None);
}

#[test]
fn a_denial_names_its_own_remedy_beside_a_stuck_pod() {
    let mut sim = rolling("{}", &["1", "2?!"]);
    let answer = sim.send(super::with(member("db", "3"), "spec: {serviceName: other}"));
    answer.is_denied("by adding the remedy recreate-workloads to its policy");
    assert!(answer.warnings[0].contains("by adding the remedy replace-stuck-pods"), "{answer:#?}");
}
