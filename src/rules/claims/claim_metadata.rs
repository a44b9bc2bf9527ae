use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::pairs::{Claims, Pair, differing};
use super::volumes::VolumeChanges;
use crate::api::remedy::Remedy;
use crate::json::{Edit, TextMap, pointer_to_key};
use crate::kubernetes::well_known::CLASS_ANNOTATION;
use crate::rules::workload::recreate;
use crate::rules::{Check, Finding, Kinds, Pass, Rule, WorkloadChange, shown};
use crate::text::listed;
use crate::workload::STATEFUL_SET;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "claim-metadata",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("claim_metadata.md"),
);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(claims) = Claims::changed(change) else { return Vec::new() };
    let way_out = LazyCell::new(|| {
        let steps = recreate::way_out_given(change, &VolumeChanges::between(&claims));
        format!("no PVC gets the change; to end this until they next change, {steps}")
    });
    let findings = claims.pairs().flat_map(|pair| {
        let (new, old) = (&pair.new.metadata, &pair.old.metadata);
        let fields = [("labels", &new.labels, &old.labels), ("annotations", &new.annotations, &old.annotations)];
        fields.map(|(field, new, old)| restore(&pair, field, differing(new, old)?, &way_out))
    });
    findings.flatten().collect()
}

fn restore(
    pair: &Pair<'_, '_>,
    field: &str,
    (new, old): (TextMap<'_>, TextMap<'_>),
    way_out: &LazyCell<String, impl FnOnce() -> String>,
) -> Option<Finding> {
    let keys = new.iter().chain(old.iter()).map(|(key, _)| key);
    let changed: BTreeSet<_> =
        keys.filter(|key| new.get(key) != old.get(key) && (field, *key) != ("annotations", CLASS_ANNOTATION)).collect();
    let pointer = pair.pointer(&format!("/metadata/{field}"));
    let first = pointer_to_key(&pointer, changed.first()?);

    let edits = changed.iter().map(|key| Edit::set_or_remove(pointer_to_key(&pointer, key), old.get(key))).collect();
    let value = |map: &TextMap<'_>, key| shown(map.get(key).map(Into::into).as_ref());
    let differences =
        listed(changed.iter().map(|key| format!("{key} {} (sent {})", value(&old, key), value(&new, key))));
    let message = format!("kept the {field} of volumeClaimTemplates {:?}: {differences}", pair.name);
    Some(Finding::repair(first, message, way_out.as_str(), edits).recurring().yielding_to(&Remedy::ALL))
}
