//! Judges one object against the snapshot, and words the findings for a report.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::refusals;
use crate::api::names;
use crate::engine::{self, Request, Ruling, Verdict};
use crate::json::{self, Json, Lazy, pointer_to_key, segments};
use crate::kubernetes::meta::annotation;
use crate::manifests::{InputError, Manifest, name_stand_ins};
use crate::policy::Policy;
use crate::report::{Finding, Level, Subject};
use crate::rules::{ORDER_MISMATCH, Pass, Phase, World};
use crate::snapshot::Cluster;
use crate::text::{printable, shortened};

/// The longest live or requested value that a finding shows. For a longer one, the message says what differs.
const LONGEST_VALUE: usize = 100;

/// The chart always gives the webhook an image to copy probes from. Which one changes no verdict.
const PROBE_IMAGE: &str = "rollguard";

pub(super) struct Judge<'j> {
    pub cluster: &'j Cluster,
    pub policy: &'j Policy,
    pub now: Timestamp,
    /// A hook that runs before the upgrade and may delete objects.
    pub deleting_hook: Option<&'j Manifest<'j>>,
    /// See [`World::fixed_claim`].
    pub fixed_claim: Option<&'j [String; 2]>,
}

impl Judge<'_> {
    /// The findings about one object, and the object as it would be stored.
    pub fn judge<'a, 'm>(
        &self,
        manifest: &'m Manifest<'a>,
        subject: &Subject,
        old: Option<&str>,
    ) -> Result<(Vec<Finding<'a>>, Cow<'m, str>), InputError> {
        let is_exempt = self.policy.exempts_namespace(&subject.namespace);
        let mut refused: Vec<_> = match old {
            Some(old) if subject.kind.is_only_checked() => {
                let finding = refusals::of_update(subject, [manifest.json(), old], manifest.written());
                finding
                    .into_iter()
                    .filter(|it| !it.is_waived(self.policy, self.cluster, skip_of(manifest).as_deref()))
                    .collect()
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
        World { probe_image: Some(PROBE_IMAGE), fixed_claim: self.fixed_claim, ..World::of(self.cluster, self.now) }
    }

    /// The rulings of both phases, and the object as it would be stored.
    fn decide<'m>(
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
            // `mismatches.rs` reports these, once the order's workloads have been sent too.
            later.retain(|ruling| ruling.rule.name != ORDER_MISMATCH.name);
            verdict.rulings.extend(later);
        }
        Ok((verdict, stored))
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

pub(super) fn skip_of(manifest: &Manifest<'_>) -> Option<String> {
    Json::new(manifest.json()).value_at(&annotation(names::SKIP))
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
