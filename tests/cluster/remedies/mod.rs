//! The remedies, with rollguard under the permissions that the chart grants for them.

mod argo_cd;
mod blocked;
mod crashes;
mod jobs;
mod members;
mod recreation;
mod stuck_pods;
mod volumes;
mod waiting;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::chart::{Chart, documents};
use crate::client::{Client, RELEASE};
use crate::harness::{Cluster, Cmd, Helm, Namespace, Output, Rollguard, Setup, eventually, eventually_some};
use crate::shop::Shop;

/// Two storage classes with no driver, and a policy that stands in for another webhook. The namespace label `refuse`
/// names the step that it refuses rollguard. Only `trial` is refused in a dry run too.
const SURROUNDINGS: &str = "
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: elastic}
provisioner: storage.example/none
allowVolumeExpansion: true
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: rigid}
provisioner: storage.example/none
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    namespaceSelector: {matchExpressions: [{key: refuse, operator: Exists}]}
    resourceRules:
      - {apiGroups: [apps, batch], apiVersions: [v1], operations: ['*'], resources: [statefulsets, deployments, daemonsets, jobs]}
      - {apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  variables:
    - name: step
      expression: >-
        request.operation == 'CREATE' ? (request.dryRun ? 'trial' : 'create')
        : request.dryRun ? '' : request.operation == 'DELETE' ? 'delete'
        : request.resource.resource == 'pods' ? 'label'
        : has(oldObject.metadata.deletionTimestamp) ? 'unfinalize'
        : has(oldObject.metadata.annotations) && 'rollguard.dev/recreated-from' in oldObject.metadata.annotations ? 'finish'
        : ''
  validations:
    - expression: >-
        variables.step != namespaceObject.metadata.labels.refuse
        || (request.userInfo.username != 'system:serviceaccount:default:rollguard' && request.name != 'canary')
      message: not now
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}
";

static NODE: LazyLock<Option<(Cluster, Rollguard)>> = LazyLock::new(|| start(Setup::node().mutating_policies()));

fn start(setup: Setup) -> Option<(Cluster, Rollguard)> {
    let cluster = setup.start()?;
    cluster.kubectl("apply -f -").stdin(SURROUNDINGS).ok();
    let rollguard = Rollguard::on(&cluster).with_remedies().start();
    Some((cluster, rollguard))
}

/// A namespace on a shared cluster where pods run.
fn node() -> Option<Namespace> {
    NODE.as_ref().map(|(cluster, _)| cluster.namespace())
}

/// Has rollguard refused this `step` in the namespace, or with `None` nothing.
fn refuse(ns: &Namespace, step: Option<&str>) {
    let label =
        |value: &str| ns.cluster.kubectl(&format!("label --overwrite namespace {} refuse{value}", ns.name)).ok();
    let Some(step) = step else { return drop(label("-")) };
    label("=trial");
    let canary = || ns.kubectl("create job canary --image none --dry-run=server").run();
    eventually("the policy to apply", || canary().stderr.contains("not now"));
    if step != "trial" {
        label(&format!("={step}"));
        eventually("the policy to pass a dry run", || canary().succeeded());
    }
}

/// What differs between the releases of a shop.
#[derive(Clone, Copy)]
struct Edition {
    version: &'static str,
    /// The value of a label in every selector.
    tier: &'static str,
    /// The size of a StatefulSet's claim `data`, if it has one.
    size: Option<&'static str>,
    /// More changes to each workload, as a JSON merge patch.
    patch: &'static str,
}

const FIRST: Edition = Edition { version: "1.0.0", tier: "old", size: Some("1Gi"), patch: "{}" };

impl Edition {
    fn workloads(self, shop: &Shop) -> Vec<Value> {
        let mut workloads = shop.manifests(self.version);
        for workload in &mut workloads {
            let is_stateful = workload["kind"] == "StatefulSet";
            let spec = &mut workload["spec"];
            spec["selector"]["matchLabels"]["tier"] = self.tier.into();
            spec["template"]["metadata"]["labels"]["tier"] = self.tier.into();
            if let Some(size) = self.size.filter(|_| is_stateful) {
                let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "elastic", "resources": {"requests": {"storage": size}}});
                spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
                spec["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
                let mounts = spec["template"]["spec"]["containers"][0]["volumeMounts"].as_array_mut().unwrap();
                mounts.push(json!({"name": "data", "mountPath": "/data"}));
            }
            json_patch::merge(workload, &serde_saphyr::from_str(self.patch).unwrap());
        }
        workloads
    }

    fn manifests(self, shop: &Shop) -> String {
        documents(self.workloads(shop))
    }

    fn send(self, shop: &Shop, client: Client) -> Output {
        client.send_manifests(shop.ns, &self.manifests(shop))
    }

    fn upgrade_and_wait(self, shop: &Shop, helm: Helm) -> Output {
        let chart = Chart::of(&self.manifests(shop));
        // Helm 3 gives up if it looks in the instant that the workload is away. The manual says to run it again.
        eventually_some("an upgrade that finds its workloads", || {
            let output = shop.ns.helm(helm, "upgrade --wait --timeout 3m").args(chart.release(RELEASE)).run();
            (matches!(helm, Helm::V4) || !output.stderr.contains("not found")).then_some(output)
        })
    }
}

/// A shop that runs this `edition`.
fn installed<'a>(ns: &'a Namespace, client: Client, components: Vec<Value>, edition: Edition) -> Shop<'a> {
    let shop = Shop::new(ns, "shop", client, components);
    edition.send(&shop, client.installer()).ok();
    await_running(&shop, edition.version);
    shop.forget_journal();
    shop
}

fn rollback(ns: &Namespace, helm: Helm, revision: u32) -> Cmd {
    ns.helm(helm, &format!("rollback {RELEASE} {revision}"))
}

fn items(ns: &Namespace, group: &str, resource: &str) -> Vec<Value> {
    ns.fetch(group, resource)["items"].as_array().unwrap().clone()
}

fn claims(ns: &Namespace) -> Vec<Value> {
    items(ns, "/api/v1", "persistentvolumeclaims")
}

fn journals(ns: &Namespace) -> Vec<Value> {
    items(ns, "/apis/rollguard.dev/v1alpha1", "remedyjournals")
}

/// Plays the storage driver once: binds each new PVC, and grows each that asks for more.
pub(crate) fn tend_volumes(ns: &Namespace) {
    for claim in claims(ns) {
        let (name, size) = (claim["metadata"]["name"].as_str().unwrap(), &claim["spec"]["resources"]["requests"]);
        if claim["status"]["phase"] != "Bound" {
            ns.bind_claim(name);
        } else if claim["status"]["capacity"] != *size {
            ns.patch(&format!("pvc/{name}"), json!({"status": {"capacity": size}})).arg("--subresource=status").ok();
        }
    }
}

fn await_running(shop: &Shop, version: &str) {
    eventually(&format!("every component to run {version}"), || {
        tend_volumes(shop.ns);
        shop.all_run(version)
    });
}

/// Waits until no remedy is under way and every pod runs `edition`, and asserts that the workloads are as it asks.
#[track_caller]
fn assert_ends_as(shop: &Shop, edition: Edition) {
    let is_marked = |workload: &Value| {
        let meta = &workload["metadata"];
        ["remedy", "recreated-from"].iter().any(|key| meta["annotations"][format!("rollguard.dev/{key}")].is_string())
            || meta["finalizers"].is_array()
    };
    eventually("the remedies to end", || {
        tend_volumes(shop.ns);
        let (workloads, pods) = (shop.workloads(), shop.pods());
        workloads.len() == shop.components.len()
            && !workloads.iter().any(is_marked)
            && journals(shop.ns).is_empty()
            && shop.is_observed()
            && shop.all_run(edition.version)
            && pods.iter().all(|pod| pod["metadata"]["labels"]["tier"] == edition.tier)
    });
    for (name, wanted) in shop.names().into_iter().zip(edition.workloads(shop)) {
        let stored = shop.ns.get(&format!("{} --show-managed-fields", shop.object(name)));
        assert_has(&stored["spec"], &wanted["spec"]);
        assert_eq!(stored["spec"]["selector"], wanted["spec"]["selector"]);
        assert!(
            stored["spec"]["minReadySeconds"].is_null() && stored["spec"]["updateStrategy"]["type"] != "OnDelete",
            "{stored}"
        );
        let ours =
            stored["metadata"]["managedFields"].as_array().unwrap().iter().filter(|it| it["manager"] == "rollguard");
        assert!(ours.into_iter().all(|entry| entry["fieldsV1"]["f:spec"].is_null()), "{stored}");
    }
}

/// Asserts that `stored` has all that `wanted` states.
#[track_caller]
pub(crate) fn assert_has(stored: &Value, wanted: &Value) {
    assert!(has(stored, wanted), "{stored:#}\nlacks something of\n{wanted:#}");
}

pub(crate) fn has(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| has(&stored[key], value)),
        (Value::Array(have), Value::Array(want)) => {
            have.len() == want.len() && have.iter().zip(want).all(|(a, b)| has(a, b))
        }
        _ => wanted.is_null() || stored == wanted,
    }
}

/// Waits until a remedy says that it is blocked by `cause`, and returns all that it says.
#[track_caller]
fn await_blocked(ns: &Namespace, cause: &str) -> String {
    eventually_some(&format!("a remedy to be blocked by {cause:?}"), || {
        let blocked = journals(ns).into_iter().filter(|journal| journal["spec"]["blocked"] == true);
        blocked
            .filter_map(|journal| journal["spec"]["message"].as_str().map(String::from))
            .find(|it| it.contains(cause))
    })
}

/// The sorted UIDs of objects that are not being deleted.
fn uids(objects: &[Value]) -> Vec<String> {
    let lasting = objects.iter().filter(|object| object["metadata"]["deletionTimestamp"].is_null());
    let mut uids: Vec<_> = lasting.map(|object| object["metadata"]["uid"].to_string()).collect();
    uids.sort();
    uids
}

/// Asserts from the pods' journal that a component started exactly its `replicas` pods, and always had one that served.
#[track_caller]
fn assert_rolled_once(shop: &Shop, component: &str, replicas: usize) {
    let journal = shop.journal();
    let own = || journal.iter().filter(|line| line.split(' ').nth(1) == Some(component));
    let mut serving = replicas;
    for line in own() {
        serving = serving + usize::from(line.starts_with("ready")) - usize::from(line.starts_with("end"));
        assert!(serving > 0 || replicas == 1, "{journal:#?}");
    }
    assert_eq!(own().filter(|line| line.starts_with("start")).count(), replicas, "{journal:#?}");
}
