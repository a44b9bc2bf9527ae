//! One thing to tell the user, about one object.

use std::fmt;
use std::ops::Range;

use serde::{Serialize, Serializer};

use crate::api::order::OrderKey;
use crate::engine::{Outcome, Ruling};
use crate::manifests::{Manifest, Source};
use crate::order::Mismatch;
use crate::policy::Policy;
use crate::rules::{ORDER_MISMATCH, Rule};
use crate::snapshot::{Cluster, Kind};
use crate::text::{printable, shortened};
use crate::workload::WorkloadKey;

/// The object that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Subject {
    pub namespace: String,
    pub kind: Kind,
    pub name: String,
}

/// The outcome of a finding. Among the levels that one command uses, the gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Denied,
    Repaired,
    Held,
    Warned,
    WouldRepair,
    WouldDeny,
    Hazard,
    Behind,
    Relies,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Finding<'a> {
    #[serde(rename = "rule")]
    pub rule_name: String,
    /// `None` where the name was read from an object, which a later rollguard release may have written.
    #[serde(skip)]
    pub rule: Option<&'static Rule>,
    pub outcome: Level,
    #[serde(flatten)]
    pub subject: Subject,
    pub message: String,
    pub way_out: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location<'a>>,
}

/// A stretch of one line. Lines and columns count characters from 1.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Location<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    pub end_column: usize,
    /// The text before, in and after the stretch.
    #[serde(skip)]
    pub excerpt: [&'a str; 3],
}

impl Subject {
    pub fn new(kind: impl Into<Kind>, namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: kind.into(), name: name.into() }
    }

    pub fn workload(&self) -> Option<WorkloadKey> {
        Some(WorkloadKey::new(self.kind.workload()?, &self.name))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, printable(&shortened(&self.name, 253)))
    }
}

impl From<Outcome> for Level {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Held => Self::Held,
            Outcome::Repaired => Self::Repaired,
            Outcome::Denied => Self::Denied,
            Outcome::Warned => Self::Warned,
            Outcome::WouldRepair | Outcome::WouldHold => Self::WouldRepair,
            Outcome::WouldDeny => Self::WouldDeny,
        }
    }
}

impl Level {
    pub fn of(ruling: &Ruling) -> Self {
        if ruling.is_refusal() { Self::Denied } else { ruling.outcome.into() }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Repaired => "repaired",
            Self::Held => "held",
            Self::Warned => "warned",
            Self::WouldRepair => "would_repair",
            Self::WouldDeny => "would_deny",
            Self::Hazard => "hazard",
            Self::Behind => "behind",
            Self::Relies => "relies",
        }
    }

    /// The level as SARIF names it: error, warning or note.
    pub fn severity(self) -> &'static str {
        match self {
            Self::Denied | Self::Hazard => "error",
            Self::Repaired | Self::Warned | Self::WouldRepair | Self::WouldDeny => "warning",
            Self::Held | Self::Behind | Self::Relies => "note",
        }
    }
}

impl Serialize for Level {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'a> Finding<'a> {
    pub fn new(rule: &'static Rule, outcome: Level, subject: &Subject, message: &str, way_out: &str) -> Self {
        Self { rule: Some(rule), ..Self::by_name(rule.name, outcome, subject, message, way_out) }
    }

    /// A finding for a rule that is known only by the name that an object stores.
    pub fn by_name(rule: &str, outcome: Level, subject: &Subject, message: &str, way_out: &str) -> Self {
        let [rule_name, message, way_out] =
            [rule, message, way_out].map(|text| printable(&shortened(text, 1000)).into_owned());
        let subject = subject.clone();
        Self {
            rule_name,
            rule: None,
            outcome,
            subject,
            message,
            way_out,
            pointer: None,
            live: None,
            requested: None,
            location: None,
        }
    }

    pub fn of_mismatch(order: &OrderKey, mismatch: &Mismatch) -> Self {
        let subject = Subject::new(order.kind(), &order.namespace, &order.name);
        Self::new(&ORDER_MISMATCH, Level::Warned, &subject, &mismatch.message, &mismatch.way_out).at(&mismatch.pointer)
    }

    pub fn is_waived(&self, policy: &Policy, cluster: &Cluster, skip_annotation: Option<&str>) -> bool {
        self.rule.is_some_and(|rule| policy.waives(rule, cluster, &self.subject.namespace, skip_annotation))
    }

    pub fn at(self, pointer: &str) -> Self {
        Self { pointer: Some(pointer.into()), ..self }
    }

    pub fn locate_in(&self, manifest: &Manifest<'a>) -> Option<Location<'a>> {
        let location = Location::new(manifest.source, manifest.locate(self.pointer.as_deref()?));
        // A Secret's data may be on the same line.
        let is_secret = matches!(self.subject.kind, Kind::Unwatched(kind) if kind.is_secret());
        Some(if is_secret { Location { excerpt: [""; 3], ..location } } else { location })
    }
}

impl<'a> Location<'a> {
    /// Past this many bytes, as in JSON on one line, the rest of the line is not shown.
    const LONGEST_CONTEXT: usize = 120;

    fn new(source: &'a Source, span: Range<usize>) -> Self {
        let (line, line_start) = source.line_at(span.start);
        let part = |range: Range<usize>| source.text.get(range).unwrap_or_default();
        let line_end = source.line_end(line);
        let end = span.end.min(line_end);
        let (before, within, after) = (part(line_start..span.start), part(span.start..end), part(end..line_end));
        let column = 1 + if source.is_ascii { before.len() } else { before.chars().count() };
        let context = |text: &'a str| if before.len().max(after.len()) > Self::LONGEST_CONTEXT { "" } else { text };
        let excerpt = [context(before), within, context(after)];
        Self { file: &source.name, line, column, end_column: column + within.chars().count(), excerpt }
    }
}
