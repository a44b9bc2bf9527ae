//! Growing a StatefulSet's PVCs to the size that its claim templates ask for.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use super::dependent::Dependent;
use crate::api::journal::Journal;
use crate::kubernetes::quantity::Quantity;

const SIZE: &str = "/spec/resources/requests/storage";

/// A kubelet grows a mounted file system when it next looks at the pod, which it does about every minute.
const TIME_TO_GROW: SignedDuration = SignedDuration::from_mins(3);

fn size(object: &Value, pointer: &str) -> Option<Quantity> {
    Quantity::of(object.pointer(pointer)?)
}

/// Each claim template of a StatefulSet, after its name.
pub(super) fn templates(set: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
    all.filter_map(|template| Some((template["metadata"]["name"].as_str()?, template)))
}

/// The names of the claim templates that ask for more storage in `new` than in `old`.
pub(crate) fn growing(old: &Value, new: &Value) -> Vec<String> {
    let live: HashMap<_, _> = templates(old).collect();
    let grows =
        |(name, template): &(&str, &Value)| live.get(name).is_some_and(|live| size(live, SIZE) < size(template, SIZE));
    templates(new).filter(grows).map(|(name, _)| name.into()).collect()
}

/// Whether a PVC is one that the StatefulSet `set` makes from its template `claim`. Those of scaled-down replicas count.
pub(crate) fn is_claim_of(pvc: &str, claim: &str, set: &str) -> bool {
    let number = pvc.strip_prefix(&format!("{claim}-{set}-"));
    number.is_some_and(|number| number.parse::<u32>().is_ok_and(|parsed| parsed.to_string() == number))
}

/// The PVCs of the `wanted` templates, each after its template.
fn claims<'c>(
    set: &'c Value,
    dependents: &'c [Dependent],
    wanted: impl Fn(&str) -> bool,
) -> Vec<(&'c Value, &'c Dependent)> {
    let name = set["metadata"]["name"].as_str().unwrap_or_default();
    let lasting = || dependents.iter().filter(|it| it.is_claim() && it.metadata.deletion_timestamp.is_none());
    let of_template = |(claim, template): (&'c str, &'c Value)| {
        lasting().filter(move |pvc| is_claim_of(&pvc.metadata.name, claim, name)).map(move |pvc| (template, pvc))
    };
    templates(set).filter(|(claim, _)| wanted(claim)).flat_map(of_template).collect()
}

fn is_bound(pvc: &Dependent) -> bool {
    pvc.claim["status"]["phase"] == "Bound"
}

/// The patches for the PVCs that ask for less than their template. The API server refuses one for an unbound PVC.
pub(super) fn growths(set: &Value, dependents: &[Dependent], wanted: impl Fn(&str) -> bool) -> Vec<Call> {
    let small = claims(set, dependents, wanted).into_iter();
    let small = small.filter(|(template, pvc)| is_bound(pvc) && size(&pvc.claim, SIZE) < size(template, SIZE));
    let grow = |(template, pvc): (&Value, &Dependent)| {
        pvc.patch("grow", json!({"spec": {"resources": {"requests": {"storage": template.pointer(SIZE)}}}}))
    };
    small.map(grow).collect()
}

/// What the first PVC that is still too small waits for, and whether someone must look into that.
pub(super) fn lag(
    set: &Value,
    dependents: &[Dependent],
    wanted: impl Fn(&str) -> bool,
    journal: &Journal,
    now: Timestamp,
) -> Option<(String, bool)> {
    let is_overdue = |since: Timestamp| now.duration_since(since) >= TIME_TO_GROW;
    let lag = |(template, pvc): (&Value, &Dependent)| {
        let (name, status) = (&pvc.metadata.name, &pvc.claim["status"]);
        if !is_bound(pvc) {
            let message = format!("the PVC {name} cannot grow until it is bound");
            return (size(&pvc.claim, SIZE) < size(template, SIZE))
                .then(|| (message, is_overdue(journal.start_time.0)));
        }
        if size(status, "/capacity/storage") >= size(template, SIZE) {
            return None;
        }
        let condition = |suffix: &str| {
            let is_named = |it: &&Value| it["type"].as_str().is_some_and(|name| name.ends_with(suffix));
            status["conditions"].as_array()?.iter().filter(|it| it["status"] == "True").find(is_named)
        };
        let since =
            |it: &Value| Time::deserialize(&it["lastTransitionTime"]).map_or(journal.start_time.0, |time| time.0);
        if let Some(error) = condition("ResizeError") {
            return Some((
                format!("the PVC {name} has failed to grow: {}", error["message"].as_str().unwrap_or_default()),
                true,
            ));
        }
        let Some(pending) = condition("FileSystemResizePending") else {
            return Some((
                format!("the storage driver has yet to grow the PVC {name}"),
                is_overdue(journal.start_time.0),
            ));
        };
        // A file system that no pod mounts grows when one does.
        let pod = &dependents.iter().find(|pod| pod.claims.values().any(|claim| claim == name))?.metadata.name;
        let message = format!(
            "the file system of the PVC {name} has yet to grow; if its driver needs a restart for that, run `kubectl delete pod {pod}`"
        );
        Some((message, is_overdue(since(pending))))
    };
    claims(set, dependents, wanted).into_iter().filter_map(lag).min_by_key(|(_, is_blocked)| !is_blocked)
}
