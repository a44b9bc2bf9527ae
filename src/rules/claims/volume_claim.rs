use std::cmp::Ordering;

use serde_json::{Value, json};

use super::volumes::{SIZE, quantity};
use crate::json::{Edit, field_path, lookup};
use crate::kubernetes::meta::{AnyObject, annotation, managed_field};
use crate::kubernetes::well_known::CLASS_ANNOTATION;
use crate::rules::{Check, ClaimChange, Finding, Pass, Rule, shown};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "volume-claim", Check::Claim(check), include_str!("volume_claim.md"));

/// The fields that the cluster fills in if the manifest does not. Each can be set once.
const CHOSEN: [&str; 2] = ["volumeName", "storageClassName"];
const FIXED: [&str; 4] = ["/accessModes", "/volumeMode", "/selector", "/resources/limits/storage"];

/// The prefixes of the annotations with which Kubernetes tracks a claim's binding.
const BINDING: [&str; 3] =
    ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner"];

fn check(change: &ClaimChange<'_>) -> Vec<Finding> {
    let Some(old) = change.old else { return Vec::new() };
    let (Some(live), Some(requested)) = (old.spec.cast::<Value>().get(), change.new.spec.cast::<Value>().get()) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    let mut restored = Vec::new();
    let mut in_doubt = None;
    for field in CHOSEN.into_iter().filter(|field| !live[field].is_null() && live[field] != requested[field]) {
        let pointer = format!("/spec/{field}");
        // A server-side apply also owns a field that its manifest sets to null, and so leaves to the cluster.
        let is_applied = old.metadata.applied(&managed_field(&pointer));
        if requested[field].is_null() && (is_applied || !was_stated(old, field)) {
            in_doubt = in_doubt.or(is_applied.then_some(field));
            restored.push(Edit::set(pointer, live[field].clone()));
        } else {
            findings.push(deny(pointer, "change", &live[field], &requested[field]));
        }
    }
    for field in FIXED {
        let [was, is] = [&live, &requested].map(|spec| lookup(spec, field).unwrap_or_default());
        if was != is && quantity(was).is_none_or(|size| Some(size) != quantity(is)) {
            findings.push(deny(format!("/spec{field}"), "change", was, is));
        }
    }
    findings.extend(size(old, &live, &requested).into_iter().chain(source(&live, &requested)));
    findings.extend(class_annotation(change, old, &requested));
    if !restored.is_empty() {
        restored.extend(binding(change, old));
        let repair = match in_doubt {
            Some(field) => {
                let message = format!("kept spec.{field} {}, which the update leaves unset", shown(live.get(field)));
                Finding::repair(
                    format!("/spec/{field}"),
                    message,
                    "to end this, state that value in the manifest",
                    restored,
                )
            }
            None => Finding::silent_repair("/spec", "kept what the cluster chose", restored),
        };
        findings.push(repair.recurring());
    }
    findings
}

/// Whether the claim's own manifest gave the field. Its author also owns `accessModes`, which every manifest has.
fn was_stated(old: &AnyObject<'_>, field: &str) -> bool {
    let owns = |set: &Value, field: &str| set["f:spec"].get(format!("f:{field}")).is_some();
    old.metadata.field_sets().iter().any(|set| owns(set, "accessModes") && owns(set, field))
}

/// A bound claim may grow. It may also ask for less again, down to just above what it has, to give up on a growth.
fn size(old: &AnyObject<'_>, live: &Value, requested: &Value) -> Option<Finding> {
    let status = old.status.cast::<Value>().or_default();
    let (was, is, pointer) = (lookup(live, SIZE)?, lookup(requested, SIZE)?, format!("/spec{SIZE}"));
    let (wanted, is_bound) = (quantity(is)?, status["phase"] == "Bound");
    let is_above_capacity = quantity(&status["capacity"]["storage"]).is_some_and(|capacity| wanted > capacity);
    match wanted.cmp(&quantity(was)?) {
        Ordering::Less if !(is_bound && is_above_capacity) => Some(deny(pointer, "shrink", was, is)),
        Ordering::Greater if !is_bound => {
            let denial = deny(pointer, "grow", was, is);
            Some(Finding { way_out: "it is not bound yet; apply again once it is".into(), ..denial })
        }
        _ => None,
    }
}

/// After admission the API server copies `dataSource` and `dataSourceRef` into each other, so either stands for both. It
/// drops a `dataSource` of a kind that it does not know.
fn source(live: &Value, requested: &Value) -> Option<Finding> {
    let of = |spec: &Value| {
        let is_known =
            |source: &&Value| source["kind"] == "PersistentVolumeClaim" || source["kind"] == "VolumeSnapshot";
        let source = spec.get("dataSourceRef").or(spec.get("dataSource").filter(is_known));
        json!(source.map(|source| format!("{}/{}", shown(source.get("kind")), shown(source.get("name")))))
    };
    let (was, is) = (of(live), of(requested));
    let is_restated = live.get("dataSource").is_some() && live["dataSource"]["name"] == requested["dataSource"]["name"];
    (was != is && !(is.is_null() && is_restated)).then(|| deny("/spec/dataSource".into(), "change", &was, &is))
}

/// The annotation may only give way to a `storageClassName` of the same value.
fn class_annotation(change: &ClaimChange<'_>, old: &AnyObject<'_>, requested: &Value) -> Option<Finding> {
    let [was, is] = [old, change.new].map(|claim| claim.metadata.annotations.get(CLASS_ANNOTATION).unwrap_or_default());
    let is_moved = is.is_empty() && requested["storageClassName"] == was;
    let [was, is] = [was, is].map(|class| json!((!class.is_empty()).then_some(class)));
    (was != is && !is_moved).then(|| deny(annotation(CLASS_ANNOTATION), "change", &was, &is))
}

/// A replace also drops the marks of the binding, and the finalizer that protects a claim in use.
fn binding(change: &ClaimChange<'_>, old: &AnyObject<'_>) -> Vec<Edit> {
    let (new, old) = (&change.new.metadata, &old.metadata);
    if !new.is_sent_whole() {
        return Vec::new();
    }
    let is_dropped = |key: &str| BINDING.iter().any(|prefix| key.starts_with(prefix)) && !new.annotations.has(key);
    let marks =
        old.annotations.iter().filter(|(key, _)| is_dropped(key)).map(|(key, value)| Edit::set(annotation(key), value));
    let finalizers = (new.finalizers.is_empty() && !old.finalizers.is_empty())
        .then(|| Edit::set("/metadata/finalizers", Value::from_iter(old.finalizers.iter().map(|name| name.as_str()))));
    marks.chain(finalizers).collect()
}

fn deny(pointer: String, verb: &str, live: &Value, requested: &Value) -> Finding {
    let message =
        format!("{} cannot {verb} from {} to {}", field_path(&pointer), shown(Some(live)), shown(Some(requested)));
    let way_out = "give the chart or the manifest the live value; or copy the data to a new claim, as \
                   `rollguard explain volume-claim` shows";
    Finding::deny(pointer, message, way_out)
}
