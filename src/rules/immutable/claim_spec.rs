use serde_json::Value;

use super::claims::{CLASS_ANNOTATION, Claims, POINTER, Pair, by_name, name, shown};
use super::recreate_keeping_pods;
use crate::model::Workload;
use crate::model::json::{field_path, pointer_to_key};
use crate::model::prose::listed;
use crate::model::quantity::Quantity;
use crate::rules::{Change, Check, Edit, Finding, Rule, STATEFUL_SETS};

pub(crate) const RULE: Rule =
    Rule::mutating("claim-spec", Check::Workload(STATEFUL_SETS, check), include_str!("claim_spec.md"));

const CLASS: &str = "/spec/storageClassName";
const SIZE: &str = "/spec/resources/requests/storage";
const SIZE_LIMIT: &str = "/spec/resources/limits/storage";

/// A list of what is known to be fixed, not "everything else": releases make fields mutable.
const FIXED: [&str; 9] = [
    CLASS,
    SIZE_LIMIT,
    "/spec/accessModes",
    "/spec/volumeMode",
    "/spec/volumeName",
    "/spec/volumeAttributesClassName",
    "/spec/selector",
    "/spec/dataSource",
    "/spec/dataSourceRef",
];

fn check(change: &Change<'_, Workload<'_>>) -> Vec<Finding> {
    let Some(claims) = Claims::changed(change) else { return Vec::new() };
    let recreate = recreate_keeping_pods(change);
    let class_annotation = pointer_to_key("/metadata/annotations", CLASS_ANNOTATION);

    let mut findings: Vec<_> = other_claims(&claims, &recreate).into_iter().collect();
    for pair in claims.pairs() {
        if pair.new["spec"] != pair.old["spec"] {
            findings.extend(resized(&pair, &recreate));
            findings.extend(FIXED.iter().filter_map(|field| changed(&pair, field, &recreate)));
        }
        findings.extend(changed(&pair, &class_annotation, &recreate));
    }
    findings
}

fn other_claims(claims: &Claims<'_>, recreate: &str) -> Option<Finding> {
    let only_in = |list: &[Value], other: &[Value], verb: &str| {
        let others = by_name(other);
        let names =
            listed(list.iter().map(name).filter(|name| !others.contains_key(name)).map(|name| format!("{name:?}")));
        (!names.is_empty()).then(|| format!("{verb} {names}"))
    };
    let changes: Vec<_> = [only_in(claims.new, claims.old, "gain"), only_in(claims.old, claims.new, "lose")]
        .into_iter()
        .flatten()
        .collect();
    let message = format!("spec.volumeClaimTemplates cannot {}", changes.join(" or "));
    (!changes.is_empty()).then(|| Finding::deny(POINTER, message, format!("keep the live claims, or {recreate}")))
}

fn quantity(value: Option<&Value>) -> Option<Quantity> {
    match value? {
        Value::String(text) => Quantity::parse(text),
        number => Quantity::parse(&number.to_string()),
    }
}

fn resized(pair: &Pair<'_>, recreate: &str) -> Option<Finding> {
    let (live, requested) = (pair.old.pointer(SIZE), pair.new.pointer(SIZE));
    let (verb, way_out) = match quantity(requested)?.cmp(&quantity(live)?) {
        std::cmp::Ordering::Equal => return None,
        std::cmp::Ordering::Greater => ("grow", format!("resize each PVC, then {recreate}")),
        std::cmp::Ordering::Less => ("shrink", format!("put the live size, {}, in the manifest", shown(live))),
    };
    let message = format!("{} cannot {verb} from {} to {}", describe(pair, SIZE), shown(live), shown(requested));
    Some(Finding::deny(pair.pointer(SIZE), message, way_out))
}

fn changed(pair: &Pair<'_>, field: &str, recreate: &str) -> Option<Finding> {
    let (live, requested) = (pair.old.pointer(field), pair.new.pointer(field));
    if live == requested || (field == SIZE_LIMIT && quantity(live).is_some() && quantity(live) == quantity(requested)) {
        return None;
    }
    let pointer = pair.pointer(field);
    if let Some(live) = live.filter(|live| (field == CLASS && requested.is_none()) || is_reordering(live, requested)) {
        let message = format!("kept {} {} (sent {})", describe(pair, field), shown(Some(live)), shown(requested));
        return Some(
            Finding::repair(
                &pointer,
                message,
                "put the live value in the manifest",
                vec![Edit::set(&pointer, live.clone())],
            )
            .recurring(),
        );
    }
    let message = format!("{} cannot change from {} to {}", describe(pair, field), shown(live), shown(requested));
    Some(Finding::deny(
        pointer,
        message,
        format!("keep it, or {recreate}; existing PVCs stay as they are until you migrate their data"),
    ))
}

fn is_reordering(live: &Value, requested: Option<&Value>) -> bool {
    let set =
        |list: &Value| Some(list.as_array()?.iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>());
    set(live).is_some_and(|live| Some(live) == requested.and_then(set))
}

fn describe(pair: &Pair<'_>, field: &str) -> String {
    format!("volumeClaimTemplates {:?} {}", pair.name, field_path(field))
}
