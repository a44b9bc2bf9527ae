//! Each preset in deploy/presets, against workloads that are labelled as its chart labels them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::json;

use super::{Run, read, upgrade};

/// A workload. Its labels and images are separated by spaces; `COMPONENT`, `RELEASE` and `VERSION` are filled in.
#[derive(Clone, Copy)]
struct Shape {
    kind: &'static str,
    labels: &'static str,
    images: &'static str,
}

const fn deployment(labels: &'static str, images: &'static str) -> Shape {
    Shape { kind: "Deployment", labels, images }
}

const fn stateful_set(labels: &'static str, images: &'static str) -> Shape {
    Shape { kind: "StatefulSet", labels, images }
}

const fn daemon_set(labels: &'static str, images: &'static str) -> Shape {
    Shape { kind: "DaemonSet", labels, images }
}

impl Shape {
    fn render(self, name: &str, component: &str, release: &str, version: &str) -> String {
        let fill = |text: &str| text.replace("COMPONENT", component).replace("RELEASE", release);
        let (labels, images) = (fill(self.labels), fill(self.images).replace("VERSION", version));
        let labels: BTreeMap<_, _> = labels.split(' ').filter_map(|label| label.split_once('=')).collect();
        let container =
            |(index, image)| json!({"name": format!("c{index}"), "image": format!("registry.example/{image}")});
        let containers = Vec::from_iter(images.split(' ').enumerate().map(container));
        let mut object = json!({
            "apiVersion": "apps/v1", "kind": self.kind, "metadata": {"name": name, "labels": labels},
            "spec": {"template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}},
        });
        if self.kind == "Job" {
            object["apiVersion"] = "batch/v1".into();
            object["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-upgrade"});
        } else {
            object["spec"]["selector"] = json!({"matchLabels": labels});
        }
        format!("---\n{object}\n")
    }
}

struct System {
    preset: &'static str,
    /// In order. Each names the components of one stage, separated by spaces.
    stages: Vec<(&'static str, Shape)>,
    /// Workloads that are upgraded along with the members, and that the preset must not take for members.
    bystanders: Vec<(&'static str, Shape)>,
    /// Whether another release in the same namespace is another instance.
    has_releases: bool,
}

impl System {
    /// The first `done` stages at version `to`, and everything else at `from`.
    fn manifests(&self, done: usize, from: &str, to: &str) -> String {
        let mut manifests = read(&format!("deploy/presets/{}.yaml", self.preset));
        for (stage, (components, shape)) in self.stages.iter().chain(&self.bystanders).enumerate() {
            for component in components.split(' ') {
                let name =
                    if stage < self.stages.len() { component.to_owned() } else { format!("bystander-{component}") };
                manifests += &shape.render(&name, component, "ours", if stage < done { to } else { from });
                if self.has_releases && shape.kind != "Job" {
                    manifests += &shape.render(&format!("theirs-{name}"), component, "theirs", from);
                }
            }
        }
        manifests
    }

    fn upgrade(&self, done: usize, from: &str, to: &str) -> Run {
        upgrade(&self.manifests(done, from, to), &self.manifests(usize::MAX, from, to))
    }

    /// From each point of the upgrade, exactly the next stage may start and every later one is `early`.
    #[track_caller]
    fn assert_order(&self, from: &str, to: &str, early: &str) {
        // A hook runs before anything is sent, so it is never what the next stage waits for.
        let hooks = self.stages.iter().take_while(|(_, shape)| shape.kind == "Job").count();
        for done in hooks..self.stages.len() {
            let mut expected = BTreeSet::new();
            for (stage, (components, _)) in self.stages.iter().enumerate().skip(done) {
                let verdict = if stage == done { "admitted" } else { early };
                expected.extend(components.split(' ').map(|component| format!("{component} {verdict}")));
            }
            let run = self.upgrade(done, from, to);
            assert_eq!(steps(&run), expected, "{} after {done} stages", self.preset);
            assert!(!run.findings().iter().any(|finding| finding.contains("order-mismatch")), "{:#}", run.json());
        }
    }

    #[track_caller]
    fn assert_paths(&self, allowed: &[(&str, &str)], refused: &[(&str, &str)]) {
        let is_refused = |(from, to): &(&str, &str)| {
            self.upgrade(0, from, to).findings().iter().any(|finding| finding.starts_with("denied upgrade-path"))
        };
        allowed.iter().for_each(|path| assert!(!is_refused(path), "{path:?} is refused"));
        refused.iter().for_each(|path| assert!(is_refused(path), "{path:?} is allowed"));
    }
}

/// Every member that changes version, as `name verdict`.
fn steps(run: &Run) -> BTreeSet<String> {
    let report = run.json();
    let steps = report["rollouts"].as_array().unwrap().iter().flat_map(|rollout| rollout["steps"].as_array().unwrap());
    steps.map(|step| format!("{} {}", step["name"].as_str().unwrap(), step["verdict"].as_str().unwrap())).collect()
}

#[test]
fn clients_wait_in_every_preset_that_holds() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/presets")).unwrap() {
        let path = entry.unwrap().path();
        let preset = fs::read_to_string(&path).unwrap();
        assert_eq!(preset.contains("whenEarly: Hold"), preset.contains("clientsWait: true"), "{}", path.display());
    }
}

const MILVUS: Shape = deployment(
    "app.kubernetes.io/name=milvus app.kubernetes.io/instance=RELEASE component=COMPONENT",
    "milvusdb/milvus:vVERSION",
);

fn milvus(preset: &'static str, stages: &'static str) -> System {
    let pulsar = stateful_set("app=pulsarv3 release=RELEASE component=COMPONENT", "apachepulsar/pulsar:VERSION");
    let etcd = stateful_set("app.kubernetes.io/name=etcd app.kubernetes.io/instance=RELEASE", "milvusdb/etcd:VERSION");
    let attu = Shape { images: "zilliz/attu:vVERSION", ..MILVUS };
    System {
        preset,
        stages: stages.split(' ').map(|component| (component, MILVUS)).collect(),
        bystanders: vec![("proxy broker", pulsar), ("etcd", etcd), ("attu", attu), ("cdc", MILVUS)],
        has_releases: true,
    }
}

#[test]
fn milvus_2_3_to_2_5() {
    let separate = "indexnode rootcoord datacoord indexcoord querycoord querynode datanode proxy";
    milvus("milvus-2.3-2.5", separate).assert_order("2.3.3", "2.4.5", "held");

    let mixed = milvus("milvus-2.3-2.5", "indexnode mixcoord querynode datanode proxy");
    mixed.assert_order("2.4.5", "2.5.16", "held");
    mixed.assert_paths(&[("2.5.16", "2.5.4")], &[("2.5.15", "2.6.0")]);
}

#[test]
fn milvus_2_5_to_2_6_waits_for_a_streaming_node_that_does_not_exist_yet() {
    let before = milvus("milvus-2.5-to-2.6", "mixcoord querynode datanode proxy");
    let after = milvus("milvus-2.5-to-2.6", "streamingnode mixcoord querynode datanode proxy");
    after.assert_order("2.5.16", "2.6.15", "held");
    after.assert_paths(&[("2.5.16", "2.6.15")], &[("2.5.15", "2.6.15")]);

    let first_send = steps(&before.upgrade(0, "2.5.16", "2.6.15"));
    assert!(first_send.contains("mixcoord held"), "{first_send:?}");
}

#[test]
fn milvus_2_6() {
    let system = milvus("milvus-2.6", "mixcoord streamingnode querynode datanode proxy");
    system.assert_order("2.6.4", "2.6.15", "held");
    system.assert_paths(&[("2.6.15", "2.6.4")], &[("2.4.5", "2.6.4")]);
}

#[test]
fn elasticsearch() {
    let image = "elasticsearch/elasticsearch:VERSION";
    let nodes = stateful_set("app=elasticsearch-COMPONENT chart=elasticsearch release=COMPONENT", image);
    let other_cluster = stateful_set("app=audit-COMPONENT chart=elasticsearch release=audit-COMPONENT", image);
    let kibana = deployment("app=kibana release=kb", "kibana/kibana:VERSION");
    let hook = Shape { kind: "Job", ..kibana };
    let groups = ["frozen", "cold", "warm", "hot", "data", "client coordinating ingest ml", "master"];
    let system = System {
        preset: "elasticsearch",
        stages: groups.map(|group| (group, nodes)).into_iter().chain([("kibana", kibana)]).collect(),
        bystanders: vec![("master data", other_cluster), ("token", hook)],
        has_releases: false,
    };
    system.assert_order("7.17.3", "8.5.1", "denied");
    system.assert_paths(
        &[("7.10.2", "7.17.3"), ("8.18.0", "9.0.1"), ("8.19.0", "9.1.0"), ("9.0.1", "9.1.0")],
        &[("8.5.1", "8.5.0"), ("7.16.3", "8.0.0"), ("8.17.0", "9.0.0"), ("8.18.0", "9.1.0"), ("6.8.0", "8.0.0")],
    );
}

#[test]
fn pulsar() {
    let labels = "app=pulsar release=RELEASE cluster=RELEASE-pulsar component=COMPONENT";
    let pulsar = stateful_set(labels, "apachepulsar/pulsar-all:VERSION");
    let milvus_proxy = ("proxy", MILVUS);
    let system = System {
        preset: "pulsar",
        stages: ["zookeeper", "bookie", "broker", "proxy"].map(|component| (component, pulsar)).into(),
        bystanders: vec![("recovery toolset", pulsar), ("bookie-init", Shape { kind: "Job", ..pulsar }), milvus_proxy],
        has_releases: true,
    };
    system.assert_order("3.0.7", "4.0.12", "held");
    system.assert_paths(&[("3.2.0", "4.1.0"), ("4.0.12", "3.0.7")], &[("2.11.4", "4.0.12")]);
}

#[test]
fn jaeger() {
    let labels =
        "app.kubernetes.io/name=jaeger app.kubernetes.io/instance=RELEASE app.kubernetes.io/component=COMPONENT";
    let jaeger = deployment(labels, "jaegertracing/jaeger-COMPONENT:VERSION");
    let query = Shape { images: "jaegertracing/jaeger-query:VERSION oauth2-proxy/oauth2-proxy:v7.6.0", ..jaeger };
    for schema in ["cassandra-schema", "es-rollover-init"] {
        let system = System {
            preset: "jaeger",
            stages: vec![
                (schema, Shape { kind: "Job", ..jaeger }),
                ("query", query),
                ("ingester", jaeger),
                ("collector", jaeger),
            ],
            bystanders: vec![("hotrod", jaeger)],
            has_releases: true,
        };
        system.assert_order("1.52.0", "1.53.0", "held");

        let old = system.manifests(0, "1.52.0", "1.53.0");
        let without_schema = steps(&upgrade(&old, &query.render("query", "query", "ours", "1.53.0")));
        assert_eq!(Vec::from_iter(without_schema), ["query held"]);
    }
}

#[test]
fn sharded_mongodb() {
    let labels = "app.kubernetes.io/name=mongodb-sharded app.kubernetes.io/instance=RELEASE app.kubernetes.io/component=COMPONENT";
    let mongod = stateful_set(labels, "bitnami/mongodb-sharded:VERSION-debian-12-r0 bitnami/mongodb-exporter:0.47.0");
    let replica_set = stateful_set(
        "app.kubernetes.io/name=mongodb app.kubernetes.io/instance=RELEASE app.kubernetes.io/component=COMPONENT",
        "bitnami/mongodb:VERSION-debian-12-r0",
    );
    let mongos = Shape { kind: "Deployment", ..mongod };
    let system = System {
        preset: "mongodb-sharded",
        stages: vec![("configsvr", mongod), ("shardsvr shardsvr-arbiter", mongod), ("mongos", mongos)],
        bystanders: vec![("mongodb arbiter", replica_set)],
        has_releases: true,
    };
    system.assert_order("7.0.14", "8.0.13", "held");
    system.assert_paths(
        &[("4.2.8", "4.4.0"), ("4.4.29", "5.0.15"), ("7.0.2", "7.0.14"), ("8.0.13", "8.2.1")],
        &[("4.0.28", "4.4.0"), ("4.2.8", "5.0.15"), ("6.0.9", "8.0.13"), ("7.0.14", "8.2.1")],
    );
}

const CONSUL_SERVER: Shape = stateful_set("app=consul release=RELEASE component=COMPONENT", "hashicorp/consul:VERSION");
const CONSUL_GATEWAY: Shape = deployment(CONSUL_SERVER.labels, "hashicorp/consul-dataplane:VERSION");

fn consul_agents() -> System {
    let client = daemon_set(CONSUL_SERVER.labels, CONSUL_SERVER.images);
    let control_plane = deployment(CONSUL_SERVER.labels, "hashicorp/consul-k8s-control-plane:VERSION");
    System {
        preset: "consul",
        stages: vec![("server", CONSUL_SERVER), ("client", client)],
        bystanders: vec![
            ("connect-injector sync-catalog webhook-cert-manager", control_plane),
            ("tls-init", Shape { kind: "Job", ..control_plane }),
        ],
        has_releases: true,
    }
}

#[test]
fn consul() {
    let system = consul_agents();
    system.assert_order("1.21.5", "1.22.7", "held");
    system.assert_paths(
        &[("1.12.9", "1.14.0"), ("1.19.2", "1.21.5"), ("1.20.6", "1.22.7"), ("1.21.7", "2.0.3"), ("1.22.7", "1.21.5")],
        &[("1.12.9", "1.15.0"), ("1.14.4", "1.17.0"), ("1.16.6", "1.19.2"), ("1.19.2", "1.22.7"), ("1.18.2", "2.0.3")],
    );
    // From one LTS series to the next, and no further.
    system.assert_paths(&[("1.15.4", "1.18.2"), ("1.18.2", "1.21.5")], &[("1.15.4", "1.19.2"), ("1.17.3", "1.21.5")]);
}

#[test]
fn consul_gateways_follow_the_agents_on_a_version_line_of_their_own() {
    let agents = consul_agents();
    for component in ["mesh-gateway", "ingress-gateway", "terminating-gateway"] {
        // As versions of Consul, these would skip every waypoint.
        let [old, new] = ["1.9.7", "2.0.3"].map(|version| CONSUL_GATEWAY.render("gateway", component, "ours", version));
        let old = agents.manifests(0, "1.22.7", "2.0.3") + &old;
        let new = agents.manifests(usize::MAX, "1.22.7", "2.0.3") + &new;
        assert_eq!(Vec::from_iter(steps(&upgrade(&old, &new))), ["client held", "gateway held", "server admitted"]);
    }
}

/// The labels of Istio's charts, each installed as a release of its own.
const ISTIO_RELEASES: &str =
    "app.kubernetes.io/part-of=istio app.kubernetes.io/name=COMPONENT app.kubernetes.io/instance=COMPONENT";
const ISTIOD: Shape = deployment(ISTIO_RELEASES, "istio/pilot:VERSION-distroless");

fn istio(labels: &'static str) -> System {
    let gateway = deployment(ISTIO_RELEASES, "istio/proxyv2:VERSION");
    let waypoint = Shape { labels: "gateway.networking.k8s.io/gateway-name=COMPONENT", ..gateway };
    System {
        preset: "istio-ambient",
        stages: vec![
            ("istiod", Shape { labels, ..ISTIOD }),
            ("istio-cni", daemon_set(labels, "istio/install-cni:VERSION-distroless")),
            ("ztunnel", daemon_set(labels, "istio/ztunnel:VERSION-distroless")),
            ("istio-ingressgateway istio-egressgateway", gateway),
        ],
        bystanders: vec![("istio-ingress", Shape { images: "auto", ..gateway }), ("waypoint", waypoint)],
        has_releases: false,
    }
}

#[test]
fn istio_ambient() {
    let umbrella =
        "app.kubernetes.io/part-of=istio app.kubernetes.io/name=COMPONENT app.kubernetes.io/instance=RELEASE";
    for labels in [ISTIO_RELEASES, umbrella] {
        let system = istio(labels);
        system.assert_order("1.29.6", "1.30.3", "held");
        system.assert_paths(&[("1.29.0", "1.29.6"), ("1.30.3", "1.29.6")], &[("1.28.10", "1.30.3")]);
    }
}

#[test]
fn istio_waits_for_an_old_revision_until_the_selector_leaves_it_out() {
    let system = istio(ISTIO_RELEASES);
    let labels = "app.kubernetes.io/part-of=istio app.kubernetes.io/name=istiod app.kubernetes.io/instance=RELEASE";
    let revision = Shape { labels, ..ISTIOD }.render("istiod-1-29", "istiod", "istiod-1-29", "1.29.6");
    let [old, new] = [1, 2].map(|done| system.manifests(done, "1.29.6", "1.30.3") + &revision);
    assert_eq!(Vec::from_iter(steps(&upgrade(&old, &new))), ["istio-cni held"]);

    let expression = "{key: app.kubernetes.io/instance, operator: NotIn, values: [istiod-1-29]}";
    let selector = format!("    matchExpressions:\n      - {expression}\n");
    let [old, new] = [old, new].map(|manifests| manifests.replace("    matchExpressions:\n", &selector));
    assert_eq!(Vec::from_iter(steps(&upgrade(&old, &new))), ["istio-cni admitted"]);
}
