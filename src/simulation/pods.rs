//! Stands in for the workloads' own controllers and the kubelet: a test says which pods a workload has.

use serde_json::{Value, json};

use super::sim::{Sim, key};
use super::{container, with};

/// The tag in a mark of [`Sim::run`].
fn tag_of(mark: &str) -> &str {
    mark.trim_end_matches(['?', '!', '~'])
}

impl Sim {
    /// Gives a workload these pods, and the status that goes with them. Each is a tag, followed by `!` if the pod
    /// crashes, `?!` if its image is missing, or `~` if it is terminating. A pod's revision is its tag.
    pub fn run(&mut self, name: &str, pods: &[&str]) {
        let mut workload = self.get(name);
        self.put_pods(&workload, pods);
        let target = self.tag(name);
        let lasting = || pods.iter().filter(|mark| !mark.ends_with('~'));
        let count_on = |revision: &Value| lasting().filter(|mark| revision == tag_of(mark)).count();
        let is_done = lasting().all(|mark| *mark == target);
        let current = if is_done { target.as_str().into() } else { workload["status"]["currentRevision"].take() };
        let ready = lasting().filter(|mark| !mark.ends_with('!')).count();
        workload["status"] = json!({
            "observedGeneration": workload["metadata"]["generation"],
            "replicas": lasting().count(),
            "updatedReplicas": count_on(&target.as_str().into()),
            "currentReplicas": count_on(&current),
            "readyReplicas": ready,
            "availableReplicas": ready,
            "currentRevision": current,
            "updateRevision": target,
        });
        if workload["kind"] == "DaemonSet" {
            let status = workload["status"].take();
            workload["status"] = json!({
                "observedGeneration": status["observedGeneration"],
                "desiredNumberScheduled": status["replicas"],
                "currentNumberScheduled": status["replicas"],
                "updatedNumberScheduled": status["updatedReplicas"],
                "numberReady": ready,
                "numberAvailable": ready,
            });
        }
        self.send_status(workload);
    }

    /// Stores the pods alone, for a `workload` that need not exist.
    pub fn put_pods(&mut self, workload: &Value, pods: &[&str]) {
        let name = workload["metadata"]["name"].as_str().unwrap();
        let image = container(&mut workload.clone())["image"].take();
        let (repository, _) = image.as_str().unwrap().rsplit_once(':').unwrap();
        for index in 0..8 {
            let mut pod = json!({"kind": "Pod", "metadata": {"name": format!("{name}-{index}")}});
            let Some(mark) = pods.get(index) else {
                if self.objects.contains_key(&key(&pod)) {
                    self.delete(&pod);
                }
                continue;
            };
            let tag = tag_of(mark);
            let owner = match workload["kind"] == "Deployment" {
                true => json!({"kind": "ReplicaSet", "name": format!("{name}-{tag}")}),
                false => json!({"kind": workload["kind"], "name": name}),
            };
            pod["metadata"]["ownerReferences"] = json!([with(owner, "controller: true")]);
            pod["metadata"]["labels"] = json!({"pod-template-hash": tag, "controller-revision-hash": tag});
            pod["metadata"]["deletionTimestamp"] = mark.ends_with('~').then(|| self.now.to_string()).into();
            let image = format!("{repository}{}", (self.pod_tag)(tag));
            pod["spec"] = json!({"containers": [{"name": "main", "image": image}]});
            let trouble = if mark.contains('?') { "ImagePullBackOff" } else { "CrashLoopBackOff" };
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": self.now.to_string()});
            pod["status"] = match mark.ends_with('!') {
                true => json!({"containerStatuses": [{"state": {"waiting": {"reason": trouble}}}]}),
                false => json!({"conditions": [ready]}),
            };
            self.put(pod);
        }
    }

    /// `kubectl delete --cascade=orphan`.
    pub fn orphan(&mut self, name: &str) {
        let going = with(self.get(name), "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: [orphan]}");
        self.put(going.clone());
        self.delete(&going);
    }

    pub fn tag(&self, name: &str) -> String {
        container(&mut self.get(name))["image"].as_str().unwrap().rsplit(':').next().unwrap().into()
    }

    pub fn complete(&mut self, name: &str) {
        let tag = self.tag(name);
        self.run(
            name,
            &vec![tag.as_str(); self.get(name)["spec"]["replicas"].as_u64().unwrap_or(2).try_into().unwrap()],
        );
    }

    pub fn end_job(&mut self, name: &str, condition: &str) {
        let mut job = self.get(name);
        job["status"] = json!({"conditions": [{"type": condition, "status": "True", "reason": "Ended", "lastTransitionTime": self.now.to_string()}]});
        self.put(job);
    }
}
