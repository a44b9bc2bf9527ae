//! The Services that select no pod while pods of their own release run.

use std::collections::{HashMap, HashSet};

use crate::json::{self, Json, TextMap};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::selector::joined;
use crate::kubernetes::service::Service;
use crate::kubernetes::well_known::HELM_RELEASE;
use crate::report::{Finding, Level, Subject};
use crate::rules::SERVICE_ENDPOINTS;
use crate::snapshot::{Cluster, Kind};
use crate::workload::{Workload, WorkloadKey};

const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

/// The distinct label sets of the pods that have not ended, as JSON, each after its namespace. The snapshot has none.
#[derive(Default)]
pub(crate) struct PodLabels(HashSet<(String, String)>);

impl PodLabels {
    pub fn add(&mut self, namespace: &str, pod: &str) {
        let pod = Json::new(pod);
        if !matches!(pod.at("/status/phase"), Some("\"Succeeded\"" | "\"Failed\"")) {
            self.0.extend(pod.at("/metadata/labels").map(|labels| (namespace.into(), labels.into())));
        }
    }
}

/// Takes in the workloads first, and then judges the Services.
#[derive(Default)]
pub(super) struct Selections {
    /// The Services that select a pod, or the template of a workload that has none at present.
    in_use: HashSet<Subject>,
    /// A workload that has pods, by its namespace and by each name that a Service of the same release would share.
    running: HashMap<(String, String), WorkloadKey>,
}

impl Selections {
    pub fn new(cluster: &Cluster, pods: &PodLabels) -> Self {
        let mut selections = Self::default();
        for (namespace, labels) in &pods.0 {
            selections.use_all(cluster, namespace, &json::read(labels).unwrap_or_default());
        }
        selections
    }

    fn use_all(&mut self, cluster: &Cluster, namespace: &str, labels: &TextMap<'_>) {
        let services =
            cluster.namespace(namespace).into_iter().flat_map(|contents| contents.services_selecting(labels));
        self.in_use.extend(services.map(|(name, _)| Subject::new(Kind::Service, namespace, name)));
    }

    pub fn note(&mut self, cluster: &Cluster, key: WorkloadKey, workload: &Workload<'_>) {
        let (meta, of_pods) = (&workload.metadata, &workload.spec.template.metadata.labels);
        if cluster.namespace(&meta.namespace).is_none_or(|contents| contents.pods_of(&key).is_empty()) {
            return self.use_all(cluster, &meta.namespace, of_pods);
        }
        for name in names(meta, of_pods).chain(workload.spec.service_name.non_empty()) {
            self.running.entry((meta.namespace.to_string(), name.into())).or_insert_with(|| key.clone());
        }
    }

    pub fn finding(&self, subject: &Subject, service: &Service<'_>) -> Option<Finding<'static>> {
        let selector = service.spec.selector.get().filter(|selector| selector.iter().next().is_some())?;
        if !service.spec.has_address() || self.in_use.contains(subject) {
            return None;
        }
        let running = |name: &str| self.running.get(&(subject.namespace.clone(), name.into()));
        let workload = names(&service.metadata, &selector).find_map(running)?;
        let message =
            format!("it has no endpoints: no pod matches {}, while {workload} has pods", joined(selector.iter()));
        let way_out = "if an upgrade failed half way, finish it or run `helm rollback`; otherwise give the Service and \
                       the pods the same labels";
        Some(Finding::new(&SERVICE_ENDPOINTS, Level::Hazard, subject, &message, way_out).at("/spec/selector"))
    }
}

/// An object's own name, and the name of its release as Helm, its labels and those of its pods give it.
fn names<'m>(meta: &'m Meta<'_>, of_pods: &'m TextMap<'_>) -> impl Iterator<Item = &'m str> {
    let labelled = RELEASE_LABELS.into_iter().flat_map(|key| [meta.labels.get(key), of_pods.get(key)]);
    [Some(meta.name.as_str()), meta.annotations.get(HELM_RELEASE)].into_iter().chain(labelled).flatten()
}
