//! Runs the commands of real denials and warnings as they are printed, on a chart that is never edited.

use std::fs;

use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{Namespace, Output, assert_mentions, eventually, repo_path, shared};

const PODS: [&str; 2] = ["vault-0", "vault-1"];
const RELABELLED: &str = "label=app: new";

/// A release of `tests/charts/vault`.
struct Vault<'a> {
    ns: &'a Namespace,
    client: Client,
    values: String,
}

impl<'a> Vault<'a> {
    /// Two pods on host-path volumes, under the retention policy that makes a plain delete lose the PVCs.
    fn stateful_set(ns: &'a Namespace, client: Client) -> Self {
        let class = &ns.name;
        let volumes = (0..4).map(|index| {
            let name = format!("{class}-{index}");
            let path = json!({"path": ns.cluster.dir().join(&name), "type": "DirectoryOrCreate"});
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
                "storageClassName": class, "capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": path,
            }})
        });
        let storage_class = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
            "provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": true,
        });
        let items: Vec<_> = volumes.chain([storage_class]).collect();
        ns.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).ok();

        let retention = "workload.persistentVolumeClaimRetentionPolicy.whenDeleted=Delete";
        let values = format!("class={class},workload.replicas=2,workload.serviceName=vault,{retention}");
        let vault = Self { ns, client, values };
        vault.send("").ok();
        vault.await_pods("the first pods", |_| true);
        vault
    }

    fn send(&self, values: &str) -> Output {
        let values = [&self.values, values].map(|values| format!("--set={values}"));
        let release = ["vault".into(), repo_path("tests/charts/vault")];
        self.client.send(self.ns, &[release, values].concat())
    }

    /// Upgrades, does what the message from `rule` says, and returns the output of the first upgrade.
    fn follow(&self, values: &str, rule: &str) -> Output {
        let first = self.send(values);
        let said = first.stderr.rsplit_once(&format!(" [{rule}]")).unwrap_or_else(|| panic!("no {rule}: {first}")).0;
        let (_, message) = said.rsplit_once("/vault: ").unwrap();
        let way_out = message.split(". To let a forced apply").next().unwrap();
        let (before, after) = way_out.split_once("apply again").unwrap();
        self.ns.cluster.run_commands(before);
        let second = self.send(values).ok();
        assert!(!second.stderr.contains("/vault: "), "{second}");
        self.ns.cluster.run_commands(after);
        first
    }

    fn pod(&self, name: &str) -> Option<Value> {
        let pods = self.ns.fetch("/api/v1", "pods");
        pods["items"].as_array().unwrap().iter().find(|pod| pod["metadata"]["name"] == name).cloned()
    }

    /// Whether the pod belongs to the StatefulSet, is as `wanted`, and has signed its volume.
    fn runs(&self, name: &str, wanted: impl Fn(&Value) -> bool) -> bool {
        self.pod(name).is_some_and(|pod| {
            let meta = &pod["metadata"];
            let is_live = meta["deletionTimestamp"].is_null() && meta["ownerReferences"][0]["name"] == "vault";
            is_live
                && pod["status"]["phase"] == "Running"
                && wanted(&pod)
                && self.volume(name).1.contains(meta["uid"].as_str().unwrap())
        })
    }

    fn await_pods(&self, what: &str, wanted: impl Fn(&Value) -> bool) {
        eventually(what, || PODS.iter().all(|name| self.runs(name, &wanted)));
    }

    /// The UID of a pod's PVC, and the UIDs of the pods that have written to its volume.
    fn volume(&self, pod: &str) -> (Value, String) {
        let claim = self.ns.fetch("/api/v1", &format!("persistentvolumeclaims/data-{pod}"));
        assert!(claim["metadata"]["deletionTimestamp"].is_null(), "{claim}");
        let folder = self.ns.cluster.dir().join(claim["spec"]["volumeName"].as_str().unwrap());
        (claim["metadata"]["uid"].clone(), fs::read_to_string(folder.join("pods")).unwrap_or_default())
    }

    fn volumes(&self) -> [(Value, String); 2] {
        PODS.map(|pod| self.volume(pod))
    }

    fn assert_keeps(&self, before: &[(Value, String); 2]) {
        for ((uid, data), (old_uid, old_data)) in self.volumes().iter().zip(before) {
            assert_eq!(uid, old_uid);
            assert!(data.starts_with(old_data), "{data:?} has lost {old_data:?}");
        }
    }
}

fn four_changes_at_once_keep_the_data(client: Client) {
    let Some(ns) = shared::node() else { return };
    let vault = Vault::stateful_set(&ns, client);
    let before = vault.volumes();

    let values =
        format!("{RELABELLED},workload.serviceName=peers,workload.podManagementPolicy=Parallel,claims.data=2Gi");
    vault.follow(&values, "selector").fails(&["[service-name]", "[pod-management-policy]", "[claim-spec]"]);

    vault.await_pods("pods with the new label and DNS name", |pod| {
        pod["spec"]["subdomain"] == "peers" && pod["metadata"]["labels"]["app"] == "new"
    });
    vault.assert_keeps(&before);
    let sizes: Vec<_> =
        ns.list("pvc").iter().map(|pvc| pvc["spec"]["resources"]["requests"]["storage"].clone()).collect();
    assert_eq!(sizes, ["2Gi"; 2]);
    // The commands must leave no field owner behind that the next upgrade conflicts with.
    vault.send(&values).ok();
}

#[test]
fn four_changes_at_once_keep_the_data_with_helm_3() {
    four_changes_at_once_keep_the_data(Client::Helm3);
}

#[test]
fn four_changes_at_once_keep_the_data_with_helm_4() {
    four_changes_at_once_keep_the_data(Client::Helm4);
}

#[test]
fn an_added_claim_reaches_every_pod() {
    let Some(ns) = shared::node() else { return };
    let vault = Vault::stateful_set(&ns, Client::Helm4);
    let before = vault.volumes();
    let has_both = |pod: &Value| pod["spec"]["volumes"].as_array().unwrap().len() == 2;

    vault.follow("claims.logs=1Gi", "claim-spec").fails(&["one at a time, lowest first"]);
    eventually("the first pod's new volume", || vault.runs(PODS[0], has_both));
    ns.kubectl("delete pod vault-1").ok();

    vault.await_pods("both pods' new volumes", has_both);
    vault.assert_keeps(&before);
}

#[test]
fn the_reliance_on_claim_metadata_ends_without_a_restart() {
    let Some(ns) = shared::node() else { return };
    let vault = Vault::stateful_set(&ns, Client::Helm3);
    let before = vault.volumes();
    let relying = || ns.rollguard("audit --relying").ok().stdout;

    vault.follow("claimLabel=vault-2.0.0", "claim-metadata").ok();
    assert!(!relying().contains("claim-metadata"));

    vault.send("claimLabel=vault-3.0.0").ok();
    let audit = relying();
    assert_mentions(&audit, &["claim-metadata"]);
    ns.cluster.run_commands(&audit);
    vault.send("claimLabel=vault-3.0.0").ok();
    assert!(!relying().contains("claim-metadata"));

    vault.await_pods("the pods' adoption", |_| true);
    assert_eq!(vault.volumes(), before);
}

#[test]
fn a_deployment_gets_its_new_selector_and_leaves_no_pod_behind() {
    let Some(ns) = shared::node() else { return };
    let vault = Vault { ns: &ns, client: Client::Helm4, values: "kind=Deployment".into() };
    vault.send("").ok();
    ns.kubectl("rollout status deployment/vault").ok();

    vault.follow(RELABELLED, "selector").fails(&["it is down until"]);

    ns.kubectl("rollout status deployment/vault").ok();
    let labels: Vec<_> = ns.list("pods").iter().map(|pod| pod["metadata"]["labels"]["app"].clone()).collect();
    assert_eq!(labels, ["new"]);
}

#[test]
fn a_service_becomes_headless_and_gets_an_address_again() {
    let Some(ns) = shared::control_plane() else { return };
    let vault =
        Vault { ns: &ns, client: Client::Helm3, values: "workload.replicas=0,workload.serviceName=vault".into() };
    let is_headless = || ns.get("service/vault")["spec"]["clusterIP"] == "None";
    vault.send("").ok();

    vault.follow("service.clusterIP=None", "service-address").fails(&["unreachable in between"]);
    assert!(is_headless());

    vault.follow("", "service-address").ok();
    assert!(!is_headless());
}

#[test]
fn the_override_admits_a_denied_version() {
    let Some(ns) = shared::control_plane() else { return };
    let vault = Vault { ns: &ns, client: Client::Helm4, values: "kind=Deployment,workload.replicas=0".into() };
    vault.send("image=vault:1.0").ok();
    let spec = json!({
        "selector": {"matchLabels": {"app": "vault"}}, "componentLabel": "app", "stages": [{"components": ["vault"]}],
        "versions": {"maxStep": "Minor"},
    });
    let order = json!({"apiVersion": "rollguard.dev/v1alpha1", "kind": "UpgradeOrder", "metadata": {"name": "vault"}, "spec": spec});
    ns.apply(&order.to_string()).ok();
    let metadata = || ns.get("deployment/vault")["metadata"].clone();
    eventually("the member's label", || metadata()["labels"]["rollguard.dev/ordered"] == "true");

    let denied = vault.send("image=vault:1.2").fails(&["[upgrade-path]"]);
    ns.cluster.run_commands(&denied.stderr);
    let admitted = vault.send("image=vault:1.2").ok();
    assert_eq!(metadata()["annotations"]["rollguard.dev/override"], "1.2");

    ns.cluster.run_commands(&admitted.stderr);
    assert!(metadata()["annotations"]["rollguard.dev/override"].is_null());
}
