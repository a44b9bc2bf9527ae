//! An instance's status, and what the controller should do about it next.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::clients::WaitEnd;
use super::diagnosis::Diagnosis;
use super::gate::{SUSPENDED, Turn};
use super::instance::{InstanceView, StageMembers};
use super::jobs::Jobs;
use super::lag::{Lag, Lags};
use super::stages::Stages;
use crate::api::crd::WhenEarly;
use crate::api::status::{InstanceStatus, MemberStatus, Phase, Reason, State};
use crate::snapshot::Member;
use crate::text::printable;
use crate::workload::WorkloadKey;

/// How long after a version changes before a member is reported as out of order. Watches of different kinds lag behind
/// each other, which can look like a broken order for a moment.
const WATCH_SKEW: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub status: InstanceStatus,
    /// Why the instance is stalled or out of order, if it is.
    pub trouble: Option<Diagnosis>,
    /// Held members whose turn has come, each with the hash of the template that this was decided for.
    pub release: BTreeMap<WorkloadKey, u64>,
    /// When the clients that wait for this instance may go. `None` while it is unfinished, or if none waits.
    pub wait_end: Option<Box<WaitEnd>>,
    pub lags: Lags,
    /// When time alone would change this plan.
    pub look_again_at: Option<Timestamp>,
}

impl InstanceView<'_> {
    /// Plans this instance. The clocks carry on from its `previous` status, and everything else comes from the
    /// snapshot.
    pub fn plan(&mut self, previous: Option<&InstanceStatus>) -> Plan {
        self.plan_from(previous, None)
    }

    /// The same, for a controller that has made the plan `before`. The end of a wait and a nudge are timed in memory
    /// alone, so a new leader only delays them.
    pub fn plan_after(&mut self, before: &Plan) -> Plan {
        self.plan_from(Some(&before.status), Some(before))
    }

    fn plan_from(&mut self, previous: Option<&InstanceStatus>, before: Option<&Plan>) -> Plan {
        let stages = self.stages_since(previous);
        let mut planner = Planner { view: self, stages: &stages, look_again_at: None, last_soak_end: None };
        let release = planner.releases();
        let wait_end = planner.wait_end(before.and_then(|before| before.wait_end.as_deref()));
        let mut lags = Lag::all(self, before.map(|before| &before.lags));
        lags.values_mut().for_each(|lag| lag.needs_nudge = planner.has_passed(lag.nudge_at, SignedDuration::ZERO));
        let (phase, mut reason, mut message, trouble) = planner.summarise();
        if self.order.suspend {
            message = format!("{SUSPENDED}; {message}");
            if matches!(reason, Reason::Holding | Reason::Complete) {
                reason = Reason::Suspended;
            }
        }
        let look_again_at = planner.look_again_at;
        let clock = |time| (phase != Phase::Complete).then_some(Time(time));
        let status = InstanceStatus {
            name: self.key.name.to_string(),
            namespace: self.key.namespace.to_string(),
            phase,
            reason,
            message: printable(&message).into_owned(),
            last_progress_time: clock(stages.last_progress),
            last_change_time: clock(stages.last_change),
            stages: stages.list,
        };
        Plan { status, trouble, release, wait_end, lags, look_again_at }
    }
}

struct Planner<'p, 'c> {
    view: &'p InstanceView<'c>,
    stages: &'p Stages,
    look_again_at: Option<Timestamp>,
    /// A hold's stall is not measured from before this.
    last_soak_end: Option<Timestamp>,
}

impl Planner<'_, '_> {
    /// Whether `wait` has passed since `since`. If not, this also brings `look_again_at` forward to when it will have.
    fn has_passed(&mut self, since: Timestamp, wait: SignedDuration) -> bool {
        let due = since.checked_add(wait).unwrap_or(Timestamp::MAX);
        if due > self.view.now {
            self.look_again_at = Some(self.look_again_at.map_or(due, |earlier| earlier.min(due)));
        }
        due <= self.view.now
    }

    fn releases(&mut self) -> BTreeMap<WorkloadKey, u64> {
        let view = self.view;
        let held = view.members().filter(|(_, member)| member.is_held() && view.order.when_early != WhenEarly::Warn);
        let due = held.filter(|(stage, member)| match view.turn(*stage, member, &member.target) {
            Turn::Open | Turn::Return => true,
            Turn::OpenAfterSettle => self.has_passed(self.stages.last_change, view.order.settle),
            Turn::Wait(blocker) => blocker.ends_at.is_some_and(|end| self.has_passed(end, SignedDuration::ZERO)),
        });
        due.map(|(_, member)| (member.workload.key.clone(), member.workload.template)).collect()
    }

    fn wait_end(&mut self, before: Option<&WaitEnd>) -> Option<Box<WaitEnd>> {
        let mut end = WaitEnd::of(self.view, before)?;
        if self.view.doubt.is_some() || self.view.stages.iter().any(|stage| self.keeps_clients_waiting(stage)) {
            return None;
        }
        end.has_come = self.has_passed(end.finished_at, self.view.order.settle);
        Some(Box::new(end))
    }

    /// Clients wait for holds, for Jobs, and for the members that were sent a change, stalled or not. An autoscaler, a
    /// sick pod of another member and a member that has finished out of order are not their upgrade's doing.
    fn keeps_clients_waiting(&self, stage: &StageMembers<'_>) -> bool {
        let soaks = |since| stage.soak_ends(since, self.view.now).is_some();
        let runs = |jobs: &Jobs<'_>| {
            (jobs.unfinished().is_some() && !self.is_left_over(jobs)) || soaks(jobs.succeeded.as_ref().map(|it| it.1))
        };
        let moves = |member: &Member<'_>| {
            !(member.is_complete() || member.is_scaling) || soaks(member.reached_at(stage.spec.until))
        };
        stage.jobs.iter().any(runs)
            || stage.members.iter().any(|it| it.is_held() || (it.workload.labelled_upgrading && moves(it)))
    }

    /// The instance's phase, with its reason, message and trouble. A stall is reported first, then a member that is out
    /// of order, then work in progress.
    fn summarise(&mut self) -> (Phase, Reason, String, Option<Diagnosis>) {
        let troubled = |phase, trouble: Diagnosis| (phase, trouble.reason, trouble.message.clone(), Some(trouble));
        if let Some(doubt) = &self.view.doubt {
            return (Phase::Progressing, Reason::StaleCache, format!("{doubt}, so no hold ends"), None);
        }
        let soak = self.soak();
        let activity = self.rolling().or(soak).or_else(|| self.holding()).or_else(|| self.scaling());
        let is_only_holding = activity.as_ref().is_some_and(|(reason, _)| *reason == Reason::Holding);
        if let Some(stall) = self.stuck_member().or_else(|| is_only_holding.then(|| self.blocked_hold())?) {
            return troubled(Phase::Stalled, stall);
        }
        match (self.view.out_of_order().next(), activity) {
            (Some(broken), activity) if self.has_passed(self.stages.last_change, WATCH_SKEW) => {
                troubled(if activity.is_some() { Phase::Progressing } else { Phase::Stalled }, broken)
            }
            (_, Some((reason, message))) => (Phase::Progressing, reason, message, None),
            (Some(_), None) => (
                Phase::Progressing,
                Reason::Rolling,
                "a member looks out of order; looking again in case the cache lags".into(),
                None,
            ),
            (None, None) => {
                let (reason, message) = self.behind().unwrap_or_else(|| self.completion());
                (Phase::Complete, reason, message, None)
            }
        }
    }

    fn rolling(&self) -> Option<(Reason, String)> {
        let message = self.view.stages.iter().find_map(|stage| {
            let job = stage.jobs.iter().find(|jobs| jobs.unfinished().is_some() && !self.is_left_over(jobs));
            let member =
                stage.members.iter().find(|member| !member.is_held() && !member.is_complete() && !member.is_scaling);
            job.map(|jobs| format!("{} {}", jobs.key(), jobs.situation())).or(member
                .map(|member| format!("{} {}{}", member.workload.key, member.situation(), member.abandoned_advice())))
        })?;
        Some((Reason::Rolling, message))
    }

    /// A member that only changes its size comes last among the reasons, so that an autoscaler hides no other.
    fn scaling(&self) -> Option<(Reason, String)> {
        let (_, member) = self.view.members().find(|(_, member)| member.is_scaling)?;
        Some((Reason::Rolling, format!("{} {}", member.workload.key, member.situation())))
    }

    /// Whether these Jobs are unfinished only because of a failed Helm hook that no member waits for.
    ///
    /// Helm keeps the hook that failed an upgrade. Reporting that as a stall would make the rollback fail too.
    fn is_left_over(&self, jobs: &Jobs<'_>) -> bool {
        let Some((job, image)) = jobs.unfinished().filter(|(job, _)| job.progress.failed().is_some()) else {
            return false;
        };
        let Some(hook) = &job.helm_hook else { return false };
        let members = || self.view.members().map(|(_, member)| member);
        let waits = |member: &Member<'_>| {
            let Member { target, started, .. } = member;
            target.version == image.version || (member.is_held() && !started.version.is_above(&target.version))
        };
        // A hook that is not a `pre-` hook can be tied to an upgrade only through an image that a member shares.
        let is_known = hook.contains("pre-") || members().any(|member| member.target.shares_repository(image));
        is_known && !members().any(waits)
    }

    /// Describes the first soak that is under way, and has the plan looked at again when any soak ends.
    fn soak(&mut self) -> Option<(Reason, String)> {
        let view = self.view;
        let mut first = None;
        for (number, stage) in (1..).zip(&view.stages) {
            let complete = stage.members.iter().filter(|member| member.is_complete() || member.is_scaling);
            let jobs = stage.jobs.iter().map(|jobs| jobs.succeeded.as_ref().map(|(_, time)| *time));
            let starts = complete.map(|member| member.reached_at(stage.spec.until)).chain(jobs);
            for since in starts.filter(|_| !stage.spec.soak.is_zero()) {
                self.last_soak_end =
                    self.last_soak_end.max(since.and_then(|since| since.checked_add(stage.spec.soak).ok()));
                let Some(end) = stage.soak_ends(since, view.now) else { continue };
                self.has_passed(end, SignedDuration::ZERO);
                first.get_or_insert((Reason::Soaking, format!("stage {number} soaks until {end:.0}")));
            }
        }
        first
    }

    fn holding(&self) -> Option<(Reason, String)> {
        let (index, member) = self.view.members().find(|(_, member)| member.is_held())?;
        let cause = self.stages.list[index].waiting_for.as_deref().unwrap_or_default();
        Some((Reason::Holding, format!("{} {}; waiting for: {cause}", member.workload.key, member.situation())))
    }

    fn behind(&self) -> Option<(Reason, String)> {
        let mut stages = (1..).zip(&self.stages.list);
        let (number, stage) = stages.find(|(_, stage)| stage.state == State::Behind)?;
        let update = stage.waiting_for.as_ref()?;
        Some((Reason::PartlyUpgraded, format!("nothing is rolling; stage {number} waits for {update}")))
    }

    fn completion(&self) -> (Reason, String) {
        let remark = (1..).zip(&self.stages.list).find_map(|(number, stage)| match stage.state {
            State::Missing => Some(format!("nothing is rolling; the required stage {number} has no members")),
            State::Failed => Some(format!(
                "nothing is rolling; stage {number} has a Helm hook that failed, so Helm did not send the upgrade"
            )),
            _ => None,
        });
        (Reason::Complete, remark.unwrap_or_else(|| "every stage is complete".into()))
    }

    /// The first member that has failed, that can no longer move, or that has rolled without progress for `stallAfter`.
    fn stuck_member(&mut self) -> Option<Diagnosis> {
        let view = self.view;
        view.stages.iter().zip(&self.stages.list).find_map(|(stage, status)| {
            let deadlocked = stage.members.iter().find(|member| member.is_deadlocked()).map(Member::diagnose);
            deadlocked.or_else(|| {
                status.members.iter().find_map(|member| {
                    let since = member.last_progress_time.as_ref();
                    let is_overdue = since.is_some_and(|time| self.has_passed(time.0, view.order.stall_after));
                    (is_overdue || member.state == State::Failed).then(|| self.diagnose(stage, member))?
                })
            })
        })
    }

    fn diagnose(&self, stage: &StageMembers<'_>, stuck: &MemberStatus) -> Option<Diagnosis> {
        let key = WorkloadKey::new(stuck.kind, &stuck.name);
        if !key.kind.runs_once() {
            return stage.members.iter().find(|member| member.workload.key == key).map(Member::diagnose);
        }
        let jobs = stage.jobs.iter().find(|jobs| jobs.name() == stuck.name && !self.is_left_over(jobs))?;
        let reason = if stuck.state == State::Failed { Reason::JobFailed } else { Reason::NoProgress };
        Some(Diagnosis::new(reason, &key, jobs.situation()))
    }

    /// The stall of a hold that has waited for `stallAfter` while nothing in the instance moved. A hold that any of
    /// its orders has suspended waits on purpose.
    fn blocked_hold(&mut self) -> Option<Diagnosis> {
        let view = self.view;
        let mut held = view.members().map(|(_, member)| member).filter(|member| member.is_held());
        if held.any(|member| view.cluster.places(&view.key.namespace, member.workload).any(|(it, _)| it.suspend)) {
            return None;
        }
        let ((_, message), (_, member)) =
            self.holding().zip(self.view.members().find(|(_, member)| member.is_held()))?;
        let message = format!("{message}; `rollguard release` ends a hold");
        let since = self.stages.last_progress.max(self.last_soak_end.unwrap_or(Timestamp::MIN));
        self.has_passed(since, self.view.order.stall_after).then(|| Diagnosis {
            reason: Reason::Blocked,
            workload: member.workload.key.clone(),
            partition: None,
            message,
        })
    }
}
