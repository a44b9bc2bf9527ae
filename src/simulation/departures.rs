//! Members that are relabelled, deleted or created again.

use serde_json::Value;

use super::holds::{HOLD, held, roll_out};
use super::{Sim, member, order, shop, with};
use crate::policy::Policy;

/// The ways in which a write can take a member out of its place.
const RELABELS: [&str; 4] =
    ["{component: renamed}", "{component: db}", "{app.kubernetes.io/instance: other}", "{app: other}"];

fn relabelled(name: &str, tag: &str, labels: &str) -> Value {
    with(member(name, tag), &format!("metadata: {{labels: {labels}}}"))
}

fn waiting_for(sim: &mut Sim) -> String {
    sim.reconcile().status.message
}

#[test]
fn a_new_label_in_the_same_write_as_the_version_is_no_way_round_the_order() {
    for labels in RELABELS {
        shop("1.0", "{}").send(relabelled("web", "2.0", labels)).is_denied("is early under UpgradeOrder/shop");

        let mut sim = shop("1.0", HOLD);
        sim.send(relabelled("web", "2.0", labels)).warns("held 2.0");
        sim.restart();
        for name in ["db", "api"] {
            sim.turn();
            assert!(sim.is_held("web"), "{labels}");
            sim.send(member(name, "2.0")).passes();
            sim.complete(name);
        }
        sim.turn();
        assert!(!sim.is_held("web"), "{labels}");
    }
}

#[test]
fn a_held_member_keeps_its_place_under_a_locked_cluster_order() {
    for labels in RELABELS {
        let mut sim = shop("1.0", HOLD);
        sim.delete(&order("{}"));
        sim.send(with(order(HOLD), "kind: ClusterUpgradeOrder")).passes();
        sim.policy = Policy::parse("rules: {upgrade-order: {mode: enforce, locked: true}}").unwrap();
        sim.send(member("web", "2.0")).warns("held 2.0");
        sim.merge("web", &format!("metadata: {{labels: {labels}}}")).passes();
        (0..3).for_each(|_| sim.turn());
        assert!(
            sim.is_held("web") && sim.get("web")["metadata"]["labels"]["rollguard.dev/ordered"] == "true",
            "{labels}"
        );
    }
}

#[test]
fn a_chart_that_renames_its_instance_with_its_version_rolls_in_order() {
    let mut sim = shop("1.0", HOLD);
    for name in ["web", "api", "db"] {
        assert_eq!(sim.send(relabelled(name, "2.0", "{app.kubernetes.io/instance: new}")).denial, None);
    }
    for (name, still_held) in [("db", &["api", "web"][..]), ("api", &["web"]), ("web", &[])] {
        sim.turn();
        assert_eq!(held(&sim), still_held);
        sim.complete(name);
    }
}

#[test]
fn a_member_that_was_relabelled_counts_until_it_is_complete() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.send(relabelled("db", "2.0", "{component: renamed}")).passes();
    sim.run("db", &["1.0", "2.0"]);
    sim.pass(60);
    sim.turn();
    sim.restart();
    assert!(waiting_for(&mut sim).ends_with("it has left the order, and counts until it is complete"));
    sim.complete("db");
    sim.turn();
    assert!(held(&sim).is_empty());
}

#[test]
fn a_deleted_member_counts_while_it_may_come_back_and_while_its_pods_end() {
    let deleted = || {
        let mut sim = shop("1.0", HOLD);
        sim.send(member("api", "2.0")).warns("held 2.0");
        sim.delete(&member("db", "1.0"));
        sim.put_pods(&member("db", "1.0"), &["1.0~"]);
        sim.turn();
        sim.restart();
        assert!(waiting_for(&mut sim).contains("StatefulSet/db (stage 1) was deleted and counts until"));
        sim
    };
    let mut sim = deleted();
    sim.send(member("db", "2.0")).passes();
    sim.pass(60);
    assert!(waiting_for(&mut sim).contains("StatefulSet/db is about to roll") && sim.is_held("api"));

    let mut sim = deleted();
    sim.pass(60);
    assert!(waiting_for(&mut sim).ends_with("was deleted and its pods are still ending"));
    sim.put_pods(&member("db", "1.0"), &[]);
    sim.turn();
    assert!(!sim.is_held("api"));
}

#[test]
fn a_timer_alone_ends_the_wait_for_a_deleted_member() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.delete(&member("db", "1.0"));
    sim.put_pods(&member("db", "1.0"), &[]);
    for (seconds, stays_held) in [(0, true), (29, true), (1, false)] {
        sim.pass(seconds);
        (0..2).for_each(|_| sim.turn());
        assert_eq!(sim.is_held("api"), stays_held);
    }
}

#[test]
fn orphaned_pods_count_for_as_long_as_they_run() {
    let mut sim = shop("1.0", HOLD);
    sim.send(member("api", "2.0")).warns("held 2.0");
    sim.orphan("db");
    sim.turn();
    sim.pass(48 * 3600);
    sim.cluster.tidy(sim.now);
    sim.turn();
    sim.restart();
    assert!(waiting_for(&mut sim).contains("StatefulSet/db (stage 1) was deleted with its pods left on 1.0"));
    sim.send(member("db", "2.0")).passes();
    assert!(sim.reconcile().release.is_empty());
    sim.complete("db");
    assert_eq!(sim.reconcile().release.len(), 1);
}

#[test]
fn a_member_that_is_created_again_over_its_orphans_waits_its_turn() {
    for lags in [false, true] {
        let mut sim = shop("1.0", HOLD);
        sim.lags = lags;
        sim.orphan("web");
        sim.send(member("web", "2.0")).warns("held 2.0 until its turn: StatefulSet/db (stage 1) runs 1.0");
        sim.lags = false;
        sim.run("web", &["1.0", "1.0"]);
        sim.send(member("api", "2.0")).warns("held 2.0");
        sim.send(member("db", "2.0")).passes();
        assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
    }
    let mut sim = shop("1.0", "{}");
    sim.orphan("web");
    sim.send(member("web", "2.0")).is_denied("its old pods still run: create it on 1.0");
    sim.send(relabelled("web", "2.0", "{component: renamed}")).is_denied("is early");
    sim.send(member("web", "1.0")).passes();
}

#[test]
fn a_create_that_has_no_pods_to_keep_is_only_warned_of() {
    for spec in [HOLD, "{}"] {
        let mut sim = shop("1.0", spec);
        sim.pass(1);
        sim.delete(&member("web", "1.0"));
        sim.send(member("web", "2.0")).warns("so it starts now");
        assert!(held(&sim).is_empty());
    }
}

#[test]
fn an_instance_that_is_installed_again_is_not_ordered() {
    let mut sim = shop("1.0", HOLD);
    sim.pass(1);
    ["db", "api", "web"].into_iter().for_each(|name| sim.delete(&member(name, "1.0")));
    ["web", "api", "db"].into_iter().for_each(|name| sim.send(member(name, "2.0")).passes());
}

/// db is complete on 1.0 and has not been sent 2.0, for which api and web are held.
fn blocked() -> Sim {
    let mut sim = shop("1.0", HOLD);
    ["api", "web"].into_iter().for_each(|name| sim.send(member(name, "2.0")).warns("held 2.0"));
    sim.turn();
    sim
}

fn staged(stages: &str) -> Value {
    order(&format!("{{whenEarly: Hold, stages: {stages}}}"))
}

#[test]
fn an_order_that_selects_nothing_any_more_keeps_its_holds_until_their_turn() {
    for typo in ["selector: {matchLabels: {app: shpo}}", "componentLabel: compnent"] {
        let mut sim = blocked();
        sim.send(order(&format!("{{whenEarly: Hold, {typo}}}"))).warns("[order-mismatch]");
        for seconds in [60, 48 * 3600] {
            sim.pass(seconds);
            sim.cluster.tidy(sim.now);
            (0..3).for_each(|_| sim.turn());
            sim.restart();
            assert_eq!(held(&sim), ["api", "web"], "{typo}");
        }
        assert!(waiting_for(&mut sim).contains("the order no longer selects any member of this instance"));
        sim.turn();
        sim.send(member("db", "2.0")).passes();
        assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
    }
}

#[test]
fn a_component_that_is_misspelt_in_the_order_counts_until_it_is_complete() {
    let mut sim = blocked();
    sim.send(member("db", "2.0")).passes();
    sim.send(staged("[{components: [bd]}, {components: [api]}, {components: [web]}]"))
        .despite_mismatch()
        .warns("after this, Deployment/api no longer follows StatefulSet/db, Deployment/web no longer follows");
    sim.pass(60);
    (0..3).for_each(|_| sim.turn());
    assert_eq!(held(&sim), ["api", "web"]);
    assert_eq!(roll_out(&mut sim), ["db", "api", "web"]);
}

#[test]
fn an_edit_of_the_stages_that_frees_a_held_member_says_so() {
    for stages in [
        "[{components: [api]}, {components: [web]}]",
        "[{components: [api]}, {components: [db]}, {components: [web]}]",
        "[{components: [db, api]}, {components: [web]}]",
    ] {
        let mut sim = blocked();
        sim.send(staged(stages))
            .despite_mismatch()
            .warns("after this, Deployment/api no longer follows StatefulSet/db");
        (0..3).for_each(|_| sim.turn());
        assert_eq!(held(&sim), ["web"], "{stages}");
    }
    let mut sim = blocked();
    sim.send(staged("[{components: [new]}, {components: [db]}, {components: [api]}, {components: [web]}]"))
        .despite_mismatch()
        .passes();
    shop("1.0", HOLD).send(staged("[{components: [web]}, {components: [db]}]")).despite_mismatch().passes();
}

#[test]
fn a_member_that_a_chart_renames_starts_at_once_with_a_warning() {
    for spec in [HOLD, "{}"] {
        let mut sim = shop("1.0", spec);
        sim.send(member("db", "2.0")).passes();
        sim.send(member("api-new", "2.0")).warns("it is created on 2.0 beside Deployment/api on 1.0, which is early");
        assert!(!sim.is_held("api-new"));
        sim.complete("db");
        sim.send(member("api-newer", "2.0")).passes();
    }
}

#[test]
fn a_denial_says_what_to_do_with_a_member_that_helm_would_prune() {
    let mut sim = shop("2.0", "{}");
    for name in ["db", "web"] {
        sim.merge(name, "metadata: {labels: {app.kubernetes.io/managed-by: Helm}}").passes();
    }
    sim.send(member("api", "3.0")).is_denied("db to 3.0 first, or delete it if the release no longer has it");
    sim.send(member("api", "1.0")).is_denied("web to 1.0 first, or delete it if the release no longer has it");
}
