//! The status of an instance's stages, and the clocks that run on them.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::gate::{SUSPENDED, Turn};
use super::instance::{InstanceView, StageMembers};
use super::jobs::Jobs;
use crate::api::crd::{Trigger, WhenEarly};
use crate::api::order::ImageVersion;
use crate::api::status::{InstanceStatus, MemberStatus, Reason, StageStatus, State};
use crate::kubernetes::version::Version;
use crate::snapshot::Member;
use crate::text::printable;

/// The status of each stage, with the two clocks of the whole instance.
pub(super) struct Stages {
    pub list: Vec<StageStatus>,
    /// When a member last appeared, asked for another version or had another template held. The settle is measured from
    /// here.
    pub last_change: Timestamp,
    /// When any member last changed its version or its state, or advanced. A hold's stall is measured from here.
    pub last_progress: Timestamp,
}

impl<'c> InstanceView<'c> {
    /// Works out the status of every stage. The clocks carry on from the `previous` status, and everything else comes
    /// from the snapshot.
    pub(super) fn stages_since(&mut self, previous: Option<&InstanceStatus>) -> Stages {
        let before = previous.into_iter().flat_map(InstanceStatus::members);
        let before: HashMap<_, _> = before.map(|member| ((member.kind, member.name.as_str()), member)).collect();
        for member in self.stages.iter_mut().flat_map(|stage| &mut stage.members) {
            if let Some(was) = before.get(&(member.workload.key.kind, &member.workload.key.name)) {
                member.recall(was, self.now);
            }
        }
        self.choose_representatives();
        let mut list: Vec<_> = (0..self.stages.len()).map(|index| self.stage_status(index)).collect();
        let since = |time: Option<&Time>, restarts: bool| time.filter(|_| !restarts).map_or(self.now, |time| time.0);

        // The time that a hold spent suspended is no stall.
        let is_resumed = !self.order.suspend && previous.is_some_and(|status| status.reason == Reason::Suspended);
        let (mut changed, mut moved) = (false, is_resumed);
        for is in list.iter_mut().flat_map(|stage| &mut stage.members) {
            let was = before.get(&(is.kind, is.name.as_str()));
            changed |= was.is_none_or(|was| was.version != is.version);
            changed |= is.template.is_some() && was.is_some_and(|was| was.template != is.template);
            // An autoscaler's work is no progress, or it would hide that a hold is blocked.
            let is_rollout = |was: &&&MemberStatus| was.scaling.is_none() && is.scaling.is_none();
            moved |= was.filter(is_rollout).is_some_and(|was| was.state != is.state || advanced(was, is));
            // Each member has its own clock, so that one which an autoscaler keeps busy hides no stall.
            if is.state == State::Rolling {
                let time = was.map_or(self.now, |was| since(was.last_progress_time.as_ref(), advanced(was, is)));
                is.last_progress_time = Some(Time(time));
            }
        }
        Stages {
            list,
            last_change: since(previous.and_then(|status| status.last_change_time.as_ref()), changed),
            last_progress: since(previous.and_then(|status| status.last_progress_time.as_ref()), changed || moved),
        }
    }

    fn stage_status(&self, index: usize) -> StageStatus {
        let stage = &self.stages[index];
        let jobs = stage.jobs.iter().filter_map(|jobs| self.job_status(index, jobs));
        // The controller keeps every instance's status, so the list gets no spare room.
        let mut members = Vec::with_capacity(stage.jobs.len() + stage.members.len());
        members.extend(jobs.chain(stage.members.iter().map(|member| self.member_status(index, member))));
        let empty = if stage.spec.required { State::Missing } else { State::Skipped };
        let hold = stage.members.iter().find(|member| member.is_held()).map(|member| self.hold_cause(index, member));
        let mut targets =
            (stage.members.iter().map(|member| &member.target)).chain(stage.jobs.iter().filter_map(Jobs::image));
        let lead = targets.find_map(|target| self.lead_over(index, target));
        let waiting_for = hold.or(lead.map(|version| format!("an update to {version}"))).map(escaped);
        let state = members.iter().map(|member| member.state).min().unwrap_or(empty);
        let components = stage.spec.components.clone();
        StageStatus { components, state, waiting_for, members }
    }

    /// What a held member waits for, worded to follow "waiting for".
    fn hold_cause(&self, stage: usize, member: &Member<'c>) -> String {
        match self.turn(stage, member, &member.target) {
            Turn::Wait(blocker) if blocker.situation == SUSPENDED => self.order.key.resume_command(),
            Turn::Wait(blocker) => blocker.situation,
            Turn::OpenAfterSettle => {
                format!("{:#} to pass, in case this upgrade also changes another stage", self.order.settle)
            }
            Turn::Open | Turn::Return => {
                self.other_order_blocker(member).unwrap_or_else(|| "the controller to end the hold".into())
            }
        }
    }

    fn other_order_blocker(&self, member: &Member<'c>) -> Option<String> {
        let invalid = self.cluster.invalid_order_holding(&self.key.namespace, member.workload);
        invalid.map(|order| format!("{order}, which is invalid")).or_else(|| {
            let mut binding =
                self.others(member.workload).filter(|(_, other)| other.order.when_early != WhenEarly::Warn);
            binding.find_map(|(stage, other)| {
                let member = other.member(member.workload);
                let Turn::Wait(blocker) = other.turn(stage, &member, &member.target) else { return None };
                let instance = (other.key.name != self.key.name).then(|| format!(" (instance {})", other.key.name));
                Some(format!("{}{}, where {}", other.order.key, instance.unwrap_or_default(), blocker.situation))
            })
        })
    }

    /// The version that a member on `target` has yet to be sent, taken from the nearest earlier member that leads it.
    /// If `db` asks for 2.0 and `web` still asks for 1.0, that is 2.0 for `web`.
    fn lead_over(&self, stage: usize, target: &ImageVersion) -> Option<&Version> {
        let earlier = self.stages[..stage].iter().rev().flat_map(StageMembers::representatives);
        let earlier = earlier.map(|earlier| &earlier.target);
        let leads = |lead: &&ImageVersion| {
            lead.version.is_above(&target.version)
                || (lead.shares_repository(target) && lead.version.is_other_build_than(&target.version))
        };
        earlier.filter(|earlier| self.in_lockstep(earlier, target)).find(leads).map(|lead| &lead.version)
    }

    fn member_status(&self, index: usize, member: &Member<'_>) -> MemberStatus {
        let stage = &self.stages[index];
        let reached_at = member.reached_at(stage.spec.until);
        let soaks = stage.soak_ends(reached_at, self.now).is_some();
        let state = if member.is_held() {
            State::Held
        } else if !member.is_complete() {
            State::Rolling
        } else if soaks {
            State::Soaking
        } else if self.lead_over(index, &member.target).is_some() {
            State::Behind
        } else {
            State::Complete
        };
        let others = member.present().into_iter().filter(|version| **version != member.target.version);
        let workload = member.workload;
        MemberStatus {
            kind: workload.key.kind,
            name: workload.key.name.clone(),
            state,
            version: member.target.version.to_string().into(),
            running: others.map(ToString::to_string).collect(),
            desired: workload.progress.desired,
            updated: workload.progress.updated,
            ready: workload.progress.ready,
            revision: Some(escaped(&workload.progress.revision)).filter(|_| state == State::Rolling),
            template: (member.is_held() && self.order.trigger == Trigger::Template)
                .then(|| format!("{:016x}", workload.template)),
            last_progress_time: None,
            soak_start_time: reached_at
                .filter(|_| soaks && (member.is_scaling || state == State::Soaking))
                .map(|time| Time(next_second(time))),
            partition: (workload.progress.partition > 0 && !member.is_held()).then_some(workload.progress.partition),
            paused: (workload.progress.paused && !member.is_held()).then_some(true),
            on_delete: (workload.progress.on_delete && state == State::Rolling).then_some(true),
            scaling: member.is_scaling.then_some(true),
        }
    }

    fn job_status(&self, index: usize, jobs: &Jobs<'_>) -> Option<MemberStatus> {
        let (stage, image) = (&self.stages[index], jobs.image()?);
        let state = match jobs.unfinished() {
            Some((job, _)) if job.progress.failure.is_some() => State::Failed,
            Some(_) => State::Rolling,
            None if stage.soak_ends(jobs.succeeded.as_ref().map(|(_, time)| *time), self.now).is_some() => {
                State::Soaking
            }
            None if self.lead_over(index, image).is_some_and(|lead| !jobs.came_from(lead)) => State::Behind,
            None => State::Complete,
        };
        Some(MemberStatus {
            kind: jobs.kind,
            name: jobs.name().into(),
            state,
            version: image.version.to_string().into(),
            running: Vec::new(),
            desired: 1,
            updated: 1,
            ready: i32::from(jobs.unfinished().is_none()),
            revision: None,
            template: None,
            last_progress_time: None,
            soak_start_time: None,
            partition: None,
            paused: None,
            on_delete: None,
            scaling: None,
        })
    }
}

fn escaped(text: impl AsRef<str>) -> String {
    printable(text.as_ref()).into_owned()
}

/// Rounds up to a whole second. Stored times are cut to the second, which would otherwise shorten a soak.
fn next_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() + i64::from(time.subsec_nanosecond() > 0)).unwrap_or(time)
}

/// Whether a member's rollout moved between two statuses, which restarts its stall clock. Readiness does not count,
/// because a pod that crashes in a loop gains and loses it for ever.
fn advanced(was: &MemberStatus, is: &MemberStatus) -> bool {
    (&was.version, &was.revision, was.partition, was.paused) != (&is.version, &is.revision, is.partition, is.paused)
        || (was.on_delete.is_some() && is.on_delete.is_none())
        || is.updated > was.updated
        || is.running.len() < was.running.len()
}
