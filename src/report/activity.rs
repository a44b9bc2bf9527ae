//! What the rules did, summed up from their Events by rule and object.

use std::collections::BTreeMap;
use std::io::{self, Write};

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::text::counted;
use super::{Finding, Subject, sarif, write_report};
use crate::api::names;
use crate::engine::Outcome;
use crate::rules::Rule;
use crate::snapshot::Kind;
use crate::text::{printable, shortened, table};

/// The outcomes, gravest first, with their names in JSON and their words in the text.
const OUTCOMES: [(Outcome, &str, &str); 7] = [
    (Outcome::WouldDeny, "would_deny", "would have denied"),
    (Outcome::Denied, "denied", "denied"),
    (Outcome::WouldHold, "would_hold", "would have held"),
    (Outcome::Held, "held", "held"),
    (Outcome::WouldRepair, "would_repair", "would have repaired"),
    (Outcome::Repaired, "repaired", "repaired"),
    (Outcome::Warned, "warned", "warned of"),
];

const RETENTION: &str = "A cluster keeps an Event for an hour, unless its API server has another --event-ttl.";
const UNWRITTEN: &str = "If you expected some, search rollguard's log for \"cannot write an Event\".";

#[derive(Default)]
pub(crate) struct ActivityReport {
    /// The key starts with the outcome's place in [`OUTCOMES`], and the rule.
    rows: BTreeMap<(usize, String, Subject), Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    rule: String,
    outcome: &'static str,
    #[serde(flatten)]
    subject: Subject,
    count: u64,
    first_time: Timestamp,
    last_time: Timestamp,
    /// That of the latest Event.
    message: String,
}

impl ActivityReport {
    /// Adds an Event, unless it is not one that a rule has written.
    pub fn add(&mut self, event: &Event) -> Option<()> {
        let place = OUTCOMES.iter().position(|(outcome, ..)| event.reason.as_deref() == Some(outcome.reason()))?;
        let (rule, object) = (event.metadata.labels.as_ref()?.get(names::RULE)?, &event.involved_object);
        let kind = Kind::identify(object.api_version.as_deref()?, object.kind.as_deref()?)?;
        let subject = Subject::new(kind, object.namespace.as_deref().unwrap_or_default(), object.name.as_deref()?);
        let (first_time, last_time) = (event.first_timestamp.as_ref()?.0, event.last_timestamp.as_ref()?.0);
        let row = self.rows.entry((place, rule.clone(), subject.clone())).or_insert_with(|| Row {
            rule: rule.clone(),
            outcome: OUTCOMES[place].1,
            subject,
            count: 0,
            first_time,
            last_time,
            message: String::new(),
        });
        row.count += u64::from(event.count.unwrap_or(1).unsigned_abs());
        row.first_time = row.first_time.min(first_time);
        if last_time >= row.last_time {
            let message = event.message.as_deref().unwrap_or_default();
            let message = message.strip_suffix(&format!(" [{rule}]")).unwrap_or(message);
            (row.last_time, row.message) = (last_time, printable(&shortened(message, 1500)).into_owned());
        }
        Some(())
    }

    fn writes(&self, place: usize) -> u64 {
        self.rows.iter().filter(|(key, _)| key.0 == place).map(|(_, row)| row.count).sum()
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows: Vec<_> = self.rows.iter().map(|((place, ..), row)| (*place, row)).collect();
        for group in rows.chunk_by(|a, b| (a.0, &a.1.rule) == (b.0, &b.1.rule)) {
            let (place, latest) = group.iter().max_by_key(|(_, row)| row.last_time).unwrap_or(&group[0]);
            let writes = counted(group.iter().map(|(_, row)| row.count as usize).sum(), "write");
            let objects = counted(group.len(), "object");
            writeln!(out, "{} {} {writes} to {objects}:", printable(&latest.rule), OUTCOMES[*place].2)?;
            let cells = group.iter().map(|(_, Row { subject, count, last_time, .. })| {
                [subject.namespace.clone(), subject.to_string(), count.to_string(), last_time.to_string()]
            });
            let heading = ["NAMESPACE", "OBJECT", "WRITES", "LAST"].map(String::from);
            write!(out, "{}", table(&Vec::from_iter([heading].into_iter().chain(cells))))?;
            writeln!(out, "  latest: {}: {}\n", latest.subject, latest.message)?;
        }
        let Some(since) = self.rows.values().map(|row| row.first_time).min() else {
            return writeln!(out, "No rule has left an Event. {RETENTION}\n{UNWRITTEN}");
        };
        let totals = OUTCOMES.iter().enumerate().map(|(place, (.., words))| (words, self.writes(place)));
        let totals: Vec<_> = totals
            .filter(|(_, writes)| *writes > 0)
            .map(|(words, writes)| format!("{words} {}", counted(writes as usize, "write")))
            .collect();
        writeln!(out, "Since {since}, rules {}.\n{RETENTION}", totals.join(", "))
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let totals = OUTCOMES.iter().enumerate().map(|(place, (_, name, _))| (name, self.writes(place)));
        write_report(
            out,
            BTreeMap::from_iter(totals),
            BTreeMap::from([("activity", Vec::from_iter(self.rows.values()))]),
        )
    }

    pub fn write_sarif(&self, out: &mut dyn Write) -> io::Result<()> {
        let findings = self.rows.iter().map(|((place, ..), row)| {
            let writes = format!("{} since {}", counted(row.count as usize, "write"), row.first_time);
            let finding = Finding::by_name(&row.rule, OUTCOMES[*place].0.into(), &row.subject, &row.message, &writes);
            Finding { rule: Rule::named(&row.rule), ..finding }
        });
        sarif::write(out, &Vec::from_iter(findings))
    }
}
