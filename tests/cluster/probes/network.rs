//! Leader-election probes for an operator whose readiness is an HTTP check.

use serde_json::Value;

use super::{
    operator::{DEPLOYMENT, LEASE, Operator, image},
    pods::await_rollout,
    web::{assert_resending_changes_nothing, release, send, template},
};
use crate::harness::{Helm, Namespace, assert_mentions, eventually_some, shared};

#[test]
fn the_advice_of_audit_frees_a_deadlocked_rollout() {
    let Some(ns) = shared::node() else { return };
    let plain = Operator::plain(LEASE).probed_over_http();
    plain.install(&ns);
    await_rollout(&ns, DEPLOYMENT);
    plain.version(2).apply(&ns).ok();
    let audit = eventually_some("the deadlock", || Some(ns.rollguard("audit").run()).filter(|run| !run.succeeded()));
    assert_mentions(&audit.stdout, &["[lease-deadlock]", "rollguard.dev/leader-lock", LEASE]);

    let advised = Operator::annotated(LEASE).probed_over_http().version(2).replicas(2);
    assert_mentions(&advised.apply(&ns).ok().warning("leader-probes"), &["readiness and liveness"]);
    await_rollout(&ns, DEPLOYMENT);
    assert!(ns.list("pods").iter().all(|pod| pod["spec"]["containers"][0]["image"] == image(2)));
    assert_resending_changes_nothing(&ns, DEPLOYMENT, &advised.manifest());
}

#[test]
fn every_client_can_resend_a_wrapped_probe_and_take_it_back() {
    let Some(guarded) = shared::control_plane() else { return };
    let clients: [fn(&Namespace, &Value); 4] = [
        |ns, manifest| send(ns, "apply", manifest),
        |ns, manifest| send(ns, "apply --server-side", manifest),
        |ns, manifest| drop(release(Helm::V3, ns, manifest)),
        |ns, manifest| drop(release(Helm::V4, ns, manifest)),
    ];
    let [plain, annotated] = [Operator::plain(LEASE), Operator::annotated(LEASE)]
        .map(|operator| serde_json::from_str(&operator.probed_over_http().manifest()).unwrap());
    for client in clients {
        let ns = guarded.cluster.namespace();
        client(&ns, &plain);
        let own = template(&ns, DEPLOYMENT);

        client(&ns, &annotated);
        let wrapped = template(&ns, DEPLOYMENT);
        assert_eq!(wrapped["spec"]["containers"][0]["readinessProbe"]["exec"]["command"][0], "/.rollguard/rollguard");
        client(&ns, &annotated);
        assert_eq!(template(&ns, DEPLOYMENT), wrapped);
        client(&ns, &plain);
        assert_eq!(template(&ns, DEPLOYMENT), own);

        client(&ns, &annotated);
        ns.kubectl(&format!("annotate {DEPLOYMENT} rollguard.dev/skip=leader-probes")).ok();
        client(&ns, &annotated);
        assert_eq!(template(&ns, DEPLOYMENT), wrapped);
        client(&ns, &plain);
        assert_eq!(template(&ns, DEPLOYMENT), own);
    }
}
