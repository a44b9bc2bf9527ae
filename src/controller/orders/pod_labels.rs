//! Which pods to give the labels of a selector that their workload could not take.
//!
//! The snapshot keeps no pod's labels. So each pod is looked at once, unless the workload has finished rolling out: all
//! its pods then come from the template, which has the labels.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ecow::EcoString;
use serde_json::{Value, json};

use crate::api::kept_selector::KeptSelector;
use crate::api::names;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::selector;
use crate::policy::Policy;
use crate::snapshot::{Cluster, Moment, PodSummary};
use crate::workload::WorkloadKey;

/// A StatefulSet's pod comes back under its name, so the time of its creation is part of what names it.
type PodId = (EcoString, Option<Moment>);

/// For each workload, with its namespace, the labels that its pods need and the pods that have been queued for them.
#[derive(Default)]
pub(super) struct QueuedPods(HashMap<(EcoString, WorkloadKey), (KeptSelector, BTreeSet<PodId>)>);

/// The labels that one pod is to have.
pub(crate) struct PodLabels {
    pub namespace: EcoString,
    pub pod: EcoString,
    kept: KeptSelector,
}

fn wanted<'c>(
    cluster: &'c Cluster,
    policy: &Policy,
    (namespace, key): (&str, &WorkloadKey),
) -> Option<(&'c KeptSelector, impl Iterator<Item = &'c PodSummary>)> {
    let contents =
        cluster.namespace(namespace).filter(|_| cluster.may_label_pods() && !policy.exempts_namespace(namespace))?;
    let kept =
        contents.kept_selector(key).filter(|_| contents.workload(key).is_some_and(|tracked| !tracked.complete))?;
    Some((kept, contents.pods_of(key).iter().filter(|pod| !pod.terminating)))
}

impl QueuedPods {
    /// The pods of a workload that have not been queued yet.
    pub fn take_new(&mut self, cluster: &Cluster, policy: &Policy, workload: (&str, &WorkloadKey)) -> Vec<EcoString> {
        let key = (workload.0.into(), workload.1.clone());
        let before = self.0.remove(&key);
        let Some((kept, pods)) = wanted(cluster, policy, workload) else { return Vec::new() };
        let queued = before.filter(|(labels, _)| labels == kept).map(|(_, pods)| pods).unwrap_or_default();
        let (mut all, mut new) = (BTreeSet::new(), Vec::new());
        for pod in pods {
            let id = (pod.name.clone(), pod.created);
            new.extend((!queued.contains(&id)).then(|| pod.name.clone()));
            all.insert(id);
        }
        self.0.insert(key, (kept.clone(), all));
        new
    }
}

impl PodLabels {
    /// `None` if the pod is gone, or no longer needs them.
    pub(super) fn of(
        cluster: &Cluster,
        policy: &Policy,
        workload: (&str, &WorkloadKey),
        pod: &EcoString,
    ) -> Option<Self> {
        let (kept, mut pods) = wanted(cluster, policy, workload)?;
        pods.any(|other| other.name == *pod).then(|| Self {
            namespace: workload.0.into(),
            pod: pod.clone(),
            kept: kept.clone(),
        })
    }

    /// The patch for a pod, if it lacks any. No value is overwritten but one that an earlier such patch has set.
    pub fn merge_patch(&self, pod: &Meta<'_>) -> Option<Value> {
        let recorded = selector::split(pod.annotations.get(names::ADDED_LABELS).unwrap_or_default());
        let mut added: BTreeMap<_, _> = recorded.filter(|(key, value)| pod.labels.get(key) == Some(value)).collect();
        let is_due = |key, value| pod.labels.get(key).is_none_or(|has| has != value && added.contains_key(key));
        let due: BTreeMap<_, _> = self.kept.labels().filter(|(key, value)| is_due(*key, *value)).collect();
        added.extend(&due);
        let annotations = json!({names::ADDED_LABELS: selector::joined(added.into_iter())});
        (!due.is_empty()).then(|| json!({"metadata": {"labels": due, "annotations": annotations}}))
    }
}
