//! The status that `clientsWait` holds back: what it costs, and how it comes free. No pod runs in these tests.

use serde_json::json;

use super::try_status_write;
use crate::client::Client;
use crate::harness::{Helm, Namespace, Rollguard, Setup, assert_mentions, eventually, repo_path, shared};
use crate::order::{await_condition, await_guarded, await_status, manifest};
use crate::shop::{Shop, daemon_set, deployment, stateful_set};

/// None of its members wants a pod, so each is complete as soon as its controller has looked.
fn idle<'a>(ns: &'a Namespace, clients_wait: bool) -> Shop<'a> {
    let components = vec![deployment("index", 0), stateful_set("store", 0), daemon_set("agent")];
    let shop = Shop::new(ns, "shop", Client::Apply, components);
    shop.upgrade("1.0.0").ok();
    eventually("the first statuses", || shop.is_observed());
    let stages = json!([{"components": ["index", "store"], "soak": "1h"}, {"components": ["agent"]}]);
    let spec = json!({"whenEarly": "Hold", "clientsWait": clients_wait, "stages": stages});
    ns.apply(&manifest(&[], spec).to_string()).ok();
    await_guarded(&shop);
    shop
}

/// Sends an upgrade, and waits until it rests in its soak with every status held back.
fn soaking(shop: &Shop) {
    shop.upgrade("2.0.0").ok();
    eventually("every status to be held back", || {
        shop.workloads().iter().all(|workload| {
            let generation = workload["metadata"]["generation"].as_i64().unwrap();
            workload["status"]["observedGeneration"] == generation - 1
                && workload["metadata"]["annotations"]["rollguard.dev/observed-generation"]
                    == generation.to_string().as_str()
        })
    });
    await_status(shop.ns, "stage 1 soaks");
}

#[test]
fn kubectl_waits_until_a_release_or_until_the_order_is_deleted() {
    let Some(first) = shared::control_plane() else { return };
    let ends: [fn(&Namespace); 2] = [
        |ns| {
            let released = ns.rollguard("release --all").ok().stdout;
            assert_mentions(&released, &["agent", "is released to 2.0.0, and its clients no longer wait"]);
        },
        |ns| drop(ns.kubectl("delete upgradeorder/shop").ok()),
    ];
    for end in ends {
        let ns = first.cluster.namespace();
        let shop = idle(&ns, true);
        soaking(&shop);
        let rollout = |timeout| ns.kubectl(&format!("rollout status statefulset/shop-store --timeout {timeout}"));
        rollout("1s").fails(&["timed out"]);
        assert_mentions(&ns.rollguard("audit --relying").run().stdout, &["[clients-wait]", "StatefulSet/shop-store"]);

        end(&ns);

        rollout("3m").ok();
        eventually("every status to be true", || shop.is_observed() && shop.held().is_empty());
    }
}

#[test]
fn only_a_running_upgrade_costs_status_calls_and_an_outage_keeps_it_waiting() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let mut rollguard = Rollguard::on(&cluster).start();
    let (plain, ns) = (cluster.namespace(), cluster.namespace());
    let (unawaited, shop) = (idle(&plain, false), idle(&ns, true));
    let status_calls = |rollguard: &Rollguard| rollguard.metric("rollguard_reviews_total", &[r#"webhook="status""#]);

    unawaited.upgrade("2.0.0").ok();
    ns.kubectl("rollout restart deployment/shop-index statefulset/shop-store daemonset/shop-agent").ok();
    eventually("the new statuses", || unawaited.is_observed() && shop.is_observed());
    assert_eq!(status_calls(&rollguard), 0.0);
    soaking(&shop);
    assert!(status_calls(&rollguard) >= 3.0);

    rollguard.kill(0);
    for (policy, is_stored) in [("Fail", false), ("Ignore", true), ("Fail", false)] {
        let patch = json!({"webhooks": [{"name": "status.rollguard.dev", "failurePolicy": policy}]});
        cluster.kubectl("patch mutatingwebhookconfiguration rollguard-under-test -p").arg(patch.to_string()).ok();
        eventually(policy, || {
            let write = try_status_write(&shop, "store");
            if is_stored { write.succeeded() } else { write.stderr.contains("status.rollguard.dev") }
        });
    }
    // On older servers the validating webhook cannot tell a forced release from any other write.
    if cluster.minor_version() < 28 {
        rollguard.unregister();
    }
    ns.rollguard("release --all").ok();
    eventually("every status to be true", || shop.is_observed() && shop.held().is_empty());
}

#[test]
fn the_status_webhook_fails_as_the_chart_is_told() {
    let Some(ns) = shared::control_plane() else { return };
    for (value, policy) in
        [("webhook.failClosed=true", "Fail"), ("webhook.failClosed=false", "Ignore"), ("policy.mode=warn", "Ignore")]
    {
        let render =
            ns.helm(Helm::V4, &format!("template rollguard --show-only templates/webhooks.yaml --set {value}"));
        let rendered = render.arg(repo_path("charts/rollguard")).ok().stdout;
        assert_mentions(&rendered, &[&format!("name: status.rollguard.dev\n    failurePolicy: {policy}\n")]);
    }
}

#[test]
fn a_role_from_before_daemon_sets_waits_only_where_it_misses_none() {
    let Some(ns) = shared::control_plane() else { return };
    let shop = idle(&ns, false);
    ns.kubectl("create role reader --verb get,list --resource upgradeorders,deployments,statefulsets,jobs,pods").ok();
    ns.kubectl("create rolebinding reader --role reader --user reader").ok();
    let mut config = ns.kubectl("config view --raw --output json").json();
    config["users"][0]["user"]["as"] = "reader".into();
    let kubeconfig = ns.cluster.dir().join(format!("{}-reader", ns.name));
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let status = || ns.rollguard("status shop").env("KUBECONFIG", &kubeconfig).run();
    await_status(&ns, "DaemonSet");
    eventually("the role", || status().stderr.contains(r#"cannot list resource "daemonsets""#));

    ns.apply(&manifest(&shop.names()[..2], json!({})).to_string()).ok();
    await_condition(&ns, "Ready");
    assert_mentions(&status().ok().stdout, &["every stage is complete"]);
}
