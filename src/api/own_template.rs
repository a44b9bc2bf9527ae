//! A pod template without what rollguard has injected into it, and the checksum by which a hold remembers one.

use serde_json::Value;

use super::leader_probes::{BINARY, DELIVERY};
use super::names;
use super::readiness::InjectedReadiness;
use crate::json::Json;
use crate::text;
use crate::workload::Workload;
use crate::workload::pointers::POD_TEMPLATE;

/// The checksum of a workload's pod template. It is the same with and without the probes that rollguard adds, however
/// the JSON of the `object` is laid out.
pub(crate) fn checksum(workload: &Workload<'_>, object: Json<'_>) -> String {
    let mut template: Value = object.value_at(POD_TEMPLATE).unwrap_or_default();
    let probed = InjectedReadiness::on(&workload.spec.template).map(|record| record.container);
    remove_injected(&mut template, probed.as_slice());
    if let Some(spec) = template.get_mut("spec") {
        remove_delivery(spec, "initContainers");
        remove_delivery(spec, "volumes");
        let containers = spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
        containers.for_each(|container| remove_delivery(container, "volumeMounts"));
    }
    if let Some(metadata) = template.get_mut("metadata").and_then(Value::as_object_mut) {
        // Servers before 1.34 add `creationTimestamp: null`.
        metadata.retain(|_, field| !field.is_null() && field.as_object().is_none_or(|map| !map.is_empty()));
    }
    template.sort_all_objects();
    text::checksum(&template.to_string())
}

pub(crate) fn runs_rollguard(probe: &Value) -> bool {
    probe["exec"]["command"][0] == BINARY
}

/// Takes out the records, the injected liveness probe, and the readiness probes of the `probed` containers.
pub(crate) fn remove_injected(template: &mut Value, probed: &[String]) {
    if let Some(annotations) = template.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| key != names::INJECTED_READINESS && key != names::INJECTED_LEADER_PROBES);
    }
    let containers = template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten().filter_map(Value::as_object_mut) {
        let is_probed = container.get("name").is_some_and(|name| probed.iter().any(|probed| name == probed));
        container.retain(|field, value| match field.as_str() {
            "readinessProbe" => !is_probed,
            "livenessProbe" => !runs_rollguard(value),
            _ => true,
        });
    }
}

/// Takes rollguard's item out of a `list`, and the list out of its `parent` if nothing else is in it.
fn remove_delivery(parent: &mut Value, list: &str) {
    let Some(fields) = parent.as_object_mut() else { return };
    let Some(items) = fields.get_mut(list).and_then(Value::as_array_mut) else { return };
    items.retain(|item| item["name"] != DELIVERY);
    if items.is_empty() {
        fields.remove(list);
    }
}
