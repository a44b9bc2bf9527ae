//! The text reports. They are always written with colour, and the output stream strips it where it is not wanted.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};

use super::finding::{Finding, Level};
use super::{AuditReport, CheckReport, ObjectResult, Rollout};
use crate::text::{printable, shortened};

impl CheckReport<'_> {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let is_listed = |finding: &&Finding<'_>| {
            finding.outcome != Level::Held || !finding.rule.is_some_and(|rule| rule.is_shown_in_rollout)
        };
        for finding in self.findings.iter().filter(is_listed) {
            write_finding(out, finding)?;
        }
        for rollout in &self.rollouts {
            write_rollout(out, rollout)?;
        }
        let summary = self.summary();
        let others = match summary.other_objects {
            0 => String::new(),
            others => format!("; {others} skipped"),
        };
        writeln!(
            out,
            "Checked {} ({} updated, {} new{others}): {} denied, {} repaired, {} held, {}.",
            counted(summary.checked, "object"),
            summary.updated,
            summary.created,
            summary.denied,
            summary.repaired,
            summary.held,
            counted(summary.warnings, "warning"),
        )
    }
}

impl AuditReport {
    pub fn write_text(&self, out: &mut dyn Write, only_relying: bool) -> io::Result<()> {
        for finding in &self.findings {
            write_finding(out, finding)?;
        }
        let summary = self.summary();
        let hazards = if only_relying { String::new() } else { format!("{}, ", counted(summary.hazards, "hazard")) };
        writeln!(
            out,
            "Audited {}: {hazards}{} relying on rollguard.",
            counted(summary.audited, "object"),
            summary.relying
        )
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn write_finding(out: &mut dyn Write, finding: &Finding<'_>) -> io::Result<()> {
    use annotate_snippets::Level as Style;
    let style = match finding.outcome.severity() {
        "error" => Style::ERROR,
        "warning" => Style::WARNING,
        _ => Style::NOTE,
    };
    let Finding { subject, message, .. } = finding;
    let title = match (&finding.location, subject.namespace.as_str()) {
        (Some(_), _) | (_, "") => format!("{subject}: {message}"),
        (None, namespace) => format!("{subject} in {}: {message}", printable(namespace)),
    };
    let mut group =
        Group::with_title(style.with_name(finding.outcome.as_str()).primary_title(title).id(&finding.rule_name));
    if let Some(location) = &finding.location {
        let [before, within, after] = location.excerpt.map(|text| printable(&shortened(text, 200)).into_owned());
        let shown = |value: &Option<String>| value.clone().unwrap_or("(not set)".into());
        let values = (finding.live.is_some() || finding.requested.is_some())
            .then(|| format!("live: {}, requested: {}", shown(&finding.live), shown(&finding.requested)));
        let marked = AnnotationKind::Primary.span(before.len()..before.len() + within.len()).label(values);
        let line = Snippet::source(before + &within + &after).line_start(location.line);
        group = group.element(line.path(printable(location.file)).annotation(marked));
    }
    if !finding.way_out.is_empty() {
        group = group.element(Style::HELP.with_name("way out").message(&finding.way_out));
    }
    writeln!(out, "{}\n", Renderer::styled().render(&[group]))
}

fn write_rollout(out: &mut dyn Write, rollout: &Rollout) -> io::Result<()> {
    let Rollout { order_kind, order, namespace, instance, .. } = rollout;
    let instance = if instance.is_empty() { String::new() } else { format!(", instance {instance}") };
    let direction = if rollout.downgrade { "rolls back in reverse order" } else { "rolls in this order" };
    writeln!(out, "{}", printable(&format!("{order_kind}/{order} in {namespace}{instance}, {direction}:")))?;

    let cell = |text: String| printable(&shortened(&text, 300)).into_owned();
    let rows = rollout.steps.iter().map(|step| {
        let versions = match &step.from {
            Some(from) if *from == step.to => format!("restarts on {from}"),
            Some(from) => format!("{from} -> {}", step.to),
            None => format!("new at {}", step.to),
        };
        (step, cell(format!("{}/{}", step.kind, step.name)), cell(versions))
    });
    let rows: Vec<_> = rows.collect();
    let name_width = rows.iter().map(|(_, name, _)| name.len()).max().unwrap_or(0);
    let versions_width = rows.iter().map(|(.., versions)| versions.len()).max().unwrap_or(0);
    for (step, name, versions) in rows {
        let result = match step.verdict {
            ObjectResult::Admitted | ObjectResult::Repaired => "starts at once",
            ObjectResult::Held => "held until its turn",
            ObjectResult::Denied => "denied",
        };
        writeln!(out, "  stage {}  {name:name_width$}  {versions:versions_width$}  {result}", step.stage)?;
    }
    writeln!(out)
}
