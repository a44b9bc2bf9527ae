//! What an order's status says.

use super::sim::NAMESPACE;
use super::{Sim, member, order, shop, with};
use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::{OrderStatus, Phase, Reason};
use crate::order::{InstanceView, order_status};

fn stored(sim: &Sim) -> OrderStatus {
    OrderStatus::clone(&sim.cluster.order(&OrderKey::new(NAMESPACE, "shop")).unwrap().status)
}

#[track_caller]
pub fn assert_is(sim: &mut Sim, phase: Phase, reason: Reason, part: &str) {
    let status = sim.reconcile().status;
    assert!((status.phase, status.reason) == (phase, reason) && status.message.contains(part), "{status:#?}");
    let holds = |name| stored(sim).condition(name).unwrap().status == "True";
    assert_eq!(
        ["Stalled", "Reconciling", "Ready"].map(holds),
        [Phase::Stalled, Phase::Progressing, Phase::Complete].map(|each| each == phase)
    );
}

#[test]
fn each_kind_of_stall_is_told_apart() {
    let partition = "{replicas: 5, updateStrategy: {rollingUpdate: {partition: 2}}}";
    for (name, spec, pods, reason, part) in [
        (
            "db",
            partition,
            &["1", "1", "2", "2", "2"][..],
            Reason::Partition,
            "partition 2 on its way to 2: 3/5 updated, 5/5 ready; not on 2 yet: db-0, db-1",
        ),
        ("db", partition, &["1", "1", "2!", "2", "2"], Reason::PodFailing, "failing: db-2 (CrashLoopBackOff)"),
        ("db", "{updateStrategy: {type: OnDelete}}", &["1", "2"], Reason::OnDelete, "must be deleted: db-0"),
        ("api", "{paused: true}", &["1", "1"], Reason::Paused, "kubectl rollout resume deployment/api"),
        ("api", "{}", &["2", "2", "1~"], Reason::NoProgress, "old pods still ending: api-2"),
    ] {
        let mut sim = shop("1", "stages: [{components: [db, api]}]");
        let warnings = Vec::from_iter(spec.contains("OnDelete").then_some("[on-delete]"));
        sim.send(with(member(name, "2"), &format!("spec: {spec}"))).warns_of(&warnings);
        sim.run(name, pods);
        assert_is(&mut sim, Phase::Progressing, Reason::Rolling, name);
        sim.pass(599);
        sim.restart();
        assert_eq!(sim.reconcile().look_again_at.unwrap().duration_since(sim.now).as_secs(), 1);
        sim.pass(1);
        assert_is(&mut sim, Phase::Stalled, reason, part);
        sim.complete(name);
        assert_is(&mut sim, Phase::Complete, Reason::Complete, "");
    }
}

#[test]
fn progress_restarts_the_clock_and_a_crash_loop_does_not() {
    let mut sim = shop("1", "{}");
    sim.send(with(member("db", "2"), "spec: {replicas: 3}")).passes();
    for pods in [["1", "1", "2!"], ["1", "2!", "2"], ["1", "2", "2"]] {
        sim.run("db", &pods);
        assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "");
        sim.pass(400);
    }
    sim.run("db", &["1", "2!", "2"]);
    assert_is(&mut sim, Phase::Stalled, Reason::PodFailing, "db-1");
}

#[test]
fn a_hold_that_nothing_will_end_stalls() {
    let mut sim = shop("1", "whenEarly: Hold");
    sim.send(member("web", "2")).warns("held");
    assert_is(&mut sim, Phase::Progressing, Reason::Holding, "waiting for: StatefulSet/db (stage 1) runs 1");
    sim.pass(600);
    assert_is(&mut sim, Phase::Stalled, Reason::Blocked, "Deployment/web is held on its way to 2");
}

#[test]
fn a_long_soak_is_no_stall() {
    let mut sim = shop("1", "stages: [{components: [db], soak: 1h}, {components: [api]}]");
    sim.send(member("db", "2")).passes();
    sim.complete("db");
    sim.reconcile();
    sim.pass(3599);
    assert_is(&mut sim, Phase::Progressing, Reason::Soaking, "stage 1 soaks until 2030-01-01T01:00:00Z");
    sim.pass(1);
    assert_is(&mut sim, Phase::Complete, Reason::PartlyUpgraded, "stage 2 waits for an update to 2");
}

#[test]
fn an_order_that_was_broken_unseen_is_reported() {
    let mut sim = shop("1", "{}");
    sim.put(member("web", "2"));
    sim.complete("web");
    sim.restart();
    sim.reconcile();
    sim.pass(2);
    assert_is(
        &mut sim,
        Phase::Stalled,
        Reason::OutOfOrder,
        "Deployment/web (stage 3) is on 2, ahead of StatefulSet/db (stage 1) on 1",
    );
    sim.merge("web", "metadata: {annotations: {rollguard.dev/override: '2'}}").passes();
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "");
}

#[test]
fn a_held_version_that_started_anyway_is_reported() {
    for (from, name, to) in [("1", "web", "2"), ("2", "db", "1"), ("3f2a1bc", "web", "0c9d8e7")] {
        let mut sim = shop(from, "whenEarly: Hold");
        sim.send(member(name, to)).warns("held");
        sim.run(name, &[to]);
        sim.reconcile();
        sim.pass(2);
        let message = format!("is held, but these pods started on {to}: {name}-0");
        assert_is(&mut sim, Phase::Progressing, Reason::OutOfOrder, &message);
    }
}

#[test]
fn a_new_reader_counts_a_soak_from_the_last_old_pod() {
    let mut sim = shop("1", "stages: [{components: [api], soak: 30s}]");
    sim.send(member("api", "2")).passes();
    sim.run("api", &["2", "2", "1~"]);
    sim.reconcile();
    sim.pass(30);
    sim.delete(&super::yaml("{kind: Pod, metadata: {name: api-2}}"));
    for _ in 0..2 {
        sim.restart();
        assert_is(&mut sim, Phase::Progressing, Reason::Soaking, "until 2030-01-01T00:01:00Z");
        sim.pass(15);
    }
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "");
}

#[test]
fn a_stage_that_was_never_sent_the_version_is_named() {
    let mut sim = shop("3f2a1bc", "{}");
    sim.send(member("db", "0c9d8e7")).passes();
    sim.complete("db");
    assert_is(&mut sim, Phase::Complete, Reason::PartlyUpgraded, "stage 2 waits for an update to 0c9d8e7");

    let mut sim = shop("2.6.15", "{}");
    sim.put(member("web", "2.6.15-gpu"));
    sim.complete("web");
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "every stage");

    let mut sim = shop("2", "stages: [{components: [db]}, {components: [schema], required: true}]");
    assert_is(&mut sim, Phase::Complete, Reason::Complete, "the required stage 2 has no members");
    sim.send(member("schema", "1")).passes();
    sim.end_job("schema", "Complete");
    assert_is(&mut sim, Phase::Complete, Reason::PartlyUpgraded, "stage 2 waits for an update to 2");
}

#[test]
fn an_order_with_no_members_or_a_fault_says_so() {
    for (spec, is_ready, reason, part) in
        [("{}", "True", "NoMembers", "no workload"), ("stallAfter: soon", "False", "InvalidOrder", "spec.stallAfter")]
    {
        let (mut sim, key) = (Sim::new(), OrderKey::new(NAMESPACE, "shop"));
        sim.put(order(spec));
        let status = order_status(&sim.cluster, &key, sim.cluster.order(&key).unwrap(), [].into_iter(), &[], sim.now);
        let ready = status.condition("Ready").unwrap();
        assert!((&*ready.status, &*ready.reason) == (is_ready, reason) && ready.message.contains(part), "{ready:?}");
    }
}

#[test]
fn a_status_stays_bounded_and_one_change_touches_one_instance() {
    let (mut sim, key) = (Sim::new(), OrderKey::new("", "shop"));
    sim.put(with(order("stages: [{components: [schema]}, {components: [api]}]"), "kind: ClusterUpgradeOrder"));
    let job = |index: usize| {
        let mut job = with(member("schema", "1"), "status: {conditions: [{type: Complete, status: 'True'}]}");
        (job["metadata"]["name"], job["metadata"]["labels"]["app.kubernetes.io/instance"]) =
            (format!("j{index}").into(), index.to_string().into());
        job
    };
    (0..2000).for_each(|index| sim.put(job(index)));
    sim.cluster.take_dirty();
    sim.put(with(job(1999), "{metadata: {name: again}, status: {conditions: [{type: Failed, status: 'True'}]}}"));
    let mut again = sim.get("again");
    super::container(&mut again)["image"] = "zoo/shop:2".into();
    sim.put(again);
    assert_eq!(Vec::from_iter(sim.cluster.take_dirty().instances), [InstanceKey::new(&key, NAMESPACE, "1999")]);

    let stored = sim.cluster.order(&key).unwrap();
    let plan = |(instance, _): (&InstanceKey, _)| {
        InstanceView::of(&sim.cluster, stored.order.as_ref().unwrap(), instance.clone(), sim.now).plan(None).status
    };
    let instances: Vec<_> = sim.cluster.instances_of(&key).map(plan).collect();
    let status = order_status(&sim.cluster, &key, stored, instances.iter(), &[], sim.now);
    assert_eq!((status.instance_count, status.instances.len(), status.remembered.len()), (Some(2000), 50, 1500));
    assert_eq!((&*status.instances[0].name, status.instances[0].reason), ("1999", Reason::JobFailed));
}

#[test]
fn a_busy_member_hides_no_stall_and_a_fix_ends_one() {
    let mut sim = shop("1", "{}");
    sim.send(member("db", "2")).passes();
    sim.run("db", &["1", "2!"]);
    for replicas in 3..6 {
        sim.reconcile();
        sim.merge("web", &format!("spec: {{replicas: {replicas}}}")).passes();
        sim.reconcile();
        sim.complete("web");
        sim.pass(200);
    }
    assert_is(&mut sim, Phase::Stalled, Reason::PodFailing, "db-1");
    sim.put_pods(&sim.get("db"), &["1"]);
    sim.put(with(sim.get("db"), "status: {updateRevision: more-memory}"));
    assert_is(&mut sim, Phase::Progressing, Reason::Rolling, "StatefulSet/db");
}

#[test]
fn a_broken_pod_that_a_rollback_leaves_behind_is_named_at_once_with_its_cure() {
    let mut sim = shop("1", "{}");
    sim.send(member("db", "9")).passes();
    sim.run("db", &["1", "9?!"]);
    sim.send(member("db", "1")).warns("[stuck-pod]");
    sim.run("db", &["1", "9?!"]);
    assert_is(&mut sim, Phase::Stalled, Reason::PodFailing, "db-1 is still on 9 and will not be replaced: delete it");
}

#[test]
fn control_characters_never_reach_a_status_and_restart_no_clock() {
    const HOSTILE: &str = "\u{1b}[2J\u{7f}\u{9b}\u{200f}\u{202e}";
    let image = |tag| format!("zoo/shop{HOSTILE}:{tag}-{HOSTILE}");
    let mut sim = shop(&image(1), "whenEarly: Hold");
    sim.send(member("api", &image(2))).warns("held");
    sim.send(member("db", &image(2))).passes();
    sim.run("db", &[&format!("1-{HOSTILE}"), &format!("2-{HOSTILE}!")]);
    assert_is(&mut sim, Phase::Progressing, Reason::Rolling, r"2-\u{1b}[2J\u{7f}\u{9b}\u{200f}\u{202e}");
    let before = stored(&sim);
    assert_eq!(before.remembered.len(), 2);
    let json = serde_json::to_string(&before).unwrap();
    assert!(json.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !json.contains(r"\u001b"), "{json:?}");

    sim.pass(599);
    sim.restart();
    sim.reconcile();
    assert_eq!(stored(&sim).instances, before.instances);
    sim.pass(1);
    assert_is(&mut sim, Phase::Stalled, Reason::PodFailing, "db-1");
}
