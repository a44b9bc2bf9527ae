//! Every remedy, interrupted at every point.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Driver, Server, running, scenarios};
use crate::remedy::{Intent, Verb};

/// Calls `then` with a copy of the server before and after each call of each remedy, and of the driver that has read what
/// it needs for that call.
fn at_every_point(then: impl Fn(&mut Server, &mut Driver, &[serde_json::Value; 3], &str)) {
    for (name, manifests) in scenarios() {
        let (mut server, mut driver, mut points) = (running(&manifests[0]), Driver::default(), 0);
        server.apply(&manifests[1]).warns("scheduled");
        for request in 0..200 {
            driver.request(&mut server);
            if request % 4 == 3 {
                server.tick();
            }
            if driver.is_sending() {
                then(&mut server.fork(), &mut driver.clone(), &manifests, &format!("{name} after {request} requests"));
                points += 1;
                if points > 1 && server.journal.is_none() {
                    break;
                }
            }
        }
        assert!(points > 20 && server.journal.is_none(), "{name} has {points} points");
    }
}

#[test]
fn a_driver_that_is_killed_is_followed_by_one_that_finishes() {
    at_every_point(|server, _, manifests, context| {
        (0..3).for_each(|_| server.tick());
        server.settle();
        server.assert_is(&manifests[1], context);
    });
}

#[test]
fn a_driver_that_wakes_after_another_has_finished_changes_nothing() {
    at_every_point(|server, sleeper, manifests, context| {
        server.settle();
        let uid = server.workload().unwrap()["metadata"]["uid"].take();
        (0..3).for_each(|_| sleeper.step(server));
        server.assert_is(&manifests[1], context);
        assert_eq!(server.workload().unwrap()["metadata"]["uid"], uid, "{context}");
    });
}

fn the_last_request_wins(last: usize) {
    at_every_point(|server, driver, manifests, context| {
        assert_eq!(server.apply(&manifests[last]).denial, None, "{context}");
        driver.step(server);
        server.settle();
        server.assert_is(&manifests[last], context);
    });
}

#[test]
fn a_rollback_wins_at_every_point() {
    the_last_request_wins(0);
}

#[test]
fn a_second_update_wins_at_every_point() {
    the_last_request_wins(2);
}

#[test]
fn leaving_at_any_point_leaves_no_workload_missing_or_marked() {
    for intent in [Intent::Leave, Intent::Withdraw] {
        at_every_point(|server, _, _, context| {
            let mut driver = Driver::default();
            (server.sim.loses_mutate, driver.intent) = (true, Some(intent.clone()));
            for _ in 0..20 {
                driver.step(server);
                if server.journal.is_none() && server.sim.cluster.under_remedy().is_empty() {
                    break;
                }
                server.tick();
            }
            let meta = server.workload().unwrap_or_else(|| panic!("{context}"))["metadata"].to_string();
            assert!(!meta.contains("rollguard.dev/re") && !meta.contains("deletionTimestamp"), "{context}: {meta}");
            assert!(server.lost_claims.is_empty() && server.lost_pods.is_empty(), "{context}");
        });
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, max_shrink_iters: 50, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    /// Each move is an actor and a number of turns. One leader may also disagree on whether it is the workload's turn.
    #[test]
    fn two_leaders_and_a_user_in_any_order(scenario in 0..7_usize, is_behind: bool, moves in prop::collection::vec((0..14_usize, 1..7_usize), 20..90)) {
        let (name, manifests) = scenarios().swap_remove(scenario);
        let (mut server, mut drivers, mut last) = (running(&manifests[0]), [Driver::default(), Driver::default()], 1);
        server.collector_is_behind = is_behind;
        server.apply(&manifests[last]);
        for (actor, turns) in moves {
            match actor {
                0..9 => (0..turns).for_each(|_| drivers[actor % 2].request(&mut server)),
                9..12 => server.tick(),
                12 => drivers[1].intent = (turns % 2 == 0).then(|| Intent::Wait("its cache lags".into())),
                _ if turns < 4 => {
                    match server.apply(&manifests[turns - 1]).denial {
                        Some(denial) => prop_assert!(denial.contains("its unfinished rollout"), "{denial}"),
                        None => last = turns - 1,
                    }
                }
                _ => {}
            }
        }
        drivers.iter_mut().for_each(|driver| driver.step(&mut server));
        server.settle();
        // A grown volume keeps the larger of two sizes.
        let size = server.workload().map(|mut it| it["spec"]["volumeClaimTemplates"].take());
        let kept = manifests.iter().skip(last).find(|it| name == "growth" && Some(&it["spec"]["volumeClaimTemplates"]) == size.as_ref());
        server.assert_is(kept.unwrap_or(&manifests[last]), name);
    }
}

/// Two drivers that have both read what they need, of which one is about to go back and the other to delete.
#[test]
fn a_driver_that_goes_back_and_one_that_deletes_lose_no_workload() {
    let [old, new, _] = scenarios().swap_remove(3).1;
    let (mut server, mut eager) = (running(&old), Driver::default());
    server.apply(&new);
    server.tick();
    (0..2).for_each(|_| eager.step(&mut server));
    // The eager one makes up to ten requests before the hesitant one reads, and up to ten before it writes.
    for (before, between, withdraws) in (0..10).flat_map(|a| (0..10).flat_map(move |b| [(a, b, false), (a, b, true)])) {
        let (mut server, mut eager, mut hesitant) = (server.fork(), eager.clone(), Driver::default());
        (0..before).for_each(|_| eager.request(&mut server));
        match withdraws {
            true => assert_eq!(server.apply(&old).denial, None),
            false => hesitant.intent = Some(Intent::Wait("its cache lags".into())),
        }
        (0..3).for_each(|_| hesitant.request(&mut server));
        (0..between).for_each(|_| eager.request(&mut server));
        (0..3).for_each(|_| hesitant.step(&mut server));
        eager.step(&mut server);
        server.settle();
        server.assert_is(if withdraws { &old } else { &new }, &format!("{before}, {between}, {withdraws}"));
    }
}

#[test]
fn a_driver_that_has_read_an_old_journal_does_not_bring_back_what_a_user_has_deleted() {
    let [old, new, _] = scenarios().swap_remove(1).1;
    let (mut server, mut sleeper) = (running(&old), Driver::default());
    server.apply(&new);
    server.refuses = |call| call.verb == Verb::Create && call.resource.kind == "Deployment" && !call.is_dry_run;
    server.settle();
    sleeper.request(&mut server);
    server.refuses = |_| false;
    server.settle();
    server.delete(false);

    sleeper.step(&mut server);

    assert!(server.workload().is_none());
}
