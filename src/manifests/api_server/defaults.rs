//! An object as admission sees it: decoded, with the API server's defaults.
//!
//! Fixed defaults are in the schema; those that depend on another field are here. Once an object
//! conforms to its shape, every parent that is indexed below is a mapping or absent.

use serde_json::{Value, json};

use super::schema;
use super::shape::{Shape, WrongType};
use crate::snapshot::Resource;

pub(crate) fn apply_defaults(resource: Resource, object: &mut Value) -> Result<(), WrongType> {
    let (shape, dependent_defaults): (Shape, fn(&mut Value)) = match resource {
        Resource::Services => (schema::SERVICE, service),
        Resource::Deployments => (schema::DEPLOYMENT, deployment),
        Resource::StatefulSets => (schema::STATEFUL_SET, stateful_set),
        Resource::Jobs => (schema::JOB, job),
        Resource::UpgradeOrders | Resource::ClusterUpgradeOrders => return custom_resource(object),
        _ => (schema::OBJECT, |_| {}),
    };
    shape.conform(object)?;
    dependent_defaults(object);
    Ok(())
}

pub(super) fn default(field: &mut Value, value: impl Into<Value>) {
    if field.is_null() {
        *field = value.into();
    }
}

pub(super) fn items<'a>(parent: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten()
}

/// A custom resource has no Go type, so its spec loses nulls and keeps empty lists.
fn custom_resource(object: &mut Value) -> Result<(), WrongType> {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(drop_nulls);
            }
            _ => {}
        }
    }
    let spec = object.get_mut("spec").map(Value::take);
    schema::OBJECT.conform(object)?;
    if let Some(spec) = spec {
        object["spec"] = spec;
    }
    drop_nulls(object);
    Ok(())
}

fn service(service: &mut Value) {
    let spec = &mut service["spec"];
    if spec["sessionAffinity"] == "ClientIP" {
        default(&mut spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"], 10800);
    } else if let Some(spec) = spec.as_object_mut() {
        spec.remove("sessionAffinityConfig");
    }
    for port in items(spec, "ports") {
        if let Some(number) = port.get("port").cloned() {
            default(&mut port["targetPort"], number);
        }
    }
    let kind = spec["type"].clone();
    let has_external_ips = kind == "ClusterIP" && spec.get("externalIPs").is_some();
    if kind == "NodePort" || kind == "LoadBalancer" || has_external_ips {
        default(&mut spec["externalTrafficPolicy"], "Cluster");
    }
    if kind != "ExternalName" {
        default(&mut spec["internalTrafficPolicy"], "Cluster");
    }
    if kind == "LoadBalancer" {
        default(&mut spec["allocateLoadBalancerNodePorts"], true);
    }
}

fn deployment(deployment: &mut Value) {
    let strategy = &mut deployment["spec"]["strategy"];
    if strategy["type"] == "RollingUpdate" {
        default(&mut strategy["rollingUpdate"]["maxUnavailable"], "25%");
        default(&mut strategy["rollingUpdate"]["maxSurge"], "25%");
    }
    pod(&mut deployment["spec"]["template"]["spec"]);
}

fn stateful_set(stateful_set: &mut Value) {
    let spec = &mut stateful_set["spec"];
    let strategy = &mut spec["updateStrategy"];
    // A stated `type: RollingUpdate` alone gets no `rollingUpdate`.
    if strategy.get("type").is_none() {
        strategy["type"] = "RollingUpdate".into();
        default(&mut strategy["rollingUpdate"], json!({}));
    }
    if strategy["type"] == "RollingUpdate" && strategy.get("rollingUpdate").is_some() {
        default(&mut strategy["rollingUpdate"]["partition"], 0);
    }
    for claim in items(spec, "volumeClaimTemplates") {
        claim["apiVersion"] = "v1".into();
        claim["kind"] = "PersistentVolumeClaim".into();
    }
    pod(&mut spec["template"]["spec"]);
}

fn job(job: &mut Value) {
    if let Some(labels) = job.pointer("/spec/template/metadata/labels").cloned() {
        default(&mut job["metadata"]["labels"], labels);
    }
    let spec = &mut job["spec"];
    if spec.get("parallelism").is_none() {
        default(&mut spec["completions"], 1);
        spec["parallelism"] = 1.into();
    }
    let retries = if spec.get("backoffLimitPerIndex").is_some() { i32::MAX } else { 6 };
    default(&mut spec["backoffLimit"], retries);
    default(&mut spec["suspend"], false);
    default(&mut spec["manualSelector"], false);
    let replacement = if spec.get("podFailurePolicy").is_some() { "Failed" } else { "TerminatingOrFailed" };
    default(&mut spec["podReplacementPolicy"], replacement);
    pod(&mut spec["template"]["spec"]);
}

fn pod(spec: &mut Value) {
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec["serviceAccount"] = account.clone();
        spec["serviceAccountName"] = account;
    }
    for list in ["initContainers", "containers"] {
        for container in items(spec, list) {
            let policy = pull_policy(container.get("image").and_then(Value::as_str).unwrap_or_default());
            default(&mut container["imagePullPolicy"], policy);
        }
    }
    for volume in items(spec, "volumes") {
        if volume.as_object().is_some_and(|fields| fields.keys().all(|field| field == "name")) {
            volume["emptyDir"] = json!({});
        }
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (reference, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let last_segment = reference.rsplit('/').next().unwrap_or(reference);
    match last_segment.split_once(':') {
        Some((_, "latest")) => "Always",
        None if !has_digest && !image.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}
