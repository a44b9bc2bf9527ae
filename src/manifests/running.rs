//! What an old manifest became in the cluster, as far as it can be told without asking.

use serde_json::{Value, json};

use crate::kubernetes::schema::defaults::{default, items};
use crate::kubernetes::service::HEADLESS;
use crate::snapshot::Kind;

/// Stands in for an address that the API server chose, and is how reports show any stand-in.
const ALLOCATED: &str = "(allocated)";
/// Stands in for a port that the API server chose. It is out of range, so no valid manifest asks for it.
const ALLOCATED_PORT: i32 = i32::MAX - 1;
/// The fields of a claim that the cluster may choose.
const CHOSEN: [&str; 2] = ["/spec/volumeName", "/spec/storageClassName"];

/// Fills in what the object would have once applied and rolled out: a Service's address and ports, a claim's volume,
/// or a workload's finished status. An export from a cluster keeps the values that it has.
pub(super) fn assume_running(kind: Kind, object: &mut Value) {
    let is_export = object["metadata"].get("generation").is_some() && object["status"].is_object();
    if kind == Kind::Service {
        allocate(&mut object["spec"]);
    } else if kind == Kind::Claim && object["metadata"].get("uid").is_none() {
        bind(object);
    } else if let Some(kind) = kind.workload().filter(|_| !is_export) {
        kind.assume_finished(object);
    }
}

/// Whether a workload had this API version before Kubernetes 1.16. The upgrade that leaves it is the cure.
pub(super) fn is_removed_version(kind: Kind, api_version: &str) -> bool {
    kind.workload().is_some_and(|kind| !kind.runs_once())
        && ["extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"].contains(&api_version)
}

/// Under `v1beta1`, a workload with no selector got all its pod labels as one.
pub(super) fn select_all_labels(workload: &mut Value) {
    let labels = workload["spec"]["template"]["metadata"]["labels"].clone();
    default(&mut workload["spec"]["selector"], json!({"matchLabels": labels}));
}

/// The claim is taken to be as Helm 3 leaves it, which shows what its manifest stated.
fn bind(claim: &mut Value) {
    let stated = claim["spec"].as_object().into_iter().flatten().map(|(field, _)| (format!("f:{field}"), json!({})));
    claim["metadata"]["managedFields"] = json!([{"manager": "helm", "fieldsV1": {"f:spec": Value::from_iter(stated)}}]);
    claim["status"] = json!({"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]});
    CHOSEN.into_iter().for_each(|pointer| default(&mut claim["spec"][pointer.trim_start_matches("/spec/")], ALLOCATED));
}

fn allocate(spec: &mut Value) {
    if spec["type"] == "ExternalName" {
        return;
    }
    let stated = spec.get("clusterIP").or(spec["clusterIPs"].get(0));
    let address = stated.and_then(Value::as_str).filter(|address| !address.is_empty()).unwrap_or(ALLOCATED).to_owned();
    default(&mut spec["ipFamilyPolicy"], "SingleStack");
    if ![ALLOCATED, HEADLESS].contains(&&*address) {
        default(&mut spec["ipFamilies"], json!([if address.contains(':') { "IPv6" } else { "IPv4" }]));
    }
    default(&mut spec["clusterIPs"], json!([address]));
    spec["clusterIP"] = address.into();

    let is_balancer = spec["type"] == "LoadBalancer";
    if spec["type"] == "NodePort" || (is_balancer && spec["allocateLoadBalancerNodePorts"] == true) {
        items(spec, "ports").for_each(|port| default(&mut port["nodePort"], ALLOCATED_PORT));
    }
    if is_balancer && spec["externalTrafficPolicy"] == "Local" {
        default(&mut spec["healthCheckNodePort"], ALLOCATED_PORT);
    }
}

/// A *pin* is a value, such as `clusterIP`, that the `new` Service or claim states and the `old` one left to the cluster.
/// This assumes that each pin is the allocated value, as it is when someone copies it into a chart, and updates `old`
/// to match. Returns the pointer of each guess.
pub(crate) fn trust_pins(old: &mut Value, new: &Value) -> Vec<&'static str> {
    let mut guesses = Vec::new();
    for pointer in CHOSEN {
        if let Some((live, pin)) = old.pointer_mut(pointer).filter(|live| **live == ALLOCATED).zip(new.pointer(pointer))
        {
            live.clone_from(pin);
            guesses.push(pointer);
        }
    }
    let (old, spec) = (&mut old["spec"], &new["spec"]);
    let is_address = |value: &Value| value.as_str().is_some_and(|text| !["", HEADLESS].contains(&text));
    let address = ["/spec/clusterIP", "/spec/clusterIPs/0"]
        .into_iter()
        .find_map(|pointer| Some((pointer, new.pointer(pointer).filter(|value| is_address(value))?)));
    if let Some((pointer, address)) = address.filter(|_| old["clusterIP"] == ALLOCATED) {
        old["clusterIP"] = address.clone();
        old["clusterIPs"] = json!([address]);
        guesses.push(pointer);
    }
    if old["clusterIP"] == ALLOCATED && old["ipFamilies"].is_null() && spec["ipFamilies"][0] == "IPv6" {
        guesses.push("/spec/ipFamilies/0");
    }
    if let Some(port) = spec.get("healthCheckNodePort").filter(|_| old["healthCheckNodePort"] == ALLOCATED_PORT) {
        old["healthCheckNodePort"] = port.clone();
        guesses.push("/spec/healthCheckNodePort");
    }
    guesses
}

/// Replaces the stand-in port number in `text` with "(allocated)".
pub(crate) fn name_stand_ins(text: &str) -> String {
    text.replace(&ALLOCATED_PORT.to_string(), ALLOCATED)
}
