use crate::api::hold::Hold;
use crate::api::names;
use crate::api::remedy::{Braked, Requested};
use crate::api::upgrading::true_progress;
use crate::json::Edit;
use crate::kubernetes::meta::{annotation, label};
use crate::rules::{Check, Control, Finding, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::pointers::MIN_READY_SECONDS;
use crate::workload::{OwnValues, Workload};

pub(crate) static RULE: Rule =
    Rule::new(Pass::Brake, "remedy-brake", Check::Workload(Kinds::All, check), include_str!("remedy_brake.md"))
        .controlled(Control::Always);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let (kind, new, Some(old)) = (change.kind, change.new, change.old) else { return Vec::new() };
    let Some(mut requested) = Requested::on(&new.metadata) else { return Vec::new() };
    let pending = Requested::on(&old.metadata);
    let mut edits = stop(change, old, pending.as_ref(), &mut requested);
    if change.field_manager == requested.manager {
        requested.seen = new.metadata.last_write_by(&requested.manager);
    }
    // Only a new request makes clients wait, so that `rollguard release` can end the wait. The label also has writes
    // refused while rollguard is down, which is all that it does for a Job.
    let is_new = pending.is_none_or(|pending| pending.spec != requested.spec);
    edits.extend((is_new || kind.runs_once()).then(|| Edit::set(label(names::UPGRADING), "true")));
    edits.push(requested.record());
    vec![Finding::cleanup(annotation(names::REMEDY), "kept it waiting for its remedy", edits)]
}

/// Puts a brake on, unless a hold has, and notes the user's own values in `requested`.
fn stop(
    change: &WorkloadChange<'_>,
    old: &Workload<'_>,
    pending: Option<&Requested>,
    requested: &mut Requested,
) -> Vec<Edit> {
    let (kind, spec, mut edits) = (change.kind, &change.new.spec, Vec::new());
    (requested.brake, requested.min_ready_seconds) = (None, None);
    let usual = kind.brake().filter(|brake| !brake.hides_from_helm() && Hold::in_force_on(kind, change.new).is_none());
    let Some(usual) = usual else { return edits };
    // Half way through a rollout, a partition would bring a lost pod back on the revision before.
    let earlier = pending.and_then(|pending| pending.brake.as_ref());
    let needs_spare = earlier.map_or_else(|| true_progress(kind, old).has_moved_on(), |it| it.strategy.is_some());
    let brake = kind.spare_brake().filter(|_| needs_spare).unwrap_or(usual);
    let own = brake.read(spec, change.new_json);
    // An invalid strategy is left in the object, for the API server to refuse.
    if spec.strategy.is_rolling() && brake.can_restore(&own) {
        let OwnValues { partition, strategy, .. } = own;
        (edits, requested.brake) = (brake.put_on(), Some(Braked { partition, strategy }));
    }
    if pending.map_or(old.spec.strategy.is_on_delete(), |pending| pending.min_ready_seconds.is_some()) {
        requested.min_ready_seconds = Some(spec.min_ready_seconds());
        edits.push(Edit::set(MIN_READY_SECONDS, spec.min_ready_seconds().saturating_add(1)));
    }
    edits
}
