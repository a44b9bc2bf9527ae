//! One Helm release from install to uninstall. The steps share it, since each rollout takes its time.

use serde_json::json;

use super::shop::{PASSWORD, Shop, member};
use super::{
    HOME, LogsOnFailure, UNREACHABLE, api_server_metric, await_outage, canary, chart, home, keys, logs, monitoring,
    replicas, traffic,
};
use crate::harness::{Helm, Namespace, Setup, assert_mentions, eventually, repo_path};

#[test]
fn a_release_works_rotates_survives_an_outage_and_leaves_cleanly() {
    let Some(cluster) = Setup::node().start() else {
        return;
    };
    let (home, shop) = (home(&cluster), Shop::prepare(&cluster));
    let _logs = LogsOnFailure(&home);
    // This namespace enforces the `restricted` Pod Security level.
    let namespace = repo_path("deploy/namespace.yaml");
    cluster.kubectl("apply -f").arg(namespace).ok();

    chart(&cluster, Helm::V4, "install").arg("--wait").ok();
    shop.see_repair_denial_injection_and_hold();
    assert!(keys::only_the_stored_ca_is_trusted(&home));
    assert!(keys::both_replicas_serve_the_stored_leaf(&home));

    an_ordinary_write_costs_one_call(&shop);
    the_controller_releases_and_reports(&shop);
    a_hold_that_can_make_no_pod_ends(&shop);
    monitoring::assert_uses_only_what_is_served(&home);
    assert_logs_are_clean(&home);

    traffic::none_fails_during(&shop, || upgrade_rotate_and_restart(&home));
    assert_logs_are_clean(&home);
    a_wiped_ca_bundle_heals(&home, &shop);
    an_outage_stops_only_ordered_upgrades(&home, &shop);
    an_uninstall_leaves_nothing_held(&home, &shop);
}

fn an_ordinary_write_costs_one_call(shop: &Shop) {
    let ns = &shop.0;
    let calls = || api_server_metric(&ns.cluster, "apiserver_admission_webhook_request_total");
    for write in [
        shop.set_version("probed", "1.1.0"),
        ns.kubectl("annotate deployment/db note=a-member"),
        ns.kubectl("create service clusterip shop --tcp 80"),
    ] {
        let before = calls();
        write.ok();
        assert_eq!(calls() - before, 1);
    }
}

/// Leaves the upgrade to 1.2.0 stalled, with `web` held and clients waiting.
fn the_controller_releases_and_reports(shop: &Shop) {
    shop.set_version("db", "1.1.0").ok();
    eventually("web's release", || !shop.is_held("web"));
    shop.0.kubectl("rollout status deployment/web").ok();

    shop.0.patch("upgradeorder/shop", json!({"spec": {"clientsWait": true}})).words("--type merge").ok();
    eventually("both replicas to know it", || {
        let try_upgrade = || shop.set_version("db", "1.2.0").words("--dry-run=server -o json").json();
        (0..8).all(|_| try_upgrade()["metadata"]["labels"]["rollguard.dev/upgrading"] == "true")
    });
    shop.set_version("db", "1.2.0").ok();
    shop.set_version("web", "1.2.0").ok();
    assert!(shop.is_held("web"));
    let events = "events --field-selector type=Warning,reason=Stalled,involvedObject.kind=UpgradeOrder";
    eventually("a stall to be reported", || {
        let conditions = &shop.0.get("upgradeorder/shop")["status"]["conditions"];
        let mut conditions = conditions.as_array().into_iter().flatten();
        conditions.any(|each| each["type"] == "Stalled" && each["reason"] == "PodFailing" && each["status"] == "True")
            && !shop.0.list(events).is_empty()
    });
}

/// Telling that the Deployment has no ReplicaSet needs a permission that nothing else uses.
fn a_hold_that_can_make_no_pod_ends(shop: &Shop) {
    let ns = &shop.0;
    let mut empty = member("empty", "web", 0);
    empty["spec"]["revisionHistoryLimit"] = 0.into();
    ns.apply(&empty.to_string()).ok();
    shop.set_version("empty", "1.1.0").ok();
    eventually("its ReplicaSet to go", || ns.list("replicasets -l name=empty").is_empty());
    assert!(shop.is_held("empty"));

    ns.kubectl("scale deployment/empty --replicas 1").ok();

    eventually("its release", || !shop.is_held("empty"));
    ns.kubectl("delete deployment/empty").ok();
}

fn assert_logs_are_clean(home: &Namespace) {
    let logs = logs(home);
    assert_mentions(&logs, &["listening"]);
    for unwanted in [PASSWORD, "PRIVATE KEY", "is forbidden"] {
        assert!(!logs.contains(unwanted), "{unwanted:?} is in:\n{logs}");
    }
    for pod in replicas(home) {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    }
}

fn upgrade_rotate_and_restart(home: &Namespace) {
    let await_rollout = || {
        home.kubectl("rollout status deployment/rollguard").ok();
        eventually("the old pods to end", || home.list("pods").len() == 2);
    };
    let first_ca = keys::stored(home, "ca.crt");
    chart(&home.cluster, Helm::V4, "upgrade").words("--set certificates.lifetime=45s,certificates.caOverlap=5s").ok();
    await_rollout();
    assert_eq!(keys::stored(home, "ca.crt"), first_ca);

    home.kubectl("delete secret rollguard-keys").ok();
    eventually("a new CA to replace the first", || {
        keys::stored(home, "ca.crt") != first_ca && keys::only_the_stored_ca_is_trusted(home)
    });
    let (second_ca, leaf) = (keys::stored(home, "ca.crt"), keys::stored(home, "tls.crt"));
    assert_ne!(second_ca, first_ca);

    home.kubectl("rollout restart deployment/rollguard").ok();
    await_rollout();

    eventually("a renewed leaf to be served", || {
        keys::stored(home, "tls.crt") != leaf && keys::both_replicas_serve_the_stored_leaf(home)
    });
    assert_eq!(keys::stored(home, "ca.crt"), second_ca);
}

fn a_wiped_ca_bundle_heals(home: &Namespace, shop: &Shop) {
    keys::wipe_ca_bundles(home);
    eventually("caBundle to return", || keys::only_the_stored_ca_is_trusted(home));
    eventually("a call to succeed", || {
        let write = shop.set_version("web", "1.3.0").arg("--dry-run=server");
        write.run().succeeded()
    });
}

fn an_outage_stops_only_ordered_upgrades(home: &Namespace, shop: &Shop) {
    let ns = &shop.0;
    let scale = |replicas: u32| {
        let patch = json!({"spec": {"replicas": replicas}});
        home.patch("deployment/rollguard", patch).ok();
    };
    scale(0);
    eventually("the pods to end", || home.list("pods").is_empty());
    await_outage(ns);

    ns.kubectl("annotate service/shop deployment/db outage=yes").ok();
    shop.set_version("probed", "1.2.0").ok();
    shop.set_version("db", "1.3.0").fails(&[UNREACHABLE]);

    // With no replica to remember the keys, the two that now start together must agree on new ones.
    home.kubectl("delete secret rollguard-keys").ok();
    scale(2);
    home.kubectl("rollout status deployment/rollguard").ok();
    assert!(keys::only_the_stored_ca_is_trusted(home));
    eventually("both replicas to serve one leaf", || keys::both_replicas_serve_the_stored_leaf(home));
    assert_eq!(logs(home).matches(r#""rebuilt":true"#).count(), 1);
    canary(ns).ok();
}

fn an_uninstall_leaves_nothing_held(home: &Namespace, shop: &Shop) {
    let rendered_hook = chart(&home.cluster, Helm::V4, "template").words("--show-only templates/uninstall.yaml").ok();
    home.apply(&rendered_hook.stdout).ok();
    home.kubectl("wait --for=condition=Complete job/rollguard-uninstall --timeout=3m").ok();
    assert!(shop.is_held("web"), "the hook, applied as a plain manifest, released a hold");

    let awaited = || shop.0.list("deployments -l rollguard.dev/upgrading").len();
    assert_eq!(awaited(), 2);

    let uninstall = format!("uninstall rollguard -n {HOME}");
    home.cluster.helm(Helm::V4, &uninstall).ok();

    assert!(!shop.is_held("web") && awaited() == 0);
    eventually("a true status", || {
        let db = shop.0.get("deployment/db");
        db["status"]["observedGeneration"] == db["metadata"]["generation"]
    });
    shop.set_version("db", "1.3.0").ok();
    let report = home.kubectl("logs job/rollguard-uninstall --all-containers");
    assert_mentions(&report.ok().stdout, &["Deployment/web", "StatefulSet/claims", "Deployment/probed"]);
    assert!(shop.0.exists("upgradeorder/shop"));
    let cluster_wide = "mutatingwebhookconfigurations,validatingwebhookconfigurations,\
        clusterroles,clusterrolebindings -l app.kubernetes.io/name=rollguard";
    assert!(home.list(cluster_wide).is_empty());
    eventually("the keys to go", || home.list("secrets").is_empty());
}
