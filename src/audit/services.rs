//! The Services that have no endpoints while the pods that they are meant for run.

use std::collections::{HashMap, HashSet};

use crate::json::{self, Json, TextMap};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::selector::joined;
use crate::kubernetes::service::Service;
use crate::kubernetes::well_known::{HELM_RELEASE, HELM_RELEASE_LABELS, POD_INDEX, POD_NAME};
use crate::report::{Finding, Level, Subject};
use crate::rules::SERVICE_ENDPOINTS;
use crate::snapshot::{Cluster, Kind, is_serving};
use crate::workload::{Workload, WorkloadKey};

/// A Service for one pod of a StatefulSet is empty whenever that is scaled away.
const PER_POD_LABELS: [&str; 2] = [POD_NAME, POD_INDEX];

/// The distinct label sets of the pods that have not ended, which the snapshot does not keep. Each is JSON, between its
/// namespace and whether the pod serves.
#[derive(Default)]
pub(crate) struct PodLabels(HashSet<(String, String, bool)>);

impl PodLabels {
    pub fn add(&mut self, namespace: &str, pod: &str) {
        let at = |pointer| Json::new(pod).at(pointer);
        if !matches!(at("/status/phase"), Some("\"Succeeded\"" | "\"Failed\"")) {
            self.0.extend(at("/metadata/labels").map(|labels| (namespace.into(), labels.into(), is_serving(pod))));
        }
    }
}

/// Takes in the workloads first, and then judges the Services.
#[derive(Default)]
pub(super) struct Selections {
    /// The Services that select a pod, or the template of a workload that has none at present.
    in_use: HashSet<Subject>,
    /// The Services that select a Ready pod.
    served: HashSet<Subject>,
    /// For a Service, a workload that has Ready pods and whose template it selects.
    meant_for: HashMap<Subject, WorkloadKey>,
    /// A workload that has pods, by its namespace and by its own name and its `serviceName`.
    by_name: HashMap<(String, String), WorkloadKey>,
    /// The releases that have pods, each after its namespace.
    releases: HashSet<(String, String)>,
}

impl Selections {
    pub fn new(cluster: &Cluster, pods: &PodLabels) -> Self {
        let mut selections = Self::default();
        for (namespace, labels, serves) in &pods.0 {
            let services = selecting(cluster, namespace, &json::read(labels).unwrap_or_default());
            selections.served.extend(services.iter().filter(|_| *serves).cloned());
            selections.in_use.extend(services);
        }
        selections
    }

    pub fn note(&mut self, cluster: &Cluster, key: WorkloadKey, workload: &Workload<'_>) {
        let (meta, of_pods) = (&workload.metadata, &workload.spec.template.metadata.labels);
        let pods = cluster.namespace(&meta.namespace).map(|contents| contents.pods_of(&key)).unwrap_or_default();
        let services = selecting(cluster, &meta.namespace, of_pods);
        if pods.is_empty() {
            return self.in_use.extend(services);
        }
        if pods.iter().any(|pod| pod.ready && !pod.terminating) {
            self.meant_for.extend(services.into_iter().map(|service| (service, key.clone())));
        }
        let placed = |name: &str| (meta.namespace.to_string(), name.to_owned());
        for name in [meta.name.as_str()].into_iter().chain(workload.spec.service_name.non_empty()) {
            self.by_name.entry(placed(name)).or_insert_with(|| key.clone());
        }
        self.releases.extend(releases(meta, of_pods).map(placed));
    }

    pub fn finding(&self, subject: &Subject, service: &Service<'_>) -> Option<Finding<'static>> {
        let selector = service.spec.selector.get().filter(|selector| selector.iter().next().is_some())?;
        let is_per_pod = PER_POD_LABELS.iter().any(|key| selector.has(key));
        if !service.spec.has_address() || is_per_pod || self.served.contains(subject) {
            return None;
        }
        let (labels, placed) = (joined(selector.iter()), |name: &str| (subject.namespace.clone(), name.to_owned()));
        let (level, cause) = match (self.meant_for.get(subject), self.by_name.get(&placed(&subject.name))) {
            (Some(workload), _) => (Level::Hazard, format!("the Ready pods of {workload} do not match {labels}")),
            _ if self.in_use.contains(subject) => return None,
            (_, Some(workload)) => (Level::Hazard, format!("no pod matches {labels}, while {workload} has pods")),
            // It may be for a part of the release that is turned off, such as read replicas.
            _ => {
                let release = releases(&service.metadata, &selector).find(|it| self.releases.contains(&placed(it)))?;
                (Level::Warned, format!("no pod matches {labels}, while the release {release} has pods"))
            }
        };
        let way_out = "if an upgrade failed half way, finish it or run `helm rollback`; otherwise, if it is in use, give \
                       the Service and the pods the same labels";
        let message = format!("it has no endpoints: {cause}");
        Some(Finding::new(&SERVICE_ENDPOINTS, level, subject, &message, way_out).at("/spec/selector"))
    }
}

fn selecting(cluster: &Cluster, namespace: &str, labels: &TextMap<'_>) -> Vec<Subject> {
    let services = cluster.namespace(namespace).into_iter().flat_map(|contents| contents.services_selecting(labels));
    services.map(|(name, _)| Subject::new(Kind::Service, namespace, name)).collect()
}

/// The name of an object's release, as Helm, its labels and those of its pods give it.
fn releases<'m>(meta: &'m Meta<'_>, of_pods: &'m TextMap<'_>) -> impl Iterator<Item = &'m str> {
    let labelled = HELM_RELEASE_LABELS.into_iter().flat_map(|key| [meta.labels.get(key), of_pods.get(key)]);
    [meta.annotations.get(HELM_RELEASE)].into_iter().chain(labelled).flatten()
}
