//! The rule table. Each rule is a pure function from a change to findings, with its page beside it.

mod change;
mod claims;
mod finding;
pub(crate) mod glossary;
mod order;
mod probes;
mod service;
mod workload;

pub(crate) use change::{Change, OrderChange, WorkloadChange, World};
pub(crate) use finding::{Action, Finding};
pub(crate) use probes::annotations::{RULE as ANNOTATIONS, mistyped_labels};

use crate::kubernetes::service::Service;
use crate::workload::WorkloadKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Mutate,
    Validate,
}

#[derive(Clone, Copy)]
pub(crate) enum Check {
    Service(fn(&Change<'_, Service<'_>>) -> Vec<Finding>),
    Workload(Kinds, fn(&WorkloadChange<'_>) -> Vec<Finding>),
    Order(fn(&OrderChange<'_>) -> Vec<Finding>),
}

/// The kinds of workload that a rule applies to.
#[derive(Clone, Copy)]
pub(crate) enum Kinds {
    /// Every kind that rolls out, including those that are added later.
    Rolling,
    Only(WorkloadKind),
}

impl Kinds {
    pub fn include(self, kind: WorkloadKind) -> bool {
        match self {
            Self::Rolling => !kind.runs_once(),
            Self::Only(only) => only == kind,
        }
    }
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

/// In the order in which their edits apply.
pub(crate) static RULES: &[&Rule] = &[
    &service::service_address::RULE,
    &service::service_node_ports::RULE,
    &service::service_health_check_port::RULE,
    &service::service_class::RULE,
    &service::service_leftovers::RULE,
    &service::service_type::RULE,
    &workload::selector::RULE,
    &workload::strategy_leftover::RULE,
    &workload::replicas_reset::RULE,
    &workload::service_name::RULE,
    &workload::pod_management_policy::RULE,
    &workload::revision_history::RULE,
    &claims::claim_metadata::RULE,
    &claims::claim_spec::RULE,
    &claims::claim_order::RULE,
    &workload::version_labels::RULE,
    &probes::annotations::RULE,
    &probes::readiness_probe::RULE,
    &probes::leader_probes::RULE,
    &probes::leader_deadlock::RULE,
    &probes::surge_deadlock::RULE,
    &probes::peer_deadlock::RULE,
    &probes::probe_port::RULE,
    &order::order_spec::RULE,
    &order::order_label::RULE,
    &order::upgrade_path::RULE,
    &order::upgrade_recreate::RULE,
    &order::upgrade_order::RULE,
    &order::upgrade_release::RULE,
    &order::upgrade_hold::RULE,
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
