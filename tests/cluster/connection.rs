//! rollguard's own connection to the API server: silent, cut or forbidden, and what it costs.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Cluster, Cmd, Namespace, Relay, Rollguard, Setup, assert_mentions, eventually, eventually_some};
use crate::hold::without_pods;
use crate::shop::Shop;

const SYNCED: &str = "rollguard_cache_synced";
const ERRORS: &str = "rollguard_cache_errors_total";

/// A shop whose `gateway` is held. No pod runs here, so `index` is complete only once it wants none.
fn shop_with_a_hold(ns: &Namespace) -> Shop<'_> {
    let shop = without_pods(ns, "Hold", 1);
    shop.set("index", "2.0.0").ok();
    shop.set("gateway", "2.0.0").ok();
    assert_eq!(shop.held(), ["gateway"]);
    shop
}

/// A shop where it is `gateway`'s turn for 2.0.0.
fn shop_with_a_turn<'a>(ns: &'a Namespace, when_early: &str) -> Shop<'a> {
    let shop = without_pods(ns, when_early, 0);
    shop.set("index", "2.0.0").ok();
    eventually("gateway's turn", || {
        let output = try_gateway(&shop).run();
        output.succeeded() && output.warnings().is_empty()
    });
    shop
}

fn try_gateway(shop: &Shop) -> Cmd {
    shop.set("gateway", "2.0.0").arg("--dry-run=server")
}

/// Scaling does not pass through rollguard.
fn make_the_release_due(shop: &Shop) {
    shop.ns.kubectl("scale deployment/shop-index --replicas 0").ok();
}

#[track_caller]
fn await_all_synced(rollguard: &Rollguard) {
    let is_stale = |line: &str| line.starts_with(SYNCED) && line.ends_with(" 0");
    eventually("every watch to work", || !rollguard.scrape(0).lines().any(is_stale));
}

#[test]
fn silence_is_noticed_within_a_minute_gives_no_turn_and_is_followed_by_the_due_releases() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let relay = Relay::to(&cluster);
    let rollguard = Rollguard::on(&cluster).through(&relay).start();
    let ns = cluster.namespace();
    let shop = shop_with_a_hold(&ns);
    let (holding_ns, denying_ns) = (cluster.namespace(), cluster.namespace());
    let (holding, denying) = (shop_with_a_turn(&holding_ns, "Hold"), shop_with_a_turn(&denying_ns, "Deny"));
    await_all_synced(&rollguard);

    relay.silence();
    let silenced = Instant::now();
    make_the_release_due(&shop);
    // The cache still looks current and shows gateway's turn. Only the live read can tell that it is in doubt.
    denying_ns.kubectl("scale deployment/shop-index --replicas 1").ok();
    assert_mentions(&try_gateway(&denying).denied(), &["could not be read", "[upgrade-order]"]);
    try_gateway(&holding).ok().warning("upgrade-hold");
    eventually("every watch to fail", || rollguard.metric(SYNCED, &[]) == 0.0);
    assert!(silenced.elapsed() < Duration::from_secs(60), "{:?}", silenced.elapsed());
    assert_eq!(rollguard.metric("rollguard_leader", &[]), 0.0);
    assert!(rollguard.is_ready(0));
    assert_eq!(shop.held(), ["gateway"]);
    assert_mentions(&try_gateway(&denying).denied(), &["[upgrade-order]"]);
    holding.set("gateway", "2.0.0").ok().warning("upgrade-hold");
    assert_eq!(holding.held(), ["gateway"]);

    relay.restore();
    let restored = Instant::now();
    eventually("the releases", || shop.held().is_empty() && holding.held().is_empty());
    await_all_synced(&rollguard);
    assert!(restored.elapsed() < Duration::from_secs(60), "{:?}", restored.elapsed());
}

#[test]
fn a_watch_that_becomes_forbidden_is_stale_until_it_is_allowed_and_quiet_ones_are_not() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let allow_watching = |groups: &[&str]| {
        let rules = json!([
            {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "create", "update", "patch"]},
            {"apiGroups": groups, "resources": ["*"], "verbs": ["watch"]},
        ]);
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": "limited"}, "rules": rules,
        });
        cluster.kubectl("apply -f -").stdin(&role.to_string()).ok();
    };
    allow_watching(&["*"]);
    cluster.kubectl("create clusterrolebinding limited --clusterrole limited --user limited").ok();
    let rollguard = Rollguard::on(&cluster).user("limited").start();
    let ns = cluster.namespace();
    let shop = shop_with_a_hold(&ns);
    await_all_synced(&rollguard);
    let (deployments, claims) = (["\"deployments\""], ["\"persistentvolumeclaims\""]);
    let errors_of_claims = rollguard.metric(ERRORS, &claims);

    allow_watching(&["", "autoscaling", "batch", "rollguard.dev"]);
    eventually("the watch to fail", || rollguard.metric(SYNCED, &deployments) == 0.0);
    make_the_release_due(&shop);
    let errors = rollguard.metric(ERRORS, &deployments);
    eventually("more refusals", || {
        assert_eq!(rollguard.metric(SYNCED, &deployments), 0.0);
        rollguard.metric(ERRORS, &deployments) >= errors + 3.0
    });
    assert_eq!(shop.held(), ["gateway"]);
    // The watch of claims began with that of Deployments, so it has been renewed too.
    assert_eq!((rollguard.metric(SYNCED, &claims), rollguard.metric(ERRORS, &claims)), (1.0, errors_of_claims));

    allow_watching(&["*"]);
    eventually("the release", || shop.held().is_empty());
    await_all_synced(&rollguard);
}

#[test]
fn deleting_the_crds_during_a_disconnect_ends_their_holds() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let relay = Relay::to(&cluster);
    let rollguard = Rollguard::on(&cluster).through(&relay).start();
    let ns = cluster.namespace();
    let shop = shop_with_a_hold(&ns);

    // A server that is starting must not look like one with no CRDs.
    cluster.restart_api_server();
    await_all_synced(&rollguard);
    eventually("a leader", || rollguard.metric("rollguard_leader", &[]) == 1.0);
    assert_eq!(shop.held(), ["gateway"]);

    relay.cut();
    eventually("every watch to fail", || rollguard.metric(SYNCED, &[]) == 0.0);
    cluster.kubectl("delete crd --all").ok();
    assert_eq!(shop.held(), ["gateway"]);

    relay.restore();
    eventually("the release", || shop.held().is_empty());
    await_all_synced(&rollguard);
    assert_eq!(rollguard.metric("rollguard_cache_objects", &["upgradeorders"]), 0.0);
}

/// Takes the Lease with the request that version 0.1.0 makes.
fn take_as_released(cluster: &Cluster) -> Cmd {
    let now = "2026-01-01T00:00:00.000000Z";
    let spec = json!({"holderIdentity": "old", "acquireTime": now, "renewTime": now, "leaseDurationSeconds": 1});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "rollguard"}, "spec": spec});
    cluster.kubectl("apply --server-side --field-manager rollguard -f -").stdin(&lease.to_string())
}

#[test]
fn the_lease_is_shared_with_the_released_version_and_created_again_when_deleted() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let holder = || {
        let get = cluster.kubectl("get lease rollguard --ignore-not-found -o jsonpath={.spec.holderIdentity}");
        Some(get.ok().stdout).filter(|holder| !holder.is_empty())
    };
    take_as_released(&cluster).ok();
    let mut rollguard = Rollguard::on(&cluster).replicas(2).start();
    rollguard.leader();
    take_as_released(&cluster).fails(&["conflict", "holderIdentity"]);

    cluster.kubectl("delete lease rollguard --wait=false").ok();
    let first = eventually_some("a new Lease", holder);
    eventually("one leader", || rollguard.metric("rollguard_leader", &[]) == 1.0);

    rollguard.stop(rollguard.leader());
    assert_ne!(holder(), Some(first));
    rollguard.stop(rollguard.leader());
    assert_eq!(holder(), None);
    take_as_released(&cluster).ok();
}

#[test]
fn many_leader_locks_take_few_connections() {
    const LOCKS: usize = 60;
    let Some(cluster) = Setup::control_plane().start() else { return };
    let ns = cluster.unguarded_namespace();
    let items = Vec::from_iter((0..LOCKS).flat_map(application_and_lock));
    ns.kubectl("create -f -").stdin(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).ok();
    let pods = |query: &str| ns.fetch("/api/v1", &format!("pods?{query}"))["items"].as_array().unwrap().len();
    eventually("the pods", || pods("") == LOCKS);

    let relay = Relay::to(&cluster);
    let _rollguard = Rollguard::on(&cluster).through(&relay).start();

    eventually("every leader's label", || pods("labelSelector=rollguard.dev/leader") == LOCKS);
    assert!(relay.most_connections() < 40, "{}", relay.most_connections());
}

/// A StatefulSet, and a Lease or a ConfigMap that its pod holds.
fn application_and_lock(number: usize) -> [Value; 2] {
    let (name, held) = (format!("app{number}"), json!({"holderIdentity": format!("app{number}-0")}));
    let (kind, lock) = if number.is_multiple_of(2) {
        (
            "lease",
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": held}),
        )
    } else {
        let metadata =
            json!({"name": name, "annotations": {"control-plane.alpha.kubernetes.io/leader": held.to_string()}});
        ("configmap", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    };
    let template = json!({
        "metadata": {"labels": {"app": name}, "annotations": {"rollguard.dev/leader-lock": format!("{kind}/{name}")}},
        "spec": {"containers": [{"name": "main", "image": "registry.example/app:1"}]},
    });
    let spec = json!({"serviceName": name, "selector": {"matchLabels": {"app": name}}, "template": template});
    [json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": spec}), lock]
}
