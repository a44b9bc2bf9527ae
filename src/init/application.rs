//! Groups workloads into applications by their labels.
//!
//! An application is the workloads that share a label, with a second label that splits them into components. The
//! shared label is a name if possible, which keeps subcharts apart: Milvus and the Pulsar that it bundles both have a
//! `component: proxy`. Otherwise it is the release, and then each name is a component.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::found::Found;
use super::labels::{COMPONENTS, Label, NAMES, PART_OF};
use crate::kubernetes::selector;
use crate::kubernetes::well_known::HELM_RELEASE_LABELS;

pub(super) struct Application<'f> {
    /// The labels that all members share. It is empty if they share none.
    pub selector: Vec<Label>,
    /// The selector names an application, and not just a release or whatever else the members have in common.
    pub is_named: bool,
    pub component_label: &'f str,
    pub instance_label: &'f str,
    pub members: Vec<&'f Found>,
}

/// Every way to read `workloads` as an application, the more conventional ones first.
pub(super) fn find<'f>(workloads: &[&'f Found], given: &[Label]) -> Vec<Application<'f>> {
    let workloads = Vec::from_iter(workloads.iter().copied().filter(|it| !it.may_run_once));
    if !given.is_empty() {
        let is_named = given.iter().any(|(key, _)| key == PART_OF || NAMES.contains(&&**key));
        return Vec::from_iter(Application::of(given.to_vec(), is_named, &workloads));
    }
    let named = NAMES.into_iter().chain([PART_OF]).map(|key| (key, true));
    let mut found = Vec::new();
    for (key, is_named) in named.chain(HELM_RELEASE_LABELS.map(|key| (key, false))) {
        let groups = groups(&workloads, key).into_iter();
        found.extend(
            groups.filter_map(|(value, all)| Application::of(vec![(key.into(), value.into())], is_named, &all)),
        );
    }
    if found.is_empty() {
        found.extend(Application::of(Vec::new(), false, &workloads).map(|mut application| {
            application
                .selector
                .extend(shared(&application.members).next().map(|(key, value)| (key.into(), value.into())));
            application
        }));
    }
    found
}

/// Drops each application that has a member of one before it.
pub(super) fn distinct(mut applications: Vec<Application<'_>>) -> Vec<Application<'_>> {
    let mut taken = BTreeSet::new();
    applications.retain(|application| {
        let ids = BTreeSet::from_iter(application.members.iter().map(|member| member.id()));
        let is_new = taken.is_disjoint(&ids);
        taken.extend(ids.into_iter().filter(|_| is_new));
        is_new
    });
    applications
}

impl<'f> Application<'f> {
    fn of(selector: Vec<Label>, is_named: bool, workloads: &[&'f Found]) -> Option<Self> {
        // Among several applications, `component: server` may mean several things.
        let [first, second] = if is_named || NAMES.iter().all(|key| groups(workloads, key).len() < 2) {
            [COMPONENTS, NAMES]
        } else {
            [NAMES, COMPONENTS]
        };
        let others: BTreeSet<_> = workloads.iter().flat_map(|it| it.stable_labels()).map(|(key, _)| key).collect();
        let others = others.into_iter().filter(|key| !HELM_RELEASE_LABELS.contains(key));
        let split = |key: &'f str| {
            let members = Vec::from_iter(workloads.iter().copied().filter(|it| it.stable_label(key).is_some()));
            // Jobs cannot be held, so an order of Jobs alone would order nothing.
            (groups(&members, key).len() > 1 && !members.iter().all(|it| it.is_job())).then_some((key, members))
        };
        let widest = |keys: Vec<&'f str>| keys.into_iter().filter_map(split).min_by_key(|(_, all)| Reverse(all.len()));
        let (component_label, members) = widest([first, second].concat()).or_else(|| widest(others.collect()))?;
        let instance_label = instance_label(&members, component_label)?;
        Some(Self { selector, is_named, component_label, instance_label, members })
    }

    pub fn components(&self) -> BTreeMap<&'f str, Vec<&'f Found>> {
        groups(&self.members, self.component_label)
    }

    /// How many of its components have a member among `workloads`.
    pub fn components_among(&self, workloads: &[&Found]) -> usize {
        let ids = BTreeSet::from_iter(workloads.iter().map(|it| it.id()));
        self.components().values().filter(|members| members.iter().any(|it| ids.contains(&it.id()))).count()
    }

    /// A named application counts double, so that a release as a whole wins only if it is mostly other charts.
    pub fn weight(&self) -> usize {
        self.components().len() * if self.is_named { 2 } else { 1 }
    }

    /// The flag that drafts this application.
    pub fn flag(&self) -> Option<String> {
        let labels = self.selector.iter().map(|(key, value)| (&**key, &**value));
        (!self.selector.is_empty()).then(|| format!("--selector {}", selector::joined(labels)))
    }
}

/// The label that keeps two installations apart, without also splitting one of them up.
fn instance_label<'f>(members: &[&'f Found], component_label: &str) -> Option<&'f str> {
    let components = groups(members, component_label).len();
    let keeps_together = |key: &&str| {
        let mut instances = BTreeMap::<_, BTreeSet<_>>::new();
        for member in members {
            instances.entry(member.label(key)).or_default().insert(member.label(component_label));
        }
        !instances.contains_key(&None) && instances.values().any(|instance| instance.len() * 2 > components)
    };
    let [default, _] = HELM_RELEASE_LABELS;
    let conventional = HELM_RELEASE_LABELS.into_iter().find(keeps_together);
    let unused = members.iter().all(|member| member.label(default).is_none()).then_some(default);
    conventional.or(unused).or_else(|| shared(members).next().map(|(key, _)| key))
}

/// The stable labels that all of `workloads` have, with one value.
pub(super) fn shared<'f>(workloads: &[&'f Found]) -> impl Iterator<Item = (&'f str, &'f str)> {
    let labels = workloads.first().into_iter().flat_map(|first| first.stable_labels());
    labels.filter(|(key, value)| workloads.iter().all(|it| it.label(key) == Some(value)))
}

/// The workloads that have each value of the label `key`.
pub(super) fn groups<'f>(workloads: &[&'f Found], key: &str) -> BTreeMap<&'f str, Vec<&'f Found>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for workload in workloads {
        if let Some(value) = workload.stable_label(key) {
            groups.entry(value).or_default().push(*workload);
        }
    }
    groups
}
