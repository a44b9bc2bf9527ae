//! `rollguard.dev/leader`, and a Service that selects it.

use std::fs;

use serde_json::{Value, json};

use super::{
    operator::{CONFIG_MAP, LEASE, Operator, leader},
    pods::{History, is_running, name},
};
use crate::harness::{Namespace, Setup, eventually, eventually_some, shared};

const SERVICE: &str = "
apiVersion: v1
kind: Service
metadata: {name: leader}
spec:
  selector: {app: operator, rollguard.dev/leader: 'true'}
  ports: [{port: 80}]
";

fn is_labelled(pod: &Value) -> bool {
    pod["metadata"]["labels"]["rollguard.dev/leader"] == "true"
}

#[track_caller]
fn await_only_endpoint(ns: &Namespace, pod: &str) {
    eventually(&format!("the Service to lead to {pod} alone"), || {
        let slices = ns.list("endpointslices");
        let endpoints = slices.iter().filter_map(|it| it["endpoints"].as_array());
        endpoints
            .flatten()
            .filter(|endpoint| endpoint["conditions"]["ready"] == true)
            .map(|endpoint| &endpoint["targetRef"]["name"])
            .eq([pod])
    });
}

fn follows_a_failover(lock: &str) {
    let Some(ns) = shared::node() else { return };
    ns.apply(SERVICE).ok();
    Operator::annotated(lock).replicas(2).install(&ns);
    let first = leader(&ns, lock);
    await_only_endpoint(&ns, &first);

    let history = History::record(&ns);
    ns.kubectl(&format!("delete pod {first}")).ok();
    let second = eventually_some("a failover", || Some(leader(&ns, lock)).filter(|pod| *pod != first));
    await_only_endpoint(&ns, &second);
    let labelled = history.until_now(&ns, is_labelled);
    assert!(labelled.iter().all(|pods| pods.len() <= 1), "{labelled:?}");
}

#[test]
fn the_label_and_a_service_follow_a_lease() {
    follows_a_failover(LEASE);
}

#[test]
fn the_label_and_a_service_follow_a_config_map() {
    follows_a_failover(CONFIG_MAP);
}

#[test]
fn a_label_in_the_wrong_place_is_put_right() {
    let Some(ns) = shared::node() else { return };
    Operator::annotated(LEASE).replicas(2).install(&ns);
    let holder = leader(&ns, LEASE);
    let standby = eventually_some("a standby", || {
        let running = ns.list("pods").into_iter().filter(is_running);
        running.map(|pod| name(&pod)).find(|pod| *pod != holder)
    });
    let await_labelled = |expected: &[&str]| {
        eventually(&format!("the label to be on {expected:?}"), || {
            let labelled = ns.list("pods").into_iter().filter(is_labelled);
            Vec::from_iter(labelled.map(|pod| name(&pod))) == expected
        });
    };
    await_labelled(&[&holder]);

    for change in
        [format!("label pod {standby} rollguard.dev/leader=true"), format!("label pod {holder} rollguard.dev/leader-")]
    {
        ns.kubectl(&change).ok();
        await_labelled(&[&holder]);
    }
    ns.kubectl(&format!("delete {LEASE}")).ok();
    await_labelled(&[]);
}

#[test]
fn the_label_follows_a_record_from_python_and_stays_while_it_is_unreadable() {
    let Some(ns) = shared::control_plane() else { return };
    ns.kubectl("create serviceaccount operator").ok();
    Operator::annotated(CONFIG_MAP).apply(&ns).ok();
    let pod = eventually_some("a pod", || ns.list("pods").first().map(name));
    let write = |record: &str| {
        let annotations = json!({"control-plane.alpha.kubernetes.io/leader": record});
        let metadata = json!({"name": "operator-lock", "annotations": annotations});
        ns.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string()).ok();
    };
    let has_label = || is_labelled(&ns.get(&format!("pod/{pod}")));

    let time = "2026-01-01 09:30:00.123456";
    write(
        &json!({"holderIdentity": pod, "leaseDurationSeconds": "17", "acquireTime": time, "renewTime": time})
            .to_string(),
    );
    eventually("the label", has_label);

    write("{");
    eventually("a warning", || shared::rollguard(&ns).log().contains("is not an election record"));
    assert!(has_label());

    write("");
    eventually("the label to go", || !has_label());
}

#[test]
fn a_missing_permission_is_logged_once_and_labelling_starts_when_it_is_granted() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    cluster.kubectl("apply -f -").stdin(&cluster.rollguard("crds").ok().stdout).ok();
    cluster.kubectl("wait --for condition=Established crd --all").ok();
    let grant = |role: &str, verbs: &str, resources: &str| {
        cluster.kubectl(&format!("create clusterrole {role} --verb {verbs} --resource {resources}")).ok();
        cluster.kubectl(&format!("create clusterrolebinding {role} --clusterrole {role} --user limited")).ok();
    };
    let watched = "deployments,statefulsets,jobs,pods,services,namespaces,pvc,hpa,upgradeorders,clusterupgradeorders";
    grant("cache", "get,list,watch", watched);
    grant("election", "get,create,update,patch", "leases");

    let mut kubeconfig = cluster.kubectl("config view --raw --flatten -o json").json();
    kubeconfig["users"][0]["user"]["as"] = "limited".into();
    fs::write(cluster.dir().join("limited"), kubeconfig.to_string()).unwrap();
    let serve = "exec \"$0\" serve --kubeconfig limited --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 2>&1";
    let serve = cluster.command("sh").args(["-c", serve, env!("CARGO_BIN_EXE_rollguard")]);
    let rollguard = serve.env("RUST_LOG", "rollguard=debug").spawn();

    let ns = cluster.namespace();
    ns.kubectl("create serviceaccount operator").ok();
    Operator::annotated(LEASE).apply(&ns).ok();
    let pod = eventually_some("a pod", || ns.list("pods").first().map(name));
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": "operator-lock"}, "spec": {"holderIdentity": pod},
    });
    ns.apply(&lease.to_string()).ok();

    let await_one_warning = |message: &str| {
        let lines = |level| {
            let parts = [level, message, "forbidden"];
            rollguard.stdout().lines().filter(|line| parts.iter().all(|part| line.contains(part))).count()
        };
        eventually(&format!("a second failure after {message:?}"), || lines("DEBUG") > 0);
        assert_eq!(lines("WARN"), 1);
    };
    await_one_warning("cannot watch a leader lock");
    grant("locks", "list,watch", "leases");
    await_one_warning("cannot move the leader label");
    grant("labels", "patch", "pods");
    eventually("the label", || is_labelled(&ns.get(&format!("pod/{pod}"))));
}
