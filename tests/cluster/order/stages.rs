//! Whose turn it is.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{await_condition, await_guarded, await_stall, declare, manifest};
use crate::client::Client;
use crate::harness::{assert_mentions, eventually, eventually_some, shared};
use crate::shop::{Fault, Shop, deployment, five_components, stateful_set};

#[test]
fn an_early_change_is_denied_on_a_bare_api_server() {
    let Some(ns) = shared::control_plane() else { return };
    let shop = Shop::new(&ns, "shop", Client::Apply, vec![stateful_set("store", 1), deployment("index", 1)]);
    shop.upgrade("1.0.0").ok();
    ns.apply(&manifest(&shop.names(), json!({})).to_string()).ok();
    await_guarded(&shop);

    assert_mentions(&shop.set("index", "2.0.0").denied(), &["Deployment/shop-index: ", "store", "[upgrade-order]"]);
    shop.set("store", "2.0.0").ok();
}

#[test]
fn five_components_are_denied_early_and_admitted_in_turn() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, five_components());
    declare(&shop, json!({}));
    let names = shop.names();

    for (turn, &current) in names.iter().enumerate() {
        let later = &names[turn + 1..];
        shop.inject(Fault::Unready, current, "2.0.0");
        shop.set_in_turn(current, "2.0.0").silent();
        shop.await_journal(&format!("start {current} 2.0.0"));
        for early in later {
            let denial = shop.set(early, "2.0.0").denied();
            assert_mentions(
                &denial,
                &[
                    &format!("shop-{early}: "),
                    &format!("shop-{current}"),
                    "2.0.0",
                    " updated, ",
                    "; ",
                    "[upgrade-order]",
                ],
            );
        }
        shop.lift(Fault::Unready, current, "2.0.0");
        shop.await_complete(current, "2.0.0");
    }

    shop.assert_rolled(&names);
    await_condition(&ns, "Ready");
}

#[test]
fn of_two_changes_sent_back_to_back_only_the_first_passes() {
    let Some(ns) = shared::node() else { return };
    // kubectl sends these two in this order, within milliseconds of each other.
    let shop = Shop::install(&ns, vec![deployment("index", 1), deployment("gateway", 1)]);
    declare(&shop, json!({}));
    shop.inject(Fault::Unready, "index", "2.0.0");

    shop.upgrade("2.0.0").fails(&["shop-index serverside-applied", "Deployment/shop-gateway: ", "[upgrade-order]"]);
}

#[test]
fn a_terminating_old_pod_keeps_its_stage_incomplete() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1), deployment("gateway", 1)]);
    declare(&shop, json!({}));
    shop.inject(Fault::Linger, "index", "1.0.0");
    shop.set("index", "2.0.0").ok();

    // Kubernetes itself calls the rollout finished here.
    ns.kubectl("rollout status deployment/shop-index --timeout=180s").ok();
    assert_mentions(&shop.set("gateway", "2.0.0").denied(), &["shop-index"]);

    shop.lift(Fault::Linger, "index", "1.0.0");
    shop.set_in_turn("gateway", "2.0.0");
}

#[test]
fn members_of_one_stage_move_together_and_started_needs_no_readiness() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), stateful_set("queue", 1), deployment("gateway", 1)]);
    let stages = json!([{"components": ["store", "queue"], "until": "Started"}, {"components": ["absent"]}, {"components": ["gateway"]}]);
    declare(&shop, json!({"stages": stages}));
    shop.inject(Fault::Unready, "store", "2.0.0");
    shop.inject(Fault::Unready, "queue", "2.0.0");

    shop.set("queue", "2.0.0").ok();
    assert_mentions(&shop.set("gateway", "2.0.0").denied(), &["shop-"]);
    shop.set("store", "2.0.0").ok();
    shop.roll("gateway", "2.0.0");

    assert!(!shop.journal().contains(&"ready store 2.0.0".into()));
}

#[test]
fn a_stage_soaks_before_the_next_one_may_start() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1), deployment("gateway", 1)]);
    let stages = json!([{"components": ["index"], "soak": "10s"}, {"components": ["gateway"]}]);
    declare(&shop, json!({"stages": stages}));
    shop.inject(Fault::Unready, "index", "2.0.0");
    shop.set("index", "2.0.0").ok();
    shop.await_journal("start index 2.0.0");

    let not_yet_complete = Instant::now();
    shop.lift(Fault::Unready, "index", "2.0.0");
    shop.set_in_turn("gateway", "2.0.0");

    // Kubernetes stores times in whole seconds.
    assert!(not_yet_complete.elapsed() >= Duration::from_secs(9));
}

#[test]
fn warn_admits_an_early_change_and_says_so() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), deployment("index", 1)]);
    declare(&shop, json!({"whenEarly": "Warn"}));

    let warning = shop.set("index", "2.0.0").ok().warning("upgrade-order");

    assert_mentions(&warning, &["shop-index", "shop-store"]);
    shop.await_complete("index", "2.0.0");
}

#[test]
fn independent_components_keep_their_own_versions_but_take_turns() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), deployment("index", 1)]);
    declare(&shop, json!({"versions": {"coupling": "Independent"}}));

    shop.inject(Fault::Unready, "store", "1.1.0");
    shop.set("store", "1.1.0").ok();
    assert_mentions(&shop.set("index", "7.0.0").denied(), &["shop-store", "[upgrade-order]"]);

    shop.lift(Fault::Unready, "store", "1.1.0");
    shop.roll("index", "7.0.0");
    shop.assert_rolled(&["store", "index"]);
}

fn schema_job(shop: &Shop, version: &str, script: &str) -> String {
    let labels: Value = json!({"app.kubernetes.io/name": "shop", "app.kubernetes.io/instance": "shop", "app.kubernetes.io/component": "schema"});
    let container = json!({"name": "main", "image": shop.image(version), "command": ["sh", "-c", script]});
    let pod = json!({"restartPolicy": "Never", "containers": [container]});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "schema", "labels": labels},
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    });
    job.to_string()
}

#[test]
fn a_schema_job_gates_the_next_stage_even_once_it_is_deleted() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![deployment("index", 1)]);
    let stages = json!([{"components": ["schema"], "required": true}, {"components": ["index"]}]);
    ns.apply(&manifest(&[], json!({"stages": stages, "stallAfter": "2s"})).to_string()).ok();
    await_guarded(&shop);
    let assert_denied = |version| assert_mentions(&shop.set("index", version).denied(), &["schema", "[upgrade-order]"]);
    assert_denied("2.0.0");

    ns.apply(&schema_job(&shop, "2.0.0", "exit 1")).ok();
    assert_mentions(&await_stall(&ns, "JobFailed"), &["schema"]);
    assert_denied("2.0.0");
    ns.kubectl("delete job/schema").ok();

    // As a Helm hook is: deleted as soon as it has succeeded.
    ns.apply(&schema_job(&shop, "2.0.0", "exit 0")).ok();
    ns.kubectl("wait --for=condition=Complete job/schema --timeout=180s").ok();
    ns.kubectl("delete job/schema").ok();

    assert_denied("3.0.0");
    shop.roll("index", "2.0.0");
    assert_denied("3.0.0");
}

#[test]
fn status_shows_each_stage_and_what_it_waits_for() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1), deployment("index", 1)]);
    declare(&shop, json!({}));
    shop.inject(Fault::Unready, "store", "2.0.0");
    shop.set("store", "2.0.0").ok();
    shop.await_journal("start store 2.0.0");
    await_condition(&ns, "Reconciling");

    let text = eventually_some("the status", || {
        Some(ns.rollguard("status shop").ok().stdout).filter(|text| text.contains("0/1"))
    });
    assert_mentions(&text, &["store", "index", "1.0.0", "2.0.0"]);
    assert_mentions(&ns.rollguard("status --output json").json().to_string(), &["store", "2.0.0"]);
    assert_mentions(&ns.kubectl("get upgradeorders").ok().stdout, &["READY", "False"]);
    let scope = format!("order_namespace=\"{}\"", ns.name);
    eventually("the metric", || shared::rollguard(&ns).metric("rollguard_order_instances", &[&scope]) == 1.0);
}
