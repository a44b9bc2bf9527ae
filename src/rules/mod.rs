//! The rule table. Each rule is a pure function from a change to findings, with its page beside it.

mod change;
mod finding;
pub(crate) mod glossary;
mod immutable;
mod probes;
mod upgrade;

pub(crate) use change::{Change, World};
pub(crate) use finding::{Action, Edit, Finding, annotation};
pub(crate) use probes::annotations::{RULE as ANNOTATIONS, mistyped_labels};
pub(crate) use upgrade::peers;

use crate::model::meta::AnyObject;
use crate::model::{Kind, Service, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Mutate,
    Validate,
}

#[derive(Clone, Copy)]
pub(crate) enum Check {
    Service(fn(&Change<'_, Service<'_>>) -> Vec<Finding>),
    Workload(&'static [Kind], fn(&Change<'_, Workload<'_>>) -> Vec<Finding>),
    Order(fn(&Change<'_, AnyObject<'_>>) -> Vec<Finding>),
}

/// Weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Off,
    Warn,
    #[default]
    Enforce,
}

impl Mode {
    pub fn parse(text: &str) -> Option<Self> {
        [("enforce", Self::Enforce), ("warn", Self::Warn), ("off", Self::Off)]
            .into_iter()
            .find_map(|(name, mode)| (name == text).then_some(mode))
    }
}

/// Where a rule's mode comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Control {
    Own,
    /// Its own, and it is relaxed with this other rule.
    Under(&'static str),
    /// Upkeep that other rules depend on. Relaxing it would strand a hold or open the order.
    Always,
}

pub(crate) struct Rule {
    pub name: &'static str,
    pub phase: Phase,
    pub check: Check,
    pub control: Control,
    /// Markdown: a heading, a one-line summary, then the details.
    pub page: &'static str,
}

const WORKLOADS: &[Kind] = &[Kind::Deployment, Kind::StatefulSet];
const DEPLOYMENTS: &[Kind] = &[Kind::Deployment];
const STATEFUL_SETS: &[Kind] = &[Kind::StatefulSet];

/// In the order in which their edits apply.
pub(crate) static RULES: &[&Rule] = &[
    &immutable::service_address::RULE,
    &immutable::service_node_ports::RULE,
    &immutable::service_health_check_port::RULE,
    &immutable::service_class::RULE,
    &immutable::service_leftovers::RULE,
    &immutable::service_type::RULE,
    &immutable::selector::RULE,
    &immutable::strategy_leftover::RULE,
    &immutable::replicas_reset::RULE,
    &immutable::service_name::RULE,
    &immutable::pod_management_policy::RULE,
    &immutable::revision_history::RULE,
    &immutable::claim_metadata::RULE,
    &immutable::claim_spec::RULE,
    &immutable::claim_order::RULE,
    &immutable::version_labels::RULE,
    &probes::annotations::RULE,
    &probes::readiness_probe::RULE,
    &probes::leader_probes::RULE,
    &probes::leader_deadlock::RULE,
    &probes::surge_deadlock::RULE,
    &probes::peer_deadlock::RULE,
    &probes::probe_port::RULE,
    &upgrade::order_spec::RULE,
    &upgrade::order_label::RULE,
    &upgrade::upgrade_path::RULE,
    &upgrade::upgrade_recreate::RULE,
    &upgrade::upgrade_order::RULE,
    &upgrade::upgrade_release::RULE,
    &upgrade::upgrade_hold::RULE,
];

impl Rule {
    const fn mutating(name: &'static str, check: Check, page: &'static str) -> Self {
        Self { name, phase: Phase::Mutate, check, control: Control::Own, page }
    }

    const fn validating(name: &'static str, check: Check, page: &'static str) -> Self {
        Self { phase: Phase::Validate, ..Self::mutating(name, check, page) }
    }

    const fn controlled(self, control: Control) -> Self {
        Self { control, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    pub fn summary(&self) -> &'static str {
        self.page.lines().nth(2).unwrap_or_default()
    }
}

impl std::fmt::Debug for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}
