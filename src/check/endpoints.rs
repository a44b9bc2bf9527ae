//! Finds the Services that would lose their endpoints because a workload's update is denied.
//!
//! Helm carries on after a denial. So a Service can get a new selector while its workload keeps the old pod labels.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::json::Json;
use crate::manifests::Manifest;
use crate::report::{Finding, Level, Subject};
use crate::rules::reports::SERVICE_ENDPOINTS;
use crate::snapshot::{Cluster, Kind};
use crate::workload::pointers::template_pointer;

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
        let of_pods = |json| labels(json, &template_pointer("metadata/labels"));
        let Some(old) = old else { return };
        if is_allowed && subject.kind == Kind::Service {
            self.services.push((manifest, subject.clone()));
        } else if !is_allowed && subject.kind.workload().is_some() {
            self.denied.push((subject.clone(), of_pods(manifest.json()), of_pods(old)));
        }
    }

    pub fn lost(&self, cluster: &Cluster) -> Vec<(Finding<'a>, &'m Manifest<'a>)> {
        if self.denied.is_empty() {
            return Vec::new();
        }
        let mut denied = ByLabel::new();
        for entry @ (workload, requested, _) in &self.denied {
            denied.add(&workload.namespace, requested.values().map(String::as_str), entry);
        }
        let mut running = ByLabel::new();
        for (name, namespace) in cluster.namespaces() {
            for workload in namespace.workloads().filter(|workload| !workload.summary.key.kind.runs_once()) {
                running.add(name, workload.summary.labels.values(), &workload.summary);
            }
        }

        let lost = self.services.iter().filter_map(|(manifest, service)| {
            let selector = labels(manifest.json(), "/spec/selector");
            let selects = |labels: &Labels| selector.iter().all(|(key, value)| labels.get(key) == Some(value));
            let without_pods: BTreeSet<_> = (denied.candidates(&service.namespace, &selector).iter())
                .filter(|(_, requested, staying)| selects(requested) && !selects(staying))
                .filter_map(|(workload, ..)| workload.workload())
                .collect();
            let workload = without_pods.first()?;
            // A summary's labels include the workload's own as well as its pods'. That can hide a finding, but cannot
            // cause a false one.
            let is_served = running.candidates(&service.namespace, &selector).iter().any(|other| {
                selector.iter().all(|(key, value)| other.labels.get(key) == Some(value))
                    && !without_pods.contains(&other.key)
            });
            let message =
                format!("it would lose its endpoints: it selects the new pods of {workload}, whose update is denied");
            let way_out = format!("take the way out for {workload} before you upgrade; after a failed upgrade, `helm rollback` brings the endpoints back");
            let finding = || Finding::new(&SERVICE_ENDPOINTS, Level::Warned, service, &message, &way_out);
            (!is_served).then(|| (finding().at("/spec/selector"), *manifest))
        });
        lost.collect()
    }
}

/// Items by namespace and by each value of their labels, so that no selector is tried on a whole namespace.
struct ByLabel<'l, T>(HashMap<[&'l str; 2], Vec<&'l T>>);

impl<'l, T> ByLabel<'l, T> {
    fn new() -> Self {
        Self(HashMap::new())
    }

    fn add(&mut self, namespace: &'l str, values: impl Iterator<Item = &'l str>, item: &'l T) {
        values.for_each(|value| self.0.entry([namespace, value]).or_default().push(item));
    }

    /// The items that have the selector's rarest value.
    fn candidates<'s>(&'s self, namespace: &'s str, selector: &'s Labels) -> &'s [&'s T] {
        let with = |value: &'s String| self.0.get(&[namespace, value]).map_or(&[][..], Vec::as_slice);
        selector.values().map(with).min_by_key(|items| items.len()).unwrap_or_default()
    }
}

fn labels(json: &str, pointer: &str) -> Labels {
    Json::new(json).at(pointer).and_then(|labels| serde_json::from_str(labels).ok()).unwrap_or_default()
}
