//! What `check` and `audit` found, and its output as text, JSON and SARIF. A [`CheckReport`] or an [`AuditReport`]
//! holds [`Finding`]s, each about one [`Subject`] and with a [`Level`]. An [`ActivityReport`] sums up Events instead.
//!
//! These types serialize to the documented JSON, so add fields but never rename one.

mod activity;
mod finding;
mod sarif;
mod text;

use std::io::{self, Write};

use serde::Serialize;

pub(crate) use self::activity::ActivityReport;
pub(crate) use self::finding::{Finding, Level, Subject};
use crate::snapshot::Kind;
use crate::text::printable_json;
use crate::workload::WorkloadKind;

/// Raised only for a change that would break a reader.
const FORMAT_VERSION: u32 = 1;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CheckReport<'a> {
    pub(crate) objects: Vec<Checked>,
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) rollouts: Vec<Rollout>,
    #[serde(skip)]
    pub(crate) other_objects: usize,
}

#[derive(Serialize)]
pub(crate) struct Checked {
    #[serde(flatten)]
    subject: Subject,
    operation: Operation,
    verdict: ObjectResult,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Create,
    Update,
}

/// What becomes of one object.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ObjectResult {
    Admitted,
    Repaired,
    Held,
    Denied,
}

/// The members of one instance that change version, in the order in which they would roll.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rollout {
    pub order_kind: Kind,
    pub order: String,
    pub namespace: String,
    pub instance: String,
    pub downgrade: bool,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub(crate) struct Step {
    pub stage: usize,
    pub kind: WorkloadKind,
    pub name: String,
    pub from: Option<String>,
    pub to: String,
    pub verdict: ObjectResult,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CheckSummary {
    checked: usize,
    created: usize,
    updated: usize,
    repaired: usize,
    held: usize,
    pub denied: usize,
    /// The findings that a sender would get as warnings, not counting those that announce a hold.
    pub warnings: usize,
    other_objects: usize,
}

#[derive(Default, Serialize)]
pub(crate) struct AuditReport {
    pub(crate) findings: Vec<Finding<'static>>,
    #[serde(skip)]
    pub(crate) audited: usize,
}

#[derive(Serialize)]
pub(crate) struct AuditSummary {
    audited: usize,
    pub hazards: usize,
    /// How many objects rely on rollguard. One object may have several such findings.
    relying: usize,
}

impl Checked {
    pub fn new(subject: Subject, existed: bool, verdict: ObjectResult) -> Self {
        Self { subject, operation: if existed { Operation::Update } else { Operation::Create }, verdict }
    }
}

impl ObjectResult {
    pub fn of(outcomes: impl Iterator<Item = Level>) -> Self {
        match outcomes.min() {
            Some(Level::Denied) => Self::Denied,
            Some(Level::Repaired) => Self::Repaired,
            _ => Self::Admitted,
        }
    }
}

impl CheckReport<'_> {
    pub fn summary(&self) -> CheckSummary {
        let with = |result| self.objects.iter().filter(|object| object.verdict == result).count();
        let created = self.objects.iter().filter(|object| object.operation == Operation::Create).count();
        CheckSummary {
            checked: self.objects.len(),
            created,
            updated: self.objects.len() - created,
            repaired: with(ObjectResult::Repaired),
            held: with(ObjectResult::Held),
            denied: with(ObjectResult::Denied),
            warnings: self.findings.iter().filter(|finding| finding.outcome.severity() == "warning").count(),
            other_objects: self.other_objects,
        }
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_report(out, self.summary(), self)
    }

    pub fn write_sarif(&self, out: &mut dyn Write) -> io::Result<()> {
        sarif::write(out, &self.findings)
    }
}

impl AuditReport {
    pub fn summary(&self) -> AuditSummary {
        let with = |level| self.findings.iter().filter(move |finding| finding.outcome == level);
        let relying: std::collections::HashSet<_> = with(Level::Relies).map(|finding| &finding.subject).collect();
        AuditSummary { audited: self.audited, hazards: with(Level::Hazard).count(), relying: relying.len() }
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_report(out, self.summary(), self)
    }

    pub fn write_sarif(&self, out: &mut dyn Write) -> io::Result<()> {
        sarif::write(out, &self.findings)
    }
}

fn write_report(out: &mut dyn Write, summary: impl Serialize, report: impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Envelope<S, R> {
        version: u32,
        summary: S,
        #[serde(flatten)]
        report: R,
    }
    write_json(out, &Envelope { version: FORMAT_VERSION, summary, report })
}

fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", printable_json(&serde_json::to_string_pretty(value)?))
}
