//! `grow-volumes`.

use serde_json::json;

use super::{
    Edition, FIRST, assert_ends_as, await_blocked, await_running, claims, installed, journals, node, refuse, rollback,
    uids,
};
use crate::client::Client;
use crate::harness::{Helm, assert_mentions, eventually};
use crate::shop::stateful_set;

const LARGER: Edition = Edition { size: Some("2Gi"), ..FIRST };

fn one_upgrade_grows_the_volumes_and_restarts_nothing(client: Client, helm: Helm) {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, client, vec![stateful_set("store", 2)], FIRST);
    let before = (uids(&shop.pods()), uids(&claims(&ns)));

    let output = LARGER.upgrade_and_wait(&shop, helm).ok();

    assert!(claims(&ns).iter().all(|claim| claim["spec"]["resources"]["requests"]["storage"] == "2Gi"), "{output}");
    assert_ends_as(&shop, LARGER);
    assert_eq!((uids(&shop.pods()), uids(&claims(&ns))), before);
    assert_eq!(shop.journal(), [""; 0]);
    let owner = shop.get("store")["metadata"]["uid"].take();
    eventually("the PVCs' new owner", || {
        claims(&ns).iter().all(|it| it["metadata"]["ownerReferences"][0]["uid"] == owner)
    });

    let next = Edition { version: "2.0.0", ..LARGER };
    next.send(&shop, client).ok().silent();
    let warning = rollback(&ns, helm, 1).ok().warning("claim-spec");
    assert_mentions(&warning, &["storage 2Gi (sent 1Gi)", "cannot shrink"]);
    assert_ends_as(&shop, LARGER);
    assert_eq!(uids(&claims(&ns)), before.1);
}

#[test]
fn helm_3_grows_the_volumes() {
    one_upgrade_grows_the_volumes_and_restarts_nothing(Client::Helm3, Helm::V3);
}

#[test]
fn helm_4_grows_the_volumes() {
    one_upgrade_grows_the_volumes_and_restarts_nothing(Client::Helm4, Helm::V4);
}

#[test]
fn a_class_that_cannot_expand_is_denied_and_check_foretells_both() {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 0)], FIRST);
    let check = || ns.rollguard("check --live --config remedies.yaml -").stdin(&LARGER.manifests(&shop)).run();
    assert_mentions(&check().ok().stdout, &["[grow-volumes]", "no pod restarts"]);
    let mut claim = FIRST.workloads(&shop)[0]["spec"]["volumeClaimTemplates"][0].take();
    let rigid = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-shop-store-7"}, "spec": {"storageClassName": "rigid"}});
    json_patch::merge(&mut claim, &rigid);
    ns.apply(&claim.to_string()).ok();

    let cause = "the storage class rigid of the PVC data-shop-store-7 does not allow expansion";
    assert_mentions(&ns.apply(&LARGER.manifests(&shop)).denied(), &["[claim-spec]", cause]);
    let foretold = check();
    assert!(foretold.code == Some(1) && foretold.stdout.contains("does not allow"), "{foretold}");
}

#[test]
fn a_quota_and_a_volume_that_needs_a_restart_are_reported_while_the_pods_run() {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, Client::ServerSideApply, vec![stateful_set("store", 1)], FIRST);
    ns.kubectl("create quota storage --hard requests.storage=1536Mi").ok();
    eventually("the quota's count", || ns.get("quota/storage")["status"]["used"]["requests.storage"] == "1Gi");

    assert_mentions(
        &LARGER.send(&shop, Client::ServerSideApply).ok().warning("grow-volumes"),
        &["2Gi", "no pod restarts"],
    );

    assert_mentions(&await_blocked(&ns, "exceeded quota"), &["cannot grow PersistentVolumeClaim/data-shop-store-0"]);
    ns.kubectl("delete quota storage").ok();
    eventually("the re-creation", || journals(&ns)[0]["spec"]["phase"] == "Finishing");
    let pending =
        json!({"type": "FileSystemResizePending", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    ns.patch("pvc/data-shop-store-0", json!({"status": {"conditions": [pending]}})).arg("--subresource=status").ok();
    await_blocked(&ns, "`kubectl delete pod shop-store-0`");
    assert_ends_as(&shop, LARGER);
    assert_eq!(shop.journal(), [""; 0]);
}

const ON_CREATE: &str = "
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: on-create}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {mutate: on-create}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [statefulsets]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: \"[JSONPatch{op: 'add', path: '/spec/template/metadata/labels/added', value: 'late'}]\"}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: on-create}
spec: {policyName: on-create}
";

#[test]
fn a_webhook_that_would_change_the_new_pod_template_restarts_nothing_unasked() {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, Client::Apply, vec![stateful_set("store", 1)], FIRST);
    ns.cluster.kubectl("apply -f -").stdin(ON_CREATE).ok();
    ns.cluster.kubectl(&format!("label namespace {} mutate=on-create", ns.name)).ok();
    let namesake = FIRST.manifests(&shop).replace("shop-store", "other");
    let create = || ns.kubectl("create --dry-run=server -o yaml -f -").stdin(&namesake).ok().stdout;
    eventually("the policy to apply", || create().contains("added: late"));

    LARGER.send(&shop, Client::Apply).ok();

    await_blocked(&ns, "another webhook would change its pod template");
    assert_eq!(shop.journal(), [""; 0]);
    ns.kubectl("rollout restart statefulset/shop-store").ok();
    shop.await_journal("start store 1.0.0");
    assert_ends_as(&shop, LARGER);
}

#[test]
fn helm_4_meets_no_conflict_while_the_field_managers_are_yet_to_be_patched() {
    let Some(ns) = node() else { return };
    let shop = installed(&ns, Client::Helm4, vec![stateful_set("store", 0)], FIRST);
    refuse(&ns, Some("finish"));
    LARGER.send(&shop, Client::Helm4).ok();
    await_blocked(&ns, "not now");

    let last = Edition { size: Some("3Gi"), version: "2.0.0", ..FIRST };
    last.send(&shop, Client::Helm4).ok();

    refuse(&ns, None);
    assert_ends_as(&shop, last);
}

#[test]
fn a_client_that_creates_the_set_while_it_is_away_keeps_its_scaled_replicas() {
    let Some(ns) = node() else { return };
    let first = Edition { patch: "spec: {replicas: null}", ..FIRST };
    let mut shop = installed(&ns, Client::Helm4, vec![stateful_set("store", 1)], first);
    ns.kubectl("scale statefulset/shop-store --replicas 2").ok();
    shop.components[0]["replicas"] = 2.into();
    await_running(&shop, "1.0.0");
    let (pods, larger) = (uids(&shop.pods()), Edition { size: Some("2Gi"), ..first });
    let risky = Edition {
        patch: "spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}",
        ..larger
    };
    risky.send(&shop, Client::Helm4).fails(&["scaled apart from its manifest"]);
    refuse(&ns, Some("create"));
    larger.send(&shop, Client::Helm4).ok();
    await_blocked(&ns, "not now");

    larger.send(&shop, Client::Helm4).ok();

    assert_ends_as(&shop, larger);
    assert_eq!(uids(&shop.pods()), pods);
}
