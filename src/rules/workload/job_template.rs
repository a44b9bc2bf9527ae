use serde_json::{Value, json};

use crate::api::remedy::Remedy;
use crate::json::{Edit, Json};
use crate::kubernetes::difference::{self, Difference, Stated, known_fields, remove_from_containers};
use crate::kubernetes::well_known::{HELM_BOOKKEEPING, JOB_LABELS};
use crate::rules::shell::object;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange, cannot_change};
use crate::text::listed;
use crate::workload::pointers::template_label;
use crate::workload::{JOB, Workload};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Repair, "job-template", Check::Workload(Kinds::Only(JOB), check), include_str!("job_template.md"));

const SELECTOR: &str = "/spec/selector";

/// From this minor version on, a feature gate can let a suspended Job's resources change.
const RESIZES_SUSPENDED_SINCE: u64 = 35;

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(old) = change.old else { return Vec::new() };
    let refusal = refused_difference(change, old).map(|difference| explain(change, &difference));
    generated(change, old).into_iter().chain(refusal.or_else(|| bookkeeping(change, old))).collect()
}

/// Restores what the API server generated and a replace drops.
fn generated(change: &WorkloadChange<'_>, old: &Workload<'_>) -> Option<Finding> {
    let (before, now) = (&old.spec.template.metadata.labels, &change.new.spec.template.metadata.labels);
    let labels = JOB_LABELS.into_iter().filter(|key| !now.has(key));
    let labels = labels.filter_map(|key| Some(Edit::set(template_label(key), before.get(key)?)));
    let selector = old.spec.selector.cast::<Value>().get().filter(|_| !change.new.spec.selector.is_set());
    let edits: Vec<_> = selector.map(|live| Edit::set(SELECTOR, live)).into_iter().chain(labels).collect();
    (!edits.is_empty()).then(|| Finding::silent_repair(SELECTOR, "kept the generated selector", edits).recurring())
}

/// A suspended Job's pod labels may change, so those are left alone.
fn bookkeeping(change: &WorkloadChange<'_>, old: &Workload<'_>) -> Option<Finding> {
    let (before, now) = (&old.spec.template.metadata.labels, &change.new.spec.template.metadata.labels);
    let changed = || HELM_BOOKKEEPING.into_iter().filter(|key| before.get(key) != now.get(key));
    let first = changed().next().filter(|_| old.spec.suspend != Some(true))?;
    let [live, sent] = [before, now].map(|labels| move |key| labels.get(key).unwrap_or("unset"));
    let labels = listed(changed().map(|key| format!("{key} {} (sent {})", live(key), sent(key))));
    let edits = changed().map(|key| Edit::set_or_remove(template_label(key), before.get(key))).collect();
    let way_out = format!("it does not run again; if it should, {}", delete_and_apply(change));
    Some(Finding::repair(template_label(first), format!("kept the pod labels {labels}"), way_out, edits).recurring())
}

fn refused_difference(change: &WorkloadChange<'_>, old: &Workload<'_>) -> Option<Difference> {
    let read = |json: Json<'_>| Some(fixed_part(change, &json.value_at("/spec")?, old.spec.suspend == Some(true)));
    let (live, mut requested) = (read(change.old_json)?, read(change.new_json)?);
    if requested["selector"].is_null() {
        requested["selector"] = live["selector"].clone();
    }
    // A manifest that begins to state `parallelism` loses the default of 1, which a patch leaves in place.
    if requested["completions"].is_null() && live["completions"] == 1 {
        requested["completions"] = 1.into();
    }
    let sets = old.metadata.stored_field_sets();
    difference::first("/spec", &live, &requested, &Stated::at(sets.as_deref(), "/spec"))
}

/// The part of a spec that an update cannot change, and that this rule does not repair.
fn fixed_part(change: &WorkloadChange<'_>, spec: &Value, is_suspended: bool) -> Value {
    let mut part: Value = JOB.fixed_fields().iter().map(|&field| (field, spec[field].clone())).collect();
    let mut template = known_fields(&spec["template"]);
    if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.retain(|key, _| !JOB_LABELS.contains(&&**key) && !HELM_BOOKKEEPING.contains(&&**key));
    }
    if is_suspended {
        let scheduling = json!({"affinity": null, "nodeSelector": null, "tolerations": null, "schedulingGates": null});
        json_patch::merge(&mut template, &json!({"metadata": null, "spec": scheduling}));
        if !change.server_is_older_than(RESIZES_SUSPENDED_SINCE) {
            remove_from_containers(&mut template, &["resources"]);
        }
    }
    part["template"] = template;
    if spec["completionMode"] == "Indexed" {
        part["completions"].take();
    }
    part
}

fn explain(change: &WorkloadChange<'_>, difference: &Difference) -> Finding {
    let message = format!("the API server will refuse this: a Job's {}", cannot_change(difference));
    let way_out = format!(
        "{}, which runs it again; a Job that is a Helm hook, or has the version in its name, needs no such step",
        delete_and_apply(change)
    );
    Finding::explain(&difference.pointer, message, way_out).needing(Remedy::RecreateJobs)
}

fn delete_and_apply(change: &WorkloadChange<'_>) -> String {
    format!("run `kubectl delete {}` and apply again", object(JOB.name(), &change.new.metadata.name, change.namespace))
}
