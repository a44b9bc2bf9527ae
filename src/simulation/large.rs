//! Instances with many members.

use std::mem::discriminant;

use proptest::prelude::*;
use proptest::sample::select;

use super::generated::seeded;
use super::sim::NAMESPACE;
use super::{Sim, member, order};
use crate::api::order::{InstanceKey, OrderKey};
use crate::order::{InstanceView, PeerReads};

/// A complete instance on 1.0 with about `size` members, and their names from the first stage to the last.
fn instance(size: usize, spec: &str) -> (Sim, Vec<String>) {
    let mut sim = Sim::new();
    sim.send(order(spec)).passes();
    let names: Vec<_> =
        (0..size).map(|index| format!("{}-{index:03}", ["db", "api", "web"][index * 3 / size])).collect();
    for name in &names {
        sim.send(member(name, "1.0")).passes();
        sim.complete(name);
    }
    (sim, names)
}

/// Sends every member `tag`, and completes them one by one. Returns the stages in the order in which they did.
fn move_all(sim: &mut Sim, names: &[String], tag: &str) -> Vec<String> {
    names.iter().for_each(|name| assert_eq!(sim.send(member(name, tag)).denial, None));
    let (mut left, mut stages) = (names.to_vec(), Vec::new());
    for _ in 0..2 * names.len() {
        sim.turn();
        if let Some(index) = left.iter().position(|name| !sim.is_held(name)) {
            let name = left.remove(index);
            sim.complete(&name);
            stages.push(name.split('-').next().unwrap().to_owned());
        }
    }
    assert_eq!(left, [""; 0]);
    stages.dedup();
    stages
}

#[test]
fn an_upgrade_and_a_rollback_of_100_members_each_take_under_1000_reads() {
    let (mut sim, names) = instance(100, "whenEarly: Hold");
    for (tag, stages) in [("2.0", ["db", "api", "web"]), ("1.0", ["web", "api", "db"])] {
        assert_eq!(move_all(&mut sim, &names, tag), stages);
        assert!((1..1000).contains(&sim.reads.take()));
    }
}

#[test]
fn a_large_instance_is_not_planned_again_for_every_change() {
    let (mut sim, names) = instance(600, "whenEarly: Hold");
    for name in &names[..12] {
        sim.send(member(name, "2.0")).passes();
        sim.turn();
    }
    assert_eq!(sim.controller.planned, 4 * 600);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_representatives_give_the_same_turn_as_all_the_members(
        coupling in select(&["Lockstep", "Independent"][..]),
        changes in prop::collection::vec((0..36_usize, 1..14_usize, 1..4_u8, select(&["", "", "!", "~"][..])), 1..12),
    ) {
        let stages = "[{components: [db], soak: 20s}, {components: [api], until: Started}, {components: [web]}]";
        let (mut sim, names) = instance(36, &format!("{{whenEarly: Warn, stages: {stages}, versions: {{coupling: {coupling}}}}}"));
        for (first, count, tag, mark) in changes {
            for name in names.iter().skip(first / 6 * 6).take(count) {
                sim.send(member(name, &format!("{tag}.0")));
                sim.run(name, &[&format!("{tag}.0"), &format!("{tag}.0{mark}")]);
            }
            sim.pass(7);
            let key = InstanceKey::new(&OrderKey::new(NAMESPACE, "shop"), NAMESPACE, "");
            let order = sim.cluster.order(&key.order).unwrap().order.as_ref().unwrap();
            let whole = InstanceView::of(&sim.cluster, order, key.clone(), sim.now);
            // A live read brings every member into the view.
            let all = whole.members().map(|(_, member)| (member.workload.key.clone(), Some(member.workload.clone())));
            let all = PeerReads::Live(all.collect());
            for (stage, mover) in whole.members().step_by(5) {
                let around = |reads| InstanceView::around(&sim.cluster, order, key.clone(), &mover.workload.key, reads, sim.now);
                let (few, all) = (around(&PeerReads::Cached), around(&all));
                for (_, other) in whole.members().step_by(4) {
                    let [few, all, whole] = [&few, &all, &whole].map(|view| discriminant(&view.turn(stage, mover, &other.target)));
                    prop_assert_eq!([few, whole], [all, all]);
                }
            }
        }
    }
}
