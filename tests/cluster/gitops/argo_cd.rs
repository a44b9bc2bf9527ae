//! One Argo CD with self-heal, and an Application for each piece of advice in `docs/gitops.md`.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::chart::documents;
use crate::client::Client;
use crate::harness::{
    Application, ArgoCd, Cluster, Namespace, Rollguard, Setup, assert_mentions, eventually, repo_path,
};
use crate::hold::{assert_finishes, awaited_spec};
use crate::order::{await_condition, await_guarded, await_stall, await_status, manifest};
use crate::shop::{Fault, Shop, deployment, three_kinds};

#[test]
fn argo_cd_rolls_in_order_and_the_manuals_advice_holds() {
    let Some(cluster) = Setup::node().start() else { return };
    let _rollguard = Rollguard::on(&cluster).start();
    let Some(argo_cd) = ArgoCd::start(&cluster) else { return };
    thread::scope(|scope| {
        for server_side in [false, true] {
            let (argo_cd, cluster) = (&argo_cd, &cluster);
            scope.spawn(move || it_is_healthy_only_after_the_last_stage(argo_cd, &cluster.namespace(), server_side));
            scope.spawn(move || one_annotation_ends_the_drift_of_repairs(argo_cd, &cluster.namespace(), server_side));
        }
        a_member_that_is_held_for_a_later_wave_hangs_until_the_sync_is_ended(&argo_cd, &cluster.namespace());
    });
    // These change what all Applications share.
    an_order_that_was_stored_with_defaults_is_cured_by_one_sync(&argo_cd, &cluster);
    self_heal_leaves_a_suspension_and_the_health_check_shows_a_stall(&argo_cd, &cluster.namespace());
}

fn release(shop: &Shop, version: &str, spec: &Value) -> String {
    documents(shop.manifests(version).into_iter().chain([manifest(&shop.names(), spec.clone())]))
}

fn install<'a>(argo_cd: &'a ArgoCd, shop: &Shop, server_side: bool, spec: &Value) -> Application<'a> {
    let application = argo_cd.application(shop.ns, server_side, &release(shop, "1.0.0", spec));
    application.await_state("Synced", "Healthy");
    shop.await_all("1.0.0");
    await_guarded(shop);
    await_condition(shop.ns, "Ready");
    shop.forget_journal();
    application
}

/// The one block of `docs/gitops.md` that has `text`.
fn advice(text: &str) -> Value {
    let manual = fs::read_to_string(repo_path("docs/gitops.md")).unwrap();
    let mut blocks = manual.split("```").filter_map(|block| block.strip_prefix("yaml\n"));
    serde_saphyr::from_str(blocks.find(|block| block.contains(text)).unwrap()).unwrap()
}

fn it_is_healthy_only_after_the_last_stage(argo_cd: &ArgoCd, ns: &Namespace, server_side: bool) {
    let mut components = three_kinds();
    // A held StatefulSet is the member that looks healthy, and a stated strategy is one that self-heal sends again.
    components.rotate_left(1);
    components[1]["spec"] =
        json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}});
    let shop = Shop::new(ns, "shop", Client::Apply, components);
    let spec = awaited_spec(&shop);
    let application = install(argo_cd, &shop, server_side, &spec);

    for (version, turns) in [("2.0.0", Some(shop.names())), ("1.0.0", None)] {
        let watch = application.watch();
        application.push(&release(&shop, version, &spec));
        application.await_state("Synced", "Healthy");

        assert!(shop.all_run(version), "{:#?}", shop.journal());
        turns.inspect(|turns| shop.assert_rolled(turns));
        let (history, revision) = (watch.stdout(), application.revision());
        let mut states: Vec<_> =
            history.lines().filter_map(|line| line.strip_prefix(&revision)).map(str::trim).collect();
        states.dedup();
        // Until the sync has begun, the old version is healthy.
        let during: Vec<_> = states.iter().skip_while(|state| **state == "OutOfSync Healthy").collect();
        let healthy = during.iter().position(|state| state.ends_with("Healthy")).unwrap_or(during.len());
        assert!(healthy > 0 && healthy + 1 >= during.len(), "{states:?}");
        assert_finishes(&shop, version);
    }
}

fn a_member_that_is_held_for_a_later_wave_hangs_until_the_sync_is_ended(argo_cd: &ArgoCd, ns: &Namespace) {
    let shop = Shop::new(ns, "shop", Client::Apply, vec![deployment("index", 0), deployment("gateway", 0)]);
    let spec = json!({"whenEarly": "Hold", "clientsWait": true, "stallAfter": "5s"});
    let application = install(argo_cd, &shop, true, &spec);
    let mut members = shop.manifests("2.0.0");
    members[0]["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "1"});
    let waved = documents(members.into_iter().chain([manifest(&shop.names(), spec.clone())]));
    assert_mentions(&ns.rollguard("check --live -").stdin(&waved).ok().stdout, &["[wait-deadlock]", "an upgrade"]);

    application.push(&waved);

    assert_mentions(&await_stall(ns, "Blocked"), &["Deployment/shop-index (stage 1) runs 1.0.0"]);
    eventually("Argo CD to say what it waits for", || {
        let operation = application.status()["operationState"].take();
        operation["phase"] == "Running" && operation["message"].to_string().contains("shop-gateway")
    });

    application.push(&release(&shop, "1.0.0", &spec));
    application.terminate_sync();
    application.await_state("Synced", "Healthy");
    assert_finishes(&shop, "1.0.0");
}

const REPAIRED: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: claims}
spec:
  replicas: 0
  serviceName: claims
  selector: {matchLabels: {name: claims}}
  template:
    metadata: {labels: {name: claims}}
    spec: {containers: [{name: main, image: 'registry.example/shop:1'}]}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, labels: {tier: gold}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 0
  selector: {matchLabels: {name: operator}}
  template:
    metadata: {labels: {name: operator}, annotations: {note: plain}}
    spec: {containers: [{name: main, image: 'registry.example/shop:1', readinessProbe: {httpGet: {port: 8081}}}]}
";

fn one_annotation_ends_the_drift_of_repairs(argo_cd: &ArgoCd, ns: &Namespace, server_side: bool) {
    let application = argo_cd.application(ns, server_side, REPAIRED);
    application.await_state("Synced", "Healthy");

    application.push(&REPAIRED.replace("gold", "silver").replace("note: plain", "rollguard.dev/leader-lock: lease/op"));
    application.await_lasting_drift();
    let resources = application.status()["resources"].take();
    assert!(resources.as_array().unwrap().iter().all(|resource| resource["status"] == "OutOfSync"), "{resources}");

    let annotations = advice("compare-options")["metadata"]["annotations"].take();
    let (key, value) = annotations.as_object().unwrap().iter().next().unwrap();
    let value = value.as_str().unwrap();
    for object in ["StatefulSet/claims", "Deployment/operator"] {
        let is_told = |line: &str| line.contains(object) && line.contains(&format!("{key}: {value}"));
        eventually("the warning in Argo CD's log", || argo_cd.log().lines().any(is_told));
    }
    application.annotate(&format!("{key}={value}"));
    application.annotate("argocd.argoproj.io/refresh=hard");
    application.await_state("Synced", "Healthy");
}

fn an_order_that_was_stored_with_defaults_is_cured_by_one_sync(argo_cd: &ArgoCd, cluster: &Cluster) {
    let ns = cluster.namespace();
    let order = manifest(&["first", "second"], json!({})).to_string();
    let gets_defaults =
        || ns.apply(&order).words("--dry-run=server -o json").json()["spec"]["stages"][0]["until"] == "Ready";
    let stage = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/stages/items/properties";
    let patch_crd = |op: &str| {
        let patch = [("required", json!(false)), ("until", json!("Ready"))]
            .map(|(field, value)| json!({"op": op, "path": format!("{stage}/{field}/default"), "value": value}));
        cluster.kubectl("patch crd upgradeorders.rollguard.dev --type json -p").arg(json!(patch).to_string()).ok();
    };
    patch_crd("add");
    eventually("the defaults of 0.1.0", gets_defaults);
    let application = argo_cd.application(&ns, true, &order);
    application.await_lasting_drift();

    patch_crd("remove");
    eventually("the new CRD", || !gets_defaults());
    application.sync();

    // Argo CD's watch can still be served with the old defaults for a moment, and then only a later event corrects it.
    let mut touches = 0..;
    eventually("Synced", || {
        ns.kubectl(&format!("label --overwrite upgradeorder/shop touch={}", touches.next().unwrap())).ok();
        application.status()["sync"]["status"] == "Synced"
    });
    assert_eq!(ns.get("upgradeorder/shop")["spec"]["stages"][0], json!({"components": ["first"]}));
}

fn self_heal_leaves_a_suspension_and_the_health_check_shows_a_stall(argo_cd: &ArgoCd, ns: &Namespace) {
    argo_cd.configure(advice("resource.customizations.health"));
    let shop = Shop::new(ns, "shop", Client::Apply, vec![deployment("index", 1)]);
    let spec = json!({"whenEarly": "Hold", "clientsWait": true});
    let application = install(argo_cd, &shop, true, &spec);
    ns.rollguard("suspend shop").ok();

    shop.inject(Fault::Crash, "index", "2.0.0");
    application.push(&release(&shop, "2.0.0", &json!({"whenEarly": "Hold", "clientsWait": true, "stallAfter": "2s"})));
    await_status(ns, "is held on its way to 2.0.0");
    application.await_state("Synced", "Progressing");
    assert_eq!(shop.journal(), [""; 0]);

    ns.rollguard("resume shop").ok();
    application.await_state("Synced", "Degraded");
}
