//! The `curl` line that a first run prints.

use std::io::Write;
use std::net::SocketAddr;

use serde_json::json;

pub(super) fn print(address: SocketAddr) {
    let service = |spec| json!({"metadata": {"name": "demo"}, "spec": spec});
    let review = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "1",
            "kind": {"group": "", "version": "v1", "kind": "Service"},
            "operation": "UPDATE",
            "namespace": "default",
            "oldObject": service(json!({"clusterIP": "10.96.0.7", "clusterIPs": ["10.96.0.7"]})),
            "object": service(json!({"clusterIPs": [""]})),
        },
    });
    let _ = writeln!(
        std::io::stdout(),
        "No cluster is in use. To see a Service's blank address repaired, run:\n\n\
         curl -sk https://{address}/mutate -H 'Content-Type: application/json' -d '{review}'\n"
    );
}
