//! Stands in for the garbage collector, the workloads' own controllers and a storage driver.

use serde_json::{Value, json};

use super::server::Server;
use crate::text::checksum;

pub const POD: &str = "Pod";
pub const CLAIM: &str = "PersistentVolumeClaim";

fn revision(spec: &Value) -> String {
    let mut template = spec["template"].clone();
    template.sort_all_objects();
    checksum(&template.to_string().replace(r#","volumes":[]"#, ""))
}

fn owner(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]["uid"]
}

fn selects(spec: &Value, object: &Value) -> bool {
    spec["selector"]["matchLabels"]
        .as_object()
        .unwrap()
        .iter()
        .all(|(key, value)| object["metadata"]["labels"][key] == *value)
}

fn claim_names(spec: &Value) -> Vec<&str> {
    spec["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|claim| claim["metadata"]["name"].as_str().unwrap())
        .collect()
}

fn mounted(pod: &Value) -> Vec<&str> {
    pod["spec"]["volumes"].as_array().unwrap().iter().map(|volume| volume["name"].as_str().unwrap()).collect()
}

impl Server {
    /// One second, in which each controller takes a turn.
    pub fn tick(&mut self) {
        self.sim.pass(1);
        self.collect();
        let Some(mut workload) = self.workload().filter(|it| it["metadata"]["deletionTimestamp"].is_null()) else {
            return;
        };
        let status = match workload["kind"] == "Job" {
            true if self.jobs_end => json!({"conditions": [{"type": "Complete", "status": "True"}]}),
            true => json!({}),
            false => self.control(&workload),
        };
        let is_observed = crate::api::upgrading::true_progress(
            self.key.as_ref().unwrap().kind,
            &serde_json::from_str(&workload.to_string()).unwrap(),
        )
        .observed;
        let differs = |key: &String, value: &Value| {
            workload["status"][key] != *value && !(key == "observedGeneration" && is_observed)
        };
        if status.as_object().unwrap().iter().any(|(key, value)| differs(key, value)) {
            workload["status"] = status;
            self.sim.send_status(workload);
        }
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.dependents.iter().filter(|((own, _), _)| *own == kind).map(|(_, object)| object.clone()).collect()
    }

    fn collect(&mut self) {
        let workload = self.workload().unwrap_or_default();
        let finalizers = workload["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        let orphans = finalizers.contains(&"orphan".into());
        for ((kind, name), mut object) in self.dependents.clone().into_iter().filter(|(_, it)| !owner(it).is_null()) {
            if *owner(&object) != workload["metadata"]["uid"] {
                self.dependents.remove(&(kind, name.clone()));
                (if kind == CLAIM { &mut self.lost_claims } else { &mut self.lost_pods }).push(name);
            } else if orphans && !self.collector_is_behind {
                object["metadata"]["ownerReferences"] = json!([]);
                self.store(kind, object);
            }
        }
        if orphans {
            let mut workload = workload;
            workload["metadata"]["finalizers"] = finalizers.into_iter().filter(|it| it != "orphan").collect();
            self.sim.put(workload);
            self.let_go();
        }
    }

    /// Adopts, creates and rolls, and returns the status. A Deployment's ReplicaSets stand for their pods.
    fn control(&mut self, workload: &Value) -> Value {
        let (meta, spec, name) =
            (&workload["metadata"], &workload["spec"], workload["metadata"]["name"].as_str().unwrap());
        let owners = json!([{"apiVersion": "apps/v1", "kind": workload["kind"], "name": name, "uid": meta["uid"], "controller": true}]);
        for ((kind, _), mut object) in self.dependents.clone() {
            let is_own = match kind {
                CLAIM => claim_names(spec)
                    .iter()
                    .any(|claim| object["metadata"]["name"].as_str().unwrap().starts_with(claim)),
                _ => selects(spec, &object),
            };
            let before = object.clone();
            object["metadata"]["ownerReferences"] = if is_own { owners.clone() } else { json!([]) };
            if kind == CLAIM {
                object["status"] = json!({"phase": "Bound", "capacity": object["spec"]["resources"]["requests"]});
            }
            if object != before {
                self.store(kind, object);
            }
        }
        let (hash, is_deployment) = (revision(spec), workload["kind"] == "Deployment");
        let child = |name: String| json!({"metadata": {"name": name, "labels": spec["template"]["metadata"]["labels"], "ownerReferences": owners}});
        let history = if is_deployment { "ReplicaSet" } else { "ControllerRevision" };
        if !self.dependents.contains_key(&(history, format!("{name}-{hash}"))) && spec["paused"] != true {
            self.store(history, child(format!("{name}-{hash}")));
        }
        if !is_deployment {
            self.roll(workload, &child);
        }
        let updated =
            self.all(POD).iter().filter(|pod| pod["metadata"]["labels"]["controller-revision-hash"] == hash).count();
        let (updated, current) =
            (if is_deployment { 2 } else { updated }, workload["status"]["currentRevision"].as_str());
        let current = current.filter(|_| updated < 2).unwrap_or(&hash);
        let left =
            self.all(POD).iter().filter(|pod| pod["metadata"]["labels"]["controller-revision-hash"] == current).count();
        json!({
            "observedGeneration": meta["generation"], "replicas": 2, "readyReplicas": 2, "availableReplicas": 2, "updatedReplicas": updated,
            "updateRevision": hash, "currentRevision": current, "currentReplicas": left,
        })
    }

    /// A StatefulSet does nothing more once it meets a pod that lacks a volume, or that is not its own.
    fn roll(&mut self, workload: &Value, child: &dyn Fn(String) -> Value) {
        let (spec, name) = (&workload["spec"], workload["metadata"]["name"].as_str().unwrap());
        for number in 0..2 {
            let pod_name = format!("{name}-{number}");
            if let Some(pod) = self.dependents.get(&(POD, pod_name.clone())) {
                if owner(pod).is_null() || claim_names(spec).iter().any(|claim| !mounted(pod).contains(claim)) {
                    return;
                }
                continue;
            }
            let mut pod = child(pod_name.clone());
            let labels = json!({"controller-revision-hash": revision(spec), "statefulset.kubernetes.io/pod-name": pod_name, "pod-template-generation": "1"});
            json_patch::merge(&mut pod["metadata"], &json!({"labels": labels, "generateName": format!("{name}-")}));
            if workload["kind"] == "DaemonSet" {
                pod["metadata"]["labels"].as_object_mut().unwrap().remove("statefulset.kubernetes.io/pod-name");
            }
            let volumes = claim_names(spec).into_iter().map(
                |claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{pod_name}")}}),
            );
            pod["spec"] = json!({"subdomain": spec["serviceName"], "volumes": Vec::from_iter(volumes)});
            pod["status"] =
                json!({"conditions": [{"type": "Ready", "status": if self.pods_start { "True" } else { "False" }}]});
            for (claim, template) in
                claim_names(spec).into_iter().zip(spec["volumeClaimTemplates"].as_array().into_iter().flatten())
            {
                if !self.dependents.contains_key(&(CLAIM, format!("{claim}-{pod_name}"))) {
                    self.store(
                        CLAIM,
                        json!({"metadata": child(format!("{claim}-{pod_name}"))["metadata"], "spec": template["spec"]}),
                    );
                }
            }
            return self.store(POD, pod);
        }
        let strategy = &spec["updateStrategy"];
        let old = self
            .all(POD)
            .into_iter()
            .rfind(|pod| pod["metadata"]["labels"]["controller-revision-hash"] != revision(spec));
        if let Some(pod) =
            old.filter(|_| strategy["type"] != "OnDelete" && strategy["rollingUpdate"]["partition"].as_i64() < Some(1))
        {
            self.dependents.remove(&(POD, pod["metadata"]["name"].as_str().unwrap().into()));
        }
    }

    #[track_caller]
    pub fn assert_pods_follow(&self, spec: &Value, context: &str) {
        assert_eq!(self.lost_pods, [""; 0], "{context}");
        for ((kind, name), object) in &self.dependents {
            let size = |claim: &Value| claim["spec"]["resources"]["requests"]["storage"].as_str().map(String::from);
            let follows = match *kind {
                CLAIM => size(object) >= size(&spec["volumeClaimTemplates"][0]),
                POD => {
                    (&object["spec"]["subdomain"], mounted(object)) == (&spec["serviceName"], claim_names(spec))
                        && object["metadata"]["labels"]["controller-revision-hash"] == revision(spec)
                        && selects(spec, object)
                }
                _ => selects(spec, object),
            };
            assert!(follows, "{context}: {kind}/{name} is {object:#}, under {spec:#}");
        }
    }
}
