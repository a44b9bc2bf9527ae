//! What the chart registers, on a control plane where no pod runs: a write that calls a validating webhook fails.

use std::fs;

use serde_json::{Value, json};

use super::shop::{ORDER, deployment};
use super::{HOME, UNREACHABLE, await_outage, canary, chart};
use crate::harness::{Cmd, Helm, Namespace, Setup, eventually, repo_path};
use crate::hold::try_forced;

/// `plain` is in no order, `member` is, and `held` is also held.
fn create_workloads(ns: &Namespace) {
    let ordered = json!({"rollguard.dev/ordered": "true"});
    let mut held = deployment("held", ordered.clone(), 0);
    held["metadata"]["annotations"] = json!({"rollguard.dev/held": "{}"});
    let member = deployment("member", ordered, 0);
    for workload in [deployment("plain", json!({}), 0), member, held] {
        ns.apply(&workload.to_string()).ok();
    }
}

fn try_patch(ns: &Namespace, name: &str, patch: &Value) -> Cmd {
    ns.patch(&format!("deployment/{name}"), patch.clone()).arg("--dry-run=server")
}

fn template(template: Value) -> Value {
    json!({"spec": {"template": template}})
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn new_image() -> Value {
    template(json!({"spec": {"containers": [{"name": "main", "image": "registry.example/shop:2"}]}}))
}

#[test]
fn only_version_changes_and_holds_wait_for_rollguard() {
    let Some(cluster) = Setup::control_plane().version("1.34.3").start() else {
        return;
    };
    chart(&cluster, Helm::V4, "install")
        .words("--set policy.exempt.users={rescuer},policy.exempt.groups={rescuers}")
        .words("--set policy.exempt.namespaces={default},networkPolicy.enabled=true")
        .ok();
    let ns = cluster.namespace();
    await_outage(&ns);
    create_workloads(&ns);

    let init = json!([{"name": "init", "image": "registry.example/init:1"}]);
    let mut unlabelled = new_image();
    unlabelled["metadata"] = json!({"labels": {"rollguard.dev/ordered": null}});
    let version_changes = [
        new_image(),
        unlabelled,
        template(json!({"spec": {"initContainers": init}})),
        template(annotations(json!({"rollguard.dev/version": "2"}))),
        annotations(json!({"rollguard.dev/held": "{}"})),
    ];
    for patch in &version_changes {
        try_patch(&ns, "member", patch).fails(&[UNREACHABLE]);
        try_patch(&ns, "plain", patch).ok();
    }
    let ordinary_changes = [
        json!({"spec": {"replicas": 3}}),
        template(annotations(json!({"restarted": "now"}))),
        template(json!({"spec": {"containers": [{"name": "main", "args": ["-v"]}]}})),
        annotations(json!({"rollguard.dev/held": null})),
        annotations(json!({"rollguard.dev/release": "force:1"})),
    ];
    for patch in &ordinary_changes {
        try_patch(&ns, "member", patch).ok();
        try_patch(&ns, "held", patch).fails(&[UNREACHABLE]);
    }
    ns.kubectl("scale deployment/held --replicas 0").ok();

    let unlabel = json!({"metadata": {"labels": {"rollguard.dev/ordered": null}}});
    try_patch(&ns, "member", &unlabel).fails(&[UNREACHABLE]);

    // A force token counts only on a held workload whose images stay.
    try_forced(&ns, "deployment/held", annotations(json!({"rollguard.dev/held": null}))).ok();
    try_forced(&ns, "deployment/held", new_image()).fails(&[UNREACHABLE]);
    try_forced(&ns, "deployment/member", new_image()).fails(&[UNREACHABLE]);
    try_forced(&ns, "deployment/member", unlabel).fails(&[UNREACHABLE]);
    ns.kubectl("delete deployment/held --cascade=foreground").ok();

    // The built-in role that they get also shows that it reaches orders.
    ns.kubectl("create rolebinding edit --clusterrole edit --group system:authenticated").ok();
    let as_sender = |sender| try_patch(&ns, "member", &new_image()).words(sender);
    eventually("the role", || as_sender("--as rescuer").run().succeeded());
    as_sender("--as someone --as-group rescuers").ok();
    as_sender("--as someone").fails(&[UNREACHABLE]);
    ns.apply(ORDER).words("--as rescuer").ok();
    ns.kubectl("annotate upgradeorder/shop note=same-spec").ok();
    ns.apply(&ORDER.replace("Hold", "Deny")).fails(&[UNREACHABLE]);
    let patch_order = |spec| ns.patch("upgradeorder/shop", json!({"spec": spec})).words("--type merge");
    patch_order(json!({"suspend": true})).ok();
    patch_order(json!({"suspend": null, "clientsWait": true})).fails(&[UNREACHABLE]);
    patch_order(json!({"suspend": null})).ok();
    ns.kubectl("delete upgradeorder/shop").ok();

    for exempt in ["kube-system", HOME, "default"] {
        let order = cluster.kubectl(&format!("-n {exempt} apply -f -"));
        order.stdin(ORDER).ok();
    }

    chart(&cluster, Helm::V4, "upgrade").words("--set policy.mode=warn").ok();
    eventually("a trial to block nothing", || canary(&ns).run().succeeded());
}

#[test]
fn an_old_server_installs_upgrades_the_crds_and_keeps_them() {
    let Some(cluster) = Setup::control_plane().version("1.20.3").start() else {
        return;
    };
    let copy = cluster.command("cp").arg("-R");
    copy.arg(repo_path("charts/rollguard")).arg("earlier").ok();
    let crds = cluster.dir().join("earlier/files/crds.yaml");
    let earlier = fs::read_to_string(&crds).unwrap();
    fs::write(crds, earlier.replace("stallAfter", "formerName")).unwrap();
    let knows_field = || {
        let crd = cluster.kubectl("get crd upgradeorders.rollguard.dev -o json");
        crd.json()["spec"].to_string().contains("stallAfter")
    };
    let install = format!("install rollguard ./earlier -n {HOME} --create-namespace");
    cluster.helm(Helm::V3, &install).ok();
    assert!(!knows_field());
    chart(&cluster, Helm::V3, "upgrade").ok();
    assert!(knows_field());

    let ns = cluster.namespace();
    await_outage(&ns);
    create_workloads(&ns);
    try_patch(&ns, "plain", &new_image()).ok();
    try_patch(&ns, "member", &new_image()).fails(&[UNREACHABLE]);

    let uninstall = format!("uninstall rollguard -n {HOME} --no-hooks");
    cluster.helm(Helm::V3, &uninstall).ok();
    assert!(knows_field());
    eventually("writes to go through", || canary(&ns).run().succeeded());
    chart(&cluster, Helm::V3, "install").ok();
}

#[test]
fn in_an_outage_only_the_namespaces_that_enforce_refuse_a_write() {
    let Some(cluster) = Setup::control_plane().start() else { return };
    let (listed, other) = (cluster.namespace(), cluster.namespace());
    let policy = |global, own| format!("--set policy.mode={global},policy.namespaces.{}={own}", listed.name);

    let webhooks =
        || cluster.kubectl("get validatingwebhookconfiguration rollguard -o jsonpath={.webhooks[*].name}").ok().stdout;
    chart(&cluster, Helm::V4, "install").words("--set policy.mode=warn").ok();
    let in_trial = webhooks();

    chart(&cluster, Helm::V4, "upgrade").words(&policy("warn", "enforce")).ok();
    await_outage(&listed);
    // A webhook that the pilot added would have no caBundle yet.
    assert_eq!(webhooks(), in_trial);
    canary(&other).ok();

    chart(&cluster, Helm::V4, "upgrade").words(&policy("enforce", "warn")).ok();
    await_outage(&other);
    canary(&listed).ok();
}
