//! The way out for a field that no update can change: delete the workload and apply the same manifest again.
//!
//! A delete brings in every change of the update at once. So the steps are worked out from the whole update, and each
//! rule that objects to it gives the same ones.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::{revision_history, strategy_leftover};
use crate::kubernetes::selector;
use crate::rules::WorkloadChange;
use crate::rules::claims::volumes::VolumeChanges;
use crate::rules::claims::{claim_metadata, claim_order};
use crate::rules::shell::{object, word};
use crate::text::listed;
use crate::workload::{STATEFUL_SET, Workload};

/// The engine cuts a way out at 600 characters, and half a command is worse than none. The rest is for the rule's words.
const LONGEST: usize = 520;

/// The commands around a new apply, and what the user must know of their effect.
#[derive(Default)]
struct Steps {
    before: Vec<String>,
    after: Option<String>,
    costs: Vec<String>,
}

/// How to get the update in by re-creating the workload, and what that costs.
pub(crate) fn way_out(change: &WorkloadChange<'_>) -> String {
    way_out_given(change, &VolumeChanges::of(change))
}

/// As [`way_out`], for a rule that has read the claim templates already.
pub(crate) fn way_out_given(change: &WorkloadChange<'_>, volumes: &VolumeChanges) -> String {
    let old = change.old.unwrap_or(change.new);
    if !volumes.gained.is_empty() && !volumes.lost.is_empty() {
        return format!(
            "move the volumes to their new names as `rollguard explain claim-spec` shows, which stops the pods; \
             re-creating it without that would start them on empty volumes and leave the data in {}",
            claims_of(old, &volumes.lost)
        );
    }
    let mut steps = if change.kind == STATEFUL_SET { around_pods(change, old, volumes) } else { with_pods(change) };
    if change.write().orders().next().is_some() {
        steps.costs.push("no order holds a create, so do this in its turn".into());
    }
    let first = obstacle(change);
    let after = steps.after.map(|step| format!(", then {step}")).unwrap_or_default();
    let commands = format!("{first}run {} and apply again{after}", steps.before.join(", then "));
    [
        format!("{commands}; {}", steps.costs.join("; ")),
        format!("{commands}; `rollguard explain selector` has the costs"),
    ]
    .into_iter()
    .find(|text| text.len() <= LONGEST)
    .unwrap_or_else(|| format!("{first}re-create it with the steps that `rollguard explain selector` lists"))
}

/// How a StatefulSet stops relying on the repairs of `rules`, if an orphan delete is all that it takes for each of them.
pub(crate) fn ending_reliance<'r>(
    mut rules: impl Iterator<Item = &'r str>,
    name: &str,
    namespace: &str,
) -> Option<String> {
    let harmless = [&claim_metadata::RULE, &claim_order::RULE, &revision_history::RULE];
    rules.all(|listed| harmless.iter().any(|rule| rule.name == listed)).then(|| {
        let delete = orphan_delete(name, namespace);
        format!("to end this until that field next changes, run {delete} and apply again; its pods and PVCs stay")
    })
}

/// A plain delete would stop the pods, and under `whenDeleted: Delete` it would take the PVCs along.
fn orphan_delete(name: &str, namespace: &str) -> String {
    format!("`kubectl delete {} --cascade=orphan`", object("statefulset", name, namespace))
}

/// The start of a way out, if the API server may not create the manifest as it is. An update can pass all the same, by
/// a repair.
fn obstacle(change: &WorkloadChange<'_>) -> &'static str {
    let spec = &change.new.spec;
    let requested = spec.selector.or_default();
    let is_stated = !selector::terms(&requested).is_empty();
    if is_stated && selector::matches(&requested, |key| spec.template.metadata.labels.get(key)) {
        let cure = "a create would fail, so first remove rollingUpdate from the manifest, then ";
        if strategy_leftover::has_leftover(change) { cure } else { "" }
    } else if is_stated && !change.new.metadata.is_sent_whole() {
        // A patch carries along the labels of a kept selector, which the manifest may no longer have.
        "if the manifest's own selector matches its pod labels, "
    } else {
        "a create would fail, so first give the manifest a selector that matches its pod labels, then "
    }
}

/// Orphaned pods would run on beside the new ones. Deleting in the foreground waits until they have left their volumes.
fn with_pods(change: &WorkloadChange<'_>) -> Steps {
    let workload = object(change.kind.name(), &change.new.metadata.name, change.namespace);
    Steps {
        before: vec![format!("`kubectl delete {workload} --cascade=foreground`")],
        after: None,
        costs: vec!["it is down until its new pods are Ready".into()],
    }
}

/// A new StatefulSet of the same name adopts the running pods, and finds the PVCs by their names.
fn around_pods(change: &WorkloadChange<'_>, old: &Workload<'_>, volumes: &VolumeChanges) -> Steps {
    let (name, namespace, new) = (&change.new.metadata.name, word(change.namespace), &change.new.spec);
    let mut steps = Steps::default();
    let Some(ordinals) = ordinals(old) else {
        steps.before.push(orphan_delete(name, change.namespace));
        steps.costs.push("its PVCs stay as they are".into());
        return steps;
    };

    for (claim, size) in &volumes.grown {
        let patch = format!(r#"{{"spec":{{"resources":{{"requests":{{"storage":"{size}"}}}}}}}}"#);
        let claims = numbered(&format!("{claim}-{name}"), &ordinals);
        steps.before.push(format!("`kubectl patch pvc {claims} -n {namespace} -p {}`", word(&patch)));
    }
    steps.before.push(orphan_delete(name, change.namespace));
    if let Some(labels) = labels_to_adopt(old, change.new) {
        let pods = numbered(name, &ordinals);
        steps.before.push(format!("`kubectl label pod {pods} -n {namespace} --overwrite {labels}`"));
    }

    // The controller cannot give a running pod another volume, and rolls nothing until the lowest such pod is gone.
    let needs_volume = !volumes.gained.is_empty();
    let needs_dns_name = old.spec.service_name != new.service_name && !new.service_name.is_empty();
    let rolls_all = new.strategy.is_rolling() && new.partition().unwrap_or(0) == 0;
    if needs_volume || (needs_dns_name && !rolls_all) {
        let pod = object("pod", &format!("{name}-{}", ordinals.start()), change.namespace);
        steps.after =
            Some(format!("delete its pods one at a time, lowest first, starting with `kubectl delete {pod}`"));
    } else if needs_dns_name {
        let set = object("statefulset", name, change.namespace);
        steps.after = Some(format!("run `kubectl rollout restart {set}` to give the pods their new DNS names"));
    }

    steps.costs.push(match steps.after {
        Some(_) => "its PVCs stay".into(),
        None => "its PVCs stay, and its pods run until the update rolls them".into(),
    });
    let costs = [
        (!volumes.grown.is_empty(), "if the class cannot expand, the patch fails and only new PVCs get the size"),
        (volumes.spares_existing, "only new PVCs get the change"),
        (needs_volume, "the new volumes start empty"),
        (new.service_name.is_empty() && !old.spec.service_name.is_empty(), "new pods get no DNS names"),
    ];
    steps.costs.extend(costs.into_iter().filter(|(applies, _)| *applies).map(|(_, cost)| cost.into()));
    if !volumes.lost.is_empty() {
        steps.costs.push(format!("no pod will mount the data in {}", claims_of(old, &volumes.lost)));
    }
    steps
}

/// `kubectl label`'s arguments that make the running pods match the requested selector, if any are needed. Only the live
/// selector says what every pod has, since some may be older than the live template.
fn labels_to_adopt(old: &Workload<'_>, new: &Workload<'_>) -> Option<String> {
    if old.spec.selector == new.spec.selector {
        return None;
    }
    let (live, requested) = (old.spec.selector.or_default(), new.spec.selector.or_default());
    let wanted = |key: &str| new.spec.template.metadata.labels.get(key);
    let is_certain = |key: &str| live.match_labels.as_ref().and_then(|labels| labels.get(key)).map(String::as_str);
    let expressions = requested.match_expressions.iter().flatten();
    let new_expressions = expressions.filter(|term| !live.match_expressions.iter().flatten().any(|own| own == *term));
    let keys = requested.match_labels.iter().flatten().map(|(key, _)| key).chain(new_expressions.map(|term| &term.key));
    // kubectl would read a key that starts with a dash as a flag.
    let keys: BTreeSet<_> = keys.filter(|key| !key.starts_with('-')).collect();
    let changes = keys.into_iter().filter_map(|key| match wanted(key) {
        Some(value) => (is_certain(key) != Some(value)).then(|| format!("{key}={value}")),
        None => Some(format!("{key}-")),
    });
    changes.map(|label| word(&label).into_owned()).reduce(|all, label| format!("{all} {label}"))
}

/// The numbers of a StatefulSet's pods, or `None` if it has none.
fn ordinals(set: &Workload<'_>) -> Option<RangeInclusive<i64>> {
    let (first, count) = (i64::from(set.spec.first_ordinal()), i64::from(set.spec.replicas()));
    (count > 0).then(|| first..=first + count - 1)
}

/// Such as `db-{0..2}`, which the shell expands. A label selector could also match another workload's pods or PVCs.
fn numbered(prefix: &str, ordinals: &RangeInclusive<i64>) -> String {
    match (word(prefix), ordinals.start(), ordinals.end()) {
        (prefix, first, last) if first == last => format!("{prefix}-{first}"),
        (prefix, first, last) => format!("{prefix}-{{{first}..{last}}}"),
    }
}

fn claims_of(set: &Workload<'_>, templates: &[String]) -> String {
    format!("the PVCs {}", listed(templates.iter().map(|claim| format!("{claim}-{}-*", set.metadata.name))))
}
