//! Taking a remedy's marks off a workload whose request has been withdrawn or has gone.

use super::call::Call;
use super::observed::Stored;
use super::{manifest, owners};
use crate::api::names;
use crate::api::remedy::{self, Requested};
use crate::json::{Edit, merge_diff, merge_patch};
use crate::kubernetes::meta::{annotation, label};
use crate::workload::pointers::POD_TEMPLATE;

/// The next call that takes a trace of a remedy off a workload that needs none, or `None` if there is none left.
/// An earlier remedy that `resumes` keeps its own.
pub(super) fn unmark(workload: &Stored, resumes: bool) -> Option<Call> {
    let meta = workload.view().metadata;
    if remedy::has_finalizer(&meta) {
        return Some(workload.remove_finalizer());
    }
    let marks = if resumes { &[names::REMEDY][..] } else { &[names::REMEDY, names::RECREATED_FROM] };
    if !marks.iter().any(|key| meta.annotations.has(key)) {
        return owners::disclaim(workload);
    }
    let mut edits = Vec::from_iter(marks.iter().map(|key| Edit::remove(annotation(key))));
    edits.extend(workload.kind.runs_once().then(|| Edit::remove(label(names::UPGRADING))));
    if let Some(requested) = Requested::on(&meta) {
        edits.extend(requested.restore().into_iter().chain(manifest::brake_off(workload, &requested)));
    }
    // Otherwise the pods would be replaced by ones that have no volume for their data.
    let live = workload.requested().and_then(|requested| requested.live_template);
    edits.extend(live.map(|live| Edit::set(POD_TEMPLATE, merge_diff(&workload.object["spec"]["template"], &live))));
    Some(workload.patch(merge_patch(edits), "withdraw the request"))
}
