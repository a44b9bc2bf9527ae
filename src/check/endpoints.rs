//! Finds the Services that an upgrade leaves with no endpoints, for good or until new pods are Ready.
//!
//! Helm carries on after a denial. So a Service can also get a new selector while its workload keeps the old pod labels.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::api::names;
use crate::json::Json;
use crate::kubernetes::well_known::{POD_INDEX, POD_NAME};
use crate::manifests::Manifest;
use crate::report::{Finding, Level, Subject};
use crate::rules::SERVICE_ENDPOINTS;
use crate::snapshot::{Cluster, Kind, WorkloadLabels, WorkloadSummary};
use crate::workload::pointers::template_pointer;

type Labels = BTreeMap<String, String>;

/// The labels that pods get from a controller, and not from their template.
const NOT_IN_TEMPLATES: [&str; 3] = [POD_NAME, POD_INDEX, names::LEADER];

#[derive(Default)]
pub(super) struct Endpoints<'a, 'm> {
    /// The admitted updates of Services, each with its old selector and its new one.
    services: Vec<(&'m Manifest<'a>, Subject, [Labels; 2])>,
    /// The denied workloads, with their pods' labels as requested.
    denied: Vec<(Subject, Labels)>,
    /// The labels that each admitted workload had before, unless it had no pods.
    replaced: HashMap<Subject, Option<WorkloadLabels>>,
}

/// A workload as the upgrade leaves it, with the labels of the pods that it had.
struct Pods<'c> {
    workload: &'c WorkloadSummary,
    before: Option<&'c WorkloadLabels>,
}

impl<'a, 'm> Endpoints<'a, 'm> {
    /// Call this before the object is applied to `cluster`.
    pub fn note(
        &mut self,
        cluster: &Cluster,
        manifest: &'m Manifest<'a>,
        subject: &Subject,
        old: Option<&str>,
        is_stored: bool,
    ) {
        match (subject.workload(), old) {
            (Some(key), _) if is_stored => {
                let before = cluster.workload(&subject.namespace, &key).and_then(of_running);
                self.replaced.insert(subject.clone(), before.cloned());
            }
            (Some(_), Some(_)) => {
                self.denied.push((subject.clone(), labels(manifest.json(), &template_pointer("metadata/labels"))));
            }
            (None, Some(old)) if is_stored && subject.kind == Kind::Service => {
                let mut selectors = [old, manifest.json()].map(|json| labels(json, "/spec/selector"));
                selectors.iter_mut().for_each(|selector| selector.retain(|key, _| !NOT_IN_TEMPLATES.contains(&&**key)));
                self.services.push((manifest, subject.clone(), selectors));
            }
            _ => {}
        }
    }

    pub fn lost(&self, cluster: &Cluster) -> Vec<(Finding<'a>, &'m Manifest<'a>)> {
        let mut denied = ByLabel::new();
        for entry @ (workload, requested) in &self.denied {
            denied.add(&workload.namespace, requested.values().map(String::as_str), entry);
        }
        let workloads =
            cluster.namespaces().flat_map(|(name, contents)| contents.workloads().map(move |it| (name, &it.summary)));
        let all: Vec<_> = (workloads.filter(|(_, workload)| !workload.key.kind.runs_once()))
            .map(|(namespace, workload)| {
                let replaced = self.replaced.get(&Subject::new(workload.key.kind, namespace, &workload.key.name));
                (namespace, Pods { workload, before: replaced.map_or_else(|| of_running(workload), Option::as_ref) })
            })
            .collect();
        let mut known = ByLabel::new();
        for (namespace, pods) in &all {
            let labels = [Some(&pods.workload.labels), pods.before].into_iter().flatten();
            known.add(
                namespace,
                labels.flat_map(WorkloadLabels::values_of_pods).collect::<BTreeSet<_>>().into_iter(),
                pods,
            );
        }

        let lost = self.services.iter().filter_map(|(manifest, service, [old, new])| {
            let candidates = |selector| known.candidates(&service.namespace, selector).iter();
            let later = candidates(new).filter(|pods| selects(new, |key| pods.workload.labels.of_pods(key)));
            let later = later.map(|pods| &pods.workload.key).min();
            let wanted = denied.candidates(&service.namespace, new).iter();
            let wanted = wanted.filter(|(_, requested)| selects(new, |key| requested.get(key).map(String::as_str)));
            let was_served = || candidates(old).any(|pods| selects(old, |key| pods.before?.of_pods(key)));
            let is_served = || candidates(new).any(|pods| selects(new, |key| pods.label_now(key)));

            let (message, way_out) = match (later, wanted.filter_map(|(workload, _)| workload.workload()).min()) {
                (None, Some(workload)) => (
                    format!("it would lose its endpoints: it selects the new pods of {workload}, whose update is denied"),
                    format!("take the way out for {workload} before you upgrade; after a failed upgrade, `helm rollback` brings the endpoints back"),
                ),
                _ if new.is_empty() || !was_served() => return None,
                (None, None) => (
                    "it would lose its endpoints: after this upgrade no workload's pods match its selector".into(),
                    "give the Service and the pods the same labels".into(),
                ),
                (Some(_), _) if is_served() => return None,
                (Some(workload), _) => (
                    format!("it would have no endpoints until a new pod of {workload} is Ready, since no running pod matches its new selector"),
                    "to close the gap, first give the running pods those labels with `kubectl label pod`".into(),
                ),
            };
            let finding = Finding::new(&SERVICE_ENDPOINTS, Level::Warned, service, &message, &way_out);
            Some((finding.at("/spec/selector"), *manifest))
        });
        lost.collect()
    }
}

impl Pods<'_> {
    /// A label of the running pods, once the controller has added those of a requested selector.
    fn label_now(&self, key: &str) -> Option<&str> {
        let added =
            || self.workload.kept_selector.as_ref()?.labels().find(|(own, _)| *own == key).map(|(_, value)| value);
        self.before?.of_pods(key).or_else(added)
    }
}

fn of_running(workload: &WorkloadSummary) -> Option<&WorkloadLabels> {
    (workload.progress.desired > 0).then_some(&workload.labels)
}

fn selects<'l>(selector: &Labels, label: impl Fn(&str) -> Option<&'l str>) -> bool {
    selector.iter().all(|(key, value)| label(key) == Some(value))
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
    Json::new(json).value_at(pointer).unwrap_or_default()
}
