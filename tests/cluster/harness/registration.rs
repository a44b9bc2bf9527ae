//! The webhook configurations that send an API server to a rollguard on loopback.

use serde_json::{Value, json};

use super::Cluster;

/// The API server does not call rollguard for namespaces with this label.
pub(super) const UNGUARDED_LABEL: &str = "test.rollguard.dev/unguarded";

const NAME: &str = "rollguard-under-test";

/// How the API server finds rollguard.
#[derive(Clone, Copy)]
pub(super) enum Route {
    /// As in production, over HTTP/1.1.
    Service,
    /// Over HTTP/2.
    Url,
}

pub(super) fn register(cluster: &Cluster, route: Route, port: u16) {
    let webhook = |name: &str, path: &str, policy: &str, rules: Value| {
        let mut client = match route {
            Route::Service => {
                json!({"service": {"namespace": "default", "name": NAME, "port": port, "path": path}})
            }
            Route::Url => json!({"url": format!("https://127.0.0.1:{port}{path}")}),
        };
        client["caBundle"] = cluster.ca_bundle().into();
        json!({
            "name": name, "clientConfig": client, "failurePolicy": policy, "rules": rules,
            "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
            "namespaceSelector": {"matchExpressions": [{"key": UNGUARDED_LABEL, "operator": "DoesNotExist"}]},
        })
    };
    let rule = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources});
    let workloads = rule("apps", &["deployments", "statefulsets"]);
    let orders = rule("rollguard.dev", &["upgradeorders", "clusterupgradeorders"]);

    let mutate = webhook("mutate.rollguard.dev", "/mutate", "Ignore", json!([rule("", &["services"]), workloads]));
    let orders = webhook("orders.rollguard.dev", "/validate", "Fail", json!([orders]));
    let mut members = webhook("members.rollguard.dev", "/validate", "Fail", json!([workloads]));
    members["objectSelector"] = json!({"matchLabels": {"rollguard.dev/ordered": "true"}});

    let configuration = |kind: &str, webhooks: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": NAME}, "webhooks": webhooks});
    // Endpoints cannot hold a loopback address, but an ExternalName can.
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME},
        "spec": {"type": "ExternalName", "externalName": "127.0.0.1"},
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [
        service,
        configuration("MutatingWebhookConfiguration", json!([mutate])),
        configuration("ValidatingWebhookConfiguration", json!([orders, members])),
    ]});
    cluster.kubectl("apply -f -").stdin(&list.to_string()).ok();
}

pub(super) fn unregister(cluster: &Cluster) {
    let kinds = "mutatingwebhookconfiguration,validatingwebhookconfiguration";
    cluster.kubectl(&format!("delete {kinds} {NAME}")).ok();
}
