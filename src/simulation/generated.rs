//! Generated objects. The simulator checks each patch; these add what must hold of the results.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Sim, annotated, app, container, with, yaml};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// One of each list's patches, laid over `base`.
fn blend(base: Value, choices: &'static [&'static [&'static str]]) -> impl Strategy<Value = Value> {
    let picks: Vec<_> = choices.iter().map(|patches| select(*patches)).collect();
    picks.prop_map(move |patches| patches.into_iter().fold(base.clone(), with))
}

fn service() -> impl Strategy<Value = Value> {
    let spec = blend(
        json!({}),
        &[
            &[
                "{}",
                "type: ClusterIP",
                "type: NodePort",
                "type: LoadBalancer",
                "type: LoadBalancer",
                "type: ExternalName",
            ],
            &[
                "{}",
                "clusterIP: ''",
                "clusterIP: None",
                "clusterIPs: ['']",
                "{clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1]}",
                "{clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1, '']}",
                "clusterIP: 10.0.0.2",
            ],
            &["{}", "{}", "loadBalancerClass: a", "loadBalancerClass: \"b\\nc\""],
            &["{}", "externalTrafficPolicy: Local", "{externalTrafficPolicy: Local, healthCheckNodePort: 30009}"],
            &["{}", "{}", "allocateLoadBalancerNodePorts: false"],
        ],
    );
    let port = (select(&["a", "b", "c", "d"][..]), 80..83_i32, prop::option::of(30000..30004_i32));
    (spec, prop::collection::vec(port, 0..4)).prop_map(|(mut spec, mut ports)| {
        for distinct in 0..3 {
            let mut seen = std::collections::HashSet::new();
            ports.retain(|(name, port, node_port)| {
                seen.insert(
                    [name.to_string(), port.to_string(), node_port.unwrap_or(*port).to_string()][distinct].clone(),
                )
            });
        }
        spec["ports"] = ports
            .into_iter()
            .map(|(name, port, node_port)| json!({"name": name, "port": port, "nodePort": node_port}))
            .collect();
        json!({"kind": "Service", "metadata": {"name": "app"}, "spec": spec})
    })
}

fn stateful_set() -> impl Strategy<Value = Value> {
    let claim = |name: &str| {
        blend(
            json!({"metadata": {"name": name}}),
            &[
                &[
                    "{}",
                    "metadata: {labels: {a/b: x}}",
                    "metadata: {labels: {a/b: \"\\e[2J\", c~: z}, annotations: {note: a}}",
                ],
                &[
                    "spec: {resources: {requests: {storage: 1Gi}}}",
                    "spec: {resources: {requests: {storage: 1Gi}}, storageClassName: slow}",
                ],
            ],
        )
    };
    let base = blend(
        app("StatefulSet", "{}"),
        &[
            &["{}", "spec: {serviceName: peers}"],
            &[
                "{}",
                "spec: {selector: null}",
                "spec: {selector: {matchLabels: {tier: a}}, template: {metadata: {labels: {tier: a}}}}",
            ],
            &["{}", "spec: {updateStrategy: {type: OnDelete, rollingUpdate: {partition: 0}}}"],
        ],
    );
    (base, vec![claim("a"), claim("b"), claim("c")].prop_shuffle()).prop_map(|(mut set, claims)| {
        set["spec"]["volumeClaimTemplates"] = claims.into();
        set
    })
}

fn deployment() -> impl Strategy<Value = Value> {
    let fields = blend(
        yaml("{name: main, image: 'zoo/app:1'}"),
        &[
            &["{}", "image: 'zoo/app:2'"],
            &[
                "{}",
                "ports: [{name: web, containerPort: 80}]",
                "ports: [{name: web, containerPort: 81}, {containerPort: 3306}]",
            ],
            &["{}", "{}", "args: [--leader-elect]", "args: ['--health-probe-bind-address=:8081']"],
            &["{}", "{}", "livenessProbe: {httpGet: {port: web}}", "livenessProbe: {exec: {command: ['true']}}"],
            &[
                "{}",
                "{}",
                "readinessProbe: {exec: {command: [stat, /tmp/operator-sdk-ready]}}",
                "readinessProbe: {tcpSocket: {port: 80}}",
            ],
            &["{}", "resources: {limits: {memory: 1Gi}}"],
        ],
    );
    let annotations = prop::collection::vec(
        select(
            &[
                ("readiness", "auto"),
                ("readiness", "off"),
                ("readiness", "http:80/up"),
                ("leader-lock", "lease/a"),
                ("leader-lock", "configmap/a"),
                ("leader-gated", "true"),
            ][..],
        ),
        0..3,
    );
    (fields, annotations).prop_map(|(fields, annotations)| {
        let mut deployment = app("Deployment", "{}");
        *container(&mut deployment) = fields;
        annotations.into_iter().fold(deployment, |deployment, (key, value)| annotated(deployment, key, value))
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_service_repair_never_changes_what_was_asked_for(old in service(), new in service()) {
        let mut sim = Sim::new();
        // A stored Service has its addresses filled in.
        let address = old["spec"]["clusterIP"].as_str().filter(|ip| !ip.is_empty()).unwrap_or("10.0.0.1").to_owned();
        sim.put(with(old, &format!("spec: {{clusterIP: {address}, clusterIPs: [{address}]}}")));
        let answer = sim.send(new.clone());
        let mut repaired = new.clone();
        json_patch::patch(&mut repaired, &serde_json::from_value::<json_patch::Patch>(answer.patch.into()).unwrap()).unwrap();
        let (sent, repaired) = (&new["spec"], &repaired["spec"]);
        prop_assert_eq!(&sent["type"], &repaired["type"]);
        let mut numbers = std::collections::HashSet::new();
        for (sent, repaired) in sent["ports"].as_array().unwrap().iter().zip(repaired["ports"].as_array().unwrap()) {
            prop_assert!(sent["nodePort"].is_null() || sent == repaired);
            prop_assert!(repaired["nodePort"].as_i64().is_none_or(|number| numbers.insert(number)), "a node port is used twice");
        }
    }

    #[test]
    fn an_admitted_stateful_set_has_the_live_fixed_fields(old in stateful_set(), new in stateful_set()) {
        prop_assume!(!old["spec"]["selector"].is_null());
        let mut sim = Sim::new();
        sim.put(old.clone());
        if sim.send(new.clone()).denial.is_none() {
            let fixed = |set: &Value| {
                let claims = set["spec"]["volumeClaimTemplates"].to_string();
                let claims = ["\"labels\":{},", "\"annotations\":{},"].iter().fold(claims, |claims, empty| claims.replace(empty, ""));
                (set["spec"]["selector"].clone(), set["spec"]["serviceName"].clone(), claims)
            };
            prop_assert_eq!(fixed(&sim.get("app")), fixed(&old));
            prop_assert_eq!(&sim.template("app"), &new["spec"]["template"]);
        }
    }

    #[test]
    fn sending_a_manifest_again_restarts_nothing(manifests in prop::collection::vec(deployment(), 1..4), predates_rollguard: bool) {
        let mut sim = Sim::new();
        for (index, manifest) in manifests.into_iter().enumerate() {
            match predates_rollguard && index == 0 {
                true => sim.put(manifest.clone()),
                false => prop_assert_eq!(sim.send(manifest.clone()).denial, None),
            }
            let template = sim.template("app");
            sim.probe_image = Some("zoo/rollguard:2");
            sim.merge("app", "metadata: {annotations: {note: x}}");
            sim.send(manifest).passes();
            prop_assert_eq!(sim.template("app"), template);
        }
    }
}
