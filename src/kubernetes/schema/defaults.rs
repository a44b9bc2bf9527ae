//! The defaults that depend on another field.
//!
//! An object is first made to conform to its shape. After that, indexing into it cannot panic, because every parent
//! that is indexed is a mapping or absent.

use serde_json::{Value, json};

use super::fields::METADATA;
use super::shape::{Shape, WrongType};

/// For a resource whose spec has no default that a rule reads.
pub(crate) fn metadata_only(object: &mut Value) -> Result<(), WrongType> {
    Shape::Struct(&[METADATA]).conform(object)
}

/// Sets a field that is absent.
pub(crate) fn default(field: &mut Value, value: impl Into<Value>) {
    if field.is_null() {
        *field = value.into();
    }
}

/// The items of the list `name`, if there is one.
pub(crate) fn items<'a>(parent: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten()
}

/// A custom resource has no Go type, so its spec loses nulls and keeps empty lists.
pub(crate) fn custom_resource(object: &mut Value) -> Result<(), WrongType> {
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
    metadata_only(object)?;
    if let Some(spec) = spec {
        object["spec"] = spec;
    }
    drop_nulls(object);
    Ok(())
}

pub(crate) fn service(service: &mut Value) -> Result<(), WrongType> {
    super::fields::SERVICE.conform(service)?;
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
    Ok(())
}

pub(crate) fn claim(claim: &mut Value) -> Result<(), WrongType> {
    super::fields::CLAIM.conform(claim)
}

/// A pod gets three defaults that a pod template does not.
pub(crate) fn pod(pod: &mut Value) -> Result<(), WrongType> {
    super::fields::POD.conform(pod)?;
    let spec = &mut pod["spec"];
    pod_defaults(spec);
    default(&mut spec["enableServiceLinks"], true);
    let on_host_network = spec.get("hostNetwork").is_some();
    for list in ["initContainers", "containers"] {
        for container in items(spec, list) {
            for (name, limit) in container["resources"]["limits"].as_object().cloned().unwrap_or_default() {
                default(&mut container["resources"]["requests"][name], limit);
            }
            for port in items(container, "ports").filter(|_| on_host_network) {
                let number = port["containerPort"].clone();
                default(&mut port["hostPort"], number);
            }
        }
    }
    Ok(())
}

pub(crate) fn pod_defaults(spec: &mut Value) {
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
