//! Has one object after another judged, and applies the admitted ones to the snapshot.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::endpoints::Endpoints;
use super::judge::{Judge, skip_of};
use super::rollout::Rollouts;
use super::waits::Waits;
use super::{FixedClaims, mismatches, summary};
use crate::api::order::OrderKey;
use crate::api::{names, own_template};
use crate::json::{self, Json, field_path};
use crate::manifests::{InputError, Manifest, parallel, trust_pins};
use crate::policy::Policy;
use crate::remedy::{Stored, as_requested};
use crate::report::{CheckReport, Checked, Finding, Level, ObjectResult, Subject};
use crate::rules::reports::UNKNOWN_ALLOCATION;
use crate::snapshot::{Cluster, Content, Kind, Moment, WorkloadSummary};
use crate::workload::pointers::POD_TEMPLATE;
use crate::workload::{End, Progress};

pub(super) struct Admission<'a, 'm> {
    cluster: Cluster,
    policy: &'m Policy,
    now: Timestamp,
    report: CheckReport<'a>,
    /// The findings, each with the manifest in which `finish` will look up its line.
    findings: Vec<(Finding<'a>, &'m Manifest<'a>)>,
    rollouts: Rollouts,
    endpoints: Endpoints<'a, 'm>,
    waits: Waits<'a, 'm>,
    deleting_hook: Option<&'m Manifest<'a>>,
    fixed_claims: &'m FixedClaims,
}

impl<'a, 'm> Admission<'a, 'm> {
    pub fn new(
        cluster: Cluster,
        policy: &'m Policy,
        now: Timestamp,
        deleting_hook: Option<&'m Manifest<'a>>,
        fixed_claims: &'m FixedClaims,
    ) -> Self {
        let (report, findings, rollouts, endpoints, waits) = Default::default();
        Self { cluster, policy, now, report, findings, rollouts, endpoints, waits, deleting_hook, fixed_claims }
    }

    /// Takes in an object that admission never sees, since rules may consult it.
    pub fn pass(&mut self, manifest: &Manifest<'_>) -> Result<(), InputError> {
        self.report.other_objects += 1;
        if let Some(object) = summary(manifest, manifest.json())?.filter(|object| object.kind != Kind::Pod) {
            self.cluster.apply(object, None);
        }
        Ok(())
    }

    pub fn send(&mut self, manifest: &'m Manifest<'a>, old: Option<&str>, subject: Subject) -> Result<(), InputError> {
        let old = old.map(|old| self.with_pins_trusted(manifest, old, &subject));
        let old = old.as_deref();
        let judge = Judge {
            cluster: &self.cluster,
            policy: self.policy,
            now: self.now,
            deleting_hook: self.deleting_hook,
            fixed_claim: self.fixed_claims.get(&subject),
        };
        let (findings, stored) = judge.judge(manifest, &subject, old)?;
        let stored = after_remedy(&subject, stored);
        let mut result = ObjectResult::of(findings.iter().map(|finding| finding.outcome));
        let is_allowed = result != ObjectResult::Denied;
        // Where a rule only warns of a selector, the API server refuses it.
        let is_unrepaired = |finding: &Finding<'_>| {
            matches!(finding.outcome, Level::WouldDeny | Level::WouldRepair)
                && finding.pointer.as_deref() == Some("/spec/selector")
        };
        let is_stored = is_allowed && !findings.iter().any(is_unrepaired);
        self.findings.extend(findings.into_iter().map(|finding| (finding, manifest)));

        let Some(mut object) = summary(manifest, &stored)?.filter(|object| object.kind != Kind::Pod) else {
            self.report.objects.push(Checked::new(subject, old.is_some(), result));
            return Ok(());
        };
        if let Some(Content::Workload(summary)) = &mut object.content {
            if is_allowed && summary.hold.is_some() {
                result = ObjectResult::Held;
            }
            self.carry_status(summary, manifest, &stored, old);
            self.rollouts.note(&self.cluster, &subject.namespace, summary, result, || differ_in_template(&stored, old));
            self.waits.note(&self.cluster, manifest, summary);
        }
        if let Some(Content::Order(order)) = &mut object.content
            && let Some(before) = self.cluster.order(&OrderKey::new(&subject.namespace, &subject.name))
        {
            // An update keeps an order's uid and status, so the order still remembers the Jobs that are gone.
            (order.uid, order.status) = (before.uid.clone(), before.status.clone());
        }
        self.endpoints.note(&self.cluster, manifest, &subject, old, is_stored);
        if is_stored {
            self.cluster.apply(object, None);
        }
        self.report.objects.push(Checked::new(subject, old.is_some(), result));
        Ok(())
    }

    pub fn finish(mut self, old: &[Manifest<'a>], new: &[Manifest<'a>]) -> CheckReport<'a> {
        self.findings.extend(self.endpoints.lost(&self.cluster));
        self.findings.extend(self.waits.deadlocks());
        self.findings
            .retain(|(finding, manifest)| !finding.is_waived(self.policy, &self.cluster, skip_of(manifest).as_deref()));
        // Finding a line parses its object again, which is the slowest part of a finding.
        let locations = parallel::map(&self.findings, |(finding, manifest)| finding.locate_in(manifest));
        let located = self.findings.into_iter().zip(locations);
        self.report.findings = located.map(|((finding, _), location)| Finding { location, ..finding }).collect();
        self.report.findings.extend(mismatches::find(&self.cluster, self.policy, old, new));
        self.report.rollouts = self.rollouts.finish();
        self.report
    }

    /// The old Service or claim after [`trust_pins`], with a warning for each value that had to be guessed.
    fn with_pins_trusted<'o>(&mut self, manifest: &'m Manifest<'a>, old: &'o str, subject: &Subject) -> Cow<'o, str> {
        let pins = ["\"clusterIP", "\"ipFamilies\"", "\"healthCheckNodePort\""];
        let has_pins = subject.kind == Kind::Service && pins.iter().any(|field| manifest.json().contains(field));
        if !has_pins && subject.kind != Kind::Claim {
            return old.into();
        }
        let [mut live, new] =
            [old, manifest.json()].map(|json| serde_json::from_str::<Value>(json).unwrap_or_default());
        let guesses = trust_pins(&mut live, &new);
        let is_exempt = self.policy.exempts_namespace(&subject.namespace);
        for pointer in guesses.into_iter().filter(|_| !is_exempt) {
            let requested = new.pointer(pointer).unwrap_or_default();
            let message = format!(
                "{} is denied unless {requested} is the live value, which the old manifest left to the API server",
                field_path(pointer)
            );
            let finding =
                Finding::new(&UNKNOWN_ALLOCATION, Level::Warned, subject, &message, "check with --live to be sure");
            self.findings.push((finding.at(pointer), manifest));
        }
        live.to_string().into()
    }

    /// Gives `new` the progress that it would have just after the write. A write keeps the old status, which is out of
    /// date if the template or the replica count changed. A Job that Helm or Argo CD waits for counts as succeeded.
    fn carry_status(&self, new: &mut WorkloadSummary, manifest: &Manifest<'_>, stored: &str, old: Option<&str>) {
        let before = self.cluster.namespace(&manifest.namespace).and_then(|namespace| namespace.workload(&new.key));
        let before = before.map(|tracked| &tracked.summary);
        if new.key.kind.runs_once() {
            let same = before.filter(|before| before.images == new.images);
            new.created = same.map_or(Some(Moment::of(self.now)), |same| same.created);
            let runs = manifest.runs_first() && same.is_none_or(|same| same.progress.succeeded().is_none());
            (new.progress.end, new.progress.failure) = match same {
                _ if runs => (Some(Box::new(End::Succeeded(self.now))), None),
                Some(same) => (same.progress.end.clone(), same.progress.failure.clone()),
                None => (None, None),
            };
            return;
        }
        if !new.key.kind.has_replicas() {
            new.progress.desired = before.map_or(0, |before| before.progress.desired);
        }
        let template = |json| Json::new(json).at(POD_TEMPLATE);
        let unchanged = |before: &WorkloadSummary| {
            before.progress.desired == new.progress.desired && old.and_then(template) == template(stored)
        };
        new.progress.observed = before.is_some_and(|before| before.progress.observed && unchanged(before));
        let none = Progress::default();
        let (was, is) = (before.map_or(&none, |before| &before.progress), &mut new.progress);
        (is.total, is.updated, is.ready, is.available) = (was.total, was.updated, was.ready, was.available);
        is.unfinished.clone_from(&was.unfinished);
    }
}

/// The object as its remedy will leave it, if it needs one. That is what the later objects of the release will meet.
fn after_remedy<'s>(subject: &Subject, stored: Cow<'s, str>) -> Cow<'s, str> {
    let kind = subject.kind.workload().filter(|_| stored.contains(names::REMEDY));
    let workload = kind.and_then(|kind| Stored::read(kind, &stored).ok());
    workload.map_or(stored, |workload| as_requested(&workload).to_string().into())
}

/// Whether `trigger: Template` sees a change between the two workloads.
fn differ_in_template(stored: &str, old: Option<&str>) -> bool {
    let checksum = |object: &str| Some(own_template::checksum(&json::read(object).ok()?, Json::new(object)));
    checksum(stored) != old.and_then(checksum)
}
