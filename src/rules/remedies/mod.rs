//! The webhook's part in the remedies. `crate::remedy` has the steps that follow.
//!
//! Where the engine finds that remedies cure every denial of an update, [`admit`] keeps the live values and records the
//! requested ones. From then on, `remedy-request` works out what each later write means for that record, and
//! `remedy-brake` keeps the rollout from starting.

mod admission;
mod effects;
mod leftovers;
mod obstacles;
pub(super) mod remedy_brake;
pub(super) mod remedy_request;
mod sender;

pub(crate) use self::admission::admit;
use super::rule::{Check, Kinds, Pass, Rule};
use crate::api::remedy::Remedy;
use crate::workload::{JOB, STATEFUL_SET};

const fn remedy(remedy: Remedy, kinds: Kinds, page: &'static str) -> Rule {
    Rule::new(Pass::Remedy, remedy.name(), Check::Remedy(kinds), page)
}

pub(super) static GROW_VOLUMES: Rule =
    remedy(Remedy::GrowVolumes, Kinds::Only(STATEFUL_SET), include_str!("grow_volumes.md"));
pub(super) static RECREATE_WORKLOADS: Rule =
    remedy(Remedy::RecreateWorkloads, Kinds::Rolling, include_str!("recreate_workloads.md"));
pub(super) static RECREATE_JOBS: Rule =
    remedy(Remedy::RecreateJobs, Kinds::Only(JOB), include_str!("recreate_jobs.md"));
pub(super) static REPLACE_STUCK_PODS: Rule =
    remedy(Remedy::ReplaceStuckPods, Kinds::Only(STATEFUL_SET), include_str!("replace_stuck_pods.md"));

pub(crate) fn rule(remedy: Remedy) -> &'static Rule {
    match remedy {
        Remedy::GrowVolumes => &GROW_VOLUMES,
        Remedy::RecreateWorkloads => &RECREATE_WORKLOADS,
        Remedy::RecreateJobs => &RECREATE_JOBS,
        Remedy::ReplaceStuckPods => &REPLACE_STUCK_PODS,
    }
}
