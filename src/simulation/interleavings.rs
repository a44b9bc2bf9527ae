//! Random arrival orders, lagging snapshots, rollbacks and accidents, judged against what really runs.

use proptest::prelude::*;
use proptest::sample::select;

use super::generated::seeded;
use super::{Sim, member, order, shop, with};
use crate::api::crd::OrderKind;
use crate::snapshot::Kind;
use crate::workload::{DEPLOYMENT, STATEFUL_SET};

const NAMES: [&str; 3] = ["db", "api", "web"];
const TAGS: [&str; 5] = ["1", "2", "3", "4", "5"];
/// The tag whose pods never become Ready.
const BROKEN: &str = "4";
const WATCHES: [Kind; 4] =
    [Kind::Workload(DEPLOYMENT), Kind::Workload(STATEFUL_SET), Kind::Pod, Kind::Order(OrderKind::Namespaced)];
const RELABELS: [&str; 2] = ["{component: renamed}", "{app.kubernetes.io/instance: other}"];
/// What another webhook may make of a pod's tag.
const POD_TAGS: [fn(&str) -> String; 3] =
    [|tag| format!(":{tag}"), |tag| format!(":{tag}-mirror-77"), |tag| format!("@sha256:{tag}f")];

#[derive(Clone, Debug)]
enum Step {
    /// An update or, after a delete, a create.
    Send(usize, &'static str),
    Roll(usize),
    Deliver(Kind, usize),
    Reconcile,
    /// An update that `/mutate` never sees.
    SendUnseen(usize, &'static str),
    /// An update that also changes these labels.
    Relabel(usize, &'static str, &'static str),
    Delete {
        stage: usize,
        orphans: bool,
    },
    WhenEarly(&'static str),
    Suspend(bool),
    /// The order is invalid for a while.
    BreakOrder,
    Restart,
}

fn plain_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..3_usize, select(&TAGS[..])).prop_map(|(stage, tag)| Step::Send(stage, tag)),
        6 => (0..3_usize).prop_map(Step::Roll),
        4 => (select(&WATCHES[..]), 1..12_usize).prop_map(|(kind, count)| Step::Deliver(kind, count)),
        2 => Just(Step::Reconcile),
    ]
}

fn accident() -> impl Strategy<Value = Step> {
    let send = || (0..3_usize, select(&TAGS[..]));
    prop_oneof![
        2 => send().prop_map(|(stage, tag)| Step::SendUnseen(stage, tag)),
        3 => (send(), select(&RELABELS[..])).prop_map(|((stage, tag), labels)| Step::Relabel(stage, tag, labels)),
        3 => (0..3_usize, any::<bool>()).prop_map(|(stage, orphans)| Step::Delete { stage, orphans }),
        2 => select(&["Deny", "Hold", "Hold"][..]).prop_map(Step::WhenEarly),
        2 => select(&[true, false, false][..]).prop_map(Step::Suspend),
        1 => Just(Step::BreakOrder),
        1 => Just(Step::Restart),
    ]
}

/// Whether a stage's workload is where the order expects it.
#[derive(Clone, Copy, PartialEq)]
enum Presence {
    InPlace,
    Relabelled,
    Orphaned,
    Deleted,
}

/// What each stage really runs and has started, tracked apart from rollguard's snapshot, which may lag.
///
/// No time passes while a workload is out of place. One that stays away has left on purpose, and stops counting.
struct Truth {
    sim: Sim,
    when_early: &'static str,
    clients_wait: bool,
    suspend: bool,
    pods: [[String; 2]; 3],
    started: [String; 3],
    presence: [Presence; 3],
}

impl Truth {
    fn new(when_early: &'static str, clients_wait: bool) -> Self {
        let mut sim = shop("2", &format!("{{whenEarly: {when_early}, clientsWait: {clients_wait}}}"));
        sim.lags = true;
        let (pods, started) = ([["2"; 2]; 3].map(|pods| pods.map(String::from)), ["2"; 3].map(String::from));
        Self { sim, when_early, clients_wait, suspend: false, pods, started, presence: [Presence::InPlace; 3] }
    }

    fn exists(&self, stage: usize) -> bool {
        matches!(self.presence[stage], Presence::InPlace | Presence::Relabelled)
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Send(stage, tag) => self.send(stage, tag),
            Step::Roll(stage) if self.exists(stage) => self.roll(stage),
            Step::Deliver(kind, count) => self.sim.deliver(kind, count),
            Step::Reconcile => self.sim.turn(),
            Step::SendUnseen(stage, tag) if self.presence[stage] == Presence::InPlace => {
                self.sim.loses_mutate = true;
                self.sim.edit(NAMES[stage], |live| live["spec"] = member(NAMES[stage], tag)["spec"].take());
                self.sim.loses_mutate = false;
            }
            Step::Relabel(stage, tag, labels) if self.presence[stage] == Presence::InPlace => {
                let relabelled = with(member(NAMES[stage], tag), &format!("metadata: {{labels: {labels}}}"));
                if self.sim.send(relabelled).denial.is_none() {
                    self.presence[stage] = Presence::Relabelled;
                }
            }
            Step::Delete { stage, orphans } if self.presence[stage] == Presence::InPlace => self.delete(stage, orphans),
            Step::WhenEarly(when_early) => {
                self.when_early = when_early;
                self.send_order();
            }
            Step::Suspend(suspend) => {
                self.suspend = suspend;
                self.send_order();
            }
            Step::BreakOrder => {
                self.restore();
                self.sim.put(order("whenEarly: Later"));
                self.catch_up();
                self.step(&Step::WhenEarly(self.when_early));
                self.catch_up();
            }
            Step::Restart => {
                self.restore();
                self.sim.restart();
            }
            Step::Roll(_) | Step::SendUnseen(..) | Step::Relabel(..) | Step::Delete { .. } => {}
        }
        for (stage, name) in NAMES.into_iter().enumerate() {
            if self.exists(stage) && !self.sim.is_held(name) && self.sim.tag(name) != self.started[stage] {
                self.start(stage, self.sim.tag(name));
            }
        }
    }

    fn send_order(&mut self) {
        let Self { when_early, clients_wait, suspend, .. } = *self;
        let spec = format!("{{whenEarly: {when_early}, clientsWait: {clients_wait}, suspend: {suspend}}}");
        self.sim.send(order(&spec)).despite_mismatch().passes();
    }

    fn send(&mut self, stage: usize, tag: &str) {
        // Nothing can hold a create that has no pods to keep, and a denial needs the snapshot to show the orphans.
        let tag = if self.presence[stage] == Presence::Deleted { &self.started[stage].clone() } else { tag };
        if self.presence[stage] == Presence::Orphaned {
            self.deliver_all();
        }
        if self.sim.send(member(NAMES[stage], tag)).denial.is_none() {
            self.presence[stage] = Presence::InPlace;
        }
    }

    fn delete(&mut self, stage: usize, orphans: bool) {
        if orphans {
            // One that was just created again may have no pods yet to leave behind.
            self.show_pods(stage);
            self.presence[stage] = Presence::Orphaned;
            return self.sim.orphan(NAMES[stage]);
        }
        let workload = self.sim.get(NAMES[stage]);
        self.sim.delete(&workload);
        self.sim.put_pods(&workload, &[]);
        (self.presence[stage], self.pods[stage]) = (Presence::Deleted, [0; 2].map(|_| self.started[stage].clone()));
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
        self.show_pods(stage);
    }

    fn show_pods(&mut self, stage: usize) {
        let marks = self.pods[stage].clone().map(|tag| if tag == BROKEN { tag + "!" } else { tag });
        self.sim.run(NAMES[stage], &[&marks[0], &marks[1]]);
    }

    fn deliver_all(&mut self) {
        WATCHES.iter().for_each(|kind| self.sim.deliver(*kind, usize::MAX));
    }

    fn catch_up(&mut self) {
        for _ in 0..2 {
            self.deliver_all();
            self.step(&Step::Reconcile);
        }
    }

    /// Puts every workload back in its place, on the version that it had started.
    fn restore(&mut self) {
        for (stage, name) in NAMES.into_iter().enumerate() {
            if self.presence[stage] != Presence::InPlace {
                self.send(stage, &self.started[stage].clone());
                assert!(self.presence[stage] == Presence::InPlace, "{name} could not come back");
            }
        }
    }

    /// Whether everything comes to run `tag`, and no client is left waiting. Under Hold it is sent once. Under Deny it is sent again and again, as by
    /// a user who repeats one `helm upgrade`.
    fn converges_on(&mut self, tag: &'static str) -> bool {
        self.restore();
        self.step(&Step::Suspend(false));
        (0..10).any(|round| {
            self.sim.pass(30);
            self.sim.cluster.tidy(self.sim.now);
            self.catch_up();
            for stage in 0..3 {
                if round == 0 || self.when_early == "Deny" {
                    self.step(&Step::Send(stage, tag));
                }
                (0..2).for_each(|_| self.step(&Step::Roll(stage)));
            }
            self.pods.iter().flatten().all(|pod| pod == tag)
                && NAMES.iter().all(|name| !self.sim.is_held(name))
                && self.sim.awaited().is_empty()
        })
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn nothing_starts_early_and_every_good_version_stays_reachable(
        when_early in select(&["Deny", "Hold"][..]),
        clients_wait in any::<bool>(),
        pod_tag in 0..POD_TAGS.len(),
        steps in prop::collection::vec(prop_oneof![5 => plain_step(), 1 => accident()], 0..80),
        goal in select(&["1", "2", "3", "5"][..]),
    ) {
        let mut truth = Truth::new(when_early, clients_wait);
        truth.sim.pod_tag = POD_TAGS[pod_tag];
        steps.iter().for_each(|step| truth.step(step));
        prop_assert!(truth.converges_on(goal), "stuck at {:?}: {}", truth.pods, truth.sim.reconcile().status.message);
    }

    /// Without rollbacks, a stage that was seen to reach a version stays at or above it, so a stale snapshot is safe.
    #[test]
    fn upgrades_need_no_live_read(steps in prop::collection::vec(plain_step(), 20..70)) {
        let mut truth = Truth::new("Deny", false);
        truth.sim.reads_live = false;
        for step in &steps {
            if !matches!(step, Step::Send(stage, tag) if **tag < *truth.started[*stage]) {
                truth.step(step);
            }
        }
    }
}
