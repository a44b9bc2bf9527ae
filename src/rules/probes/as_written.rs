//! What the user's own manifest says, apart from what rollguard and other webhooks have added to it.

use serde_json::{Value, json};

use super::containers::configured_ports;
use crate::api::leader_probes::DELIVERY;
use crate::api::names;
use crate::api::own_template::{remove_injected, runs_rollguard};
use crate::api::readiness::InjectedReadiness;
use crate::json::{Json, pointer_to_key};
use crate::kubernetes::image::ImageRef;
use crate::kubernetes::meta::Meta;
use crate::rules::WorkloadChange;
use crate::workload::Workload;
use crate::workload::pointers::{POD_TEMPLATE, container_pointer};

/// The fields of a container that probes are chosen from. Removing any part of them is a change.
const EVIDENCE: [&str; 5] = ["ports", "command", "args", "livenessProbe", "readinessProbe"];

/// Whether this write is a create, or changes the pod template for a reason of the user's. Only then may a probe be
/// chosen anew, so that a new Service or an upgrade of rollguard restarts no pods.
///
/// A webhook that runs after rollguard may add to the template again, or again move its images to a mirror or have them
/// always pulled. So it is no change if the live template merely has more, or gets the same images in such a way.
pub(super) fn changes_template(change: &WorkloadChange<'_>) -> bool {
    let Some(old) = change.old else { return true };
    let (before, now) = (&old.spec.template, &change.new.spec.template);
    let (Some(mut live), Some(mut sent)) = (template(change.old_json), template(change.new_json)) else { return true };
    let mut probed: Vec<_> =
        [before, now].into_iter().filter_map(InjectedReadiness::on).map(|record| record.container).collect();
    probed.extend([&live, &sent].into_iter().flat_map(wrapped_containers));
    [&mut live, &mut sent].into_iter().for_each(|template| remove_injected(template, &probed));

    let settings_differ = [names::READINESS, names::LEADER_GATED, names::LEADER_LOCK]
        .into_iter()
        .any(|key| before.annotation(key) != now.annotation(key));
    let mut pairs = before.spec.containers.iter().zip(now.spec.containers.iter());
    settings_differ
        || !covers(&live, &sent)
        || pairs.any(|(before, now)| configured_ports(before) != configured_ports(now))
}

/// Whether this update gives the pods another template. Unlike [`changes_template`], it counts what a patch removes.
pub(crate) fn replaces_pods(change: &WorkloadChange<'_>) -> bool {
    let is_patch = !change.new.metadata.is_sent_whole();
    change.old.is_some() && change.rolls_pods() && (is_patch || changes_template(change))
}

fn template(object: Json<'_>) -> Option<Value> {
    object.value_at(POD_TEMPLATE)
}

fn wrapped_containers(template: &Value) -> impl Iterator<Item = String> {
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    containers
        .filter(|container| runs_rollguard(&container["readinessProbe"]))
        .filter_map(|container| Some(container["name"].as_str()?.into()))
}

/// Whether `live` has all that `sent` has.
fn covers(live: &Value, sent: &Value) -> bool {
    match sent {
        Value::Object(fields) => {
            EVIDENCE.iter().all(|field| live[field] == sent[field])
                && fields.iter().all(|(field, value)| match (field.as_str(), live[field].as_str(), value.as_str()) {
                    ("image", Some(live), Some(sent)) => is_same_image(ImageRef::parse(live), ImageRef::parse(sent)),
                    ("imagePullPolicy", Some("Always"), _) => true,
                    _ => covers(&live[field], value),
                })
        }
        // Additions leave the order of the rest alone, so each item is looked for after the one before it.
        Value::Array(items) => {
            let mut rest = live.as_array().into_iter().flatten();
            items.iter().filter(|item| item["name"] != DELIVERY).all(|item| rest.any(|live| covers(live, item)))
        }
        _ => live == sent,
    }
}

fn is_same_image(live: ImageRef<'_>, sent: ImageRef<'_>) -> bool {
    (live.base_name(), live.tag) == (sent.base_name(), sent.tag)
        && sent.digest.is_none_or(|_| live.digest == sent.digest)
}

/// Whether an apply shows that the manifest has this `field` of the container, such as `readinessProbe/exec`.
pub(super) fn manifest_has(meta: &Meta<'_>, container: &str, field: &str) -> bool {
    let containers =
        pointer_to_key("/f:spec/f:template/f:spec/f:containers", &format!("k:{}", json!({"name": container})));
    let in_last_applied = |manifest| {
        let (index, _) = serde_json::from_str::<Workload<'_>>(manifest).ok()?.spec.template.container(container)?;
        Json::new(manifest).at(&container_pointer(index, field))
    };
    meta.applied(&format!("{containers}/f:{}", field.replace('/', "/f:")))
        || meta.last_applied().and_then(in_last_applied).is_some()
}
