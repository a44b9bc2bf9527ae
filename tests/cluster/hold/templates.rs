//! `trigger: Template`: one changed value, and the same version.

use serde_json::json;

use super::assert_finishes;
use crate::chart::documents;
use crate::client::Client;
use crate::harness::{Helm, shared};
use crate::order::{await_guarded, declare, manifest};
use crate::shop::{Shop, deployment, three_kinds};

#[test]
fn one_changed_value_restarts_one_component_at_a_time_and_helm_waits() {
    let Some(ns) = shared::node() else { return };
    let mut components = three_kinds();
    // Helm would wait for a DaemonSet in the last stage by itself.
    components.swap(1, 2);
    let mut shop = Shop::new(&ns, "shop", Client::Helm4, components).installed();
    declare(&shop, json!({"whenEarly": "Hold", "trigger": "Template", "clientsWait": true}));
    shop.components.iter_mut().for_each(|component| component["setting"] = "verbose".into());

    ns.helm(Helm::V4, "upgrade --wait").args(shop.chart("1.0.0")).ok();

    shop.assert_rolled(&shop.names());
    assert!(shop.all_run("1.0.0"));
    assert_finishes(&shop, "1.0.0");
}

#[test]
fn no_client_makes_a_change_by_sending_a_probed_manifest_again() {
    let Some(first) = shared::control_plane() else { return };
    let annotations = [
        json!({"rollguard.dev/leader-lock": "lease/index"}),
        json!({"rollguard.dev/leader-lock": "lease/index", "rollguard.dev/readiness": "tcp:8080"}),
    ];
    for client in [Client::Helm3, Client::Helm4, Client::Apply, Client::Replace] {
        let ns = first.cluster.namespace();
        let shop = Shop::new(&ns, "shop", client, vec![deployment("wrapped", 0), deployment("added", 0)]);
        let mut workloads = shop.manifests("1.0.0");
        for (workload, annotations) in workloads.iter_mut().zip(&annotations) {
            workload["spec"]["template"]["metadata"]["annotations"] = annotations.clone();
        }
        workloads[1]["spec"]["template"]["spec"]["containers"][0].as_object_mut().unwrap().remove("readinessProbe");
        let text = documents(workloads);
        client.installer().send_manifests(&ns, &text).ok();
        let spec = json!({"whenEarly": "Hold", "trigger": "Template", "suspend": true});
        ns.apply(&manifest(&shop.names(), spec).to_string()).ok();
        await_guarded(&shop);

        client.send_manifests(&ns, &text).ok();
        assert_eq!(shop.held(), [""; 0], "{client:?}");
        client
            .send_manifests(&ns, &text.replace("terminationGracePeriodSeconds: 60", "terminationGracePeriodSeconds: 9"))
            .ok();
        assert_eq!(shop.held(), shop.names(), "{client:?}");
        client.send_manifests(&ns, &text).ok();
        assert_eq!(shop.held(), [""; 0], "{client:?}");
    }
}
