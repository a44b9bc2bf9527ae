//! Random arrival orders, lagging snapshots and rollbacks, judged against what really runs.

use proptest::prelude::*;
use proptest::sample::select;

use super::generated::seeded;
use super::{Sim, member, shop};
use crate::snapshot::Kind;
use crate::workload::{DEPLOYMENT, STATEFUL_SET};

const NAMES: [&str; 3] = ["db", "api", "web"];
const TAGS: [&str; 5] = ["1", "2", "3", "4", "5"];
/// The tag whose pods never become Ready.
const BROKEN: &str = "4";
const WATCHES: [Kind; 3] = [Kind::Workload(DEPLOYMENT), Kind::Workload(STATEFUL_SET), Kind::Pod];

#[derive(Clone, Debug)]
enum Step {
    Send(usize, &'static str),
    Roll(usize),
    Deliver(Kind, usize),
    Reconcile,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        4 => (0..3_usize, select(&TAGS[..])).prop_map(|(stage, tag)| Step::Send(stage, tag)),
        6 => (0..3_usize).prop_map(Step::Roll),
        4 => (select(&WATCHES[..]), 1..12_usize).prop_map(|(kind, count)| Step::Deliver(kind, count)),
        2 => Just(Step::Reconcile),
    ];
    prop::collection::vec(step, 20..70)
}

/// What each stage really runs and has started, tracked apart from rollguard's snapshot, which may lag.
struct Truth {
    sim: Sim,
    pods: [[String; 2]; 3],
    started: [String; 3],
}

impl Truth {
    fn new(when_early: &str) -> Self {
        let mut sim = shop("2", &format!("whenEarly: {when_early}"));
        sim.lags = true;
        Self { sim, pods: [["2"; 2]; 3].map(|pods| pods.map(String::from)), started: ["2"; 3].map(String::from) }
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Send(stage, tag) => drop(self.sim.send(member(NAMES[stage], tag))),
            Step::Roll(stage) => self.roll(stage),
            Step::Deliver(kind, count) => self.sim.deliver(kind, count),
            Step::Reconcile => drop(self.sim.reconcile()),
        }
        for (stage, name) in NAMES.into_iter().enumerate() {
            if !self.sim.is_held(name) && self.sim.tag(name) != self.started[stage] {
                self.start(stage, self.sim.tag(name));
            }
        }
    }

    fn start(&mut self, stage: usize, tag: String) {
        let is_upgrade = self.pods[stage].iter().chain([&self.started[stage]]).all(|had| *had < tag);
        for earlier in (0..stage).filter(|_| is_upgrade) {
            let lowest = self.pods[earlier].iter().chain([&self.started[earlier]]).min().unwrap();
            assert!(*lowest >= tag, "{} started {tag} while {} had {lowest}", NAMES[stage], NAMES[earlier]);
        }
        self.started[stage] = tag;
    }

    /// Replaces one pod, a broken one first. A broken new pod ends the rollout.
    fn roll(&mut self, stage: usize) {
        let (pods, target) = (&mut self.pods[stage], &self.started[stage]);
        pods.sort_by_key(|tag| tag != BROKEN);
        if !self.sim.is_held(NAMES[stage]) && (target != BROKEN || pods[0] != BROKEN) {
            pods.iter_mut().find(|tag| *tag != target).into_iter().for_each(|pod| pod.clone_from(target));
        }
        let marks = pods.clone().map(|tag| if tag == BROKEN { tag + "!" } else { tag });
        self.sim.run(NAMES[stage], &[&marks[0], &marks[1]]);
    }

    /// Sends everything `tag` until it all runs, as a user who repeats one `helm upgrade` would.
    fn converges_on(&mut self, tag: &'static str) -> bool {
        (0..8).any(|_| {
            WATCHES.iter().for_each(|kind| self.step(&Step::Deliver(*kind, usize::MAX)));
            self.step(&Step::Reconcile);
            for stage in 0..3 {
                [Step::Send(stage, tag), Step::Roll(stage), Step::Roll(stage)].iter().for_each(|step| self.step(step));
            }
            self.pods.iter().flatten().all(|pod| pod == tag) && NAMES.iter().all(|name| !self.sim.is_held(name))
        })
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn nothing_starts_early_and_every_good_version_stays_reachable(
        when_early in select(&["Deny", "Hold"][..]),
        steps in steps(),
        goal in select(&["1", "2", "3", "5"][..]),
    ) {
        let mut truth = Truth::new(when_early);
        steps.iter().for_each(|step| truth.step(step));
        prop_assert!(truth.converges_on(goal), "stuck at {:?}", truth.pods);
    }

    /// Without rollbacks, a stage that was seen to reach a version stays at or above it, so a stale snapshot is safe.
    #[test]
    fn upgrades_need_no_live_read(steps in steps()) {
        let mut truth = Truth::new("Deny");
        truth.sim.reads_live = false;
        for step in &steps {
            if !matches!(step, Step::Send(stage, tag) if **tag < *truth.started[*stage]) {
                truth.step(step);
            }
        }
    }
}
