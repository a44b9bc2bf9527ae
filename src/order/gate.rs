//! The gate, which says whether it is a member's turn to start a version.
//!
//! An upgrade waits for the earlier stages, and a downgrade for the later ones. With the stages `db` and `api` on 1.0,
//! `api` may start 2.0 once `db` has completed it. `db` may then go back to 1.0 once `api` has no pod on 2.0. "The
//! gate" in `docs/architecture.md` has the full table.

use std::cmp::Ordering;

use k8s_openapi::jiff::Timestamp;

use super::departed::Deleted;
use super::instance::{InstanceView, StageMembers};
use super::jobs::Jobs;
use crate::api::crd::{Coupling, Trigger, Until, WhenEarly};
use crate::api::order::ImageVersion;
use crate::kubernetes::version::Version;
use crate::kubernetes::well_known;
use crate::snapshot::Member;
use crate::text::listed;

pub(super) const SUSPENDED: &str = "the order is suspended";

/// The gate's answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Turn {
    /// The member goes back to the version that its pods are created with, or to the only one that it runs.
    Return,
    /// No other stage is in the way.
    Open,
    /// No other stage is seen to be in the way, but versions cannot prove it, as under `coupling: Independent`. A stage
    /// that is at rest may not have received its own write of this upgrade yet. `whenEarly: Hold` therefore waits for
    /// the order's `settle`, while `Deny` admits the version.
    OpenAfterSettle,
    /// The version is early.
    Wait(Blocker),
}

/// What an early version waits for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Blocker {
    /// Such as "Deployment/db (stage 1) runs 1.0".
    pub situation: String,
    /// What someone must do, if waiting is not enough.
    pub way_out: Option<String>,
    /// When the wait ends by itself, as a soak does.
    pub ends_at: Option<Timestamp>,
}

/// How an earlier stage's version relates to the target.
enum Relation {
    /// The earlier stage's version is far enough for the target to start.
    Covers,
    /// The earlier stage must change its version first.
    Lacks,
    /// The two are on different version lines, so one says nothing about the other.
    Unrelated,
}

/// One question to the gate, while the other stages are searched for a blocker.
struct TurnCheck<'m, 'c> {
    view: &'m InstanceView<'c>,
    stage: usize,
    target: &'m ImageVersion,
    /// See [`Course::ascends`].
    ascends: bool,
    /// See [`Course::restarts`].
    restarts: bool,
    /// The search met a member whose version cannot be compared with the target.
    needs_settle: bool,
}

/// Which way a move goes. That decides which stages it can have to wait for.
#[derive(Clone, Copy)]
pub(super) struct Course {
    /// The target is the only version that the member runs.
    returns: bool,
    /// The target is above a version that the member runs. Another build or another commit hash is not above.
    ascends: bool,
    /// The target is below a version that the member has. One that never came up counts too: it keeps the earlier
    /// stages from going down, so leaving it must be judged as a downgrade, which does not wait for their health.
    descends: bool,
    /// The target is above the template, or above a version that runs. A return or a downgrade can be such a step. It
    /// must not then pass an earlier stage that has gone further back in the meantime.
    steps_up: bool,
    /// The target is the version that the member has started, so only the rest of its template changes.
    restarts: bool,
}

impl Course {
    pub fn of(mover: &Member<'_>, target: &Version) -> Self {
        if *target == mover.started.version {
            // The earlier stages wait for a member that is on its way down, so it must not wait for them.
            let returns = mover.is_going_down();
            return Self { returns, ascends: false, descends: false, steps_up: false, restarts: true };
        }
        let runs = mover.runs();
        let ascends = runs.iter().any(|run| target.is_above(run));
        Self {
            returns: runs.iter().all(|run| *run == target),
            ascends,
            descends: runs.iter().chain(&mover.present()).any(|version| version.is_above(target)),
            steps_up: ascends || target.is_above(&mover.started.version),
            restarts: false,
        }
    }

    /// Whether a member of the stage at index `stage` can have to wait for the one at `other`.
    pub fn depends_on(self, stage: usize, other: usize) -> bool {
        match other.cmp(&stage) {
            Ordering::Less => self.steps_up || !(self.returns || self.descends),
            Ordering::Equal => false,
            Ordering::Greater => self.descends && !self.returns,
        }
    }

    /// Whether it depends on any other of the order's `stages`.
    pub fn is_gated(self, stage: usize, stages: usize) -> bool {
        self.depends_on(stage, 0) || self.depends_on(stage, stages.saturating_sub(1))
    }
}

impl InstanceView<'_> {
    /// Whether `mover`, a member of the stage at index `stage`, may start `target`. `mover` is the member as it is
    /// stored, before the write. Under `trigger: Template`, the version that it has started stands for a new template.
    pub fn turn(&self, stage: usize, mover: &Member<'_>, target: &ImageVersion) -> Turn {
        if target.version == mover.started.version && self.order.trigger == Trigger::Version {
            return Turn::Return;
        }
        let course @ Course { returns, ascends, descends, steps_up, restarts } = Course::of(mover, &target.version);
        if self.order.suspend && !returns {
            let way_out = Some(format!("run {}", self.order.key.resume_command()));
            return Turn::Wait(Blocker { situation: SUSPENDED.into(), way_out, ends_at: None });
        }
        if let Some(doubt) = self.doubt.clone().filter(|_| course.is_gated(stage, self.stages.len())) {
            return Turn::Wait(Blocker { situation: doubt, way_out: None, ends_at: None });
        }
        let mut step = TurnCheck { view: self, stage, target, ascends, restarts, needs_settle: false };
        let overtakes = || steps_up.then(|| self.lower_stage(stage, target))?;
        let blocker = match (returns, descends) {
            (true, _) => overtakes(),
            (_, true) => step.later_blocker().or_else(overtakes),
            _ => step.earlier_blocker(),
        };
        match blocker {
            Some(blocker) => Turn::Wait(blocker),
            None if returns => Turn::Return,
            None if step.needs_settle => Turn::OpenAfterSettle,
            None => Turn::Open,
        }
    }

    /// Whether the two are on one version line, so that comparing them means something.
    pub(super) fn in_lockstep(&self, a: &ImageVersion, b: &ImageVersion) -> bool {
        self.order.coupling == Coupling::Lockstep && a.shares_line(b)
    }

    /// The first member before `stage` that still has a version below `image`, with its stage's index and that version.
    pub(super) fn member_below(&self, stage: usize, image: &ImageVersion) -> Option<(usize, &Member<'_>, &Version)> {
        let earlier = self.stages[..stage].iter().enumerate();
        let mut earlier = earlier.flat_map(|(index, stage)| stage.representatives().map(move |member| (index, member)));
        earlier.find_map(|(index, member)| Some((index, member, self.version_below(index, member, image)?)))
    }

    /// A version below `image` that a member of `stage` has. Under `until: Started`, its old pods do not count.
    fn version_below<'m>(&self, stage: usize, member: &'m Member<'_>, image: &ImageVersion) -> Option<&'m Version> {
        let counted = match self.stages[stage].spec.until {
            Until::Ready => member.present(),
            Until::Started => vec![&member.started.version],
        };
        counted.into_iter().find(|version| image.version.is_above(version) && self.in_lockstep(&member.started, image))
    }

    fn upgrade_first(&self, member: &Member<'_>, target: &ImageVersion) -> String {
        self.or_prune(member, format!("upgrade {} to {} first", member.workload.key, target.version))
    }

    /// Helm deletes what a release no longer has only after every write has succeeded, so a denial keeps it there.
    fn or_prune(&self, member: &Member<'_>, way_out: String) -> String {
        let is_helms = member.workload.labels.get(well_known::MANAGED_BY) == Some("Helm");
        match is_helms && self.order.when_early == WhenEarly::Deny {
            true => format!("{way_out}, or delete it if the release no longer has it"),
            false => way_out,
        }
    }

    fn lower_stage(&self, stage: usize, target: &ImageVersion) -> Option<Blocker> {
        let blocker = |index, member: &Member<'_>| {
            let way_out = target.version.is_above(&member.target.version).then(|| self.upgrade_first(member, target));
            blocked_by(index, member, way_out)
        };
        let is_below =
            |image: &ImageVersion| self.in_lockstep(image, target) && target.version.is_above(&image.version);
        let departed = |(index, stage): (usize, &StageMembers<'_>)| {
            let leaver =
                stage.leavers.iter().find(|leaver| self.version_below(index, &leaver.member, target).is_some());
            (leaver.map(|leaver| leaver.explain(blocker(index, &leaver.member))))
                .or_else(|| Some(stage.deleted.iter().find(|gone| gone.versions().any(is_below))?.blocker(index)))
        };
        let member = self.member_below(stage, target).map(|(index, member, _)| blocker(index, member));
        member.or_else(|| self.stages[..stage].iter().enumerate().find_map(departed))
    }
}

impl TurnCheck<'_, '_> {
    /// The first thing in an earlier stage that an upgrade must wait for.
    fn earlier_blocker(&mut self) -> Option<Blocker> {
        let earlier = self.view.stages.iter().enumerate().take(self.stage);
        earlier.into_iter().find_map(|(index, stage)| {
            if stage.is_empty() && stage.leavers.is_empty() && stage.spec.required {
                let components = listed(stage.spec.components.iter());
                return Some(Blocker {
                    situation: format!("the required stage {} ({components}) has no members", index + 1),
                    way_out: Some(format!("run {components} at {} first", self.target.version)),
                    ends_at: None,
                });
            }
            (stage.jobs.iter().find_map(|jobs| self.job_blocker(index, stage, jobs)))
                .or_else(|| stage.representatives().find_map(|member| self.member_blocker(index, stage, member)))
                .or_else(|| self.departed_blocker(index, stage))
        })
    }

    fn departed_blocker(&mut self, index: usize, stage: &StageMembers<'_>) -> Option<Blocker> {
        let mut leavers = stage.leavers.iter();
        leavers.find_map(|leaver| Some(leaver.explain(self.member_blocker(index, stage, &leaver.member)?))).or_else(
            || {
                let blocks =
                    |gone: &&Deleted<'_>| gone.is_unsettled() || gone.versions().any(|image| self.lacks(image));
                Some(stage.deleted.iter().find(blocks)?.blocker(index))
            },
        )
    }

    fn member_blocker(&mut self, index: usize, stage: &StageMembers<'_>, member: &Member<'_>) -> Option<Blocker> {
        // No version shows whether this upgrade also changes the rest of that member's template.
        self.needs_settle |= self.view.order.trigger == Trigger::Template;
        if self.lacks(&member.target) {
            return Some(blocked_by(index, member, Some(self.view.upgrade_first(member, self.target))));
        }
        if !member.has_reached(stage.spec.until) {
            return Some(blocked_by(index, member, None));
        }
        self.soak(index, stage, &member.workload.key, member.reached_at(stage.spec.until))
    }

    /// Waits for a component's Jobs while they lack the target, have failed, still run or soak. A rollback to a version
    /// from before their last success does not wait for them.
    fn job_blocker(&mut self, index: usize, stage: &StageMembers<'_>, jobs: &Jobs<'_>) -> Option<Blocker> {
        let name = jobs.key();
        if !self.ascends && jobs.came_from(&self.target.version) {
            return None;
        }
        let lacks = self.lacks(jobs.image()?);
        let failed = jobs.unfinished().is_some_and(|(job, _)| job.progress.failure.is_some());
        let running = jobs.unfinished().is_some() && stage.spec.until == Until::Ready;
        if lacks || failed || running {
            let way_out = match lacks {
                true => Some(format!("run {name} at {} first", self.target.version)),
                false => failed.then(|| format!("run {name} again")),
            };
            return Some(Blocker {
                situation: format!("{name} (stage {}) {}", index + 1, jobs.situation()),
                way_out,
                ends_at: None,
            });
        }
        self.soak(index, stage, &name, jobs.succeeded.as_ref().map(|(_, time)| *time))
    }

    fn soak(
        &self,
        index: usize,
        stage: &StageMembers<'_>,
        name: &dyn std::fmt::Display,
        since: Option<Timestamp>,
    ) -> Option<Blocker> {
        let ends_at = stage.soak_ends(since, self.view.now)?;
        let situation = format!("{name} (stage {}) soaks for {:#}, until {ends_at:.0}", index + 1, stage.spec.soak);
        Some(Blocker { situation, way_out: None, ends_at: Some(ends_at) })
    }

    /// Whether an earlier stage that is on `earlier` must change its version before the target may start. If the two
    /// cannot be compared, the answer is no and `needs_settle` is set.
    ///
    /// A target that ascends, such as 2.0 after 1.0, is covered by 2.0, by any build of it and by anything above. Any
    /// other target, such as a commit hash, is compared only within one repository. There it is covered by the very
    /// same version or by one above it.
    fn lacks(&mut self, earlier: &ImageVersion) -> bool {
        let relation = match earlier.version.precedence(&self.target.version) {
            _ if self.restarts || !self.view.in_lockstep(earlier, self.target) => Relation::Unrelated,
            Some(Ordering::Less) if self.ascends => Relation::Lacks,
            Some(_) if self.ascends => Relation::Covers,
            _ if !earlier.shares_repository(self.target) => Relation::Unrelated,
            Some(Ordering::Greater) => Relation::Covers,
            _ if earlier.version == self.target.version => Relation::Covers,
            _ => Relation::Lacks,
        };
        self.needs_settle |= matches!(relation, Relation::Unrelated);
        matches!(relation, Relation::Lacks)
    }

    /// The first thing in a later stage that a downgrade must wait for, starting from the last stage. Only versions
    /// count and health does not, because a downgrade is often the cure for an unhealthy stage.
    fn later_blocker(&mut self) -> Option<Blocker> {
        let (view, target) = (self.view, self.target);
        let later = view.stages.iter().enumerate().skip(self.stage + 1).rev();
        later.into_iter().find_map(|(index, stage)| {
            let is_above =
                |image: &ImageVersion| view.in_lockstep(image, target) && image.version.is_above(&target.version);
            let mut leavers = stage.leavers.iter();
            (stage.representatives().find_map(|member| self.later_member_blocker(index, member)))
                .or_else(|| {
                    leavers.find_map(|leaver| Some(leaver.explain(self.later_member_blocker(index, &leaver.member)?)))
                })
                .or_else(|| Some(stage.deleted.iter().find(|gone| gone.versions().any(is_above))?.blocker(index)))
        })
    }

    /// A later member blocks while it has a version above the target. One that cannot be compared with the target
    /// blocks only while its own downgrade is under way.
    fn later_member_blocker(&mut self, index: usize, member: &Member<'_>) -> Option<Blocker> {
        let target = &self.target.version;
        if !self.view.in_lockstep(&member.started, self.target) || member.started.version.precedence(target).is_none() {
            self.needs_settle = true;
            return member.is_going_down().then(|| blocked_by(index, member, None));
        }
        if member.present().iter().any(|version| version.is_above(target)) {
            let way_out = format!("a downgrade runs in reverse: take {} to {target} first", member.workload.key);
            let way_out = member.target.version.is_above(target).then(|| self.view.or_prune(member, way_out));
            return Some(blocked_by(index, member, way_out));
        }
        let pod = member.unread_pod?;
        let situation =
            format!("{} (stage {}) has the pod {pod}, whose version is unknown", member.workload.key, index + 1);
        Some(Blocker { situation, way_out: None, ends_at: None })
    }
}

impl StageMembers<'_> {
    /// When the soak that began at `since` ends. `None` if it is over, if its start is unknown, or if the stage has
    /// none.
    pub(super) fn soak_ends(&self, since: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
        since?.checked_add(self.spec.soak).ok().filter(|end| !self.spec.soak.is_zero() && *end > now)
    }
}

fn blocked_by(stage: usize, member: &Member<'_>, way_out: Option<String>) -> Blocker {
    Blocker {
        situation: format!("{} (stage {}) {}", member.workload.key, stage + 1, member.situation()),
        way_out,
        ends_at: None,
    }
}
