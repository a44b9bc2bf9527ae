//! An order in the making, with the comments that explain it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement;

use super::application::groups;
use super::error::InitError;
use super::found::{Found, Reason};
use super::labels::{Label, is_stable, object_name};
use super::yaml;
use crate::api::crd::UpgradeOrderSpec;
use crate::api::order::{Order, OrderKey};
use crate::kubernetes::selector;
use crate::text::listed;

const LONGEST_NAME: usize = 253;

pub(super) struct Draft {
    pub name: String,
    pub namespace: Option<String>,
    pub spec: UpgradeOrderSpec,
    /// The paragraphs that open the file.
    pub header: Vec<String>,
    /// The comment above each field of the spec.
    pub notes: BTreeMap<&'static str, String>,
    /// The comment beside each stage.
    pub stage_notes: Vec<String>,
    pub left_out: BTreeMap<Reason, Vec<String>>,
    /// The flags that draft the other applications among the workloads.
    pub others: Vec<String>,
}

impl Draft {
    pub fn new(name: String, spec: UpgradeOrderSpec) -> Self {
        Self {
            name,
            namespace: None,
            spec,
            header: Vec::new(),
            notes: BTreeMap::new(),
            stage_notes: Vec::new(),
            left_out: BTreeMap::new(),
            others: Vec::new(),
        }
    }

    pub fn note(&mut self, field: &'static str, comment: impl Into<String>) {
        self.notes.insert(field, comment.into());
    }

    pub fn selects(&self, found: &Found) -> bool {
        selector::matches(&self.spec.selector, |key| found.label(key))
    }

    /// Whether `found` has the labels that the selector asks for, even if the selector also makes an exception of it.
    pub fn is_about(&self, found: &Found) -> bool {
        let mut wanted = self.spec.selector.clone();
        wanted.match_expressions.iter_mut().for_each(|all| all.retain(|it| matches!(&*it.operator, "In" | "Exists")));
        selector::matches(&wanted, |key| found.label(key))
    }

    pub fn select(&mut self, labels: &[Label]) {
        self.spec.selector.match_labels.get_or_insert_default().extend(labels.iter().cloned());
    }

    /// Selects by `labels`, and puts their values into the name. The order for another value, as for another release,
    /// then does not replace this one.
    pub fn narrow(&mut self, labels: &[Label]) {
        for (key, value) in labels {
            let is_new = self.spec.selector.match_labels.as_ref().is_none_or(|known| !known.contains_key(key));
            let part = object_name(value);
            if is_new && part != self.name && self.name.len() + part.len() < LONGEST_NAME {
                self.name += &format!("-{part}");
            }
            if !is_stable(key, value) {
                self.note("selector", format!("If an upgrade changes {key}, the members drop out of this order."));
            }
        }
        self.select(labels);
    }

    /// Adds an expression to the selector, or adds the values to its `NotIn` for that key.
    pub fn require<'v>(&mut self, key: &str, operator: &str, values: impl IntoIterator<Item = &'v str>) {
        let expressions = self.spec.selector.match_expressions.get_or_insert_default();
        let values = Vec::from_iter(values.into_iter().map(String::from));
        match expressions.iter_mut().find(|it| operator == "NotIn" && it.operator == operator && it.key == key) {
            Some(expression) => expression.values.get_or_insert_default().extend(values),
            None => expressions.push(LabelSelectorRequirement {
                key: key.into(),
                operator: operator.into(),
                values: (!values.is_empty()).then_some(values),
            }),
        }
    }

    /// Takes the components that the selector rules out by name out of their stages.
    pub fn drop_excluded_components(&mut self) {
        let UpgradeOrderSpec { selector, component_label, stages, .. } = &mut self.spec;
        let expressions = selector.match_expressions.iter().flatten();
        let exclusions = expressions.filter(|it| it.key == *component_label && it.operator == "NotIn");
        let excluded: BTreeSet<_> = exclusions.flat_map(|it| it.values.iter().flatten()).collect();
        stages.retain_mut(|stage| {
            stage.components.retain(|component| !excluded.contains(component));
            !stage.components.is_empty()
        });
    }

    /// Says who is in each stage, and changes what would not work for these `members`.
    pub fn suit(&mut self, members: &[&Found]) {
        let components = groups(members, &self.spec.component_label);
        let mut waves = BTreeSet::new();
        for stage in &mut self.spec.stages {
            let present = Vec::from_iter(stage.components.iter().filter_map(|name| components.get(&**name)));
            let workloads = || present.iter().copied().flatten();
            if present.len() < stage.components.len() || workloads().all(|it| it.is_job()) {
                stage.required.get_or_insert(false);
            }
            waves.extend(workloads().filter_map(|it| it.wave));
            let names = listed(workloads().map(|it| &it.key));
            self.stage_notes.push(match workloads().any(|it| it.needs_hand) {
                true => format!("{names}; later stages wait until you finish its rollout by hand"),
                false if present.is_empty() => "not among these workloads".into(),
                false => names,
            });
        }
        if waves.len() > 1 && self.spec.clients_wait {
            self.spec.clients_wait = false;
            let why = "The members are in different Argo CD sync waves, so a client that waited would deadlock.";
            self.note("clientsWait", why);
        }
    }

    /// The draft as YAML, once it has passed the checks that the webhook makes of an order.
    pub fn finish(self) -> Result<String, InitError> {
        let spec = serde_json::to_value(&self.spec).expect("a spec is JSON");
        match Order::read(OrderKey::new("default", &self.name), &spec.to_string()) {
            Ok(_) => Ok(yaml::write(&self, &spec)),
            Err(faults) => Err(InitError::Invalid(listed(faults.iter().map(|fault| fault.message())))),
        }
    }
}
