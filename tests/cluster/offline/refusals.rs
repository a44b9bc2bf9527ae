//! `check --live` foretells the API server's own refusals, and counts only what it could read.

use serde_json::json;

use super::{findings, read};
use crate::harness::{Setup, eventually};

#[test]
fn the_api_server_refuses_what_check_says_and_admits_the_rest() {
    let Some(cluster) = Setup::control_plane().version("1.34.3").start() else { return };
    let ns = cluster.namespace();
    let [old, refused, admitted] =
        ["old", "refused", "admitted"].map(|name| read(&format!("tests/cases/refusals/{name}.yaml")));
    eventually("the service account", || ns.exists("serviceaccount/default"));
    ns.apply(&old).ok();
    ns.kubectl("wait --for condition=Established crd/otters.zoo.example").ok();
    let check = |manifests: &str| ns.rollguard("check --live --output json -").stdin(manifests).run();

    for manifests in [&old, &admitted] {
        ns.apply(manifests).arg("--dry-run=server").ok();
        assert_eq!(findings(&check(manifests).ok()), [json!(null); 0]);
    }
    for update in refused.split("\n---\n") {
        ns.apply(update).arg("--dry-run=server").fails(&["is invalid"]);
        assert_eq!(check(update).fails(&[]).json()["summary"]["denied"], 1, "{update}");
    }

    // The built-in role that reads workloads may read neither Secrets nor RoleBindings.
    ns.kubectl("create rolebinding view --clusterrole view --user viewer").ok();
    eventually("the role", || ns.kubectl("auth can-i list pods --as viewer").run().succeeded());
    let mut config = cluster.kubectl("config view --raw --output json").json();
    config["users"][0]["user"]["as"] = "viewer".into();
    let kubeconfig = cluster.dir().join("kubeconfig-viewer");
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let secrets: Vec<_> = refused.split("\n---\n").filter(|update| update.contains("kind: Secret")).collect();
    let blind = ns
        .rollguard("check --live --output json -")
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .stdin(&secrets.join("\n---\n"))
        .ok();
    let summary = &blind.json()["summary"];
    assert_eq!((&summary["checked"], &summary["otherObjects"]), (&json!(0), &json!(secrets.len())));
    assert_eq!(blind.stderr.matches("going on without secrets").count(), 1, "{blind}");
}
