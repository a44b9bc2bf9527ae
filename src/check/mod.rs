//! `rollguard check`: runs a whole Helm release through the engine, in the order in which Helm sends it.
//!
//! A [`ManifestSet`] holds the new manifests and any old ones, and [`Live`] holds what was read from a cluster.
//! [`Admission`] stands in for the API server: it judges each object and applies the admitted ones to the snapshot, so
//! that later objects see them. The result is a [`CheckReport`].

mod admission;
mod endpoints;
mod judge;
mod mismatches;
mod refusals;
mod rollout;
mod waits;

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use self::admission::Admission;
use crate::api::crd::OrderKind;
use crate::engine::{self, Request};
use crate::json::Json;
use crate::kubernetes::well_known::JOB_NAME;
use crate::manifests::{self, InputError, Manifest, Side, Source, parallel};
use crate::policy::Policy;
use crate::report::{CheckReport, Subject};
use crate::snapshot::{Cluster, Kind, ObjectSummary};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CheckError {
    #[error(transparent)]
    Input(#[from] InputError),
    // A failed `helm template` leaves an empty pipe, which must not pass for manifests with no findings.
    #[error("the input holds no Kubernetes objects; did the command that writes it fail?")]
    NothingNew,
    #[error("--old holds no Kubernetes objects; leave it out to check a first install")]
    NothingOld,
}

/// The manifests on both sides of an upgrade.
pub(crate) struct ManifestSet<'a> {
    old: Vec<Manifest<'a>>,
    new: Vec<Manifest<'a>>,
}

/// For each StatefulSet that is to grow, a PVC whose storage class does not allow that, with the class.
pub(crate) type FixedClaims = HashMap<Subject, [String; 2]>;

/// What a cluster runs. The default is an empty one.
#[derive(Default)]
pub(crate) struct Live {
    pub cluster: Cluster,
    /// The JSON of the live objects that the new manifests would replace.
    pub objects: HashMap<Subject, String>,
    /// The objects that could not be read, and so cannot be judged.
    pub unread: BTreeSet<Subject>,
    pub fixed_claims: FixedClaims,
}

impl<'a> ManifestSet<'a> {
    /// `namespace` is for the objects that state none.
    pub fn read(old: Option<&'a [Source]>, new: &'a [Source], namespace: Option<&str>) -> Result<Self, CheckError> {
        let mut set =
            Self { old: manifests::read(old.unwrap_or_default(), Side::Old)?, new: manifests::read(new, Side::New)? };
        if set.new.is_empty() {
            return Err(CheckError::NothingNew);
        }
        if set.old.is_empty() && old.is_some() {
            return Err(CheckError::NothingOld);
        }
        let namespace = match namespace {
            Some(namespace) => namespace.to_owned(),
            None => manifests::infer_namespace(&set.old, &set.new)?,
        };
        manifests::assign_namespace(&mut set.old, &namespace)?;
        manifests::assign_namespace(&mut set.new, &namespace)?;
        set.new.sort_by_cached_key(sending_order);
        Ok(set)
    }

    /// The objects that are judged.
    pub fn subjects(&self) -> BTreeSet<Subject> {
        let is_needed =
            |manifest: &&Manifest<'_>| !manifest.is_always_new() || manifest.kind.is_some_and(Kind::is_judged);
        self.new.iter().filter(is_needed).filter_map(subject).collect()
    }

    /// If no old object matches a new one, an old and a new object of the same kind to show as an example. The likely
    /// cause is a wrong Helm release name or namespace.
    pub fn mismatch(&self) -> Option<[Subject; 2]> {
        let new = self.subjects();
        let old = || self.old.iter().filter_map(subject).filter(|old| old.kind.is_judged() && !old.kind.runs_once());
        if old().any(|old| new.contains(&old)) {
            return None;
        }
        let new_by_kind: HashMap<_, _> = new.iter().rev().map(|new| (new.kind, new)).collect();
        old().find_map(|old| new_by_kind.get(&old.kind).map(|&new| [old, new.clone()]))
    }

    /// The StatefulSets that a remedy would grow, each with the claim templates whose storage classes are to be read.
    pub fn growing(&self, live: &Live, policy: &Policy) -> Vec<(Subject, Vec<String>)> {
        let growing = self.new.iter().filter_map(|manifest| {
            let subject = subject(manifest)?;
            let request = Request::read(subject.kind, "", manifest.json(), Some(live.objects.get(&subject)?)).ok()?;
            Some((subject, engine::claims_to_read(&request, policy)))
        });
        growing.filter(|(_, claims)| !claims.is_empty()).collect()
    }

    pub fn check(&self, live: Live, policy: &Policy, now: Timestamp) -> Result<CheckReport<'a>, InputError> {
        let Live { mut cluster, mut objects, unread, fixed_claims } = live;
        for (subject, json) in &mut objects {
            normalise(subject.kind, json);
        }
        let mut old: HashMap<_, _> = objects.iter().map(|(subject, json)| (subject.clone(), &**json)).collect();
        old.extend(self.old.iter().filter_map(|manifest| Some((subject(manifest)?, manifest.json()))));
        for summary in parallel::map(&self.old, |manifest| summary(manifest, manifest.json())) {
            if let Some(summary) = summary? {
                cluster.apply(summary, None);
            }
        }

        let deletes =
            |manifest: &&Manifest<'_>| manifest.hook.is_some_and(|hook| hook.runs_first && hook.mentions_delete);
        let deleting_hook = self.new.iter().filter(deletes).max_by_key(|hook| hook.kind.is_some_and(Kind::runs_once));
        let mut admission = Admission::new(cluster, policy, now, deleting_hook, &fixed_claims);
        for manifest in &self.new {
            match subject(manifest).filter(|subject| !unread.contains(subject)) {
                Some(subject) => {
                    let old = old.get(&subject).copied().filter(|_| !manifest.is_always_new());
                    admission.send(manifest, old, subject)?;
                }
                None => admission.pass(manifest)?,
            }
        }
        Ok(admission.finish(&self.old, &self.new))
    }
}

/// The orders in `sources`, for an audit of a cluster that has none installed.
pub(crate) fn read_orders(sources: &[Source], namespace: &str) -> Result<Vec<ObjectSummary>, InputError> {
    let mut orders = manifests::read(sources, Side::New)?;
    orders.retain(|manifest| matches!(manifest.checked_kind(), Some(Kind::Order(_))));
    manifests::assign_namespace(&mut orders, namespace)?;
    orders.iter().filter_map(|manifest| summary(manifest, manifest.json()).transpose()).collect()
}

fn subject(manifest: &Manifest<'_>) -> Option<Subject> {
    Some(Subject::new(manifest.checked_kind()?, &manifest.namespace, &manifest.name))
}

/// The sort key for Helm's order, except that orders come first, so that they govern the upgrade that brings them.
fn sending_order(manifest: &Manifest<'_>) -> (u8, Option<Kind>) {
    match manifest.checked_kind() {
        None | Some(Kind::Order(_) | Kind::Claim | Kind::Unwatched(_)) => (0, None),
        Some(kind) if kind.runs_once() && manifest.runs_first() => (1, None),
        Some(kind) => (2, Some(kind)),
    }
}

/// What the snapshot keeps of `manifest`, once it has become `json`.
fn summary(manifest: &Manifest<'_>, json: &str) -> Result<Option<ObjectSummary>, InputError> {
    let Some(kind) = manifest.kind.filter(|kind| !matches!(kind, Kind::Unwatched(_))) else { return Ok(None) };
    let read = || {
        let addition = match kind {
            // An order copies its namespace as it is read; other summaries can be given theirs after.
            Kind::Order(OrderKind::Namespaced) => json!({"metadata": {"namespace": manifest.namespace}}),
            // The API server adds this label, and an order's selector may use it to leave hooks out.
            _ if kind.runs_once() && Json::new(json).at("/spec/manualSelector") != Some("true") => {
                json!({"spec": {"template": {"metadata": {"labels": {JOB_NAME: manifest.name}}}}})
            }
            _ => return ObjectSummary::read(kind, json),
        };
        let mut object: Value = serde_json::from_str(json)?;
        json_patch::merge(&mut object, &addition);
        ObjectSummary::read(kind, &object.to_string())
    };
    let summary = read().map_err(|error| manifest.unreadable(&error))?;
    Ok(Some(ObjectSummary { namespace: manifest.namespace.clone(), name: manifest.name.clone(), ..summary }))
}

/// Rewrites a live object with the defaults and formatting that a manifest gets, because rules compare fields as text.
fn normalise(kind: Kind, json: &mut String) {
    if let Ok(mut object) = serde_json::from_str::<Value>(json)
        && kind.normalise(&mut object).is_ok()
    {
        *json = object.to_string();
    }
}
