use std::collections::BTreeSet;

use super::claims::{CLASS_ANNOTATION, Claims, Pair, shown};
use crate::model::Workload;
use crate::model::json::pointer_to_key;
use crate::model::prose::listed;
use crate::rules::{Change, Check, Edit, Finding, Rule, STATEFUL_SETS};

pub(crate) const RULE: Rule =
    Rule::mutating("claim-metadata", Check::Workload(STATEFUL_SETS, check), include_str!("claim_metadata.md"));

fn check(change: &Change<'_, Workload<'_>>) -> Vec<Finding> {
    let Some(claims) = Claims::changed(change) else { return Vec::new() };
    claims.pairs().flat_map(|pair| ["labels", "annotations"].map(|field| restore(&pair, field))).flatten().collect()
}

fn restore(pair: &Pair<'_>, field: &str) -> Option<Finding> {
    let (new, old) = (&pair.new["metadata"][field], &pair.old["metadata"][field]);
    let keys: BTreeSet<_> =
        [new, old].into_iter().filter_map(|map| map.as_object()).flat_map(|map| map.keys()).collect();
    let changed: Vec<_> = keys
        .into_iter()
        .filter(|key| new.get(key) != old.get(key) && (field, key.as_str()) != ("annotations", CLASS_ANNOTATION))
        .collect();
    let pointer = pair.pointer(&format!("/metadata/{field}"));
    let first = pointer_to_key(&pointer, changed.first()?);

    let edits =
        changed.iter().map(|key| Edit::set_or_remove(pointer_to_key(&pointer, key), old.get(key).cloned())).collect();
    let differences =
        listed(changed.iter().map(|key| format!("{key} {} (sent {})", shown(old.get(key)), shown(new.get(key)))));
    let message = format!("kept the {field} of volumeClaimTemplates {:?}: {differences}", pair.name);
    Some(Finding::repair(first, message, "no PVC gets the change; edit the PVCs directly", edits).recurring())
}
