//! Sends one object after another through both phases of admission, and applies the admitted ones to the snapshot.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::endpoints::Endpoints;
use super::rollout::Rollouts;
use super::{refusals, summary};
use crate::api::names;
use crate::api::order::OrderKey;
use crate::engine::{self, Request, Ruling, Verdict};
use crate::json::{self, Json, Lazy, field_path, pointer_to_key, segments};
use crate::kubernetes::meta::annotation;
use crate::manifests::{InputError, Manifest, name_stand_ins, parallel, trust_pins};
use crate::policy::Policy;
use crate::report::{CheckReport, Checked, Finding, Level, ObjectResult, Subject};
use crate::rules::reports::UNKNOWN_ALLOCATION;
use crate::rules::{Pass, Phase, World};
use crate::snapshot::{Cluster, Content, Kind, Moment, WorkloadSummary};
use crate::text::{printable, shortened};
use crate::workload::pointers::POD_TEMPLATE;
use crate::workload::{End, Progress};

/// The longest live or requested value that a finding shows. For a longer one, the message says what differs.
const LONGEST_VALUE: usize = 100;

/// The chart always gives the webhook an image to copy probes from. Which one changes no verdict.
const PROBE_IMAGE: &str = "rollguard";

pub(super) struct Admission<'a, 'm> {
    cluster: Cluster,
    policy: &'m Policy,
    now: Timestamp,
    report: CheckReport<'a>,
    /// The findings, each with the manifest in which `finish` will look up its line.
    findings: Vec<(Finding<'a>, &'m Manifest<'a>)>,
    rollouts: Rollouts,
    endpoints: Endpoints<'a, 'm>,
    /// A hook that runs before the upgrade and may delete objects.
    pub deleting_hook: Option<&'m Manifest<'a>>,
}

impl<'a, 'm> Admission<'a, 'm> {
    pub fn new(cluster: Cluster, policy: &'m Policy, now: Timestamp) -> Self {
        let (report, findings, rollouts, endpoints) = Default::default();
        Self { cluster, policy, now, report, findings, rollouts, endpoints, deleting_hook: None }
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
        let (findings, stored) = self.judge(manifest, &subject, old)?;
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
            self.rollouts.note(&self.cluster, &subject.namespace, summary, result);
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

    pub fn finish(mut self) -> CheckReport<'a> {
        self.findings.extend(self.endpoints.lost(&self.cluster));
        self.findings.retain(|(finding, manifest)| !finding.is_waived(self.policy, skip_of(manifest).as_deref()));
        // Finding a line parses its object again, which is the slowest part of a finding.
        let locations = parallel::map(&self.findings, |(finding, manifest)| finding.locate_in(manifest));
        let located = self.findings.into_iter().zip(locations);
        self.report.findings = located.map(|((finding, _), location)| Finding { location, ..finding }).collect();
        self.report.rollouts = self.rollouts.finish();
        self.report
    }

    /// The findings about one object, and the object as it would be stored.
    fn judge(
        &self,
        manifest: &'m Manifest<'a>,
        subject: &Subject,
        old: Option<&str>,
    ) -> Result<(Vec<Finding<'a>>, Cow<'m, str>), InputError> {
        let is_exempt = self.policy.exempts_namespace(&subject.namespace);
        let mut refused: Vec<_> = match old {
            Some(old) if subject.kind.is_only_checked() => {
                let finding = refusals::of_update(subject, [manifest.json(), old], manifest.written());
                finding.into_iter().filter(|it| !it.is_waived(self.policy, skip_of(manifest).as_deref())).collect()
            }
            Some(_) if is_exempt => {
                refusals::unguarded(subject, &read(manifest, subject, manifest.json(), old)?, self.world())
            }
            _ => Vec::new(),
        };
        refused.iter_mut().for_each(|finding| self.add_doubt(finding, old));
        if subject.kind.is_only_checked() || is_exempt {
            return Ok((refused, manifest.json().into()));
        }

        let (verdict, stored) = self.decide(manifest, subject, old)?;
        // A repair that is followed by a denial never happens.
        let told = |ruling: &&Ruling| !ruling.is_silent() && (verdict.is_allowed() || !ruling.outcome.is_patch());
        let findings = verdict.rulings.iter().filter(told).map(|ruling| {
            let mut finding = finding(&verdict, ruling, manifest, old, subject);
            if ruling.rule.runs_in(Pass::Repair, subject.kind) {
                self.add_doubt(&mut finding, old);
            }
            finding
        });
        Ok((findings.collect(), stored))
    }

    /// Adds to the denial of an immutable field that the object may be gone by then, so that the update is a create.
    fn add_doubt(&self, finding: &mut Finding<'_>, old: Option<&str>) {
        let Some(old) = old.filter(|_| finding.outcome == Level::Denied).map(Json::new) else { return };
        if old.at("/spec/ttlSecondsAfterFinished").is_some() && old.at("/metadata/uid").is_none() {
            finding.outcome = Level::Warned;
            finding.message += ", unless ttlSecondsAfterFinished has removed the old Job by then";
        } else if let Some(hook) = self.deleting_hook {
            let hook = printable(&shortened(&hook.to_string(), 300)).into_owned();
            finding.message += &format!("; but the pre-upgrade hook {hook} may delete it first, and then this passes");
        }
    }

    fn world(&self) -> World<'_> {
        World { probe_image: Some(PROBE_IMAGE), ..World::of(&self.cluster, self.now) }
    }

    /// The rulings of both phases, and the object as it would be stored.
    fn decide(
        &self,
        manifest: &'m Manifest<'_>,
        subject: &Subject,
        old: Option<&str>,
    ) -> Result<(Verdict, Cow<'m, str>), InputError> {
        let decide = |phase, request: &Request<'_>| engine::decide(phase, request, self.policy, self.world());
        let read = |new| read(manifest, subject, new, old);

        let sent = Request { manifest: manifest.written().map(Json::new), ..read(manifest.json())? };
        let mut verdict = decide(Phase::Mutate, &sent);
        let stored = patched(manifest, &verdict)?;
        if verdict.is_allowed() {
            let request = if verdict.patch.is_empty() { sent } else { read(&stored)? };
            let mut later = decide(Phase::Validate, &request).rulings;
            // The API server too drops a warning that both phases give.
            later.retain(|ruling| verdict.rulings.iter().all(|earlier| earlier.finding != ruling.finding));
            verdict.rulings.extend(later);
        }
        Ok((verdict, stored))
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

fn read<'r>(
    manifest: &Manifest<'_>,
    subject: &'r Subject,
    new: &'r str,
    old: Option<&'r str>,
) -> Result<Request<'r>, InputError> {
    Request::read(subject.kind, &subject.namespace, new, old).map_err(|error| manifest.unreadable(&error))
}

fn skip_of(manifest: &Manifest<'_>) -> Option<String> {
    serde_json::from_str(Json::new(manifest.json()).at(&annotation(names::SKIP))?).ok()
}

/// The object after the mutating phase. The API server applies its defaults again.
fn patched<'m>(manifest: &'m Manifest<'_>, verdict: &Verdict) -> Result<Cow<'m, str>, InputError> {
    let failed = |error: &dyn std::error::Error| manifest.invalid("", format!("cannot be repaired: {error}"));
    if let Some(error) = &verdict.failure {
        return Err(failed(error));
    }
    if verdict.patch.is_empty() {
        return Ok(manifest.json().into());
    }
    let mut object: Value = serde_json::from_str(manifest.json()).map_err(|error| failed(&error))?;
    json_patch::patch_unsafe(&mut object, &verdict.patch).map_err(|error| failed(&error))?;
    (verdict.kind.resource().apply_defaults)(&mut object).map_err(|error| failed(&error))?;
    Ok(object.to_string().into())
}

fn finding<'a>(
    verdict: &Verdict,
    ruling: &Ruling,
    manifest: &Manifest<'a>,
    old: Option<&str>,
    subject: &Subject,
) -> Finding<'a> {
    let pointer = &ruling.finding.pointer;
    let [message, way_out] = [ruling.message(), verdict.way_out(ruling)].map(|text| name_stand_ins(&text));
    let mut finding = Finding::new(ruling.rule, Level::of(ruling), subject, &message, &way_out).at(pointer);
    let requested = Json::new(manifest.json()).at(pointer);
    let live = old.and_then(|old| counterpart(old, manifest.json(), pointer));
    // An environment may hold secrets.
    let is_shown = old.is_some() && live != requested && !pointer.contains("/env");
    if is_shown && [live, requested].iter().flatten().all(|json| json.len() <= LONGEST_VALUE) {
        let shown = |json: &str| {
            let text = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.into());
            printable(&name_stand_ins(&text)).into_owned()
        };
        (finding.live, finding.requested) = (live.map(shown), requested.map(shown));
    }
    finding
}

/// The part of `old` that `pointer` names in `new`. Items of a list are paired by name, not place.
fn counterpart<'o>(mut old: &'o str, mut new: &str, pointer: &str) -> Option<&'o str> {
    let name = |item| Json::new(item).at("/name").or(Json::new(item).at("/metadata/name"));
    for segment in segments(pointer) {
        let step = pointer_to_key("", &segment);
        new = Json::new(new).at(&step).unwrap_or("null");
        let items: Option<Vec<Lazy<'_, ()>>> = old.starts_with('[').then(|| json::read(old).ok()).flatten();
        let namesake =
            items.iter().flatten().map(Lazy::text).find(|item| name(item) == name(new) && name(new).is_some());
        old = namesake.or_else(|| Json::new(old).at(&step))?;
    }
    Some(old)
}
