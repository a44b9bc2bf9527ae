//! Services that select pods which a denied update would have brought.
//!
//! Helm carries on after a denial, so the Service changes and its workload does not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::model::json::Json;
use crate::model::{Cluster, Kind, WorkloadKey};
use crate::offline::input::Manifest;
use crate::offline::report::{Finding, Level, Subject};

type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Endpoints<'a, 'm> {
    /// The admitted updates of Services.
    services: Vec<(&'m Manifest<'a>, Subject)>,
    /// The denied workloads, with their pods' labels as requested and as they stay.
    denied: Vec<(Subject, Labels, Labels)>,
}

impl<'a, 'm> Endpoints<'a, 'm> {
    pub fn note(&mut self, manifest: &'m Manifest<'a>, subject: &Subject, old: Option<&str>, is_allowed: bool) {
        let of_pods = |json| labels(json, "/spec/template/metadata/labels");
        match (subject.kind, old) {
            (Kind::Service, Some(_)) if is_allowed => self.services.push((manifest, subject.clone())),
            (Kind::Deployment | Kind::StatefulSet, Some(old)) if !is_allowed => {
                self.denied.push((subject.clone(), of_pods(manifest.json()), of_pods(old)));
            }
            _ => {}
        }
    }

    pub fn lost(&self, cluster: &Cluster) -> Vec<Finding<'a>> {
        let mut by_missing_label = HashMap::<_, BTreeSet<_>>::new();
        for (index, (workload, requested, staying)) in self.denied.iter().enumerate() {
            for label in requested.iter().filter(|(key, value)| staying.get(*key) != Some(value)) {
                by_missing_label.entry((&workload.namespace, label)).or_default().insert(index);
            }
        }
        if by_missing_label.is_empty() {
            return Vec::new();
        }
        let lost = self.services.iter().filter_map(|(manifest, service)| {
            let selector = labels(manifest.json(), "/spec/selector");
            let suspects = selector.iter().filter_map(|label| by_missing_label.get(&(&service.namespace, label)));
            let meant: Vec<_> = (suspects.flatten().map(|index| &self.denied[*index]))
                .filter(|(_, requested, _)| selector.iter().all(|(key, value)| requested.get(key) == Some(value)))
                .map(|(workload, ..)| WorkloadKey::new(workload.kind, &workload.name))
                .collect();
            let (workload, without_pods) = (meant.first()?, meant.iter().collect::<HashSet<_>>());
            let is_served = cluster.namespace(&service.namespace)?.workloads().any(|other| {
                selector.iter().all(|(key, value)| other.summary.labels.get(key) == Some(value))
                    && other.summary.key.kind != Kind::Job
                    && !without_pods.contains(&other.summary.key)
            });
            let message =
                format!("it would lose its endpoints: it selects the new pods of {workload}, whose update is denied");
            let way_out = format!("keep the old selector until {workload} has the new labels");
            let finding = || Finding::new("service-endpoints", Level::Warned, service, &message, &way_out);
            (!is_served).then(|| finding().at(manifest, "/spec/selector"))
        });
        lost.collect()
    }
}

fn labels(json: &str, pointer: &str) -> Labels {
    Json::new(json).at(pointer).and_then(|labels| serde_json::from_str(labels).ok()).unwrap_or_default()
}
