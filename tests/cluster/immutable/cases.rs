//! Replays `tests/cases/immutable` on a real API server, with and without rollguard.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use crate::harness::{Cluster, Namespace, Output, Rollguard, Setup, assert_mentions, repo_path, shared};

/// For each `deny` case, its rule and what the denial must mention: the field and the values.
#[rustfmt::skip]
const DENIALS: &[(&str, &str, &[&str])] = &[
    ("dep-sel-identity", "selector", &["spec.selector"]),
    ("dep-sel-removed", "selector", &["spec.selector"]),
    ("dep-sel-version", "selector", &["spec.selector"]),
    ("dep-sel-version-removed", "selector", &["spec.selector"]),
    ("sts-pmp-changed", "pod-management-policy", &["podManagementPolicy", "OrderedReady", "Parallel", "orphan"]),
    ("sts-pmp-dropped", "pod-management-policy", &["podManagementPolicy", "OrderedReady", "Parallel"]),
    ("sts-service-changed", "service-name", &["serviceName", "otter-peers", "otter-mesh"]),
    ("sts-vct-access-mode", "claim-spec", &["data", "accessModes", "ReadWriteOnce", "ReadWriteMany"]),
    ("sts-vct-added", "claim-spec", &["volumeClaimTemplates", "logs"]),
    ("sts-vct-removed", "claim-spec", &["volumeClaimTemplates", "logs"]),
    ("sts-vct-class-added", "claim-spec", &["data", "storageClassName"]),
    ("sts-vct-class-annotation", "claim-spec", &["storage-class", "slow", "fast"]),
    ("sts-vct-class-changed", "claim-spec", &["storageClassName", "slow", "fast"]),
    ("sts-vct-grow", "claim-spec", &["data", "storage", "1Gi", "2Gi", "PVC", "orphan"]),
    ("sts-vct-shrink", "claim-spec", &["data", "storage", "1Gi", "2Gi"]),
    ("svc-class-changed", "service-class", &["loadBalancerClass", "lb.example/blue", "lb.example/green"]),
    ("svc-dual-families-flipped", "service-address", &["ipFamilies", "IPv4", "IPv6"]),
    ("svc-families-changed", "service-address", &["ipFamilies", "IPv4", "IPv6"]),
    ("svc-hc-changed", "service-health-check-port", &["healthCheckNodePort", "30022", "30023"]),
    ("svc-ip-changed", "service-address", &["clusterIP", "10.96.0.53", "10.96.0.54"]),
    ("svc-ip-omitted-to-none", "service-address", &["clusterIP", "None"]),
    ("svc-type-headless-to-np", "service-address", &["headless", "NodePort"]),
];

#[derive(Clone, Copy)]
enum Field {
    Kept(&'static str),
    Dropped(&'static str),
}
use Field::{Dropped, Kept};

/// For each `repair` case, its rule and what becomes of the field.
#[rustfmt::skip]
const REPAIRS: &[(&str, &str, Field)] = &[
    ("dep-recreate-leftover", "strategy-leftover", Dropped("/spec/strategy/rollingUpdate")),
    ("dep-sel-added", "selector", Kept("/spec/selector")),
    ("dep-sel-omitted", "selector", Kept("/spec/selector")),
    ("dep-sel-renamed", "selector", Kept("/spec/selector")),
    ("sts-sel-renamed", "selector", Kept("/spec/selector")),
    ("sts-history-changed", "revision-history", Kept("/spec/revisionHistoryLimit")),
    ("sts-history-dropped", "revision-history", Kept("/spec/revisionHistoryLimit")),
    ("sts-ondelete-leftover", "strategy-leftover", Dropped("/spec/updateStrategy/rollingUpdate")),
    ("sts-service-dropped", "service-name", Kept("/spec/serviceName")),
    ("sts-vct-annotation", "claim-metadata", Kept("/spec/volumeClaimTemplates")),
    ("sts-vct-class-dropped", "claim-spec", Kept("/spec/volumeClaimTemplates")),
    ("sts-vct-label-added", "claim-metadata", Kept("/spec/volumeClaimTemplates")),
    ("sts-vct-label-version", "claim-metadata", Kept("/spec/volumeClaimTemplates")),
    ("sts-vct-reordered", "claim-order", Kept("/spec/volumeClaimTemplates")),
    ("svc-class-dropped", "service-class", Kept("/spec/loadBalancerClass")),
    ("svc-ips-empty-string", "service-address", Kept("/spec/clusterIPs")),
    ("svc-np-renamed", "service-node-ports", Kept("/spec/ports/0/nodePort")),
    ("svc-type-lb-to-np-leftover-class", "service-leftovers", Dropped("/spec/loadBalancerClass")),
    ("svc-type-to-extname-leftover-ip", "service-leftovers", Dropped("/spec/clusterIP")),
];

#[test]
fn service_cases_give_their_outcome() {
    let Some(ns) = shared::control_plane() else { return };
    replay(&ns.cluster, |name| name.starts_with("svc-") && !name.starts_with("svc-dual-"));
}

/// Apart from the Services, which select these pods and so would earn them a readiness probe.
#[test]
fn workload_cases_give_their_outcome() {
    let Some(ns) = shared::control_plane() else { return };
    replay(&ns.cluster, |name| !name.starts_with("svc-"));
}

#[test]
fn dual_stack_cases_give_their_outcome_over_http2() {
    let Some(cluster) = Setup::control_plane().dual_stack().start() else { return };
    let _rollguard = Rollguard::on(&cluster).by_url().start();
    replay(&cluster, |name| name.starts_with("svc-dual-"));
}

fn replay(cluster: &Cluster, wanted: fn(&str) -> bool) {
    let server =
        Server { guarded: cluster.namespace(), alone: cluster.unguarded_namespace(), minor: cluster.minor_version() };
    let files = fs::read_dir(repo_path("tests/cases/immutable")).unwrap().flatten();
    let cases: Vec<_> = files
        .filter_map(|file| {
            let name = file.file_name().to_str()?.strip_suffix(".yaml")?.to_owned();
            wanted(&name).then(|| Case { name, text: fs::read_to_string(file.path()).unwrap() })
        })
        .collect();
    assert!(!cases.is_empty());

    let fails = |case: &&Case| catch_unwind(AssertUnwindSafe(|| server.check(case))).is_err();
    let failed: Vec<_> = cases.iter().filter(fails).map(|case| &case.name).collect();
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
}

struct Case {
    name: String,
    text: String,
}

impl Case {
    fn expect(&self) -> &str {
        self.text.lines().next().unwrap().strip_prefix("# Expect: ").unwrap()
    }

    fn update(&self) -> &str {
        self.text.split_once("\n---\n").unwrap().1
    }

    /// Creates the object and sends the update. Returns the object as created, and how the update ended.
    fn run(&self, ns: &Namespace) -> (Value, Output) {
        let (created, _) = self.text.split_once("\n---\n").unwrap();
        let before = ns.kubectl("create --validate=false -o json -f -").stdin(created).json();
        (before, ns.replace(self.update()))
    }

    /// Frees a Service's pinned address and ports.
    fn clean_up(&self, ns: &Namespace) {
        if self.name.starts_with("svc-") {
            ns.kubectl(&format!("delete service {} --wait=false", self.name)).ok();
        }
    }
}

struct Server {
    guarded: Namespace,
    alone: Namespace,
    minor: u32,
}

impl Server {
    fn check(&self, case: &Case) {
        let (before_alone, alone) = case.run(&self.alone);
        case.clean_up(&self.alone);
        let (before, update) = case.run(&self.guarded);

        let frozen_history = case.name.starts_with("sts-history-") && self.minor < 33;
        match case.expect() {
            "allow" if frozen_history => self.check_repair(case, &before, update),
            // The field is newer than this server, which refuses it whatever a webhook does.
            "allow" if case.name == "sts-minready" && !alone.succeeded() => check_invalid(update),
            "allow" => {
                let update = update.ok();
                assert_eq!(effect(&before, &update.json()), effect(&before_alone, &alone.ok().json()), "{}", case.name);
                let warns = update.warnings().iter().any(|warning| warning.ends_with(']'));
                assert_eq!(warns, case.text.contains("LEAVE and warn"), "{}: {update}", case.name);
            }
            "repair" => self.check_repair(case, &before, update),
            "deny" => {
                check_invalid(alone);
                check_denial(case, &before, &update.denied());
            }
            "invalid" => check_invalid(update),
            other => panic!("{}: unknown outcome {other}", case.name),
        }
        case.clean_up(&self.guarded);
    }

    fn check_repair(&self, case: &Case, before: &Value, update: Output) {
        let (_, rule, field) = REPAIRS.iter().find(|row| row.0 == case.name).unwrap();
        let update = update.ok();
        assert!(update.warning(rule).starts_with(&subject(before)), "{update}");
        let after = update.json();
        assert_eq!(after["metadata"]["labels"]["rev"], "two", "{}", case.name);
        match *field {
            Kept(pointer) => {
                assert_eq!(after.pointer(pointer), Some(before.pointer(pointer).unwrap()), "{}", case.name)
            }
            Dropped(pointer) => assert_eq!(after.pointer(pointer), None, "{}", case.name),
        }
        let again = self.guarded.replace(case.update()).ok().json();
        assert_eq!(contents(&again), contents(&after), "{}, sent again", case.name);
    }
}

fn check_invalid(update: Output) {
    let update = update.fails(&["422 Unprocessable Entity"]);
    assert!(!update.stderr.contains("admission webhook"), "{update}");
}

fn check_denial(case: &Case, object: &Value, denial: &str) {
    let (_, rule, mentions) = DENIALS.iter().find(|row| row.0 == case.name).unwrap();
    let message = denial.strip_prefix(&subject(object)).and_then(|rest| rest.strip_suffix(&format!("[{rule}]")));
    let way_out = message.and_then(|message| message.split_once("; "));
    assert!(way_out.is_some(), "not `Kind/name: message; way out [{rule}]`: {denial}");
    assert_mentions(message.unwrap(), mentions);
    // Flux answers either phrase by deleting the object.
    assert!(!denial.contains("is immutable") && !denial.contains("immutable field"), "{denial}");
}

fn subject(object: &Value) -> String {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
    format!("{kind}/{name}: ")
}

fn contents(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({"labels": metadata["labels"], "annotations": metadata["annotations"], "spec": object["spec"]})
}

/// What an update did, in a form that two runs share: an allocated value becomes the place it came from.
fn effect(before: &Value, after: &Value) -> Value {
    let ports = (0..4).map(|port| format!("/spec/ports/{port}/nodePort"));
    let others = ["clusterIP", "clusterIPs/0", "clusterIPs/1", "healthCheckNodePort"];
    let allocated: Vec<_> = ports.chain(others.map(|field| format!("/spec/{field}"))).collect();

    let mut effect = contents(after);
    for pointer in &allocated {
        if let Some(value) = effect.pointer_mut(pointer) {
            let source = allocated.iter().find(|source| before.pointer(source) == Some(value));
            *value = source.map_or("new", String::as_str).into();
        }
    }
    effect
}
