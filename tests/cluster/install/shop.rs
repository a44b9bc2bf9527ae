//! A small application with an order, `db` before `web`, on which rollguard can show each of its jobs.

use serde_json::{Value, json};

use crate::harness::{BUSYBOX_IMAGE, Cluster, Cmd, Namespace, ROLLGUARD_IMAGE, assert_mentions, eventually};

/// The value of an environment variable, which no log may hold.
pub(super) const PASSWORD: &str = "correct-horse";

pub(super) fn deployment(name: &str, labels: Value, replicas: u32) -> Value {
    let container = json!({
        "name": "main", "image": "registry.example/shop:1.0.0", "imagePullPolicy": "Never",
        "env": [{"name": "PASSWORD", "value": PASSWORD}],
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"name": name}},
            "template": {
                "metadata": {"labels": {"name": name}},
                "spec": {"terminationGracePeriodSeconds": 1, "containers": [container]},
            },
        },
    })
}

pub(super) fn member(name: &str, component: &str, replicas: u32) -> Value {
    let labels = json!({
        "app": "shop", "app.kubernetes.io/instance": "shop", "app.kubernetes.io/component": component,
    });
    deployment(name, labels, replicas)
}

pub(super) const ORDER: &str = "
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  stages: [{components: [db]}, {components: [web]}]
  whenEarly: Hold
  stallAfter: 2s
";

const CLAIMS: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: claims}
spec:
  replicas: 0
  serviceName: claims
  selector: {matchLabels: {name: claims}}
  template:
    metadata: {labels: {name: claims}}
    spec: {containers: [{name: main, image: 'registry.example/shop:1.0.0'}]}
  volumeClaimTemplates:
    - metadata: {name: data, labels: {tier: gold}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

pub(super) struct Shop(pub(super) Namespace);

impl Shop {
    /// Versions 1.0.0 and 1.1.0 have an image, and no other does.
    pub(super) fn prepare(cluster: &Cluster) -> Self {
        let images = ["1.0.0", "1.1.0"].map(|tag| format!("registry.example/shop:{tag}"));
        cluster.alias_image(BUSYBOX_IMAGE, images);
        Self(cluster.namespace())
    }

    pub(super) fn set_version(&self, name: &str, version: &str) -> Cmd {
        self.0.kubectl(&format!("set image deployment/{name} main=registry.example/shop:{version}"))
    }

    pub(super) fn is_held(&self, name: &str) -> bool {
        let deployment = self.0.get(&format!("deployment/{name}"));
        let paused = deployment["spec"]["paused"] == true;
        let recorded = deployment["metadata"]["annotations"]["rollguard.dev/held"].is_string();
        assert_eq!(paused, recorded, "{deployment}");
        paused
    }

    /// Leaves `web` held at 1.1.0.
    pub(super) fn see_repair_denial_injection_and_hold(&self) {
        let ns = &self.0;
        ns.apply(CLAIMS).ok();
        let relabelled = CLAIMS.replace("gold", "silver");
        ns.apply(&relabelled).ok().warning("claim-metadata");
        let denial = ns.apply(&CLAIMS.replace("1Gi", "2Gi")).denied();
        assert_mentions(&denial, &["[claim-spec]"]);

        let mut probed = deployment("probed", json!({}), 0);
        probed["spec"]["template"]["metadata"]["annotations"] = json!({"rollguard.dev/readiness": "tcp:8080"});
        ns.apply(&probed.to_string()).ok();
        let container = &ns.get("deployment/probed")["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["readinessProbe"]["tcpSocket"]["port"], 8080);

        ns.apply(ORDER).ok();
        ns.apply(&member("db", "db", 1).to_string()).ok();
        ns.apply(&member("web", "web", 1).to_string()).ok();
        ns.kubectl("rollout status deployment/db deployment/web").ok();
        self.set_version("web", "1.1.0").ok();
        assert!(self.is_held("web"));
    }

    /// The injected probe needs the image that was installed, and the label needs its permissions.
    pub(super) fn see_leader_probes_and_label(&self) {
        let ns = &self.0;
        let mut operator = deployment("operator", json!({}), 1);
        operator["spec"]["template"]["metadata"]["annotations"] =
            json!({"rollguard.dev/leader-lock": "lease/operator"});
        ns.apply(&operator.to_string()).ok();
        ns.kubectl("rollout status deployment/operator").ok();
        let pod = &ns.list("pods -l name=operator")[0];
        assert_eq!(pod["spec"]["initContainers"][0]["image"], ROLLGUARD_IMAGE);

        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "operator"},
            "spec": {
                "holderIdentity": pod["metadata"]["name"], "leaseDurationSeconds": 3600,
                "renewTime": pod["metadata"]["creationTimestamp"].as_str().unwrap().replace('Z', ".000000Z"),
            },
        });
        ns.apply(&lease.to_string()).ok();
        eventually("the leader's label", || ns.list("pods -l rollguard.dev/leader=true").len() == 1);
    }
}
