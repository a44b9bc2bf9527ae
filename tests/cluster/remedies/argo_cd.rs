//! The remedies under Argo CD with self-heal.

use std::thread;

use serde_json::json;

use super::{Edition, FIRST, assert_ends_as, await_running, claims, start, uids};
use crate::client::Client;
use crate::harness::{ArgoCd, Namespace, Setup, eventually};
use crate::shop::{Shop, stateful_set};

#[test]
fn argo_cd_grows_volumes_changes_a_selector_and_goes_back() {
    let Some((cluster, _rollguard)) = start(Setup::node()) else { return };
    let Some(argo_cd) = ArgoCd::start(&cluster) else { return };
    thread::scope(|scope| {
        for server_side in [false, true] {
            let (argo_cd, cluster) = (&argo_cd, &cluster);
            scope.spawn(move || upgrades(argo_cd, &cluster.namespace(), server_side));
        }
    });
}

fn upgrades(argo_cd: &ArgoCd, ns: &Namespace, server_side: bool) {
    let mut store = stateful_set("store", 2);
    store["spec"] = json!({"updateStrategy": {"type": "RollingUpdate"}});
    let shop = Shop::new(ns, "shop", Client::Apply, vec![store]);
    // Argo CD takes a claim template that leaves these out for drift, with or without rollguard.
    let manifests = |edition: Edition| {
        let mut workloads = edition.workloads(&shop);
        let claim = &mut workloads[0]["spec"]["volumeClaimTemplates"][0];
        json_patch::merge(claim, &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}));
        crate::chart::documents(workloads)
    };
    let application = argo_cd.application(ns, server_side, &manifests(FIRST));
    await_running(&shop, "1.0.0");
    application.await_state("Synced", "Healthy");
    let (pods, volumes) = (uids(&shop.pods()), uids(&claims(ns)));

    let larger = Edition { size: Some("2Gi"), ..FIRST };
    application.push(&manifests(larger));
    application.await_state("Synced", "Healthy");
    assert_ends_as(&shop, larger);
    assert_eq!(uids(&shop.pods()), pods);

    let next = Edition { version: "2.0.0", tier: "new", ..larger };
    application.push(&manifests(next));
    application.await_state("Synced", "Healthy");
    assert!(shop.all_run("2.0.0"), "{:#?}", shop.journal());
    assert_ends_as(&shop, next);

    // The kept size is a repair that recurs, for which `docs/gitops.md` has this annotation.
    application.annotate("argocd.argoproj.io/compare-options=ServerSideDiff=true,IncludeMutationWebhook=true");
    application.push(&manifests(FIRST));
    eventually("the revert", || shop.all_run("1.0.0"));
    assert_ends_as(&shop, larger);
    application.await_state("Synced", "Healthy");
    assert_eq!(uids(&claims(ns)), volumes);
}
