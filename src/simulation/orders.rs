//! What an order denies, and what it never does.

use super::{Sim, annotated, container, member, order, shop, with, yaml};

fn upgrade(sim: &mut Sim, names: &[&str], tag: &str) {
    for name in names {
        sim.send(member(name, tag)).passes();
        sim.complete(name);
    }
}

#[test]
fn a_stage_waits_until_every_earlier_one_is_complete() {
    let mut sim = shop("1.0", "{}");
    sim.send(member("web", "2.0")).is_denied("StatefulSet/db (stage 1) runs 1.0; upgrade StatefulSet/db to 2.0 first");
    sim.send(member("db", "2.0")).passes();
    sim.send(member("api", "2.0")).is_denied("is about to roll to 2.0");
    for (pods, progress) in [
        (&["1.0", "2.0"][..], "is rolling to 2.0: 1/2 updated, 2/2 ready"),
        (&["2.0!", "2.0"], "2/2 updated, 1/2 ready"),
        (&["2.0", "2.0", "1.0~"], "has old pods still ending: db-2"),
    ] {
        sim.run("db", pods);
        sim.send(member("api", "2.0")).is_denied(progress);
    }
    sim.complete("db");
    sim.send(member("web", "2.0")).is_denied("Deployment/api (stage 2) runs 1.0");
    sim.send(member("api", "2.1")).is_denied("upgrade StatefulSet/db to 2.1 first");
    sim.send(member("api", "1.5")).passes();
}

#[test]
fn an_old_pod_counts_until_it_is_gone_unless_it_was_evicted() {
    for (deleted, blocks) in [("'2030-01-01T00:00:00Z'", true), ("null", false)] {
        let mut sim = shop("1.0", "{}");
        upgrade(&mut sim, &["db"], "2.0");
        let owner = "ownerReferences: [{kind: StatefulSet, name: db, controller: true}]";
        let rest = "spec: {containers: [{name: main, image: 'zoo/shop:1.0'}]}, status: {phase: Failed}";
        sim.put(yaml(&format!(
            "{{kind: Pod, metadata: {{name: db-9, deletionTimestamp: {deleted}, {owner}}}, {rest}}}"
        )));
        assert_eq!(sim.send(member("api", "2.0")).denial.is_some(), blocks);
    }
}

#[test]
fn every_workload_of_a_component_counts() {
    let mut sim = shop("1.0", "{}");
    upgrade(&mut sim, &["db-cold"], "1.0");
    upgrade(&mut sim, &["db"], "2.0");
    sim.send(member("api", "2.0")).is_denied("StatefulSet/db-cold");
}

#[test]
fn some_changes_are_never_blocked() {
    let mut sim = shop("1.0", "{}");
    sim.send(member("db", "2.0")).passes();
    sim.run("db", &["1.0", "2.0!"]);
    sim.send(member("web-new", "3.0")).warns("so it starts now");
    sim.send(member("web-more", "1.0")).passes();
    sim.send(member("web-tool", "zoo/tool:3.0")).passes();
    sim.merge("web", "spec: {replicas: 5}").passes();
    sim.merge("web", "spec: {template: {metadata: {annotations: {restartedAt: now}}}}").passes();
    sim.send(member("web", "mirror.example:5000/hub/zoo/shop:v1.0@sha256:ab")).passes();
    let sidecar = yaml("{name: log, image: 'zoo/log:9'}");
    sim.edit("web", |web| web["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(sidecar)).passes();
    let elsewhere = |tag| with(member("web-other", tag), "metadata: {labels: {app.kubernetes.io/instance: other}}");
    sim.send(elsewhere("1.0")).passes();
    sim.send(elsewhere("2.0")).passes();
    sim.send(member("db", "2.0.1")).warns("[stuck-pod]");
    sim.send(member("db", "1.0")).warns("[stuck-pod]");
}

#[test]
fn a_downgrade_runs_in_reverse_and_ignores_health() {
    let mut sim = shop("2.0", "{}");
    sim.send(member("db", "1.0")).is_denied("a downgrade runs in reverse: take Deployment/web to 1.0 first");
    sim.run("db", &["2.0!", "2.0!"]);
    sim.send(member("web", "1.0")).passes();
    sim.run("web", &["1.0!", "1.0!", "2.0~"]);
    sim.send(member("api", "1.0")).is_denied("Deployment/web (stage 3) is rolling to 1.0");
    sim.run("web", &["1.0!", "1.0!"]);
    sim.send(member("api", "1.0")).passes();
    sim.run("api", &["1.0!", "1.0!"]);
    sim.send(member("web", "2.0")).is_denied("upgrade Deployment/api to 2.0 first");
}

#[test]
fn a_rollback_that_the_cache_has_not_seen_still_blocks() {
    let mut sim = shop("1.0", "{}");
    upgrade(&mut sim, &["db"], "2.0");
    sim.lags = true;
    sim.send(member("db", "1.0")).passes();
    sim.send(member("api", "2.0")).is_denied("StatefulSet/db");
}

#[test]
fn tags_with_no_order_must_be_equal_on_one_repository() {
    for (old, new, other) in
        [("1.0.0_561_2d21d97", "1.0.0_562_9f3c1aa", "1.0.0_560_0a1b2c3"), ("3f2a1bc", "0c9d8e7", "latest")]
    {
        let mut sim = shop(old, "{}");
        sim.send(member("api", new)).is_denied(&format!("upgrade StatefulSet/db to {new} first"));
        upgrade(&mut sim, &["db"], new);
        sim.send(member("api", other)).is_denied("StatefulSet/db");
        sim.send(member("api", new)).passes();
    }
}

#[test]
fn members_on_other_version_lines_wait_only_for_motion() {
    for (spec, db, api) in [
        ("versions: {coupling: Independent}", ["7.0", "7.1"], ["9.0", "9.1"]),
        ("versions: {image: zoo/shop}", ["zoo/postgres:7.0", "zoo/postgres:7.1"], ["9.0", "9.1"]),
        ("{}", ["zoo/postgres:1a2b3c4", "zoo/postgres:5d6e7f8"], ["abc1234", "def5678"]),
    ] {
        let mut sim = Sim::new();
        sim.send(order(spec)).passes();
        upgrade(&mut sim, &["db"], db[0]);
        upgrade(&mut sim, &["api"], api[0]);
        upgrade(&mut sim, &["api"], api[1]);
        sim.lags = true;
        sim.send(member("db", db[1])).passes();
        sim.send(member("api", "9.2")).is_denied("StatefulSet/db (stage 1) is about to roll");
    }
}

#[test]
fn the_version_comes_from_the_annotation_or_the_chosen_container() {
    let mut sim = shop("1.0", "versions: {image: shop}");
    sim.send(annotated(member("api", "1.0"), "version", "2.0")).is_denied("from 1.0 to 2.0");
    let behind_sidecar = |tag| {
        let mut api = member("api", tag);
        api["spec"]["template"]["spec"]["containers"]
            .as_array_mut()
            .unwrap()
            .insert(0, yaml("{name: mesh, image: 'zoo/mesh:9'}"));
        api
    };
    sim.send(behind_sidecar("1.0")).passes();
    sim.edit("api", |api| container(api)["image"] = "zoo/mesh:10".into()).passes();
    sim.send(behind_sidecar("2.0")).is_denied("from 1.0 to 2.0");
}

#[test]
fn path_rules_name_the_next_legal_version() {
    let waypoints = "waypoints: [{before: '5.0', reach: '4.4'}, {before: '4.4', reach: '4.2.1'}]";
    for (rules, from, to, denial) in [
        ("maxStep: Minor", "2.3.9", "2.5.0", Some("skips a minor version; go to 2.4 first")),
        ("maxStep: Minor", "2.3.9", "2.4.7", None),
        ("maxStep: Minor", "2.9.1", "3.0.2", None),
        ("maxStep: Minor", "2.9.1", "3.1.0", Some("go to 3.0 first")),
        ("maxStep: Minor", "2.5.0", "2.3.0", Some("go to 2.4 first")),
        ("maxStep: Major", "2.9", "4.0", Some("skips a major version; go to 3.x first")),
        ("maxStep: Major", "2.9", "3.7", None),
        (waypoints, "4.0", "5.0", Some("skips the waypoint 4.2.1; go to 4.2.1 first")),
        (waypoints, "4.2.1-rc1", "4.4.0-rc1", Some("go to 4.2.1 first")),
        (waypoints, "4.2.1-debian-11", "4.4", None),
        (&format!("maxStep: Minor, {waypoints}"), "4.0", "5.0", Some("go to 4.1 first")),
        ("denied: [{from: '2.4.2', to: '2.4.3'}]", "2.4.2", "v2.4.3", Some("is a denied move")),
        ("denied: [{from: '2.4.2', to: '2.4.3'}]", "2.4.1", "2.4.3", None),
        ("denied: [{to: '2.5'}]", "2.4.1", "2.5.3", Some("is a denied move")),
        ("downgrade: Deny", "2.0", "2.0-rc1", Some("is a downgrade; stay on 2.0 or later")),
    ] {
        for when_early in ["Deny", "Hold"] {
            let mut sim = shop(
                from,
                &format!("{{whenEarly: {when_early}, stages: [{{components: [db]}}], versions: {{{rules}}}}}"),
            );
            let answer = sim.send(member("db", to));
            denial.map_or_else(|| answer.passes(), |denial| answer.is_denied(denial));
        }
    }
}

#[test]
fn a_template_that_never_ran_is_no_stepping_stone() {
    let mut sim = shop("1.0", "versions: {maxStep: Minor, downgrade: Deny}");
    sim.send(member("db", "1.1.9")).passes();
    sim.run("db", &["1.1.9!", "1.1.9!"]);
    sim.reconcile();
    sim.restart();
    sim.send(member("db", "1.2")).is_denied("1.0 to 1.2 skips a minor");
    sim.send(member("db", "1.1.1")).warns("[stuck-pod]");
    sim.send(member("db", "1.0")).warns_of(&["[stuck-pod]", "returns to 1.0 while no pod of 1.1.1 is Ready"]);
    sim.send(member("db", "1.1.1")).warns("[stuck-pod]");
    sim.run("db", &["1.0", "1.1.1"]);
    sim.send(member("db", "1.0")).is_denied("1.1.1 to 1.0 is a downgrade");
}

#[test]
fn a_create_after_a_delete_is_warned_of_the_path() {
    let mut sim = shop("1.0", "versions: {maxStep: Minor}");
    sim.delete(&member("db", "1.0"));
    sim.send(member("db", "1.3")).warns("it ran 1.0 before it was deleted");
    sim.delete(&member("db", "1.3"));
    sim.put_pods(&member("db", "1.3"), &[]);
    sim.pass(25 * 3600);
    sim.cluster.tidy(sim.now);
    sim.send(member("db", "1.3")).passes();
}

#[test]
fn a_soak_starts_again_when_the_stage_falters() {
    let mut sim = shop("1.0", "stages: [{components: [db], soak: 30s}, {components: [api]}]");
    upgrade(&mut sim, &["db"], "2.0");
    sim.pass(20);
    sim.run("db", &["2.0", "2.0!"]);
    sim.complete("db");
    sim.pass(29);
    sim.send(member("api", "2.0")).is_denied("soaks for 30s, until 2030-01-01T00:00:50Z");
    sim.restart();
    sim.send(member("api", "2.0")).is_denied("soaks for 30s");
    sim.pass(2);
    sim.send(member("api", "2.0")).passes();
}

#[test]
fn a_stage_until_started_need_not_be_ready() {
    let mut sim = shop("1.0", "stages: [{components: [db], until: Started}, {components: [api]}]");
    sim.send(member("db", "2.0")).passes();
    sim.run("db", &["1.0", "1.0"]);
    sim.send(member("api", "2.0")).is_denied("0/2 updated");
    sim.run("db", &["1.0", "2.0!"]);
    sim.send(member("api", "2.0")).passes();
}

#[test]
fn an_override_admits_one_version_and_warn_admits_all() {
    let overriding = |tag| with(member("web", tag), "metadata: {annotations: {rollguard.dev/override: '2.0'}}");
    for when_early in ["Deny", "Hold"] {
        let mut sim = shop("1.0", &format!("whenEarly: {when_early}"));
        sim.send(overriding("v2.0")).warns("rollguard.dev/override admits v2.0");
        assert!(!sim.is_held("web"));
    }
    shop("1.0", "{}").send(overriding("2.1")).is_denied("is early");
    shop("1.0", "whenEarly: Warn").send(member("web", "2.0")).warns("is early");
}

#[test]
fn a_member_of_two_orders_satisfies_both_and_a_bad_order_stops_neither() {
    let mut sim = shop("1.0", "stages: [{components: [db]}, {components: [web]}]");
    sim.put(with(order("stages: []"), "metadata: {name: bad}"));
    let wide =
        order("{stages: [{components: [api]}, {components: [web]}], namespaceSelector: {matchLabels: {team: a}}}");
    sim.put(with(wide, "kind: ClusterUpgradeOrder"));
    upgrade(&mut sim, &["db", "web"], "2.0");
    sim.put(yaml("{kind: Namespace, metadata: {name: zoo, labels: {team: a}}}"));
    sim.send(member("web", "3.0")).is_denied("UpgradeOrder/shop: StatefulSet/db");
    upgrade(&mut sim, &["db"], "3.0");
    sim.send(member("web", "3.0")).is_denied("ClusterUpgradeOrder/shop: Deployment/api");
}

#[test]
fn with_no_replicas_a_deployment_may_take_the_next_step_and_a_stateful_set_may_not() {
    let mut sim = shop("2.3", "{stages: [{components: [db, api]}], versions: {maxStep: Minor}}");
    let idle = |name, tag| with(member(name, tag), "spec: {replicas: 0}");
    for name in ["db", "api"] {
        sim.send(idle(name, "2.4")).passes();
        sim.complete(name);
    }
    sim.send(idle("api", "2.5")).passes();
    sim.send(idle("db", "2.5")).is_denied("go to 2.4 first, with at least one replica");
}

#[test]
fn a_restart_keeps_the_last_version_of_a_member_that_is_not_complete() {
    let mut sim = shop("2.3", "versions: {maxStep: Minor}");
    sim.merge("db", "spec: {replicas: 0}").passes();
    sim.complete("db");
    sim.reconcile();
    sim.restart();
    let idle = |tag| with(member("db", tag), "spec: {replicas: 0}");
    sim.send(idle("2.4")).passes();
    sim.complete("db");
    sim.send(idle("2.5")).is_denied("2.3 to 2.5 skips a minor");
}

#[test]
fn a_mistyped_first_install_can_be_corrected() {
    let mut sim = Sim::new();
    sim.send(order("versions: {downgrade: Deny}")).passes();
    sim.send(member("db", "8.51")).passes();
    sim.run("db", &["8.51!"]);
    sim.send(member("db", "8.15")).is_denied("is a downgrade");
    sim.run("db", &["8.51?!"]);
    sim.send(member("db", "8.15")).warns("[stuck-pod]");
}
