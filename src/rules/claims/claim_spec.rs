use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::Value;

use super::pairs::{CLASS_ANNOTATION, Claims, POINTER, Pair, by_name, differing, shown};
use crate::json::{Edit, field_path, lookup, pointer_to_key};
use crate::kubernetes::claim::Claim;
use crate::kubernetes::quantity::Quantity;
use crate::rules::workload::recreate_keeping_pods;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::text::listed;
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "claim-spec",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("claim_spec.md"),
);

const CLASS: &str = "/storageClassName";
const SIZE: &str = "/resources/requests/storage";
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
    let mut findings: Vec<_> = other_claims(change, &claims).into_iter().collect();
    for pair in claims.pairs() {
        if let Some((new, old)) = differing(&pair.new.spec, &pair.old.spec) {
            findings.extend(FIXED.into_iter().filter_map(|field| {
                let (live, requested) = (lookup(&old, field), lookup(&new, field));
                let difference =
                    (live != requested).then(|| Difference::of(&pair, &format!("/spec{field}"), live, requested))?;
                judge(change, field, difference)
            }));
        }
        if let Some((new, old)) = differing(&pair.new.metadata.annotations, &pair.old.metadata.annotations)
            && let [live, requested] = [old, new].map(|map| map.get(CLASS_ANNOTATION).map(Value::from))
            && live != requested
        {
            let field = pointer_to_key("/metadata/annotations", CLASS_ANNOTATION);
            findings.push(Difference::of(&pair, &field, live.as_ref(), requested.as_ref()).refuse(change));
        }
    }
    findings
}

/// Denies an update that adds or removes a claim template.
fn other_claims(change: &WorkloadChange<'_>, claims: &Claims<'_>) -> Option<Finding> {
    let only_in = |list: &[Claim<'_>], other: &[Claim<'_>], verb: &str| {
        let others = by_name(other);
        let own = list.iter().map(Claim::name).filter(|name| !others.contains_key(name));
        let names = listed(own.map(|name| format!("{name:?}")));
        (!names.is_empty()).then(|| format!("{verb} {names}"))
    };
    let changes = [only_in(&claims.new, &claims.old, "gain"), only_in(&claims.old, &claims.new, "lose")];
    let changes = changes.into_iter().flatten().reduce(|gain, loss| format!("{gain} or {loss}"))?;
    let way_out = format!("keep the live claims, or {}", recreate_keeping_pods(change));
    Some(Finding::deny(POINTER, format!("spec.volumeClaimTemplates cannot {changes}"), way_out))
}

/// Restores an omitted storage class or a list that is only reordered, and denies any other difference. Equal sizes
/// that are spelled differently, such as `1Gi` and `1024Mi`, get no finding.
fn judge(change: &WorkloadChange<'_>, field: &str, difference: Difference<'_>) -> Option<Finding> {
    let Difference { live, requested, .. } = difference;
    let growth = || Some(quantity(requested?)?.cmp(&quantity(live?)?));
    match field {
        SIZE => difference.refuse_resize(change, growth()?),
        SIZE_LIMIT if growth() == Some(Ordering::Equal) => None,
        CLASS if requested.is_none() => difference.restore(),
        _ if live.zip(requested).is_some_and(is_reordering) => difference.restore(),
        _ => Some(difference.refuse(change)),
    }
}

impl<'d> Difference<'d> {
    fn of(pair: &Pair<'_, '_>, field: &str, live: Option<&'d Value>, requested: Option<&'d Value>) -> Self {
        let subject = format!("volumeClaimTemplates {:?} {}", pair.name, field_path(field));
        Self { pointer: pair.pointer(field), subject, live, requested }
    }

    fn restore(self) -> Option<Finding> {
        let message = format!("kept {} {} (sent {})", self.subject, shown(self.live), shown(self.requested));
        let edits = vec![Edit::set(&self.pointer, self.live?.clone())];
        Some(Finding::repair(self.pointer, message, "put the live value in the manifest", edits).recurring())
    }

    fn refuse(self, change: &WorkloadChange<'_>) -> Finding {
        let recreate = recreate_keeping_pods(change);
        self.deny(
            "change",
            format!("keep it, or {recreate}; existing PVCs stay as they are until you migrate their data"),
        )
    }

    fn refuse_resize(self, change: &WorkloadChange<'_>, growth: Ordering) -> Option<Finding> {
        let (verb, way_out) = match growth {
            Ordering::Equal => return None,
            Ordering::Greater => ("grow", format!("resize each PVC, then {}", recreate_keeping_pods(change))),
            Ordering::Less => ("shrink", format!("put the live size, {}, in the manifest", shown(self.live))),
        };
        Some(self.deny(verb, way_out))
    }

    fn deny(self, verb: &str, way_out: String) -> Finding {
        let message = format!("{} cannot {verb} from {} to {}", self.subject, shown(self.live), shown(self.requested));
        Finding::deny(self.pointer, message, way_out)
    }
}

fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => Quantity::parse(text),
        number => Quantity::parse(&number.to_string()),
    }
}

fn is_reordering((live, requested): (&Value, &Value)) -> bool {
    let set = |list: &Value| Some(list.as_array()?.iter().map(Value::to_string).collect::<BTreeSet<_>>());
    set(live).is_some_and(|live| Some(live) == set(requested))
}
