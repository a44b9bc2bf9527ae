//! Objects, and the reviews that an API server would wrap them in.

use serde_json::{Value, json};

pub(crate) const UID: &str = "4f1c2b9e-0d57-4c3a-9b61-7a8e5d2c1f03";

/// A review whose request has these fields besides its uid, which comes first, as Go writes it.
pub(crate) fn with_request(fields: &str) -> String {
    format!(r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{"uid":"{UID}",{fields}}}}}"#)
}

pub(crate) fn create(object: &Value) -> String {
    review("CREATE", object, &Value::Null)
}

pub(crate) fn update(old: &Value, new: &Value) -> String {
    review("UPDATE", new, old)
}

pub(crate) fn review(operation: &str, new: &Value, old: &Value) -> String {
    let sample = if new.is_null() { old } else { new };
    let api_version = sample["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = json!({"group": group, "version": version, "kind": sample["kind"]});
    with_request(&format!(
        r#""kind":{kind},"namespace":"shop","operation":"{operation}","userInfo":{{"username":"deployer"}},"object":{new},"oldObject":{old}"#
    ))
}

pub(crate) fn service(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
}

pub(crate) fn live_service() -> Value {
    service(json!({"clusterIP": "10.96.0.7", "clusterIPs": ["10.96.0.7"]}))
}

pub(crate) fn harmless() -> String {
    update(&live_service(), &live_service())
}

/// service-address repairs it.
pub(crate) fn blank_address() -> String {
    update(&live_service(), &service(json!({"clusterIPs": [""]})))
}

/// service-address denies it.
pub(crate) fn other_address() -> String {
    update(&live_service(), &service(json!({"clusterIP": "10.96.0.8"})))
}

pub(crate) fn workload(kind: &str, containers: Value) -> Value {
    let labels = json!({"app": "web"});
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
        },
    })
}

/// `review` with a field that makes it exactly `length` bytes long.
pub(crate) fn padded(review: &str, length: usize) -> String {
    let start = format!(r#"{},"padding":""#, review.strip_suffix('}').unwrap());
    format!(r#"{start}{}"}}"#, "x".repeat(length - start.len() - 2))
}
