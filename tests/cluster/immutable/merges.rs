//! Replays `tests/cases/clients` through each client that a case names.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Client, force};
use crate::harness::{Namespace, Output, repo_path, shared};

struct Case {
    name: String,
    text: String,
}

impl Case {
    fn header(&self, start: &str) -> Option<&str> {
        self.text.lines().find_map(|line| Some(line.strip_prefix("# ")?.strip_prefix(start)?.split_once(": ")?.1))
    }

    fn documents(&self) -> (&str, &str) {
        self.text.split_once("\n---\n").unwrap()
    }

    fn run(&self, ns: &Namespace, client: &str) {
        let (old, new) = self.documents();
        let usual = match client {
            "apply" | "applyforce" => Client::Apply,
            "ssa" => Client::ServerSideApply,
            "helm3" | "helm3force" => Client::Helm3,
            "helm4" => Client::Helm4,
            "replace" => Client::Replace,
            other => panic!("unknown client {other}"),
        };
        usual.installer().send_manifests(ns, old).ok();
        if let Some(drift) = self.header("Drift") {
            ns.cluster.run_commands(&format!("`{drift} -n {}`", ns.name));
        }
        let check = ns.rollguard("check --live -").stdin(new).run();
        let send = || match client {
            "helm3force" => force(ns, new),
            "applyforce" => ns.apply(new).arg("--force").run(),
            _ => usual.send_manifests(ns, new),
        };
        println!("{} through {client}", self.name);
        match self.header("Expect").unwrap() {
            "pass" => {
                check.ok();
                self.assert_passes(ns, client, &send);
            }
            "ports" if client == "helm3" => assert!(check.ok().stdout.contains("warned[lost-ports]")),
            "ports" => (0..2).for_each(|_| {
                send().ok();
                assert_eq!(ports(ns), stated_ports(new));
            }),
            "refused" => {
                let rule = check.fails(&["denied["]).stdout.split(['[', ']']).nth(1).unwrap().to_owned();
                send().fails(&[&format!("[{rule}]")]);
            }
            "opt-out" => {
                let uid = || ns.list("deployments,statefulsets")[0]["metadata"]["uid"].take();
                let (before, said) = (uid(), send().stderr);
                assert_eq!(uid(), before);
                ns.cluster.run_commands(said.split_once("To let a forced apply").unwrap().1);
                send().ok();
                assert_ne!(uid(), before);
            }
            other => panic!("unknown outcome {other}"),
        }
    }

    /// The update passes, with a warning if it needs a repair that shows. Sending it again changes nothing.
    fn assert_passes(&self, ns: &Namespace, client: &str, send: &dyn Fn() -> Output) {
        let named = match client {
            "apply" => "kubectl apply",
            "ssa" => "server-side apply",
            "helm3" => "Helm 3",
            _ => "Helm 4",
        };
        let warns = self.header("Fails on bare").unwrap().split(", ").any(|failing| failing == named);
        let first = send().ok();
        assert_eq!(first.stderr.contains("/heron: "), warns, "{first}");
        let specs = || Vec::from_iter(ns.list("deploy,ds,svc,pvc").into_iter().map(|mut object| object["spec"].take()));
        let stored = specs();
        send().ok();
        assert_eq!(specs(), stored);
    }
}

fn essence(ports: &Value) -> Vec<Value> {
    ports.as_array().unwrap().iter().map(|port| json!([port["name"], port["port"], port["protocol"]])).collect()
}

fn ports(ns: &Namespace) -> Vec<Value> {
    essence(&ns.get("service/heron")["spec"]["ports"])
}

fn stated_ports(manifest: &str) -> Vec<Value> {
    essence(&serde_saphyr::from_str::<Value>(manifest).unwrap()["spec"]["ports"])
}

fn replay(clients: &[&str]) {
    let files = fs::read_dir(repo_path("tests/cases/clients")).unwrap().flatten();
    let cases = files.filter_map(|file| {
        Some(Case {
            name: file.file_name().to_str()?.strip_suffix(".yaml")?.into(),
            text: fs::read_to_string(file.path()).unwrap(),
        })
    });
    let mut runs = 0;
    for case in cases {
        for client in case.header("Clients tried").unwrap().split(' ').filter(|client| clients.contains(client)) {
            let Some(ns) = shared::control_plane() else { return };
            case.run(&ns, client);
            runs += 1;
        }
    }
    assert!(runs > 10, "only {runs} runs");
}

#[test]
fn cases_give_their_outcome_with_kubectl() {
    replay(&["apply", "applyforce", "replace"]);
}

#[test]
fn cases_give_their_outcome_with_server_side_apply() {
    replay(&["ssa"]);
}

#[test]
fn cases_give_their_outcome_with_helm_3() {
    replay(&["helm3", "helm3force"]);
}

#[test]
fn cases_give_their_outcome_with_helm_4() {
    replay(&["helm4"]);
}

#[test]
fn a_port_that_was_lost_before_rollguard_came_returns_with_the_next_apply() {
    let Some(ns) = shared::control_plane() else { return };
    let ns = ns.cluster.unguarded_namespace();
    let text = fs::read_to_string(repo_path("tests/cases/clients/port-udp-added.yaml")).unwrap();
    let (old, new) = text.split_once("\n---\n").unwrap();
    ns.apply(old).ok();
    ns.apply(new).ok();
    assert_ne!(ports(&ns), stated_ports(new));
    ns.guard();
    ns.apply(new).ok().warning("lost-ports");
    assert_eq!(ports(&ns), stated_ports(new));
}

#[test]
fn a_manifest_that_has_both_halves_stays_refused() {
    for client in [Client::Helm3, Client::Helm4, Client::Apply] {
        let Some(ns) = shared::control_plane() else { return };
        let service =
            |ports| format!("apiVersion: v1\nkind: Service\nmetadata: {{name: heron}}\nspec: {{ports: [{ports}]}}");
        client.send_manifests(&ns, &service("{name: web, port: 80}")).ok();
        client
            .send_manifests(&ns, &service("{name: web, port: 80}, {name: web, port: 443}"))
            .fails(&["Duplicate value"]);
    }
}
