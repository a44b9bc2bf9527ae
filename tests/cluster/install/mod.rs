//! The chart and the plain manifests, with rollguard as pods under its own service account.

mod keys;
mod lifecycle;
mod manifests;
mod monitoring;
mod package;
mod registration;
mod render;
mod secret;
mod shop;
mod traffic;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{Cluster, Cmd, Helm, Namespace, ROLLGUARD_IMAGE, eventually, repo_path};

const HOME: &str = "rollguard-system";

/// `helm install` or `helm upgrade` of the chart, with the image under test.
fn chart(cluster: &Cluster, helm: Helm, verb: &str) -> Cmd {
    let (repository, tag) = ROLLGUARD_IMAGE.split_once(':').unwrap();
    cluster
        .helm(helm, &format!("{verb} rollguard"))
        .arg(repo_path("charts/rollguard"))
        .words(&format!("-n {HOME} --create-namespace --set image.repository={repository},image.tag={tag}"))
}

/// rollguard's namespace, which need not exist yet.
fn home(cluster: &Cluster) -> Namespace {
    let (cluster, name) = (cluster.clone(), HOME.into());
    Namespace { cluster, name }
}

/// rollguard's pods, but for those that are stopping.
fn replicas(home: &Namespace) -> Vec<Value> {
    let mut pods = home.list("pods -l app.kubernetes.io/component=webhook");
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

fn logs(home: &Namespace) -> String {
    let logs = home.kubectl("logs -l app.kubernetes.io/name=rollguard --all-containers --tail=-1");
    logs.run().stdout
}

/// Prints rollguard's logs if the test fails.
struct LogsOnFailure<'a>(&'a Namespace);

impl Drop for LogsOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the logs of rollguard's pods\n{}", logs(self.0));
        }
    }
}

/// A dry run of a new order, which no replica's absence or certificate can let through.
fn canary(ns: &Namespace) -> Cmd {
    let order = json!({
        "apiVersion": "rollguard.dev/v1alpha1", "kind": "UpgradeOrder", "metadata": {"name": "canary"},
        "spec": {
            "selector": {"matchLabels": {"app": "canary"}},
            "stages": [{"components": ["first"]}, {"components": ["second"]}],
        },
    });
    ns.kubectl("create --dry-run=server -f -").stdin(&order.to_string())
}

const UNREACHABLE: &str = "failed calling webhook";

fn await_outage(ns: &Namespace) {
    eventually("calls to rollguard to fail", || canary(ns).run().stderr.contains(UNREACHABLE));
}

/// The sum of one of the API server's own metrics over rollguard's webhooks.
fn api_server_metric(cluster: &Cluster, name: &str) -> u64 {
    let text = cluster.kubectl("get --raw /metrics").ok().stdout;
    text.lines()
        .filter(|line| line.starts_with(&format!("{name}{{")) && line.contains(".rollguard.dev\""))
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
        .sum()
}

/// A pinned program that runs without a cluster. `None`, outside CI, if it is not installed.
fn tool(tool: &str, program: &str) -> Option<PathBuf> {
    let folder = Cmd::new(repo_path("scripts/tools")).args(["path", tool]);
    let path = PathBuf::from(folder.ok().stdout.trim()).join(program);
    if !path.exists() {
        let reason = format!("{program} is missing: scripts/tools install {tool}");
        crate::harness::skip("chart", &reason);
        return None;
    }
    Some(path)
}
