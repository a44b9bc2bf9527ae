//! What can happen to one instance's upgrade. These are the accidents of `src/simulation/interleavings.rs`.

use serde_json::{Value, json};

use crate::harness::{Cmd, Rollguard, eventually};
use crate::order::{await_status, set_when_early};
use crate::shop::{Fault, Shop};

const STAGES: usize = 3;
const PLACE_LABELS: [&str; 2] = ["app.kubernetes.io/component", "app.kubernetes.io/instance"];

/// A `stage` is an index into the shop's components.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mishap {
    /// The write that brings a member's version also changes one of its labels.
    Relabel { stage: usize, label: &'static str },
    /// The first stage gets its version from `kubectl replace --force`, while the others are held.
    ReplaceFirst,
    /// The first stage is deleted while the others are held, and created again once the controller has seen that.
    DeleteFirst,
    /// A member is deleted with `--cascade=orphan`, and created again on the new version.
    Orphan { stage: usize },
    /// The order changes to `Deny` and back while the first stage rolls.
    EditOrder,
    /// The first attempt at the upgrade does not reach `/mutate`.
    LoseMutations,
}

impl Mishap {
    /// Six instances meet every mishap in each round, and every variant of it in six rounds.
    pub(super) fn of(round: usize, instance: usize) -> Self {
        let (stage, label) = (round % STAGES, PLACE_LABELS[round % PLACE_LABELS.len()]);
        let all = [
            Self::Relabel { stage, label },
            Self::ReplaceFirst,
            Self::DeleteFirst,
            Self::Orphan { stage },
            Self::EditOrder,
            Self::LoseMutations,
        ];
        // The kill moves on by one instance a round. The mishaps move more slowly, so it follows each of them.
        all[(instance + round / 4) % all.len()]
    }
}

/// One instance's way from the version `from` to `to`.
pub(super) struct Upgrade<'a> {
    shop: &'a Shop<'a>,
    from: &'a str,
    to: &'a str,
    mishap: Mishap,
    /// The chart's workloads at `to`, by stage.
    manifests: Vec<Value>,
}

impl<'a> Upgrade<'a> {
    pub(super) fn new(shop: &'a Shop<'a>, from: &'a str, to: &'a str, mishap: Mishap) -> Self {
        Self { shop, from, to, mishap, manifests: shop.manifests(to) }
    }

    /// Returns once every workload is stored on the new version.
    pub(super) fn start(&self, rollguard: &mut Rollguard) {
        let Self { shop, manifests, .. } = self;
        let (ns, first) = (shop.ns, shop.names()[0]);
        match self.mishap {
            Mishap::Relabel { stage, label } => {
                let mut relabelled = manifests.clone();
                relabelled[stage]["metadata"]["labels"][label] = format!("{}-renamed", shop.release).into();
                self.send(&relabelled);
            }
            Mishap::ReplaceFirst => self.remove_first(|| {
                ns.kubectl("replace --force -f -").stdin(&manifests[0].to_string()).ok();
            }),
            Mishap::DeleteFirst => self.remove_first(|| {
                ns.kubectl("delete").arg(shop.object(first)).ok();
                await_status(ns, &format!("{}-{first} (stage 1) was deleted", shop.release));
                self.send(&manifests[..1]);
            }),
            Mishap::Orphan { stage } => {
                ns.kubectl("delete --cascade=orphan").arg(shop.object(shop.names()[stage])).ok();
                self.send(manifests);
            }
            Mishap::EditOrder => {
                shop.inject(Fault::Unready, first, self.to);
                self.send(manifests);
                for when_early in ["Deny", "Hold"] {
                    // Another instance's member may be relabelled just now, which is a mismatch.
                    let edit = set_when_early(ns, when_early);
                    assert!(edit.warnings().iter().all(|text| text.ends_with("[order-mismatch]")), "{edit}");
                    self.assert_later_stages_held();
                }
                shop.lift(Fault::Unready, first, self.to);
            }
            Mishap::LoseMutations => {
                rollguard.lose_mutations();
                self.apply(manifests).fails(&["the mutating webhook did not hold it"]);
                rollguard.revive();
                self.send(manifests);
            }
        }
    }

    /// Waits until every pod runs the new version, and puts a relabelled member back for the next round.
    pub(super) fn finish(self) {
        self.shop.await_all(self.to);
        if matches!(self.mishap, Mishap::Relabel { .. }) {
            self.send(&self.manifests);
        }
    }

    /// Has the later stages held, and runs `recreate`. The first stage's old pod is slow to end meanwhile, so that
    /// stage counts however long a loaded machine takes to bring it back.
    fn remove_first(&self, recreate: impl FnOnce()) {
        let first = self.shop.names()[0];
        self.send(&self.manifests[1..]);
        // A StatefulSet that is replaced while Kubernetes' controllers reconnect leaves a pod that nothing deletes.
        eventually("the controllers to watch StatefulSets", || {
            let last = self.shop.get(self.shop.names()[STAGES - 1]);
            last["status"]["observedGeneration"] == last["metadata"]["generation"]
        });
        self.shop.inject(Fault::Linger, first, self.from);
        recreate();
        self.assert_later_stages_held();
        self.shop.lift(Fault::Linger, first, self.from);
    }

    #[track_caller]
    fn assert_later_stages_held(&self) {
        assert_eq!(self.shop.held(), self.shop.names()[1..], "{} with {:?}", self.shop.release, self.mishap);
    }

    /// A write may be refused while a server is away. As a pipeline would, this tries again.
    fn send(&self, workloads: &[Value]) {
        eventually("the upgrade to be admitted", || {
            let output = self.apply(workloads).run();
            if !output.succeeded() {
                println!("{} is sent again after: {}", self.shop.release, output.stderr.trim());
            }
            output.succeeded()
        });
    }

    /// Sends the last stage first. Conflicts are forced, as Flux does, because `kubectl replace` takes over every field.
    fn apply(&self, workloads: &[Value]) -> Cmd {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(workloads.iter().rev())});
        self.shop.ns.apply(&list.to_string()).words("--server-side --force-conflicts")
    }
}
