use std::cmp::Ordering;

use serde_json::{Value, json};

use super::volumes::SIZE;
use crate::json::{Edit, field_path, lookup};
use crate::kubernetes::meta::{AnyObject, annotation, managed_field};
use crate::kubernetes::quantity::Quantity;
use crate::kubernetes::well_known::CLASS_ANNOTATION;
use crate::rules::{Check, ClaimChange, Finding, Pass, Rule, shown};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "volume-claim", Check::Claim(check), include_str!("volume_claim.md"));

/// The fields that the cluster fills in if the manifest does not. Each can be set once.
const SET_ONCE: [&str; 2] = ["/volumeName", "/storageClassName"];
const FIXED: [&str; 4] = ["/accessModes", "/volumeMode", "/selector", "/resources/limits/storage"];
const SOURCES: [&str; 2] = ["dataSource", "dataSourceRef"];
/// It may change, but cannot be taken away once it has taken effect.
const ATTRIBUTES: &str = "volumeAttributesClassName";

/// Parts of the names under which the tools that merge manifests on the client write.
const MANIFEST_TOOLS: [&str; 3] = ["helm", "kubectl-client-side-apply", "argocd"];

/// The prefixes of the annotations with which Kubernetes tracks a claim's binding.
const BINDING: [&str; 3] =
    ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner"];

fn check(change: &ClaimChange<'_>) -> Vec<Finding> {
    let Some(old) = change.old else { return Vec::new() };
    let (Some(live @ Value::Object(_)), Some(mut requested @ Value::Object(_))) =
        (old.spec.cast().get(), change.new.spec.cast().get())
    else {
        return Vec::new();
    };
    let status = old.status.cast::<Value>().or_default();
    let has_attributes = !status["currentVolumeAttributesClassName"].is_null();
    let lacks_source = SOURCES.iter().all(|field| requested[field].is_null());
    let keepable =
        ["volumeName", "storageClassName", "selector"].into_iter().chain(has_attributes.then_some(ATTRIBUTES));
    let omitted = keepable.chain(SOURCES.into_iter().filter(|_| lacks_source));
    let kept: Vec<_> = omitted
        .filter(|field| !live[field].is_null() && requested[field].is_null() && !was_stated(old, field))
        .collect();
    kept.iter().for_each(|field| requested[field] = live[field].clone());

    let mut findings = Vec::new();
    let mut compare = |field: &str, is_free: &dyn Fn(&Value, &Value) -> bool| {
        let [was, is] = [&live, &requested].map(|spec| lookup(spec, field).unwrap_or_default());
        findings.extend((was != is && !is_free(was, is)).then(|| deny(format!("/spec{field}"), "change", was, is)));
    };
    SET_ONCE.into_iter().for_each(|field| compare(field, &|was, _| was.is_null()));
    FIXED.into_iter().for_each(|field| {
        compare(field, &|was, is| Quantity::of(was).is_some_and(|size| Some(size) == Quantity::of(is)))
    });
    compare(&format!("/{ATTRIBUTES}"), &|_, is| !has_attributes || is.as_str().is_some_and(|name| !name.is_empty()));
    findings.extend(size(&status, &live, &requested).into_iter().chain(source(&live, &requested)));
    findings.extend(class_annotation(change, old, &requested).into_iter().chain(restore(change, old, &live, &kept)));
    findings
}

/// Whether the claim's last manifest is known to have given the field a value. Otherwise that came from the cluster, or
/// from whatever restored the claim from a backup.
fn was_stated(old: &AnyObject<'_>, field: &str) -> bool {
    let is_tool = |manager: &String| MANIFEST_TOOLS.iter().any(|tool| manager.contains(tool));
    old.metadata.updaters_of(&format!("/spec/{field}")).iter().any(is_tool)
}

fn restore(change: &ClaimChange<'_>, old: &AnyObject<'_>, live: &Value, fields: &[&str]) -> Option<Finding> {
    let pointer = |field| format!("/spec/{field}");
    let edits = fields.iter().map(|field| Edit::set(pointer(field), live[field].clone()));
    let edits = (!fields.is_empty()).then(|| edits.chain(binding(change, old)).collect())?;
    // A server-side apply owns a field whether its manifest has a value or `null`, so the sender may have meant this.
    let repair = match fields.iter().find(|field| old.metadata.applied(&managed_field(&pointer(field)))) {
        Some(field) => {
            let message = format!("kept spec.{field} {}, which the update leaves unset", shown(live.get(field)));
            Finding::repair(pointer(field), message, "to end this, state that value in the manifest", edits)
        }
        None => Finding::silent_repair("/spec", "kept what the cluster chose", edits),
    };
    Some(repair.recurring())
}

/// A bound claim may grow. It may also ask for less again, down to just above what it has, to give up on a growth.
fn size(status: &Value, live: &Value, requested: &Value) -> Option<Finding> {
    let (was, is, pointer) = (lookup(live, SIZE)?, lookup(requested, SIZE)?, format!("/spec{SIZE}"));
    let (wanted, is_bound) = (Quantity::of(is)?, status["phase"] == "Bound");
    let is_above_capacity = Quantity::of(&status["capacity"]["storage"]).is_some_and(|capacity| wanted > capacity);
    match wanted.cmp(&Quantity::of(was)?) {
        Ordering::Less if !(is_bound && is_above_capacity) => Some(deny(pointer, "shrink", was, is)),
        Ordering::Greater if !is_bound => {
            let denial = deny(pointer, "grow", was, is);
            Some(Finding { way_out: "it is not bound yet; apply again once it is".into(), ..denial })
        }
        Ordering::Greater if live["storageClassName"] == "" => {
            let message = "the API server will refuse this: a claim that has no StorageClass cannot grow";
            Some(Finding::explain(pointer, message, "give the chart or the manifest the live size"))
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
