//! An instance's status, and what the controller should do about it next.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::diagnosis::Diagnosis;
use super::gate::Turn;
use super::lineup::{Lineup, StageMembers};
use super::member::{Jobs, Member};
use crate::model::crd::WhenEarly;
use crate::model::status::{InstanceStatus, MemberStatus, Phase, Reason, StageStatus, State};
use crate::model::{Kind, WorkloadKey};

/// Watches of different kinds lag behind each other, which can look like a broken order for a moment.
const WATCH_SKEW: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub status: InstanceStatus,
    /// Why it is stalled or out of order.
    pub trouble: Option<Diagnosis>,
    /// Held members whose turn has come.
    pub release: Vec<WorkloadKey>,
    /// When time alone would change this plan.
    pub look_again_at: Option<Timestamp>,
}

impl Lineup<'_> {
    /// `previous` supplies the clocks; everything else comes from the snapshot.
    pub fn plan(&self, previous: Option<&InstanceStatus>) -> Plan {
        let stages: Vec<_> = (0..self.stages.len()).map(|index| self.stage_status(index)).collect();
        let unless = |happened: fn(&MemberStatus, &MemberStatus) -> bool,
                      time: fn(&InstanceStatus) -> &Option<Time>| {
            let unchanged = previous.filter(|previous| !any_member(&previous.stages, &stages, happened));
            unchanged.and_then(|previous| time(previous).as_ref()).map_or(self.now, |time| time.0)
        };
        let last_change = unless(|was, is| was.version != is.version, |status| &status.last_change_time);
        let last_progress = unless(advanced, |status| &status.last_progress_time);

        let mut planner = Planner { lineup: self, look_again_at: None };
        let release = planner.releases(last_change);
        let (phase, reason, message, trouble) = planner.summarise(&stages, last_change, last_progress);
        let clock = |time| (phase != Phase::Complete).then_some(Time(time));
        let status = InstanceStatus {
            name: self.key.name.to_string(),
            namespace: self.key.namespace.to_string(),
            phase,
            reason,
            message,
            last_progress_time: clock(last_progress),
            last_change_time: clock(last_change),
            stages,
        };
        Plan { status, trouble, release, look_again_at: planner.look_again_at }
    }

    fn stage_status(&self, index: usize) -> StageStatus {
        let stage = &self.stages[index];
        let jobs = stage.jobs.iter().filter_map(|jobs| self.job_status(stage, jobs));
        let members: Vec<_> =
            jobs.chain(stage.members.iter().map(|member| self.member_status(index, member))).collect();
        let empty = if stage.spec.required { State::Missing } else { State::Skipped };
        let waiting_for = stage.members.iter().find_map(|member| match member.is_held() {
            true => Some(self.hold_cause(index, member)),
            false => self.lead_over(index, member).map(|version| format!("an update to {version}")),
        });
        let state = members.iter().map(|member| member.state).min().unwrap_or(empty);
        StageStatus { components: stage.spec.components.clone(), state, waiting_for, members }
    }

    fn hold_cause(&self, stage: usize, member: &Member<'_>) -> String {
        match self.turn(stage, member, &member.target) {
            Turn::Wait(blocker) => blocker.situation,
            Turn::OpenSoFar => "the rest of the release to arrive".into(),
            Turn::Open | Turn::Return => "its release".into(),
        }
    }

    /// The version of the nearest earlier member, if `member` has yet to be sent it.
    fn lead_over(&self, stage: usize, member: &Member<'_>) -> Option<String> {
        let earlier = self.stages[..stage].iter().rev().flat_map(|stage| &stage.members).map(|earlier| &earlier.target);
        let mut leads = earlier.filter(|earlier| self.in_lockstep(earlier, &member.target));
        leads.find(|lead| lead.version.is_above(&member.target.version)).map(|lead| lead.version.to_string())
    }

    fn member_status(&self, index: usize, member: &Member<'_>) -> MemberStatus {
        let stage = &self.stages[index];
        let state = if member.is_held() {
            State::Held
        } else if !member.is_complete() {
            State::Rolling
        } else if stage.soak_ends(member.reached_at(stage.spec.until), self.now).is_some() {
            State::Soaking
        } else if self.lead_over(index, member).is_some() {
            State::Behind
        } else {
            State::Complete
        };
        let others = member.present().into_iter().filter(|version| **version != member.target.version);
        let workload = member.workload;
        MemberStatus {
            kind: workload.key.kind,
            name: workload.key.name.to_string(),
            state,
            version: member.target.version.to_string(),
            running: others.map(ToString::to_string).collect(),
            desired: workload.desired,
            updated: if workload.observed { workload.updated } else { 0 },
            ready: workload.ready,
            partition: (workload.partition > 0 && !member.is_held()).then_some(workload.partition),
            paused: (workload.paused && !member.is_held()).then_some(true),
        }
    }

    fn job_status(&self, stage: &StageMembers<'_>, jobs: &Jobs<'_>) -> Option<MemberStatus> {
        let state = match jobs.unfinished() {
            Some((job, _)) if job.failure.is_some() => State::Failed,
            Some(_) => State::Rolling,
            None if stage.soak_ends(jobs.succeeded.as_ref().map(|(_, time)| *time), self.now).is_some() => {
                State::Soaking
            }
            None => State::Complete,
        };
        Some(MemberStatus {
            kind: Kind::Job,
            name: jobs.name().into(),
            state,
            version: jobs.release()?.version.to_string(),
            running: Vec::new(),
            desired: 1,
            updated: 1,
            ready: i32::from(jobs.unfinished().is_none()),
            partition: None,
            paused: None,
        })
    }
}

/// Readiness is left out: a pod that crashes in a loop gains and loses it for ever.
fn advanced(was: &MemberStatus, is: &MemberStatus) -> bool {
    (&was.version, was.state, was.partition, was.paused) != (&is.version, is.state, is.partition, is.paused)
        || is.updated > was.updated
        || is.running.len() < was.running.len()
}

/// Whether `happened` holds for any member; a new member always counts.
fn any_member(
    before: &[StageStatus],
    after: &[StageStatus],
    happened: fn(&MemberStatus, &MemberStatus) -> bool,
) -> bool {
    let before: std::collections::HashMap<_, _> =
        before.iter().flat_map(|stage| &stage.members).map(|member| ((member.kind, &member.name), member)).collect();
    after
        .iter()
        .flat_map(|stage| &stage.members)
        .any(|is| before.get(&(is.kind, &is.name)).is_none_or(|was| happened(was, is)))
}

struct Planner<'p, 'c> {
    lineup: &'p Lineup<'c>,
    look_again_at: Option<Timestamp>,
}

impl Planner<'_, '_> {
    /// Whether `wait` has passed since `since`. If not, the plan is due again when it has.
    fn has_passed(&mut self, since: Timestamp, wait: SignedDuration) -> bool {
        let due = since.checked_add(wait).unwrap_or(Timestamp::MAX);
        if due > self.lineup.now {
            self.look_again_at = Some(self.look_again_at.map_or(due, |earlier| earlier.min(due)));
        }
        due <= self.lineup.now
    }

    fn releases(&mut self, last_change: Timestamp) -> Vec<WorkloadKey> {
        let lineup = self.lineup;
        let held =
            lineup.members().filter(|(_, member)| member.is_held() && lineup.order.when_early == WhenEarly::Hold);
        let due = held.filter(|(stage, member)| match lineup.turn(*stage, member, &member.target) {
            Turn::Open | Turn::Return => true,
            Turn::OpenSoFar => self.has_passed(last_change, lineup.order.settle),
            Turn::Wait(blocker) => blocker.ends_at.is_some_and(|end| self.has_passed(end, SignedDuration::ZERO)),
        });
        due.map(|(_, member)| member.workload.key.clone()).collect()
    }

    fn summarise(
        &mut self,
        stages: &[StageStatus],
        last_change: Timestamp,
        last_progress: Timestamp,
    ) -> (Phase, Reason, String, Option<Diagnosis>) {
        let lineup = self.lineup;
        let troubled = |phase, trouble: Diagnosis| (phase, trouble.reason, trouble.message.clone(), Some(trouble));
        let activity = self.activity(stages);
        let stuck = activity.as_ref().and_then(|(_, _, if_stuck)| if_stuck.clone());
        let stuck = stuck.filter(|stuck| {
            stuck.reason == Reason::JobFailed || self.has_passed(last_progress, lineup.order.stall_after)
        });
        let broken = lineup.out_of_order().next();

        match (stuck, broken, activity) {
            (Some(stuck), ..) => troubled(Phase::Stalled, stuck),
            (_, Some(broken), activity) if self.has_passed(last_change, WATCH_SKEW) => {
                troubled(if activity.is_some() { Phase::Progressing } else { Phase::Stalled }, broken)
            }
            (_, _, Some((reason, message, _))) => (Phase::Progressing, reason, message, None),
            (_, Some(_), None) => {
                (Phase::Progressing, Reason::Rolling, "confirming the members' versions".into(), None)
            }
            _ => match stages.iter().enumerate().find(|(_, stage)| stage.state == State::Behind) {
                Some((index, StageStatus { waiting_for: Some(update), .. })) => (
                    Phase::Complete,
                    Reason::PartlyUpgraded,
                    format!("nothing is rolling; stage {} waits for {update}", index + 1),
                    None,
                ),
                _ => (Phase::Complete, Reason::Complete, "every stage is complete".into(), None),
            },
        }
    }

    /// What goes on now, and what to report if it goes on for too long.
    fn activity(&mut self, stages: &[StageStatus]) -> Option<(Reason, String, Option<Diagnosis>)> {
        let lineup = self.lineup;
        let mut soak = None;
        for (index, stage) in lineup.stages.iter().enumerate() {
            let times = stage
                .members
                .iter()
                .filter(|member| member.is_complete())
                .map(|member| member.reached_at(stage.spec.until));
            let times = times.chain(stage.jobs.iter().map(|jobs| jobs.succeeded.as_ref().map(|(_, time)| *time)));
            for end in times.filter_map(|since| stage.soak_ends(since, lineup.now)) {
                self.has_passed(end, SignedDuration::ZERO);
                soak.get_or_insert((Reason::Soaking, format!("stage {} soaks until {end:.0}", index + 1), None));
            }
        }
        let rolling = lineup.stages.iter().find_map(|stage| {
            let job = stage.jobs.iter().find_map(|jobs| {
                let (job, _) = jobs.unfinished()?;
                let reason = if job.failure.is_some() { Reason::JobFailed } else { Reason::NoProgress };
                Some((jobs.progress(), Diagnosis::new(reason, &job.key, jobs.progress())))
            });
            let member = || stage.members.iter().find(|member| !member.is_held() && !member.is_complete());
            let (progress, stuck) = job.or_else(|| member().map(|member| (member.progress(), member.diagnose())))?;
            Some((Reason::Rolling, format!("{} {progress}", stuck.workload), Some(stuck)))
        });
        let holding = || {
            let (index, member) = lineup.members().find(|(_, member)| member.is_held())?;
            let cause = stages[index].waiting_for.as_deref().unwrap_or_default();
            let stuck = Diagnosis::new(
                Reason::Blocked,
                &member.workload.key,
                format!("{}; waiting for: {cause}", member.progress()),
            );
            Some((Reason::Holding, stuck.message.clone(), Some(stuck)))
        };
        rolling.or(soak).or_else(holding)
    }
}
