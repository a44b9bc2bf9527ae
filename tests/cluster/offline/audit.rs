//! `audit` on a cluster that was set up without rollguard, and on one that relies on it.

use std::fs;

use serde_json::{Value, json};

use super::{findings, read, text};
use crate::harness::{BUSYBOX_IMAGE, Namespace, Output, Setup, assert_mentions, eventually, eventually_some, shared};
use crate::order;
use crate::shop::{Fault, Shop, deployment, stateful_set};

/// Each finding as `outcome rule name`.
fn listed(audit: &Output) -> Vec<String> {
    findings(audit)
        .iter()
        .map(|finding| ["outcome", "rule", "name"].map(|field| text(finding, field)).join(" "))
        .collect()
}

fn message(audit: &Output, rule: &str) -> String {
    text(findings(audit).iter().find(|finding| finding["rule"] == rule).unwrap(), "message").into()
}

fn audit_with_order(ns: &Namespace, components: &[&str]) -> Output {
    let file = ns.cluster.dir().join(format!("{}-order.json", ns.name));
    fs::write(&file, order::manifest(components, json!({})).to_string()).unwrap();
    ns.rollguard("audit --output json").arg("--orders").arg(file).run()
}

#[test]
fn a_healthy_release_has_no_findings_until_it_stops_at_a_partition_out_of_order() {
    let Some(ns) = shared::node() else { return };
    let ns = ns.cluster.unguarded_namespace();
    let shop = Shop::install(&ns, vec![stateful_set("store", 5), deployment("index", 1)]);
    assert_eq!(listed(&audit_with_order(&ns, &["store", "index"]).ok()), [""; 0]);

    shop.patch("store", json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}})).ok();
    shop.set("store", "2.0.0").ok();
    shop.set("index", "2.0.0").ok();
    shop.await_pods("store", &["1.0.0", "1.0.0", "2.0.0", "2.0.0", "2.0.0"]);
    eventually("the status", || shop.get("store")["status"]["updatedReplicas"] == 3);

    let audit = audit_with_order(&ns, &["store", "index"]);
    assert_eq!(listed(&audit), ["hazard out-of-order shop-index", "hazard stuck-partition shop-store"]);
    assert!(!audit.succeeded());
    assert_mentions(&message(&audit, "stuck-partition"), &["partition 2", "3 of 5", "shop-store-0, shop-store-1"]);
    assert_mentions(&message(&audit, "out-of-order"), &["is on 2.0.0, ahead of StatefulSet/shop-store"]);

    let skip = |name, finding| shop.patch(name, json!({"metadata": {"annotations": {"rollguard.dev/skip": finding}}}));
    skip("store", "stuck-partition,out-of-order").ok();
    assert_eq!(listed(&audit_with_order(&ns, &["store", "index"])), ["hazard out-of-order shop-index"]);
    skip("index", "out-of-order").ok();
    assert_eq!(listed(&audit_with_order(&ns, &["store", "index"]).ok()), [""; 0]);
}

#[test]
fn the_pods_behind_a_partition_are_named_from_the_first_ordinal() {
    let Some(ns) = shared::node() else { return };
    let ns = ns.cluster.unguarded_namespace();
    let labels = json!({"app": "db"});
    // These pods are never scheduled, which is enough for a set that creates them in parallel.
    let pod = json!({"schedulerName": "none", "containers": [{"name": "main", "image": BUSYBOX_IMAGE}]});
    let spec = json!({
        "replicas": 2, "ordinals": {"start": 5}, "podManagementPolicy": "Parallel",
        "updateStrategy": {"rollingUpdate": {"partition": 2}},
        "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec});
    let await_status = |field, count| eventually(field, || ns.get("statefulset/db")["status"][field] == count);
    ns.apply(&set.to_string()).ok();
    await_status("replicas", 2);
    let template = json!({"metadata": {"annotations": {"revision": "2"}}});
    ns.patch("statefulset/db", json!({"spec": {"replicas": 3, "template": template}})).ok();
    await_status("updatedReplicas", 1);
    await_status("replicas", 3);

    let current = ns.get("statefulset/db")["status"]["currentRevision"].take();
    let behind = ns.list(&format!("pods -l controller-revision-hash={}", current.as_str().unwrap()));
    assert_eq!(Vec::from_iter(behind.iter().map(|pod| text(&pod["metadata"], "name"))), ["db-5", "db-6"]);
    let message = message(&ns.rollguard("audit --output json").run(), "stuck-partition");
    assert!(message.ends_with("1 of 3 pods updated; left behind: db-5, db-6"), "{message}");
}

#[test]
fn an_old_pod_that_holds_a_lease_while_the_new_one_waits_is_a_deadlock() {
    let Some(ns) = shared::node() else { return };
    let ns = ns.cluster.unguarded_namespace();
    let shop = Shop::install(&ns, vec![deployment("operator", 1)]);
    let leader = ns.list("pods")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    shop.inject(Fault::Unready, "operator", "2.0.0");
    shop.set("operator", "2.0.0").ok();
    let lease = |holder: String| {
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "lock"}, "spec": {"holderIdentity": holder}});
        ns.apply(&lease.to_string()).ok();
    };

    lease(format!("{leader}_0c5f8a3e"));
    let audit = eventually_some("the deadlock", || {
        Some(ns.rollguard("audit --output json").run()).filter(|audit| !audit.succeeded())
    });
    assert_eq!(listed(&audit), ["hazard lease-deadlock shop-operator"]);
    assert_mentions(&message(&audit, "lease-deadlock"), &[&leader, "Lease/lock"]);

    lease("someone-else".into());
    assert_eq!(listed(&ns.rollguard("audit --output json").ok()), [""; 0]);
}

#[test]
fn the_examples_are_found_where_not_even_the_crds_are_installed() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let (healthy, ns) = (cluster.namespace(), cluster.namespace());
    // More Services than one page holds.
    let service = |n| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": format!("s{n}")}, "spec": {"clusterIP": "None"}});
    let services = json!({"apiVersion": "v1", "kind": "List", "items": (0..201).map(service).collect::<Value>()});
    healthy.kubectl("create --validate=false -f -").stdin(&services.to_string()).ok();
    healthy.apply(&read("examples/selector/old.yaml")).ok();
    assert_eq!(cluster.rollguard("audit -A").ok().stdout, "Audited 204 objects: 0 hazards, 0 relying on rollguard.\n");

    cluster.rollguard("audit -n mistyped").fails(&["there is no namespace mistyped"]);

    let elected = "          args: [--leader-elect]\n          readinessProbe:";
    let hinted = read("examples/operator-sdk/old.yaml").replace("operator-sdk-ready", "up");
    healthy.apply(&hinted.replace("          readinessProbe:", elected)).ok();
    let (jaeger, upgrade) = (read("examples/jaeger/old.yaml"), read("examples/jaeger/new.yaml"));
    let (order, workloads) = jaeger.split_once("---\n").unwrap();
    for manifests in
        [workloads, &upgrade, &read("examples/elasticsearch/new.yaml"), &read("examples/operator-sdk/old.yaml")]
    {
        ns.apply(manifests).ok();
    }
    let audit = ns.rollguard("audit --output json --orders -").stdin(order).run();
    assert_eq!(
        listed(&audit),
        [
            "hazard out-of-order jaeger-collector",
            "hazard out-of-order jaeger-query",
            "hazard leader-deadlock otter-operator",
            "hazard version-labels search",
        ]
    );
    assert_eq!(listed(&healthy.rollguard("audit --output json").ok()), ["warned leader-deadlock otter-operator"]);
    cluster.rollguard("audit -A --orders -").stdin(order).fails(&["matches no workload in default"]);

    let crowded = cluster.namespace();
    crowded.apply(&read("tests/cases/rules/surge-deadlock-host-port.yaml")).ok();
    let outcome = || findings(&crowded.rollguard("audit --output json").run())[0]["outcome"].take();
    assert_eq!(outcome(), "hazard");
    for n in 0..4 {
        crowded
            .apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("n{n}")}}).to_string())
            .ok();
    }
    assert_eq!(outcome(), "warned");
}

#[test]
fn what_relies_on_rollguard_is_listed_and_is_no_hazard() {
    let Some(ns) = shared::control_plane() else { return };
    let unpinned = read("examples/elasticsearch/old.yaml").replace("  clusterIP: 10.96.0.92\n", "");
    ns.apply(&unpinned).ok();
    ns.apply(&read("examples/elasticsearch/new.yaml")).ok();
    ns.apply(&read("examples/operator-sdk/old.yaml")).ok();
    let labels = json!({"app": "web"});
    let template = json!({
        "metadata": {"labels": labels, "annotations": {"rollguard.dev/readiness": "tcp:8080"}},
        "spec": {"containers": [{"name": "main", "image": BUSYBOX_IMAGE}]},
    });
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    ns.apply(
        &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}).to_string(),
    )
    .ok();

    let spec = json!({"selector": {"rollguard.dev/leader": "true"}, "ports": [{"port": 80}]});
    ns.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "leader"}, "spec": spec}).to_string())
        .ok();

    let relying = [
        "relies leader-probes leader",
        "relies leader-deadlock otter-operator",
        "relies readiness-probe web",
        "relies claim-metadata search",
    ];
    assert_eq!(listed(&ns.rollguard("audit --relying --output json").ok()), relying);
    let all = listed(&ns.rollguard("audit --output json").run());
    assert_eq!(all, [&["hazard version-labels search"][..], &relying].concat());
}
