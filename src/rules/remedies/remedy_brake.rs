use crate::api::hold::Hold;
use crate::api::names;
use crate::api::remedy::Requested;
use crate::json::Edit;
use crate::kubernetes::meta::{annotation, label};
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Brake, "remedy-brake", Check::Workload(Kinds::All, check), include_str!("remedy_brake.md"))
        .controlled(Control::Always);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let (kind, new, Some(old)) = (change.kind, change.new, change.old) else { return Vec::new() };
    let Some(mut requested) = Requested::on(&new.metadata) else { return Vec::new() };
    // An invalid strategy is left in the object, for the API server to refuse.
    let brake =
        kind.remedy_brake().filter(|_| new.spec.strategy.is_rolling() && Hold::in_force_on(kind, new).is_none());
    let own = brake
        .map(|brake| (brake, brake.read(&new.spec, change.new_json)))
        .filter(|(brake, own)| brake.can_restore(own));
    let mut edits = own.as_ref().map_or_else(Vec::new, |(brake, _)| brake.put_on());
    requested.strategy = own.and_then(|(_, own)| own.strategy);
    if change.field_manager == requested.manager {
        requested.seen = new.metadata.last_write_by(&requested.manager);
    }
    // Only a new request makes clients wait, so that `rollguard release` can end the wait.
    let is_new = Requested::on(&old.metadata).is_none_or(|pending| pending.spec != requested.spec);
    edits.extend((is_new && !kind.runs_once()).then(|| Edit::set(label(names::UPGRADING), "true")));
    edits.push(requested.record());
    vec![Finding::cleanup(annotation(names::REMEDY), "kept it waiting for its remedy", edits)]
}
