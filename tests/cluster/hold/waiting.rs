//! `rollguard wait`, alone and as the Helm hook in `examples/helm-hook`.

use serde_json::json;

use super::{assert_finishes, holding, three_components};
use crate::client::Client;
use crate::harness::{Cmd, Helm, ROLLGUARD_IMAGE, assert_mentions, eventually, repo_path, shared};
use crate::order::{await_stall, declare};
use crate::shop::{Fault, Shop, stateful_set};

#[test]
fn wait_ends_with_the_upgrade_that_was_just_sent() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());

    shop.upgrade("2.0.0").ok();
    let output = ns.rollguard("wait shop").ok();

    assert!(shop.all_run("2.0.0"), "{output}");
    let printed = format!("{}{}", output.stdout, output.stderr);
    assert_mentions(&printed, &["queue", "2.0.0"]);
    assert!(!printed.contains(['\x1b', '\r']), "{printed:?}");
}

#[test]
fn helm_counts_a_held_workload_as_ready_and_wait_does_not() {
    let Some(ns) = shared::node() else { return };
    let mut shop = holding(&ns, Client::Helm3, three_components());
    shop.components[0]["version"] = "1.0.0".into();

    ns.helm(Helm::V3, "upgrade --wait").args(shop.chart("2.0.0")).ok();

    assert_eq!(shop.held(), ["queue", "gateway"]);
    let output = ns.rollguard("wait shop --timeout 5s").fails(&["timed out", "shop-index"]);
    assert_eq!(output.code, Some(1));

    // `script` gives it a terminal, where it redraws a table of the stages.
    let wait = format!("'{}' wait shop --timeout 5s -n {}", env!("CARGO_BIN_EXE_rollguard"), ns.name);
    let terminal = ns.cluster.command("script").words("--quiet --return /dev/null --command").arg(wait);
    terminal.env("TERM", "xterm").fails(&["\x1b[2K", "gateway"]);
}

#[test]
fn a_broken_stage_keeps_the_later_ones_back_and_wait_says_why() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());
    shop.inject(Fault::Crash, "queue", "2.0.0");
    shop.upgrade("2.0.0").ok();
    shop.await_journal("start queue 2.0.0");
    ns.kubectl(r#"patch upgradeorder/shop --type merge -p {"spec":{"stallAfter":"3s"}}"#).ok();
    await_stall(&ns, "PodFailing");

    ns.rollguard("wait shop").fails(&["shop-queue-0"]);
    assert_eq!(shop.held(), ["gateway"]);
    shop.assert_rolled(&["index", "queue"]);
}

#[test]
fn wait_outlasts_a_stall_that_was_just_cured() {
    let Some(ns) = shared::node() else { return };
    let shop = Shop::install(&ns, vec![stateful_set("store", 1)]);
    let set_strategy = |name: &str| {
        shop.patch("store", json!({"spec": {"updateStrategy": {"type": name, "rollingUpdate": null}}})).ok();
    };
    set_strategy("OnDelete");
    declare(&shop, json!({"stallAfter": "20s"}));
    shop.set("store", "2.0.0").ok();
    await_stall(&ns, "OnDelete");

    // The old pod is slow to end, so no new one shows the cure at first.
    shop.inject(Fault::Linger, "store", "1.0.0");
    set_strategy("RollingUpdate");
    let wait = ns.rollguard("wait shop").spawn();
    std::thread::sleep(std::time::Duration::from_secs(13));
    shop.lift(Fault::Linger, "store", "1.0.0");

    wait.finish().ok();
    assert!(shop.all_run("2.0.0"));
}

/// `helm upgrade` of the shop's chart with the example as a subchart.
fn upgrade_with_hook(shop: &Shop, helm: Helm, version: &str) -> Cmd {
    let mut args = shop.chart(version);
    let chart = shop.ns.cluster.dir().join(format!("{}-chart", shop.ns.name));
    if !chart.exists() {
        Cmd::new("cp").args(["-R", &args[1]]).arg(&chart).ok();
        std::fs::create_dir(chart.join("charts")).unwrap();
        Cmd::new("cp").args(["-R", &repo_path("examples/helm-hook")]).arg(chart.join("charts")).ok();
    }
    args[1] = chart.display().to_string();
    let values = format!("--set=wait-for-order.order=shop,wait-for-order.image={ROLLGUARD_IMAGE}");
    shop.ns.helm(helm, "upgrade").args(args).arg(values)
}

#[test]
fn as_a_hook_it_makes_helm_cover_every_stage() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, three_components());

    upgrade_with_hook(&shop, Helm::V4, "2.0.0").ok();

    assert!(shop.all_run("2.0.0"));
    shop.assert_rolled(&["index", "queue", "gateway"]);
}

#[test]
fn as_a_hook_it_makes_an_atomic_upgrade_roll_back_when_the_last_stage_breaks() {
    let Some(ns) = shared::node() else { return };
    let mut components = three_components();
    components.remove(1);
    let shop = Shop::new(&ns, "shop", Client::Helm3, components).installed();
    declare(&shop, json!({"whenEarly": "Hold", "stallAfter": "20s"}));
    upgrade_with_hook(&shop, Helm::V3, "1.0.0").ok();
    shop.inject(Fault::Crash, "gateway", "2.0.0");

    // Helm's own wait would otherwise see the broken stage whenever that is released before Helm's next look.
    shop.inject(Fault::Linger, "index", "1.0.0");
    eventually("the last hook to go", || ns.list("jobs").is_empty());
    let upgrade = upgrade_with_hook(&shop, Helm::V3, "2.0.0").arg("--atomic").spawn();
    eventually("the hook", || !ns.list("jobs").is_empty());
    shop.lift(Fault::Linger, "index", "1.0.0");
    upgrade.finish().fails(&["post-upgrade hooks failed", "has been rolled back"]);

    assert!(shop.journal().contains(&"start gateway 2.0.0".into()));
    assert_finishes(&shop, "1.0.0");
}
