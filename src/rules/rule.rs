//! One row of the rule table.

use super::RULES;
use super::change::{Change, ClaimChange, Objects, OrderChange, WorkloadChange};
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
    /// Undoes what a client's merge got wrong, so that the later passes read what the manifest means.
    Merge,
    /// Takes out what a pending remedy has put into the stored object, so that the later passes read what the sender means.
    Resume,
    /// Repairs or denies changes to immutable fields. The API server's own validation runs before it calls a validating
    /// webhook, so only the mutating one sees such a change.
    Repair,
    /// Takes the place of the denials that a remedy can cure. The engine runs it for those alone.
    Remedy,
    /// Adds a readiness probe to the pod template.
    Inject,
    /// Makes the probes aware of a leader election, including one that the last pass added.
    Wrap,
    /// Looks for rollouts that could not finish with the probes that the pods now get.
    Deadlock,
    /// Adds the orders' labels, and begins, keeps and ends holds. It reads the pod template as it will be stored.
    Order,
    /// Stops the rollout of a workload that waits for a remedy, unless a hold does. It runs for no other.
    Brake,
    /// Denies what must not be stored even if the mutating webhook was not called.
    Validate,
}

impl Phase {
    pub fn passes(self) -> &'static [Pass] {
        match self {
            Self::Mutate => &[
                Pass::Merge,
                Pass::Resume,
                Pass::Repair,
                Pass::Inject,
                Pass::Wrap,
                Pass::Deadlock,
                Pass::Order,
                Pass::Brake,
            ],
            Self::Validate => &[Pass::Validate],
        }
    }
}

/// A rule's function, by the view that it takes.
#[derive(Clone, Copy)]
pub(crate) enum Check {
    Service(fn(&Change<'_, Service<'_>>) -> Vec<Finding>),
    Workload(Kinds, fn(&WorkloadChange<'_>) -> Vec<Finding>),
    /// For Services, and for every workload that rolls out.
    ServiceOrWorkload(fn(&Change<'_, Service<'_>>) -> Vec<Finding>, fn(&WorkloadChange<'_>) -> Vec<Finding>),
    Claim(fn(&ClaimChange<'_>) -> Vec<Finding>),
    Order(fn(&OrderChange<'_>) -> Vec<Finding>),
    /// The findings of a remedy come from `rules::remedies`, since one update may need two.
    Remedy(Kinds),
}

impl Check {
    pub fn applies_to(self, kind: Kind) -> bool {
        match self {
            Self::Service(_) => kind == Kind::Service,
            Self::Workload(kinds, _) | Self::Remedy(kinds) => kind.workload().is_some_and(|kind| kinds.include(kind)),
            Self::ServiceOrWorkload(..) => {
                kind == Kind::Service || kind.workload().is_some_and(|kind| !kind.runs_once())
            }
            Self::Claim(_) => kind == Kind::Claim,
            Self::Order(_) => matches!(kind, Kind::Order(_)),
        }
    }
}

/// The kinds of workload that a rule applies to.
#[derive(Clone, Copy)]
pub(crate) enum Kinds {
    All,
    /// Every kind that rolls out, including those that are added later.
    Rolling,
    /// The kinds that roll out and have `spec.replicas`.
    Replicated,
    Only(WorkloadKind),
}

impl Kinds {
    pub fn include(self, kind: WorkloadKind) -> bool {
        match self {
            Self::All => true,
            Self::Rolling => !kind.runs_once(),
            Self::Replicated => kind.has_replicas(),
            Self::Only(only) => only == kind,
        }
    }
}

/// How strictly a rule is applied. The variants compare from weakest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Off,
    Warn,
    #[default]
    Enforce,
}

impl Mode {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Enforce, Self::Warn, Self::Off].into_iter().find(|mode| mode.name() == text)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Warn => "warn",
            Self::Off => "off",
        }
    }
}

/// Where a rule's mode comes from.
#[derive(Clone, Copy)]
pub(crate) enum Control {
    /// The policy sets it.
    Own,
    /// The policy may set it, but it is never stricter than the given rule's mode. Locking that rule locks this one.
    Under(&'static Rule),
    /// The rule is always enforced. It does bookkeeping, and relaxing it would leave a hold that never ends, or a
    /// member that escapes its order.
    Always,
    /// The rule has no mode, and an object's skip annotation silences it. If it reports on what the given rule
    /// enforces, it is off where that rule is off, and cannot be skipped where that rule is locked.
    SkipOnly(Option<&'static Rule>),
}

/// What `audit` makes of the findings that a running workload would get if it were created now.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InAudit {
    /// `audit` leaves them out, because they do not mean that an upgrade will go wrong.
    Ignored,
    /// `audit` shows the hints, as warnings, and leaves out the rest.
    HintsOnly,
    /// They are hazards, except that a hint is only a warning.
    Hazard,
    /// Like `Hazard`, but a hint is a hazard too if the cluster has no node or zone to spare.
    HazardWithoutRoom,
}

/// How an object would behave differently once rollguard is gone.
pub(crate) struct Reliance {
    pub message: &'static str,
    pub way_out: String,
}

/// A rule's name, function and page, and how the policy, `check` and `audit` treat it.
pub(crate) struct Rule {
    pub name: &'static str,
    /// The pass in which the engine runs the rule, and its function. `None` for a rule that needs a whole Helm release
    /// or a running cluster, so that only `check` or `audit` can apply it.
    pub admission: Option<(Pass, Check)>,
    pub control: Control,
    /// The rules that take precedence. If one of them objects to the same write, the engine drops this rule's findings.
    pub superseded_by: &'static [&'static Rule],
    pub in_audit: InAudit,
    /// Tells from the traces on a stored object whether it relies on this rule.
    pub reliance: fn(&Objects<'_>) -> Option<Reliance>,
    /// `check` lists this rule's holds in its table of the rollout, and so not among its findings.
    pub is_shown_in_rollout: bool,
    /// `check` or `audit` makes findings under this rule's name by itself, outside the engine.
    pub is_reported: bool,
    /// Markdown: a heading, a one-line summary, then the details.
    pub page: &'static str,
}

impl Rule {
    pub(super) const fn new(pass: Pass, name: &'static str, check: Check, page: &'static str) -> Self {
        Self { admission: Some((pass, check)), control: Control::Own, is_reported: false, ..Self::reported(name, page) }
    }

    /// A rule that only `check` or `audit` applies.
    pub(super) const fn reported(name: &'static str, page: &'static str) -> Self {
        Self {
            name,
            admission: None,
            control: Control::SkipOnly(None),
            superseded_by: &[],
            in_audit: InAudit::Ignored,
            reliance: |_| None,
            is_shown_in_rollout: false,
            is_reported: true,
            page,
        }
    }

    pub(super) const fn controlled(self, control: Control) -> Self {
        Self { control, ..self }
    }

    pub(super) const fn superseded_by(self, superseded_by: &'static [&'static Self]) -> Self {
        Self { superseded_by, ..self }
    }

    pub(super) const fn audited_as(self, in_audit: InAudit) -> Self {
        Self { in_audit, ..self }
    }

    pub(super) const fn relied_on(self, reliance: fn(&Objects<'_>) -> Option<Reliance>) -> Self {
        Self { reliance, ..self }
    }

    pub(super) const fn also_reported(self) -> Self {
        Self { is_reported: true, ..self }
    }

    pub(super) const fn shown_in_rollout(self) -> Self {
        Self { is_shown_in_rollout: true, ..self }
    }

    /// Looks up a name that a user wrote. Code refers to a rule by its static instead.
    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    /// The rules that the webhook runs.
    pub fn of_admission() -> impl Iterator<Item = &'static Self> + Clone {
        RULES.iter().copied().filter(|rule| rule.admission.is_some())
    }

    pub fn runs_in(&self, pass: Pass, kind: Kind) -> bool {
        self.admission.is_some_and(|(own, check)| own == pass && check.applies_to(kind))
    }

    /// The rule whose mode this one follows, which is usually itself.
    pub fn governor(&self) -> &Self {
        match self.control {
            Control::Under(parent) | Control::SkipOnly(Some(parent)) => parent,
            Control::Own | Control::Always | Control::SkipOnly(None) => self,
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
