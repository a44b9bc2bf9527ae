//! The upkeep of `rollguard.dev/repaired`, which lists the repairs that an object's manifest still needs.

use super::request::Request;
use super::verdict::{Outcome, Ruling, Verdict};
use crate::api::names;
use crate::json::Edit;
use crate::kubernetes::meta::annotation;
use crate::rules::Action;

/// The edit that keeps `rollguard.dev/repaired` true. A write that needed recurring repairs gets them listed, and a
/// newly applied manifest that needed none has the list removed. Any other write, such as a scale or an annotation,
/// says nothing about the manifest and leaves the list alone.
pub(super) fn repair_record(request: &Request<'_>, verdict: &Verdict) -> Option<Edit> {
    let recurs = |ruling: &&Ruling| {
        ruling.outcome == Outcome::Repaired && matches!(ruling.finding.action, Action::Repair { recurring: true, .. })
    };
    let mut rules: Vec<_> = verdict.rulings.iter().filter(recurs).map(|ruling| ruling.rule.name).collect();
    rules.sort_unstable();
    rules.dedup();
    if !rules.is_empty() {
        return Some(Edit::set(annotation(names::REPAIRED), rules.join(",")));
    }
    let (new, old) = (request.metadata(), request.old_metadata()?);
    let listed = new.annotations.get(names::REPAIRED)?;
    (old.annotations.get(names::REPAIRED) == Some(listed) && new.reapplied_since(old))
        .then(|| Edit::remove(annotation(names::REPAIRED)))
}
