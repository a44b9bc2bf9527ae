//! The steps of the remedies, which grow volumes and re-create workloads for the user.
//!
//! A driver reads a workload's journal and what [`listings`] names into an [`Observed`], and asks [`next_step`] for a
//! [`Step`]. It sends the step's [`Call`]s in order, stops at the first that fails, and starts over. Nothing else is
//! remembered, and each call that could do harm is guarded by the version that was read. So a driver may be killed after
//! any call, and two may run at once.
//!
//! ```text
//! Preparing   prepare.rs   wait while there is a hindrance, or withdraw
//!             trial.rs     dry-run all that follows, grow the PVCs
//! Deleting    prepare.rs   add a finalizer, delete with `orphan`
//!             swap.rs      wait until no dependent names the old UID, relabel them
//! Creating    swap.rs      save the last state, remove the finalizer, create
//! Finishing   finish.rs    restore the field owners, replace pods that lack a volume, watch the PVCs grow
//! ```
//!
//! `stuck.rs` is the remedy `replace-stuck-pods`, which is a single call and needs no journal.

mod adoption;
mod call;
mod dependent;
mod finish;
mod hindrance;
mod manifest;
mod observed;
mod owners;
mod pods;
mod prepare;
mod step;
pub(crate) mod stuck;
mod swap;
mod trial;
mod turn;
mod volumes;
mod withdrawal;

pub(crate) use call::{Call, Verb};
pub(crate) use dependent::{Dependent, Listing};
pub(crate) use manifest::as_requested;
pub(crate) use observed::{Intent, Observed, Stored, listings};
pub(crate) use owners::inherited_managers;
pub(crate) use step::{Ending, Step, Then, blocked};
pub(crate) use turn::wait_for_turn;
pub(crate) use volumes::{growing, is_claim_of};

use self::step::Steps;
use crate::api::journal::{Phase, RemedyJournal};
use crate::api::remedy;

/// What to do next for one workload, whichever of its journal and the workload itself exist.
pub(crate) fn next_step(journal: Option<&RemedyJournal>, observed: &Observed) -> Step {
    let Some(journal) = journal else { return prepare::begin(observed) };
    let steps = Steps { stored: journal, observed };
    let phase = journal.spec.phase;
    let Some(workload) = &observed.workload else { return swap::after_loss(steps) };
    let is_replaced = workload.uid() != journal.spec.uid;
    match (phase, is_replaced, workload.is_going()) {
        (Phase::Unknown, ..) => Step::waiting(),
        (_, false, false) => prepare::next(steps, workload),
        (Phase::Deleting | Phase::Creating, false, true)
            if workload.is_kept_by_remedy() && !observed.namespace_is_going =>
        {
            swap::next(steps, workload)
        }
        (Phase::Deleting | Phase::Creating | Phase::Finishing, true, false) => finish::next(steps, workload),
        // Someone else has deleted the workload. The journal goes first, since that fails if it has moved on.
        _ => {
            let let_go = remedy::has_finalizer(&workload.view().metadata).then(|| workload.remove_finalizer());
            steps.end(Ending::Deleted, let_go)
        }
    }
}
