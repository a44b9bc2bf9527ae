//! Updates that pass and then go nowhere: the write's warning, and what `audit` says until the cure.

use serde_json::{Value, json};

use super::{findings, read, text};
use crate::harness::{BUSYBOX_IMAGE, Namespace, assert_mentions, eventually, eventually_some, shared};

fn stateful_set(image: &str, more: Value) -> String {
    let labels = json!({"app": "store"});
    let pod = json!({"terminationGracePeriodSeconds": 1, "containers": [{"name": "main", "image": image}]});
    let mut spec = json!({
        "replicas": 2, "serviceName": "store",
        "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    json_patch::merge(&mut spec, &more);
    json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "store"}, "spec": spec}).to_string()
}

/// The message and the way out of the one finding of `audit`, once that is from `rule`.
fn audited(ns: &Namespace, rule: &str) -> String {
    eventually_some(rule, || match &findings(&ns.rollguard("audit --output json").run())[..] {
        [only] if only["rule"] == rule => Some(format!("{}; {}", text(only, "message"), text(only, "wayOut"))),
        _ => None,
    })
}

fn await_clean_audit(ns: &Namespace) {
    eventually("an audit with no finding", || findings(&ns.rollguard("audit --output json").run()).is_empty());
}

#[test]
fn a_pod_on_an_abandoned_revision_is_named_and_its_delete_ends_the_rollout() {
    let Some(ns) = shared::node() else { return };
    let good = stateful_set(BUSYBOX_IMAGE, json!({}));
    ns.apply(&good).ok();
    ns.kubectl("rollout status statefulset/store").ok();
    ns.apply(&stateful_set("registry.example/missing:2", json!({}))).ok().silent();

    eventually("the warning", || ns.apply(&good).arg("--dry-run=server").ok().stderr.contains("[stuck-pod]"));
    assert_mentions(&ns.apply(&good).ok().warning("stuck-pod"), &["pod store-1 is failing"]);
    ns.cluster.run_commands(&audited(&ns, "stuck-pod"));

    ns.kubectl("rollout status statefulset/store").ok();
    await_clean_audit(&ns);
}

#[test]
fn an_on_delete_update_is_warned_of_and_its_old_pods_are_named() {
    let Some(ns) = shared::control_plane() else { return };
    let set =
        |image| stateful_set(image, json!({"podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"}}));
    ns.apply(&set("otter:1")).ok().silent();
    eventually("the pods", || ns.list("pods").len() == 2);
    ns.apply(&set("otter:2")).ok().warning("on-delete");
    assert_mentions(&audited(&ns, "on-delete"), &["store-0, store-1"]);
    ns.kubectl("delete pods --all").ok();
    await_clean_audit(&ns);
}

#[test]
fn a_claim_that_is_smaller_than_its_template_is_reported() {
    let Some(ns) = shared::control_plane() else { return };
    let set = |size| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        stateful_set(
            "otter:1",
            json!({"replicas": 1, "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}),
        )
    };
    ns.apply(&set("1Gi")).ok();
    eventually("the claim", || ns.exists("pvc/data-store-0"));
    await_clean_audit(&ns);
    ns.kubectl("delete statefulset/store").ok();
    ns.apply(&set("2Gi")).ok();
    assert_mentions(&audited(&ns, "small-claim"), &["asks for 2Gi", "data-store-0 (1Gi)"]);
}

#[test]
fn a_service_that_a_failed_upgrade_leaves_empty_is_warned_of_and_reported() {
    let Some(ns) = shared::node() else { return };
    let [old, new] = ["old", "new"].map(|side| {
        let manifests = read(&format!("examples/selector/{side}.yaml"));
        let (running, _) = manifests.split_once("          image:").unwrap();
        format!(
            "{running}          image: {BUSYBOX_IMAGE}\n          readinessProbe: {{exec: {{command: ['true']}}}}\n"
        )
    });
    ns.apply(&old).ok();
    ns.kubectl("rollout status deployment/shop").ok();
    await_clean_audit(&ns);

    let upgrade = ns.apply(&new).fails(&["[selector]"]);
    assert_mentions(&upgrade.warning("service-endpoints"), &["no Ready pod matches app=storefront"]);
    assert_mentions(
        &audited(&ns, "service-endpoints"),
        &["no pod matches app=storefront, while Deployment/shop has pods"],
    );

    ns.apply(&old).ok().silent();
    await_clean_audit(&ns);
}

#[test]
fn audit_tells_a_service_that_misses_its_ready_pods_from_one_that_is_spare() {
    let Some(ns) = shared::node() else { return };
    let metadata = |name| json!({"name": name, "labels": {"release": "zoo"}});
    let service = |name, selector| {
        let spec = json!({"selector": selector, "ports": [{"port": 80}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(name), "spec": spec}).to_string()
    };
    let labelled = |track| json!({"template": {"metadata": {"labels": {"release": "zoo", "track": track}}}});
    ns.apply(&stateful_set(BUSYBOX_IMAGE, labelled("old"))).ok();
    ns.kubectl("rollout status statefulset/store").ok();
    ns.apply(&service("store-7", json!({"statefulset.kubernetes.io/pod-name": "store-7"}))).ok();
    ns.apply(&service("readers", json!({"app": "reader"}))).ok();
    ns.apply(&service("front", json!({"track": "new"}))).ok();

    ns.apply(&stateful_set("registry.example/missing:2", labelled("new"))).ok();

    let expected = [
        "readers warned it has no endpoints: no pod matches app=reader, while the release zoo has pods",
        "front hazard it has no endpoints: the Ready pods of StatefulSet/store do not match track=new",
    ];
    let line = |finding: &Value| ["name", "outcome", "message"].map(|field| text(finding, field)).join(" ");
    eventually("the broken pod", || ns.list("pods -l track=new").len() == 1);
    assert_eq!(Vec::from_iter(findings(&ns.rollguard("audit --output json").run()).iter().map(line)), expected);
}
