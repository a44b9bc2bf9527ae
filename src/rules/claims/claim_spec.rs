use std::cell::LazyCell;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::Value;

use super::pairs::{Claims, POINTER, Pair, differing};
use super::volumes::{SIZE, VolumeChanges};
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::json::{Edit, field_path, lookup, pointer_to_key};
use crate::kubernetes::quantity::Quantity;
use crate::kubernetes::well_known::CLASS_ANNOTATION;
use crate::rules::workload::recreate;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange, shown};
use crate::text::listed;
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "claim-spec",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    concat!(include_str!("claim_spec.md"), "\n#", include_str!("../workload/recreate.md")),
);

const CLASS: &str = "/storageClassName";
const SIZE_LIMIT: &str = "/resources/limits/storage";

/// The fields of a claim's spec that are known to be immutable. Any other field is left to the API server, since a
/// later Kubernetes version may make it mutable.
const FIXED: [&str; 10] = [
    SIZE,
    CLASS,
    SIZE_LIMIT,
    "/accessModes",
    "/volumeMode",
    "/volumeName",
    "/volumeAttributesClassName",
    "/selector",
    "/dataSource",
    "/dataSourceRef",
];

/// One field of one claim template, which differs.
struct Difference<'d> {
    pointer: String,
    /// Such as `volumeClaimTemplates "data" spec.volumeMode`.
    subject: String,
    live: Option<&'d Value>,
    requested: Option<&'d Value>,
}

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(claims) = Claims::changed(change) else { return Vec::new() };
    let volumes = VolumeChanges::between(&claims);
    // Most updates that get here change only labels, and need no way out from this rule.
    let steps = LazyCell::new(|| recreate::way_out_given(change, &volumes));
    let mut findings = Vec::new();
    if let Some(message) = other_claims(&volumes) {
        let denial = Finding::deny(POINTER, message, format!("{}; or keep the live claims", *steps));
        // A renamed claim would start the pods on empty volumes.
        let is_renamed = !volumes.gained.is_empty() && !volumes.lost.is_empty();
        findings.push(if is_renamed { denial } else { denial.needing(Remedy::RecreateWorkloads) });
    }
    for pair in claims.pairs() {
        if let Some((new, old)) = differing(&pair.new.spec, &pair.old.spec) {
            findings.extend(FIXED.into_iter().filter_map(|field| {
                let (live, requested) = (lookup(&old, field), lookup(&new, field));
                let difference =
                    (live != requested).then(|| Difference::of(&pair, &format!("/spec{field}"), live, requested))?;
                judge(field, difference, &steps, was_grown(change, pair.name))
            }));
        }
        if let Some((new, old)) = differing(&pair.new.metadata.annotations, &pair.old.metadata.annotations)
            && let [live, requested] = [old, new].map(|map| map.get(CLASS_ANNOTATION).map(Value::from))
            && live != requested
        {
            let field = pointer_to_key("/metadata/annotations", CLASS_ANNOTATION);
            findings.push(Difference::of(&pair, &field, live.as_ref(), requested.as_ref()).deny("change", &steps));
        }
    }
    findings
}

/// The denial's message for an update that adds or removes a claim template.
fn other_claims(volumes: &VolumeChanges) -> Option<String> {
    let changes =
        [("gain", &volumes.gained), ("lose", &volumes.lost)].into_iter().filter(|(_, names)| !names.is_empty());
    let changes =
        changes.map(|(verb, names)| format!("{verb} {}", listed(names.iter().map(|name| format!("{name:?}")))));
    let changes = changes.reduce(|gain, loss| format!("{gain} or {loss}"))?;
    Some(format!("spec.volumeClaimTemplates cannot {changes}"))
}

/// Whether a remedy has grown this claim. A smaller size is then that of an earlier manifest, as in a rollback.
fn was_grown(change: &WorkloadChange<'_>, claim: &str) -> bool {
    names::rules_in(change.old.and_then(|old| old.metadata.annotations.get(names::GROWN))).any(|grown| grown == claim)
}

/// Restores an omitted storage class or a list that is only reordered, and denies any other difference. Equal sizes
/// that are spelled differently, such as `1Gi` and `1024Mi`, get no finding.
fn judge(field: &str, difference: Difference<'_>, steps: &str, was_grown: bool) -> Option<Finding> {
    let Difference { live, requested, .. } = difference;
    let growth = || Some(Quantity::of(requested?)?.cmp(&Quantity::of(live?)?));
    match field {
        SIZE => match growth()? {
            Ordering::Equal => None,
            Ordering::Greater => Some(difference.deny("grow", steps).needing(Remedy::GrowVolumes)),
            Ordering::Less if was_grown => {
                let way_out = format!(
                    "its volumes have grown and cannot shrink; to end this, state {} in the manifest",
                    shown(live)
                );
                Some(Finding { way_out, ..difference.restore(steps)? })
            }
            Ordering::Less => Some(difference.deny("shrink", steps)),
        },
        SIZE_LIMIT if growth() == Some(Ordering::Equal) => None,
        CLASS if requested.is_none() => difference.restore(steps),
        _ if live.zip(requested).is_some_and(is_reordering) => difference.restore(steps),
        _ => Some(difference.deny("change", steps)),
    }
}

impl<'d> Difference<'d> {
    fn of(pair: &Pair<'_, '_>, field: &str, live: Option<&'d Value>, requested: Option<&'d Value>) -> Self {
        let subject = format!("volumeClaimTemplates {:?} {}", pair.name, field_path(field));
        Self { pointer: pair.pointer(field), subject, live, requested }
    }

    fn restore(self, steps: &str) -> Option<Finding> {
        let message = format!("kept {} {} (sent {})", self.subject, shown(self.live), shown(self.requested));
        let edits = vec![Edit::set(&self.pointer, self.live?.clone())];
        Some(Finding::repair(self.pointer, message, format!("to end this, {steps}"), edits).recurring())
    }

    fn deny(self, verb: &str, steps: &str) -> Finding {
        let message = format!("{} cannot {verb} from {} to {}", self.subject, shown(self.live), shown(self.requested));
        Finding::deny(self.pointer, message, format!("{steps}; or keep the live value"))
    }
}

fn is_reordering((live, requested): (&Value, &Value)) -> bool {
    let set = |list: &Value| Some(list.as_array()?.iter().map(Value::to_string).collect::<BTreeSet<_>>());
    set(live).is_some_and(|live| Some(live) == set(requested))
}
