//! What stops a remedy, and what it does then.

use serde_json::Value;

use super::controllers::{CLAIM, POD};
use super::{Driver, Server, job, running, set};
use crate::api::journal::Phase;
use crate::api::names;
use crate::policy::Policy;
use crate::remedy::{Call, Verb, stuck};
use crate::simulation::sim::{NAMESPACE, Sim};
use crate::simulation::{member, with};
use crate::workload::{STATEFUL_SET, WorkloadKey};

fn uids(server: &Server) -> Vec<Value> {
    let all = server.workload().into_iter().chain(server.all(POD)).chain(server.all(CLAIM));
    all.map(|mut object| object["metadata"]["uid"].take()).collect()
}

#[track_caller]
fn assert_says(server: &Server, blocked: bool, part: &str) {
    let journal = server.stored_journal().unwrap().spec;
    assert!(journal.blocked == blocked && journal.message.contains(part), "{journal:#?}");
}

fn drive_until(server: &mut Server, has_come: impl Fn(&Server) -> bool) {
    let mut driver = Driver::default();
    for _ in 0..40 {
        if has_come(server) {
            return;
        }
        server.tick();
        driver.step(server);
    }
    panic!("{:#?}", server.journal);
}

fn is_deleted(server: &Server) -> bool {
    server.workload().unwrap()["metadata"]["deletionTimestamp"].is_string()
}

#[test]
fn any_refusal_is_met_before_anything_is_deleted_or_grown() {
    type Refuses = fn(&Call) -> bool;
    let refusals: [(Refuses, _); 4] = [
        (|call| call.verb == Verb::Create && call.resource.kind == "StatefulSet", "cannot create it again"),
        (|call| call.verb == Verb::Delete, "cannot delete it"),
        (|call| call.resource.kind == POD, "cannot label Pod/app-0"),
        (|call| call.name == "data-app-1", "cannot grow PersistentVolumeClaim/data-app-1"),
    ];
    for (refuses, cause) in refusals {
        let (mut server, new) = (running(&set("old", &[("data", "1Gi")])), set("new", &[("data", "2Gi")]));
        let before = (uids(&server), server.all(CLAIM));
        server.refuses = refuses;
        server.apply(&new);
        server.settle();
        assert_says(&server, true, cause);
        assert_eq!((uids(&server), server.all(CLAIM), is_deleted(&server)), (before.0, before.1, false));
        server.refuses = |_| false;
        server.settle();
        server.assert_is(&new, cause);
    }
}

#[test]
fn growth_keeps_every_pod_and_every_claim() {
    let mut server = running(&set("old", &[("data", "1Gi")]));
    let mut scaled_down = server.all(CLAIM).remove(0);
    for name in ["data-app-5", "data-app-extra-0", "data-app-05"] {
        scaled_down["metadata"]["name"] = name.into();
        server.store(CLAIM, scaled_down.clone());
    }
    let before = uids(&server);
    server.apply(&set("old", &[("data", "2Gi")]));
    server.settle();
    assert!(uids(&server)[0] != before[0] && uids(&server)[1..] == before[1..]);
    let grown = server.all(CLAIM).into_iter().filter(|it| it["spec"]["resources"]["requests"]["storage"] == "2Gi");
    assert_eq!(
        Vec::from_iter(grown.map(|mut it| it["metadata"]["name"].take())),
        ["data-app-0", "data-app-1", "data-app-5"]
    );
}

#[test]
fn the_old_object_stays_until_its_controller_cannot_take_a_claim_back() {
    let mut server = running(&set("old", &[("data", "1Gi")]));
    let owned = server.all(CLAIM).remove(0);
    server.apply(&set("old", &[("data", "2Gi")]));
    drive_until(&mut server, is_deleted);
    server.tick();
    let mut driver = Driver::default();
    (0..5).for_each(|_| driver.step(&mut server));
    let mut late = server.all(CLAIM).remove(0);
    late["metadata"]["ownerReferences"] = owned["metadata"]["ownerReferences"].clone();
    server.store(CLAIM, late);
    server.settle();
    server.assert_is(&set("old", &[("data", "2Gi")]), "late owner");
}

#[test]
fn a_remedy_that_is_turned_off_stops_before_the_delete_and_goes_on_after_it() {
    let mut server = running(&set("old", &[]));
    server.apply(&set("new", &[]));
    let policy = std::mem::take(&mut server.sim.policy);
    server.settle();
    assert_says(&server, true, "recreate-workloads is no longer enforced");
    server.sim.policy = policy;
    drive_until(&mut server, is_deleted);
    server.sim.policy = Policy::default();
    server.settle();
    server.assert_is(&set("new", &[]), "off");
}

#[test]
fn a_workload_that_someone_else_deletes_stays_deleted() {
    for phase in [Phase::Preparing, Phase::Deleting, Phase::Finishing] {
        let mut server = running(&set("old", &[]));
        server.apply(&set("new", &[]));
        drive_until(&mut server, |server| server.stored_journal().is_some_and(|it| it.spec.phase == phase));
        server.delete(false);
        server.settle();
        assert!(server.workload().is_none() && server.journal.is_none(), "{phase:?}");
    }
}

#[test]
fn a_lost_journal_or_finalizer_loses_no_workload_and_a_namespace_can_go() {
    let deleted = || {
        let mut server = running(&set("old", &[]));
        server.apply(&set("new", &[]));
        drive_until(&mut server, is_deleted);
        server.tick();
        server
    };
    let mut server = deleted();
    server.journal = None;
    server.settle();
    server.assert_is(&set("new", &[]), "no journal");

    let mut server = deleted();
    server.patch("kubectl-patch", "metadata: {finalizers: null}");
    server.settle();
    server.assert_is(&set("new", &[]), "no finalizer");

    let mut server = deleted();
    server.namespace_is_going = true;
    server.settle();
    assert!(server.workload().is_none() && server.journal.is_none());
}

#[test]
fn pods_that_lack_a_volume_go_one_at_a_time() {
    let mut server = running(&set("old", &[]));
    server.pods_start = false;
    server.apply(&set("old", &[("data", "1Gi")]));
    server.settle();
    assert_eq!(server.evicted, ["app-0"]);
    assert_says(&server, false, "the pod app-0 is not available yet");
    assert!(server.annotation(names::RECREATED_FROM).is_string());

    let mut server = running(&set("old", &[]));
    server.apply(&set("old", &[("data", "1Gi")]));
    drive_until(&mut server, is_deleted);
    server.dependents.remove(&(POD, "app-1".into()));
    server.settle();
    assert_says(&server, true, "app-1 is down too");
    assert_eq!(server.evicted, [""; 0]);
}

#[test]
fn a_job_is_left_to_end() {
    let mut server = Server::new(Policy::parse(super::ALL_ON).unwrap());
    server.jobs_end = false;
    server.apply(&job("1.0"));
    let before = uids(&server);
    server.apply(&job("2.0")).warns("once it has ended");
    server.settle();
    assert_says(&server, false, "the old Job has yet to end");
    assert!(uids(&server) == before && server.workload().unwrap()["spec"]["ttlSecondsAfterFinished"].is_null());
}

#[test]
fn only_the_lowest_broken_pod_on_an_abandoned_revision_is_stuck() {
    for (patch, pods, expected) in [
        ("{}", &["1.0", "2.0!"][..], Some("db-1")),
        ("{}", &["2.0!", "2.0!"], Some("db-0")),
        ("{}", &["1.0!", "2.0!"], None),
        ("{}", &["1.0", "3.0!"], None),
        ("{}", &["1.0", "2.0"], None),
        ("{}", &["1.0~", "2.0!"], None),
        ("metadata: {annotations: {rollguard.dev/recreated-from: a}}", &["1.0!", "3.0"], Some("db-0")),
        ("spec: {podManagementPolicy: Parallel}", &["1.0", "2.0!"], None),
        ("spec: {updateStrategy: {type: OnDelete}}", &["1.0", "2.0!"], None),
        ("metadata: {ownerReferences: [{kind: App, name: a, controller: true}]}", &["1.0", "2.0!"], None),
    ] {
        let mut sim = Sim::new();
        sim.put(with(member("db", "1.0"), patch));
        sim.complete("db");
        sim.send(with(member("db", "3.0"), patch));
        sim.run("db", pods);
        let (key, contents) = (WorkloadKey::new(STATEFUL_SET, "db"), sim.cluster.namespace(NAMESPACE).unwrap());
        let found = stuck::find(&contents.workload(&key).unwrap().summary, contents.pods_of(&key).iter(), sim.now);
        assert_eq!(found.map(|pod| pod.name.as_str()), expected, "{patch} {pods:?}");
    }
}

#[test]
fn a_client_that_creates_the_workload_meanwhile_keeps_an_autoscalers_replicas() {
    let unscaled = |size| with(set("old", &[("data", size)]), "spec: {replicas: null}");
    let mut server = running(&unscaled("1Gi"));
    server.apply(&unscaled("2Gi"));
    let managers = "[{manager: helm, operation: Apply, fieldsV1: {'f:spec': {'f:selector': {}}}}]";
    server
        .patch("kubectl-scale", &format!("{{spec: {{replicas: 2}}, metadata: {{managedFields: {managers}}}}}"))
        .passes();
    server.refuses = |call| call.verb == Verb::Create && call.resource.kind == "StatefulSet" && !call.is_dry_run;
    server.settle();
    assert!(server.workload().is_none());

    server.apply(&unscaled("2Gi")).passes();

    server.settle();
    server.assert_is(&set("old", &[("data", "2Gi")]), "created by its client");
}

#[test]
fn a_stuck_pod_is_evicted_once_by_two_drivers_and_not_after_it_has_recovered() {
    let mut server = running(&set("old", &[]));
    let healthy = server.all(POD).remove(1);
    let broken = "{metadata: {labels: {controller-revision-hash: bad}}, status: {conditions: [], containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]}}";
    let decide = |server: &mut Server| {
        server.store(POD, with(healthy.clone(), broken));
        let mut observed = Driver::default().observe(server, server.sim.now);
        let listing = stuck::listing(observed.workload.as_ref().unwrap());
        server.add_dependents(&listing, &mut observed);
        stuck::eviction(&observed).unwrap()
    };

    let late = decide(&mut server);
    server.store(POD, healthy.clone());
    assert_eq!(server.call(&late), Err((409, "Conflict")));

    let call = decide(&mut server);
    assert_eq!(server.call(&call), Ok(()));
    server.tick();
    assert_eq!((server.call(&call), server.evicted), (Err((409, "Conflict")), vec!["app-1".to_owned()]));
}
