//! The Events that say what each rule did to an object, or would have done. GitOps users see no warnings, and
//! `rollguard audit --activity` sums these up.
//!
//! Every replica has a [`Recorder`]. A review only adds to its `Outbox`, which merges repeats, bounds what it keeps and
//! says when each Event may go. [`Recorder::run`] sends them afterwards.

mod outbox;
mod sender;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use prometheus::{IntCounterVec, Registry};
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval};
use tracing::warn;

use self::outbox::{Outbox, Report, Topic};
use crate::engine::{Request, Verdict};
use crate::metrics::counters;

/// At most one Event goes in each tick, which is the limit for all namespaces together.
const TICK: Duration = Duration::from_millis(100);
const WRITES_AT_ONCE: usize = 8;
const LONGEST_FLUSH: Duration = Duration::from_secs(2);

pub(crate) struct Recorder {
    client: Client,
    outbox: Mutex<Outbox>,
    added: Notify,
    findings: IntCounterVec,
}

impl Recorder {
    pub fn new(client: Client, registry: &Registry) -> prometheus::Result<Self> {
        let help = "Findings, by whether they were written to an Event or lost.";
        let findings = counters(registry, "rollguard_event_findings_total", help, &["outcome"])?;
        for outcome in ["written", "dropped", "failed"] {
            findings.with_label_values(&[outcome]);
        }
        Ok(Self { client, outbox: Mutex::default(), added: Notify::new(), findings })
    }

    /// Notes what `verdict` did. It never waits for the API server.
    pub fn record(&self, request: &Request<'_>, verdict: &Verdict) {
        for ruling in verdict.activity() {
            let Some(topic) = Topic::of(request, ruling) else { return };
            let message = || {
                let way_out = Some(verdict.way_out(ruling)).filter(|text| !text.is_empty());
                let way_out = way_out.map(|text| format!("; {text}")).unwrap_or_default();
                format!("{}{way_out} [{}]", ruling.message(), ruling.rule.name)
            };
            match self.outbox().add(topic, message, Timestamp::now(), Instant::now()) {
                true => self.added.notify_one(),
                false => self.count("dropped", 1),
            }
        }
    }

    pub async fn run(&self) {
        let mut writes = FuturesUnordered::new();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            if writes.is_empty() && !self.outbox().has_unsent() {
                self.added.notified().await;
            }
            tokio::select! {
                Some(()) = writes.next() => {}
                _ = ticks.tick(), if writes.len() < WRITES_AT_ONCE => {
                    let report = self.outbox().take(Instant::now());
                    writes.extend(report.map(|report| self.send(report)));
                }
            }
        }
    }

    /// Gives [`Self::run`] a moment to send what is waiting, before the process ends.
    pub async fn flush(&self) {
        self.outbox().hurry(Instant::now());
        let (mut ticks, began) = (interval(TICK), Instant::now());
        while self.outbox().has_unsent() && began.elapsed() < LONGEST_FLUSH {
            ticks.tick().await;
        }
    }

    async fn send(&self, report: Report) {
        match sender::write(&self.client, &report).await {
            Ok(written) => {
                self.count("written", report.count);
                self.outbox().sent(&report, written, Instant::now());
            }
            Err(error) => {
                if !self.outbox().failed(&report, Instant::now()) {
                    self.count("failed", report.count);
                    warn!(namespace = report.topic.namespace, rule = report.topic.rule, error, "cannot write an Event");
                }
            }
        }
    }

    fn count(&self, outcome: &str, findings: u32) {
        self.findings.with_label_values(&[outcome]).inc_by(findings.into());
    }

    fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
