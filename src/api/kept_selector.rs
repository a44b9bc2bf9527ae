//! The record that a workload keeps its live selector in place of the one that its manifest has.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::names;
use crate::kubernetes::selector;
use crate::workload::Workload;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeptSelector {
    live: LabelSelector,
    /// The labels that only the manifest's selector has. The release's Services select them.
    pub labels: Vec<(String, String)>,
}

impl KeptSelector {
    /// Anyone who may edit the workload can write the record. So it counts only for labels that the pod template has.
    pub fn of(workload: &Workload<'_>) -> Option<Self> {
        let recorded = workload.metadata.annotations.get(names::SELECTOR_LABELS)?;
        let template = &workload.spec.template.metadata.labels;
        let labels = selector::split(recorded).filter(|(key, value)| template.get(key) == Some(value));
        let labels: Vec<_> = labels.map(|(key, value)| (key.into(), value.into())).collect();
        (!labels.is_empty()).then(|| Self { live: workload.spec.selector.or_default(), labels })
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether the kept selector matches a pod with these labels, which the manifest's would not.
    pub fn overreaches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        selector::matches(&self.live, &label) && self.labels().any(|(key, value)| label(key) != Some(value))
    }
}
