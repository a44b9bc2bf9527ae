//! Where a probe is inferred and where it is not, and what happens when one is wrong.

use serde_json::{Value, json};

use super::{
    pods::await_rollout,
    web::{WEB, declaring, list, readiness, send, service, with},
};
use crate::harness::{assert_mentions, eventually_some, shared};

#[test]
fn only_a_web_port_gets_a_probe_and_only_that_is_announced() {
    let Some(guarded) = shared::control_plane() else { return };
    for (port, name, is_probed) in [(8080, "", true), (7000, "grpc", true), (22, "", false), (7000, "webhook", false)] {
        let ns = guarded.cluster.namespace();
        let sent = ns.apply(&list([service(json!({"name": name, "port": port})), declaring(port)])).ok();
        if is_probed {
            assert_mentions(&sent.warning("readiness-probe"), &["rollguard.dev/readiness=off"]);
            assert_eq!(readiness(&ns)["tcpSocket"]["port"], port);
        } else {
            sent.silent();
            assert_eq!(readiness(&ns), Value::Null);
            assert_mentions(&ns.rollguard("audit").ok().stdout, &["gets no readiness probe"]);
        }
    }
}

#[test]
fn a_service_that_is_sent_just_before_its_deployment_always_counts() {
    let Some(ns) = shared::control_plane() else { return };
    let pair = |index| {
        let mut service = service(json!({"port": 8080}));
        service["spec"]["clusterIP"] = "None".into();
        let mut deployment = declaring(8080);
        deployment["spec"]["replicas"] = 0.into();
        let renamed = |object: Value| object.to_string().replace("\"web\"", &format!("\"web-{index}\""));
        [service, deployment].map(|object| serde_json::from_str(&renamed(object)).unwrap())
    };
    let create =
        |sender| ns.kubectl("create --validate=false -f -").stdin(&list((sender..60).step_by(4).flat_map(pair)));
    for sender in Vec::from_iter((0..4).map(|sender| create(sender).spawn())) {
        sender.finish().ok();
    }

    let is_probed =
        |deployment: &Value| deployment.pointer("/spec/template/spec/containers/0/readinessProbe").is_some();
    assert_eq!(ns.list("deployments").into_iter().filter(is_probed).count(), 60);
}

#[test]
fn terraform_gets_back_the_template_that_it_sent() {
    let Some(guarded) = shared::control_plane() else { return };
    for verb in ["create --field-manager HashiCorp", "apply --server-side --field-manager Terraform"] {
        let ns = guarded.cluster.namespace();
        let manifests = list([service(json!({"port": 8080})), declaring(8080)]);
        ns.kubectl(&format!("{verb} -f -")).stdin(&manifests).ok().silent();
        assert_eq!(readiness(&ns), Value::Null);
    }
}

#[test]
fn a_server_that_waits_for_the_old_pods_lock_still_rolls_out() {
    let Some(ns) = shared::node() else { return };
    let manifest = |revision: &str| {
        let script =
            "until mkdir /data/lock; do sleep 1; done; trap 'rmdir /data/lock; exit' TERM; httpd -f -p 8080 & wait";
        let server = with(declaring(8080), "command", json!(["sh", "-c", script, revision]));
        let mut server = with(server, "volumeMounts", json!([{"name": "data", "mountPath": "/data"}]));
        let folder = json!({"path": ns.cluster.dir().join(&ns.name), "type": "DirectoryOrCreate"});
        server["spec"]["template"]["spec"]["volumes"] = json!([{"name": "data", "hostPath": folder}]);
        list([service(json!({"port": 8080})), server])
    };
    for revision in ["first", "second"] {
        send(&ns, "apply", &manifest(revision));
        await_rollout(&ns, WEB);
    }
    assert_eq!(ns.list("replicasets").len(), 2);
}

#[test]
fn a_probe_that_keeps_failing_is_reported_with_a_command_that_removes_it() {
    let Some(ns) = shared::node() else { return };
    let deaf = with(declaring(8080), "command", json!(["sh", "-c", "sleep 999999"]));
    send(&ns, "apply", &list([service(json!({"port": 8080})), deaf]));

    let event = eventually_some("the Event", || ns.list("events --field-selector reason=InjectedProbeFailing").pop());
    assert_eq!([&event["type"], &event["involvedObject"]["kind"]], ["Warning", "Deployment"]);
    let message = event["message"].as_str().unwrap();
    assert_mentions(message, &["tcp:8080"]);
    assert_mentions(&ns.rollguard("audit").run().stdout, &["[failing-probe]", "tcp:8080"]);

    ns.cluster.run_commands(message);
    await_rollout(&ns, WEB);
    assert_eq!(readiness(&ns), Value::Null);
    ns.rollguard("audit").ok();
}
