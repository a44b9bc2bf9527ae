//! Looking at pods and rollouts.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::{Cmd, Namespace, Running, eventually};

pub(super) fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

pub(super) fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub(super) fn is_running(pod: &Value) -> bool {
    pod["status"]["containerStatuses"][0]["state"]["running"].is_object()
}

pub(super) fn restarts(pod: &Value) -> u64 {
    let count = &pod["status"]["containerStatuses"][0]["restartCount"];
    count.as_u64().unwrap_or(0)
}

pub(super) fn exec(ns: &Namespace, pod: &str, command: &str) -> Cmd {
    ns.kubectl(&format!("exec {pod} -- {command}"))
}

/// Waits until every replica of `workload` is new and Ready, and the old pods are gone.
#[track_caller]
pub(super) fn await_rollout(ns: &Namespace, workload: &str) {
    eventually(&format!("the rollout of {workload}"), || {
        let object = ns.get(workload);
        let (replicas, status) = (&object["spec"]["replicas"], &object["status"]);
        status["observedGeneration"] == object["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|count| status[count] == *replicas)
            && ns.list("pods").len() == *replicas
    });
}

/// Waits for a failed probe whose output holds every one of `parts`.
#[track_caller]
pub(super) fn await_probe_failure(ns: &Namespace, parts: &[&str]) {
    eventually(&format!("a probe that fails with {parts:?}"), || {
        let events = ns.list("events --field-selector reason=Unhealthy");
        let mut messages = events.iter().filter_map(|event| event["message"].as_str());
        messages.any(|message| parts.iter().all(|part| message.contains(part)))
    });
}

/// How often the kubelet has run a pod's `Readiness` or `Liveness` probe with this result.
///
/// The kubelet answers this itself, so it also works while the API server is away.
pub(super) fn probe_runs(ns: &Namespace, pod: &str, probe: &str, result: &str) -> u64 {
    let curl = ns.cluster.command("curl");
    let metrics = curl.words("--silent --fail --insecure https://10.77.0.1:10250/metrics/probes");
    let labels = [
        "prober_probe_total{".to_owned(),
        format!(r#"namespace="{}""#, ns.name),
        format!(r#"pod="{pod}""#),
        format!(r#"probe_type="{probe}""#),
        format!(r#"result="{result}""#),
    ];
    let metrics = metrics.ok().stdout;
    let samples = metrics.lines().filter_map(|line| line.rsplit_once(' '));
    samples
        .filter(|(series, _)| labels.iter().all(|label| series.contains(label)))
        .map(|(_, value)| value.parse::<u64>().unwrap())
        .sum()
}

/// Every change to a namespace's pods, so that a test sees the moments that polling would miss.
pub(super) struct History(Running);

impl History {
    /// Returns once the watch has delivered every pod that exists.
    pub(super) fn record(ns: &Namespace) -> Self {
        let watch = ns.kubectl("get pods --watch --output-watch-events -o json");
        let (history, pods) = (Self(watch.spawn()), ns.list("pods").len());
        eventually("the watch", || history.members(|_| true).len() >= pods);
        history
    }

    /// The pods for which `holds` was true, after each change, up to the pods' present state.
    pub(super) fn until_now(mut self, ns: &Namespace, holds: impl Fn(&Value) -> bool) -> Vec<BTreeSet<String>> {
        eventually("the watch to catch up", || {
            assert!(!self.0.has_ended(), "the watch has ended");
            let now = ns.list("pods").into_iter().filter(&holds);
            let now = now.map(|pod| name(&pod)).collect();
            self.members(&holds).last() == Some(&now)
        });
        // The first events only list what was there already.
        let members = self.members(holds).into_iter();
        members.skip_while(BTreeSet::is_empty).collect()
    }

    fn members(&self, holds: impl Fn(&Value) -> bool) -> Vec<BTreeSet<String>> {
        let output = self.0.stdout();
        let events = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
        let mut members = BTreeSet::new();
        let apply = |event: Value| {
            let pod = &event["object"];
            if event["type"] != "DELETED" && holds(pod) {
                members.insert(name(pod));
            } else {
                members.remove(&name(pod));
            }
            members.clone()
        };
        // The last event may be half written.
        events.map_while(Result::ok).map(apply).collect()
    }
}
