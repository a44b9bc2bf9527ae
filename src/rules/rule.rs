//! One row of the rule table.

use super::RULES;
use super::change::{Change, OrderChange, WorkloadChange};
use super::finding::Finding;
use crate::kubernetes::service::Service;
use crate::snapshot::Kind;
use crate::workload::WorkloadKind;

/// Which of the two webhooks is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Mutate,
    Validate,
}

/// A group of rules that read the same object. Each pass reads the object as the earlier ones have patched it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Immutable fields. The API server validates before it calls a validating webhook, so only the mutating one
    /// sees such a change.
    Repair,
    /// Probes go into the pod template.
    Inject,
    /// Rollouts that could not finish with the probes that the pods now get.
    Deadlock,
    /// Holds and the member label, on the object as it will be stored.
    Order,
    /// What must be denied even if the mutating webhook was not called.
    Validate,
}

impl Phase {
    pub fn passes(self) -> &'static [Pass] {
        match self {
            Self::Mutate => &[Pass::Repair, Pass::Inject, Pass::Deadlock, Pass::Order],
            Self::Validate => &[Pass::Validate],
        }
    }
}

/// A rule's function, by the view that it takes.
#[derive(Clone, Copy)]
pub(crate) enum Check {
    Service(fn(&Change<'_, Service<'_>>) -> Vec<Finding>),
    Workload(Kinds, fn(&WorkloadChange<'_>) -> Vec<Finding>),
    Order(fn(&OrderChange<'_>) -> Vec<Finding>),
}

impl Check {
    pub fn applies_to(self, kind: Kind) -> bool {
        match self {
            Self::Service(_) => kind == Kind::Service,
            Self::Workload(kinds, _) => kind.workload().is_some_and(|kind| kinds.include(kind)),
            Self::Order(_) => matches!(kind, Kind::Order(_)),
        }
    }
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
#[derive(Clone, Copy)]
pub(crate) enum Control {
    Own,
    /// Its own, and it is relaxed with this other rule.
    Under(&'static Rule),
    /// Upkeep that other rules depend on. Relaxing it would strand a hold or open the order.
    Always,
}

pub(crate) struct Rule {
    pub name: &'static str,
    pub pass: Pass,
    pub check: Check,
    pub control: Control,
    /// Rules that give the real answer when they object to the same write. The engine then drops this rule's findings.
    pub superseded_by: &'static [&'static Rule],
    /// Markdown: a heading, a one-line summary, then the details.
    pub page: &'static str,
}

impl Rule {
    pub(super) const fn new(pass: Pass, name: &'static str, check: Check, page: &'static str) -> Self {
        Self { name, pass, check, control: Control::Own, superseded_by: &[], page }
    }

    pub(super) const fn superseded_by(self, superseded_by: &'static [&'static Self]) -> Self {
        Self { superseded_by, ..self }
    }

    pub(super) const fn controlled(self, control: Control) -> Self {
        Self { control, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    /// The rule whose mode this one follows, which is usually itself.
    pub fn governor(&self) -> &Self {
        match self.control {
            Control::Under(parent) => parent,
            Control::Own | Control::Always => self,
        }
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
