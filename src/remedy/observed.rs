//! What a step is decided from. All of it is read from the API server just before.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::call::{Call, Verb};
use super::dependent::{Dependent, Listing};
use crate::api::journal::{Phase, RemedyJournal};
use crate::api::remedy::{self, Requested};
use crate::api::{names, upgrading};
use crate::json;
use crate::kubernetes::resource::{CLAIMS, PODS, REPLICA_SETS, REVISIONS};
use crate::kubernetes::selector;
use crate::workload::{DEPLOYMENT, Progress, STATEFUL_SET, Workload, WorkloadKey, WorkloadKind};

#[derive(Clone)]
pub(crate) struct Observed {
    pub key: WorkloadKey,
    pub workload: Option<Stored>,
    /// For a workload that is gone, its last state if that is later than the journal's. The API server checks only the UID
    /// when it removes an object whose last finalizer goes, so a write can pass in between.
    pub late_write: Option<Stored>,
    /// What [`listings`] has returned.
    pub dependents: Vec<Dependent>,
    /// Nothing can be created in it any more. This need only be read for a workload that is being deleted.
    pub namespace_is_going: bool,
    pub intent: Intent,
    pub now: Timestamp,
}

/// What the driver wants of a remedy. One that has deleted its workload goes on to the create under any intent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Intent {
    Proceed,
    /// It is not the workload's turn, for this reason.
    Wait(String),
    /// The policy does not allow the remedy any more, for this reason.
    Refuse(String),
    /// rollguard is leaving, so nothing may wait: the remedy is finished now or withdrawn.
    Leave,
    /// The same, after an attempt to finish it has failed.
    Withdraw,
}

/// A workload as the API server has it.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(super) kind: WorkloadKind,
    pub(super) text: String,
    pub(super) object: Value,
}

impl Intent {
    pub(super) fn is_leaving(&self) -> bool {
        matches!(self, Self::Leave | Self::Withdraw)
    }
}

impl Stored {
    pub fn read(kind: WorkloadKind, text: &str) -> serde_json::Result<Self> {
        json::read::<Workload<'_>>(text)?;
        Ok(Self { kind, text: text.into(), object: serde_json::from_str(text)? })
    }

    pub fn view(&self) -> Workload<'_> {
        json::read(&self.text).unwrap_or_default()
    }

    fn metadata(&self, field: &str) -> &str {
        self.object["metadata"][field].as_str().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata("uid")
    }

    pub(super) fn name(&self) -> &str {
        self.metadata("name")
    }

    pub fn is_going(&self) -> bool {
        !self.metadata("deletionTimestamp").is_empty()
    }

    pub(super) fn progress(&self) -> Progress {
        upgrading::true_progress(self.kind, &self.view())
    }

    /// The request that is recorded on it, unless that has been taken back.
    pub fn requested(&self) -> Option<Requested> {
        let meta = self.view().metadata;
        Requested::on(&meta).filter(|requested| !requested.is_outdated(&meta))
    }

    /// Whether a remedy's finalizer is all that keeps it, or soon will be.
    pub(super) fn is_kept_by_remedy(&self) -> bool {
        let meta = self.view().metadata;
        remedy::has_finalizer(&meta) && !meta.finalizers.iter().any(|finalizer| *finalizer == "foregroundDeletion")
    }

    pub(super) fn selector(&self) -> String {
        selector::terms(&self.view().spec.selector.or_default()).join(",")
    }

    pub(super) fn patch(&self, body: Value, purpose: &str) -> Call {
        Call::patch(self.kind.resource(), [self.name(), self.version()], body, purpose.into())
    }

    pub(super) fn remove_finalizer(&self) -> Call {
        let all = self.object["metadata"]["finalizers"].as_array().into_iter().flatten();
        let others = Vec::from_iter(all.filter(|finalizer| *finalizer != names::REMEDY));
        self.patch(json!({"metadata": {"finalizers": others}}), "remove its finalizer")
    }

    pub fn version(&self) -> &str {
        self.metadata("resourceVersion")
    }

    pub(super) fn confirm(&self) -> Call {
        Call::new(Verb::Confirm, self.kind.resource(), self.name(), self.version().into(), "read its last state".into())
    }

    /// A Job takes its ended pods along. Any other workload leaves its pods and its PVCs.
    pub(super) fn delete(&self) -> Call {
        let options = json!({
            "propagationPolicy": if self.kind.runs_once() { "Background" } else { "Orphan" },
            "preconditions": {"uid": self.uid(), "resourceVersion": self.version()},
        });
        Call::new(Verb::Delete, self.kind.resource(), self.name(), options, "delete it".into())
    }
}

/// The dependents that the next step needs, given the rest of what is `observed`.
pub(crate) fn listings(journal: Option<&RemedyJournal>, observed: &Observed) -> Vec<Listing> {
    let (kind, workload) = (observed.key.kind, observed.workload.as_ref());
    let is_needed = match (journal.map(|journal| journal.spec.phase), workload) {
        (phase, None) => phase == Some(Phase::Deleting) || observed.late_write.is_some(),
        (_, Some(workload)) if workload.is_going() => true,
        (None, Some(_)) => false,
        (Some(Phase::Preparing), Some(_)) => matches!(observed.intent, Intent::Proceed | Intent::Leave),
        (Some(Phase::Finishing), Some(_)) => kind == STATEFUL_SET,
        (Some(_), Some(workload)) => journal.is_some_and(|journal| journal.spec.uid != workload.uid()),
    };
    if !is_needed || kind.runs_once() {
        return Vec::new();
    }
    let noted = journal.into_iter().flat_map(|journal| journal.spec.selectors.iter().cloned());
    let selectors: BTreeSet<_> = noted.chain(workload.map(Stored::selector)).collect();
    let resources = if kind == DEPLOYMENT { &[&REPLICA_SETS][..] } else { &[&PODS, &REVISIONS] };
    let selected = resources
        .iter()
        .flat_map(|resource| selectors.iter().map(|selector| Listing { resource, selector: selector.clone() }));
    selected.chain((kind == STATEFUL_SET).then(|| Listing { resource: &CLAIMS, selector: String::new() })).collect()
}
