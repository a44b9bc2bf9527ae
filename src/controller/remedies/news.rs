//! What a remedy's steps mean to someone who watches: Events and metrics.

use std::sync::Arc;

use prometheus::{IntCounterVec, IntGaugeVec, Registry};

use crate::api::journal::Phase;
use crate::api::remedy::Remedy;
use crate::client::remedy::{Report, Setback};
use crate::metrics::{counters, gauges};
use crate::remedy::{Ending, Then};
use crate::text::{printable, shortened};

pub(super) struct Metrics {
    under_way: IntGaugeVec,
    ended: IntCounterVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let under_way = gauges(registry, "rollguard_remedies", "Remedies that are under way.", &["remedy", "state"])?;
        let ended =
            counters(registry, "rollguard_remedies_ended_total", "Remedies that have ended.", &["remedy", "outcome"])?;
        // `rate()` cannot see the first step of a series that is new.
        for remedy in Remedy::ALL.map(Remedy::name) {
            under_way.with_label_values(&[remedy, "blocked"]);
            ended.with_label_values(&[remedy, "completed"]);
        }
        Ok(Self { under_way, ended })
    }
}

/// An Event that has yet to be written.
pub(super) struct News {
    pub reason: &'static str,
    pub message: String,
    pub is_warning: bool,
}

/// Follows one task. Its remedies count as under way until it is dropped.
pub(super) struct Tracker {
    metrics: Arc<Metrics>,
    remedies: Vec<Remedy>,
    /// Why they are blocked, if they are.
    blocked: Option<String>,
    /// The last cause that an Event has named.
    told: Option<String>,
}

impl Tracker {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { metrics, remedies: Vec::new(), blocked: None, told: None }
    }

    pub fn after_step(&mut self, report: &Report) -> Option<News> {
        let journal = report.journal.as_ref().map(|journal| &journal.spec);
        let listed = journal.map(|it| it.remedies.iter().filter_map(|name| Remedy::named(name)).collect());
        // A journal that another replica has begun has moved on, or says what it waits for.
        let is_first =
            self.remedies.is_empty() && journal.is_some_and(|it| it.phase == Phase::Preparing && it.message.is_empty());
        let blocked = match &report.result {
            Err(Setback::Failed(why)) => Some(why.clone()),
            _ => journal.filter(|it| it.blocked).map(|it| it.message.clone()),
        };
        self.set(listed.unwrap_or_else(|| self.remedies.clone()), blocked);
        match report.result {
            Ok(Then::End(ending)) => Some(match ending {
                Ending::Completed => self.end("completed", "RemedyCompleted", "the workload is as requested"),
                Ending::Withdrawn => self.end("withdrawn", "RemedyWithdrawn", "the request has been taken back"),
                Ending::Deleted => self.end("withdrawn", "RemedyWithdrawn", "someone else has deleted the workload"),
            }),
            _ if is_first && !self.remedies.is_empty() => {
                Some(self.news("RemedyStarted", "the workload will be re-created", false))
            }
            _ => self.new_cause(),
        }
    }

    /// `result` has the name of the pod that was evicted, if any.
    pub fn after_eviction(&mut self, result: &Result<Option<String>, Setback>) -> Option<News> {
        let blocked = if let Err(Setback::Failed(why)) = result { Some(why.clone()) } else { None };
        self.set(vec![Remedy::ReplaceStuckPods], blocked);
        let Ok(Some(pod)) = result else { return self.new_cause() };
        Some(self.end(
            "completed",
            "RemedyCompleted",
            &format!("evicted the pod {pod}, which was broken on an abandoned revision"),
        ))
    }

    fn new_cause(&mut self) -> Option<News> {
        let cause = self.blocked.clone().filter(|cause| self.told.as_ref() != Some(cause))?;
        let news = self.news("RemedyBlocked", &cause, true);
        self.told = Some(cause);
        Some(news)
    }

    fn end(&self, outcome: &str, reason: &'static str, message: &str) -> News {
        self.remedies.iter().for_each(|remedy| self.metrics.ended.with_label_values(&[remedy.name(), outcome]).inc());
        self.news(reason, message, false)
    }

    fn news(&self, reason: &'static str, message: &str, is_warning: bool) -> News {
        let names = Vec::from_iter(self.remedies.iter().map(|remedy| remedy.name())).join(", ");
        let message = if names.is_empty() { message.into() } else { format!("{names}: {message}") };
        News { reason, message: printable(&shortened(&message, 900)).into_owned(), is_warning }
    }

    fn set(&mut self, remedies: Vec<Remedy>, blocked: Option<String>) {
        self.count(-1);
        (self.remedies, self.blocked) = (remedies, blocked);
        self.count(1);
    }

    fn count(&self, change: i64) {
        let state = if self.blocked.is_some() { "blocked" } else { "progressing" };
        self.remedies
            .iter()
            .for_each(|remedy| self.metrics.under_way.with_label_values(&[remedy.name(), state]).add(change));
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.count(-1);
    }
}
