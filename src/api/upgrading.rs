//! How clients are kept waiting: the label `rollguard.dev/upgrading`, and the status that it holds back.
//!
//! Helm, kubectl and Argo CD trust no status whose `observedGeneration` is below the workload's `generation`. So while a
//! workload has the label, each status write is stored one generation behind. The true value goes into
//! `rollguard.dev/observed-generation` in that same write, and rollguard reads it from there.

use serde_json::Value;

use super::{names, remedy};
use crate::json::{Edit, Json, merge_patch};
use crate::kubernetes::meta::{Meta, annotation, label};
use crate::workload::{Progress, Workload, WorkloadKind};

const OBSERVED_GENERATION: &str = "/status/observedGeneration";

pub(crate) fn is_labelled(meta: &Meta<'_>) -> bool {
    meta.labels.get(names::UPGRADING) == Some("true")
}

/// The edits for a write of the status in `sent` to a workload that is stored with this `meta`.
pub(crate) fn hold_back(meta: &Meta<'_>, sent: Json<'_>) -> Vec<Edit> {
    // kstatus, which Helm 4 and Flux use, reads 0 as absent. So the first generation is held back only where it does not
    // last, after a remedy's create.
    let generation = meta.generation.filter(|generation| *generation > 1 || remedy::is_under_remedy(meta));
    // A lower value is one that was held back before, and that a controller only carries along.
    let observed = generation.filter(|generation| sent.value_at(OBSERVED_GENERATION) >= Some(*generation));
    match observed.filter(|_| is_labelled(meta) && (!meta.deletion_timestamp.is_set() || remedy::has_finalizer(meta))) {
        Some(generation) => vec![
            Edit::set(OBSERVED_GENERATION, generation - 1),
            Edit::set(annotation(names::OBSERVED_GENERATION), generation.to_string()),
        ],
        None => Vec::new(),
    }
}

/// A stored workload's progress as its controller reported it, whether or not its status is held back.
pub(crate) fn true_progress(kind: WorkloadKind, workload: &Workload<'_>) -> Progress {
    let (meta, mut progress) = (&workload.metadata, kind.progress(workload));
    let recorded = meta.annotations.get(names::OBSERVED_GENERATION).and_then(|text| text.parse().ok());
    progress.observed |= recorded.is_some() && recorded == meta.generation && is_labelled(meta);
    progress
}

/// The merge patch that lets a workload's clients go. Its own controller answers it by writing the true status.
pub(crate) fn end_wait() -> Value {
    merge_patch(
        [label(names::UPGRADING), label(names::NUDGED), annotation(names::OBSERVED_GENERATION)].map(Edit::remove),
    )
}

/// The merge patch that makes a workload's own controller look at it again. A label raises no generation.
pub(crate) fn nudge(resource_version: &str) -> Value {
    merge_patch([Edit::set(label(names::NUDGED), resource_version)])
}
