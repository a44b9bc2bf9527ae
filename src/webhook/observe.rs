//! The webhook's metrics and log lines. Neither ever holds an object's body.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounterVec, Registry};
use tracing::{debug, error, info, warn};

use crate::engine::{Request, Verdict};
use crate::metrics::{counters, registered};
use crate::rules::Phase;

const SECONDS: [f64; 12] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];
const MOST_LOGGED: usize = 10;
const OTHER_KIND: &str = "other";
/// A cluster that makes a namespace for each test run must not make series without end. Later ones share one label.
const MOST_NAMESPACES: usize = 1000;
const OTHER_NAMESPACES: &str = "(other)";

pub(super) struct Observer {
    reviews: IntCounterVec,
    findings: IntCounterVec,
    activity: IntCounterVec,
    /// The namespaces that have series in `activity`.
    namespaces: Mutex<HashSet<String>>,
    mutating: Histogram,
    validating: Histogram,
}

fn name(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutate => "mutate",
        Phase::Validate => "validate",
    }
}

impl Observer {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let reviews = counters(
            registry,
            "rollguard_reviews_total",
            "Admission reviews answered.",
            &["webhook", "kind", "outcome"],
        )?;
        let findings = counters(
            registry,
            "rollguard_findings_total",
            "Findings, by rule and by what came of them.",
            &["rule", "outcome"],
        )?;
        // Prometheus uses the label `namespace` for the scrape target.
        let activity = counters(
            registry,
            "rollguard_namespace_findings_total",
            "Writes that a rule acted on or would have, by namespace. Dry runs are left out.",
            &["object_namespace", "rule", "outcome"],
        )?;
        let options =
            HistogramOpts::new("rollguard_review_duration_seconds", "From a request's headers to its answer.");
        let durations = registered(registry, HistogramVec::new(options.buckets(SECONDS.into()), &["webhook"])?)?;
        let [mutating, validating] = [Phase::Mutate, Phase::Validate].map(|phase| {
            // The error series starts at 0, because `rate()` cannot see the first error of a series that is new.
            reviews.with_label_values(&[name(phase), OTHER_KIND, "error"]);
            durations.with_label_values(&[name(phase)])
        });
        Ok(Self { reviews, findings, activity, namespaces: Mutex::default(), mutating, validating })
    }

    pub fn took(&self, phase: Phase, time: Duration) {
        (if phase == Phase::Mutate { &self.mutating } else { &self.validating }).observe(time.as_secs_f64());
    }

    pub fn ignored(&self, phase: Phase) {
        self.reviews.with_label_values(&[name(phase), OTHER_KIND, "allowed"]).inc();
    }

    pub fn failed(&self, phase: Phase, problem: &str) {
        self.reviews.with_label_values(&[name(phase), OTHER_KIND, "error"]).inc();
        warn!(webhook = name(phase), problem, "unreadable review");
    }

    pub fn decided(&self, phase: Phase, request: &Request<'_>, dry_run: bool, verdict: &Verdict) {
        self.answered(name(phase), request, dry_run, verdict);
        for ruling in verdict.activity().into_iter().filter(|_| !dry_run) {
            let namespace = self.label_of(&request.namespace);
            self.activity.with_label_values(&[namespace, ruling.rule.name, ruling.outcome.as_str()]).inc();
        }
    }

    fn label_of<'n>(&self, namespace: &'n str) -> &'n str {
        let mut known = self.namespaces.lock().unwrap_or_else(PoisonError::into_inner);
        let has_series = known.contains(namespace) || (known.len() < MOST_NAMESPACES && known.insert(namespace.into()));
        if has_series { namespace } else { OTHER_NAMESPACES }
    }

    /// Status writes are counted apart, so that they do not pass for repairs.
    pub fn held_back(&self, request: &Request<'_>, dry_run: bool, verdict: &Verdict) {
        self.answered("status", request, dry_run, verdict);
    }

    fn answered(&self, webhook: &str, request: &Request<'_>, dry_run: bool, verdict: &Verdict) {
        let kind = verdict.kind.name();
        let outcome = match &verdict.failure {
            Some(_) => "error",
            None if !verdict.is_allowed() => "denied",
            None if verdict.patch.is_empty() => "allowed",
            None => "patched",
        };
        self.reviews.with_label_values(&[webhook, kind, outcome]).inc();
        for ruling in &verdict.rulings {
            self.findings.with_label_values(&[ruling.rule.name, ruling.outcome.as_str()]).inc();
        }

        let (namespace, name, user) =
            (request.namespace.as_str(), verdict.name.as_str(), request.sender.username.as_str());
        debug!(webhook, kind, namespace, name, user, dry_run, outcome, "review");
        if let Some(error) = &verdict.failure {
            error!(kind, namespace, name, error = error.to_string(), "gave up a repair");
        }
        for ruling in verdict.rulings.iter().filter(|ruling| !ruling.is_silent()).take(MOST_LOGGED) {
            let (rule, outcome) = (ruling.rule.name, ruling.outcome.as_str());
            info!(kind, namespace, name, user, dry_run, rule, outcome, detail = ruling.message(), "finding");
        }
    }
}
