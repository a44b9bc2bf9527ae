//! The record and the journal are stored data. Each file in `tests/stored/remedies` is a namespace in mid-remedy, as the
//! release that brought the remedies wrote it. Those files are never edited.

use std::fs;

use serde_json::{Value, json};

use super::controllers::{CLAIM, POD};
use super::{ALL_ON, Driver, Server, running, scenarios};
use crate::policy::Policy;
use crate::simulation::sim::key;
use crate::workload::WorkloadKey;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/remedies");

/// The golden files' names, each with its scenario and the first state that has what is named.
const MOMENTS: [(&str, &str, &str); 6] = [
    ("pending", "claim", "\"Preparing\""),
    ("pending-job", "Job", "\"Preparing\""),
    ("deleted", "DaemonSet", "\"orphan\""),
    ("missing", "growth", "\"workload\":null"),
    ("created", "Deployment", "recreated-from"),
    ("finishing", "claim", "\"Finishing\""),
];

fn state(server: &Server) -> Value {
    let dependents: Vec<_> = server.dependents.iter().map(|((kind, _), object)| json!([kind, object])).collect();
    json!({"workload": server.workload(), "journal": server.journal, "dependents": dependents})
}

fn load(name: &str, manifest: &Value) -> Server {
    let state: Value = serde_json::from_str(&fs::read_to_string(format!("{FOLDER}/{name}.json")).unwrap()).unwrap();
    let (mut server, (kind, name)) = (Server::new(Policy::parse(ALL_ON).unwrap()), key(manifest));
    (server.key, server.journal) =
        (Some(WorkloadKey::new(kind.workload().unwrap(), &name)), Some(state["journal"].clone()));
    (0..1000).for_each(|_| drop(server.fresh()));
    if state["workload"].is_object() {
        server.sim.put(state["workload"].clone());
    }
    for entry in state["dependents"].as_array().unwrap() {
        let kind = [POD, CLAIM, "ReplicaSet", "ControllerRevision"].into_iter().find(|kind| entry[0] == *kind);
        server.store(kind.unwrap(), entry[1].clone());
    }
    server
}

fn manifests(scenario: &str) -> [Value; 3] {
    scenarios().into_iter().find(|(name, _)| *name == scenario).unwrap().1
}

#[test]
fn each_stored_remedy_is_finished() {
    for (name, scenario, _) in MOMENTS {
        let [_, wanted, _] = manifests(scenario);
        let mut server = load(name, &wanted);
        server.settle();
        server.assert_is(&wanted, name);
    }
}

#[test]
fn a_phase_or_a_remedy_of_a_later_release_is_left_alone() {
    let mut server = load("missing", &manifests("growth")[1]);
    json_patch::merge(server.journal.as_mut().unwrap(), &json!({"spec": {"phase": "Pondering", "more": 1}}));
    let before = state(&server);
    server.settle();
    assert_eq!(state(&server), before);

    let mut server = load("pending-job", &manifests("Job")[1]);
    let workload = server.workload().unwrap().to_string().replace("recreate-jobs", "rerun-jobs");
    server.sim.put(serde_json::from_str(&workload).unwrap());
    server.settle();
    assert_eq!(server.stored_journal().unwrap().spec.message, "this release of rollguard has no remedy rerun-jobs");
}

#[test]
#[ignore = "writes the golden files that do not exist yet"]
fn capture() {
    for (name, scenario, sign) in
        MOMENTS.into_iter().filter(|(name, ..)| fs::metadata(format!("{FOLDER}/{name}.json")).is_err())
    {
        let [old, new, _] = manifests(scenario);
        let (mut server, mut driver) = (running(&old), Driver::default());
        server.apply(&new).warns("scheduled");
        while !state(&server).to_string().contains(sign) {
            server.tick();
            driver.request(&mut server);
        }
        fs::write(format!("{FOLDER}/{name}.json"), format!("{:#}\n", state(&server))).unwrap();
    }
}
