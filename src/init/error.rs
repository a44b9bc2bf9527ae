//! Why there is no draft.

use std::collections::BTreeSet;

use super::Choice;
use super::application::groups;
use super::found::{Found, Reason};
use super::labels::COMPONENTS;
use super::presets::PRESETS;
use crate::manifests::InputError;
use crate::text::{listed, shortened};

#[derive(Debug, thiserror::Error)]
pub(crate) enum InitError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("the input holds no Kubernetes objects; did the command that writes it fail?")]
    NoObjects,
    /// Holds where it looked, such as " in the namespace shop".
    #[error("found no Deployment, StatefulSet or DaemonSet{0}")]
    NoWorkloads(String),
    #[error("no workload belongs to the release {wanted}; {}", releases(known))]
    Release { wanted: String, known: BTreeSet<String> },
    #[error("found nothing to order: {workload} cannot be a member. {reason}")]
    Unfit { workload: String, reason: String },
    #[error("the workloads are in the namespaces {}, and an order covers one; pick it with --namespace", listed(.0))]
    Namespaces(Vec<String>),
    #[error("the namespace runs several applications; pick one with {}", .0.join(" or "))]
    Applications(Vec<String>),
    #[error("found a single component ({0}), and an order needs two or more")]
    SingleComponent(String),
    #[error("no label tells the components apart ({0}); give each a value of its own for app.kubernetes.io/component")]
    NoComponentLabel(String),
    #[error("{0} must stay out of the order, but no label tells it from the members; give it a component of its own")]
    Alike(String),
    #[error("these workloads make no valid order: {0}")]
    Invalid(String),
    #[error("there is no preset {}; the presets are {}", shortened(.0, 63), preset_names())]
    Preset(String),
}

impl InitError {
    /// The error for a `choice` that leaves no workload that could be held. `chosen` is what it leaves of `all`.
    pub(super) fn without_members(all: &[Found], chosen: &[&Found], choice: &Choice<'_>) -> Self {
        let known: BTreeSet<_> = all.iter().filter_map(|found| found.release.clone()).collect();
        if let Some(wanted) = choice.release.filter(|name| !known.contains(*name)) {
            return Self::Release { wanted: wanted.into(), known };
        }
        if let Some((found, reason)) =
            chosen.iter().find_map(|it| Some((it, it.unfit.as_ref().filter(|_| !it.is_job())?)))
        {
            return Self::Unfit { workload: found.key.to_string(), reason: reason.to_string() };
        }
        let namespaces: BTreeSet<_> = all.iter().map(|found| &*found.namespace).collect();
        if let Some(name) = choice.namespace.filter(|name| !all.is_empty() && !namespaces.contains(name)) {
            return Self::NoWorkloads(format!(" in the namespace {name}; the manifests name {}", listed(namespaces)));
        }
        let namespace = choice.namespace.map(|name| format!(" in the namespace {name}"));
        let release = choice.release.map(|name| format!(" of the release {name}"));
        let labels = (!choice.selector.is_empty()).then(|| " that --selector matches".into());
        Self::NoWorkloads([release, namespace, labels].into_iter().flatten().collect())
    }

    /// The error for `usable` workloads that form no application.
    pub(super) fn without_components(usable: &[&Found]) -> Self {
        let (jobs, rest): (Vec<&Found>, Vec<&Found>) = usable.iter().partition(|it| it.may_run_once);
        let names = listed(rest.iter().map(|found| &found.key));
        let is_one = |key: &&str| groups(&rest, key).values().any(|members| members.len() == rest.len());
        match jobs.first() {
            _ if rest.len() > 1 && !COMPONENTS.iter().any(is_one) => Self::NoComponentLabel(names),
            Some(job) => {
                Self::Unfit { workload: format!("beside {names}, {}", job.key), reason: Reason::FixedJob.to_string() }
            }
            None => Self::SingleComponent(names),
        }
    }
}

fn releases(known: &BTreeSet<String>) -> String {
    match known.is_empty() {
        true => "none names a release".into(),
        false => format!("the releases are {}", Vec::from_iter(known.iter().map(String::as_str)).join(", ")),
    }
}

fn preset_names() -> String {
    Vec::from_iter(PRESETS.iter().map(|(name, _)| *name)).join(", ")
}
