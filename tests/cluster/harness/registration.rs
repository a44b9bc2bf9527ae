//! The webhook configurations that send an API server to a rollguard on loopback.

use serde_json::{Value, json};

use super::{Cluster, Helm, repo_path};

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

/// Applies the chart's own webhook configurations, pointed at `port`.
pub(super) fn register(cluster: &Cluster, route: Route, port: u16) {
    let render = format!(
        "template rollguard --namespace rollguard --kube-version 1.{}.0 --show-only templates/webhooks.yaml",
        cluster.minor_version()
    );
    let rendered = cluster.helm(Helm::V4, &render).arg(repo_path("charts/rollguard")).ok().stdout;
    let mut items: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    for configuration in &mut items {
        configuration["metadata"] = json!({"name": NAME});
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            let path = webhook["clientConfig"]["service"]["path"].as_str().unwrap();
            webhook["clientConfig"] = match route {
                Route::Service => {
                    json!({"service": {"namespace": "default", "name": NAME, "port": port, "path": path}})
                }
                Route::Url => json!({"url": format!("https://127.0.0.1:{port}{path}")}),
            };
            webhook["clientConfig"]["caBundle"] = cluster.ca_bundle().into();
            // A loaded machine must not look like an outage.
            webhook["timeoutSeconds"] = 30.into();
            let namespaces = webhook["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap();
            namespaces.push(json!({"key": UNGUARDED_LABEL, "operator": "DoesNotExist"}));
        }
    }
    // Endpoints cannot hold a loopback address, but an ExternalName can.
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME},
        "spec": {"type": "ExternalName", "externalName": "127.0.0.1"},
    });
    items.insert(0, service);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    cluster.kubectl("apply -f -").stdin(&list.to_string()).ok();
}

pub(super) fn unregister(cluster: &Cluster) {
    let kinds = "mutatingwebhookconfiguration,validatingwebhookconfiguration";
    cluster.kubectl(&format!("delete {kinds} {NAME}")).ok();
}

/// Points a mutating `webhook` at a path that rollguard does not serve, so that its calls fail.
pub(super) fn misdirect(cluster: &Cluster, webhook: &str, route: Route, port: u16) {
    let client = match route {
        Route::Service => json!({"service": {"path": "/nothing"}}),
        Route::Url => json!({"url": format!("https://127.0.0.1:{port}/nothing")}),
    };
    let patch = json!({"webhooks": [{"name": webhook, "clientConfig": client}]});
    cluster.kubectl(&format!("patch mutatingwebhookconfiguration {NAME} -p")).arg(patch.to_string()).ok();
}
