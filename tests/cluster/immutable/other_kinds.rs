//! PersistentVolumeClaims, Jobs and DaemonSets: Helm's `--force`, a forced apply, and the calls that they cost.

use std::fs;

use serde_json::json;

use crate::client::{Client, force};
use crate::harness::{DEFAULT_CLASS, Namespace, Rollguard, Setup, assert_mentions, eventually, repo_path, shared};

/// The two documents of a file in `tests/cases/rules`.
fn case(name: &str) -> [String; 2] {
    let text = fs::read_to_string(repo_path(&format!("tests/cases/rules/{name}.yaml"))).unwrap();
    let (old, new) = text.split_once("\n---\n").unwrap();
    [old.into(), new.into()]
}

fn install_claim_and_job(ns: &Namespace) -> String {
    let release = format!("{}\n---\n{}", case("volume-claim")[0], case("job-template")[0]);
    Client::Helm3.send_manifests(ns, &release).ok();
    ns.bind_claim("uploads");
    release
}

#[test]
fn helm_force_keeps_a_bound_claim_and_a_job() {
    let Some(ns) = shared::control_plane() else { return };
    let ns = ns.cluster.unguarded_namespace();
    let release = install_claim_and_job(&ns);
    let state = || {
        let [claim, job] = ["pvc/uploads", "job/migrate"].map(|object| ns.get(object));
        let meta = &claim["metadata"];
        let is_bound = &meta["annotations"]["pv.kubernetes.io/bind-completed"];
        json!([
            meta["uid"],
            meta["finalizers"],
            is_bound,
            claim["spec"],
            claim["status"],
            job["metadata"]["uid"],
            job["spec"]
        ])
    };
    let before = state();
    force(&ns, &release).fails(&["PersistentVolumeClaim \"uploads\" is invalid", "Job.batch \"migrate\" is invalid"]);

    ns.guard();
    let upgrade = force(&ns, &release).ok();

    assert!(!upgrade.stderr.contains("[volume-claim]") && !upgrade.stderr.contains("[job-template]"), "{upgrade}");
    assert_eq!(state(), before);
    assert_mentions(&ns.rollguard("audit --relying").ok().stdout, &["relies[volume-claim]", "relies[job-template]"]);
}

#[test]
fn a_null_class_keeps_the_default_that_the_cluster_chose() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let _rollguard = Rollguard::on(&cluster).start();
    cluster.kubectl("apply -f -").stdin(DEFAULT_CLASS).ok();
    let claim = case("volume-claim")[0].replace("slow", "null");
    for client in [Client::Helm3, Client::Helm4, Client::Apply, Client::ServerSideApply] {
        let ns = cluster.namespace();
        let class = || ns.get("pvc/uploads")["spec"]["storageClassName"].take();
        client.send_manifests(&ns, &claim).ok();
        eventually("the default class", || class() == "standard");
        client.send_manifests(&ns, &claim).ok();
        client.send_manifests(&ns, &claim.replace("  storageClassName: null\n", "")).ok();
        assert_eq!(class(), "standard", "{client:?}");
    }
}

#[test]
fn a_forced_apply_re_creates_a_job_and_never_a_claim() {
    let Some(ns) = shared::control_plane() else { return };
    let uid = |object| ns.get(object)["metadata"]["uid"].take();
    let ([claim, other_class], [job, other_image]) = (case("volume-claim"), case("job-template"));
    ns.apply(&format!("{claim}\n---\n{job}")).ok();
    let before = ["pvc/uploads", "job/migrate"].map(uid);

    assert_mentions(&ns.apply(&other_class).arg("--force").denied(), &["[volume-claim]"]);
    ns.apply(&other_image).arg("--force").ok().warning("job-template");

    assert_eq!(uid("pvc/uploads"), before[0]);
    assert_ne!(uid("job/migrate"), before[1]);
}

#[test]
fn only_a_write_that_a_rule_could_help_costs_a_call() {
    let Some(cluster) = Setup::control_plane().version("1.34.3").start() else { return };
    let rollguard = Rollguard::on(&cluster).start();
    let ns = cluster.namespace();
    let calls = || {
        ["PersistentVolumeClaim", "Job", "DaemonSet"]
            .map(|kind| rollguard.metric("rollguard_reviews_total", &[&format!("kind=\"{kind}\"")]))
    };
    install_claim_and_job(&ns);
    ns.apply(&case("selector-daemon-set")[0]).ok();
    eventually("the Job's pod", || ns.get("job/migrate")["status"]["active"] == 1);
    ns.kubectl("label pvc/uploads job/migrate daemonset/agent tier=low").ok();
    ns.patch("job/migrate", json!({"spec": {"suspend": true, "parallelism": 2}})).ok();
    ns.kubectl("delete pvc/uploads job/migrate").ok();
    assert_eq!(calls(), [0.0, 0.0, 1.0]);

    for name in ["volume-claim", "job-template-bookkeeping", "selector-daemon-set"] {
        let [old, new] = case(name);
        ns.apply(&old).ok();
        ns.apply(&new).arg("--dry-run=server").run();
    }
    assert_eq!(calls(), [1.0, 1.0, 2.0]);
}
