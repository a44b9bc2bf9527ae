//! A step, and the writes of the journal that steps are made of.

use serde_json::json;

use super::call::{Call, Verb};
use super::observed::Observed;
use crate::api::journal::{JOURNALS, Journal, Phase, RemedyJournal};
use crate::text::{printable, shortened};

pub(crate) struct Step {
    pub calls: Vec<Call>,
    /// What follows once all the calls have passed.
    pub then: Then,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Then {
    /// The next step can be taken at once.
    Continue,
    /// Something else must happen first.
    Wait,
    /// The journal is gone.
    End(Ending),
    /// The workload needs no remedy.
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Completed,
    /// The request was taken back before anything was deleted.
    Withdrawn,
    /// Someone else has deleted the workload.
    Deleted,
}

impl Step {
    pub(super) fn of(calls: impl IntoIterator<Item = Call>) -> Self {
        Self { calls: calls.into_iter().collect(), then: Then::Continue }
    }

    pub(super) fn waiting() -> Self {
        Self { calls: Vec::new(), then: Then::Wait }
    }
}

/// A stored journal, with what has been observed since it was read.
#[derive(Clone, Copy)]
pub(super) struct Steps<'s> {
    pub stored: &'s RemedyJournal,
    pub observed: &'s Observed,
}

impl<'s> Steps<'s> {
    pub fn journal(self) -> &'s Journal {
        &self.stored.spec
    }

    /// The journal in another `phase`, with nothing to wait for.
    pub fn entering(self, phase: Phase) -> Journal {
        Journal { phase, blocked: false, message: String::new(), ..self.journal().clone() }
    }

    /// This fails if another driver has written the journal since, which keeps the rest of the step from being sent.
    pub fn save(self, journal: Journal) -> Call {
        save(self.stored, journal)
    }

    pub fn wait(self, message: &str) -> Step {
        Step { calls: Vec::from_iter(note(self.stored, false, message)), then: Then::Wait }
    }

    pub fn block(self, message: &str) -> Step {
        Step { calls: Vec::from_iter(blocked(self.stored, message)), then: Then::Wait }
    }

    /// Deletes the journal, and then makes the call `last`.
    pub fn end(self, ending: Ending, last: Option<Call>) -> Step {
        let meta = &self.stored.metadata;
        let options = json!({"preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version}});
        let name = meta.name.as_deref().unwrap_or_default();
        let delete = Call::new(Verb::Delete, &JOURNALS, name, options, "delete its journal".into());
        Step { calls: [delete].into_iter().chain(last).collect(), then: Then::End(ending) }
    }
}

/// The write that makes a journal say why it cannot go on, unless it says so already.
pub(crate) fn blocked(stored: &RemedyJournal, message: &str) -> Option<Call> {
    note(stored, true, message)
}

fn note(stored: &RemedyJournal, blocked: bool, message: &str) -> Option<Call> {
    let message = printable(&shortened(message, 800)).into_owned();
    let is_news = (stored.spec.blocked, &stored.spec.message) != (blocked, &message);
    is_news.then(|| save(stored, Journal { blocked, message, ..stored.spec.clone() }))
}

fn save(stored: &RemedyJournal, spec: Journal) -> Call {
    let journal = RemedyJournal { metadata: stored.metadata.clone(), spec };
    let name = stored.metadata.name.as_deref().unwrap_or_default();
    Call::new(Verb::Replace, &JOURNALS, name, json!(journal), "write its journal".into())
}
