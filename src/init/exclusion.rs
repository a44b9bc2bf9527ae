//! Narrows a draft's selector until it picks the members alone.
//!
//! A workload that is selected but unlisted would be reported as a mistake in the order. Worse, a hook that has a
//! member's labels would be a member itself, and the later stages would wait for it in vain.

use std::collections::BTreeSet;

use super::application::{groups, shared};
use super::draft::Draft;
use super::error::InitError;
use super::found::Found;
use super::presets::stage_of;
use crate::kubernetes::well_known::JOB_NAME;

/// Keeps all `neighbours` but the `members` out of `draft`. Where no label tells one from a member, that member's
/// whole component goes too. Returns the members that went.
pub(super) fn exclude(
    draft: &mut Draft,
    members: &mut Vec<&Found>,
    neighbours: &[&Found],
) -> Result<BTreeSet<*const Found>, InitError> {
    let component_label = draft.spec.component_label.clone();
    let inside = BTreeSet::from_iter(members.iter().map(|member| member.id()));
    let mut outsiders = Vec::from_iter(neighbours.iter().filter(|it| !inside.contains(&it.id())));
    // One label keeps out all of another release, so its workloads go first and need no terms of their own.
    outsiders.sort_by_key(|it| members.first().is_some_and(|member| member.is_with(it)));
    let mut dropped = BTreeSet::new();
    for outsider in outsiders {
        let is_in_the_way =
            if outsider.is_job() { stage_of(&draft.spec, outsider).is_some() } else { draft.selects(outsider) };
        if !is_in_the_way || by_release(draft, members, outsider) || by_label(draft, members, outsider) {
            continue;
        }
        let component = outsider.label(&component_label).unwrap_or_default();
        dropped.extend(members.extract_if(.., |it| it.label(&component_label) == Some(component)).map(Found::id));
        draft.require(&component_label, "NotIn", [component]);
        if groups(members, &component_label).len() < 2 || members.iter().all(|member| member.is_job()) {
            return Err(InitError::Alike(outsider.key.to_string()));
        }
    }
    draft.drop_excluded_components();
    Ok(dropped)
}

/// Selects the members' release, if `outsider` is in another one.
fn by_release(draft: &mut Draft, members: &[&Found], outsider: &Found) -> bool {
    let label = shared(members).find(|(key, _)| *key == draft.spec.instance_label);
    let Some((key, release)) = label.filter(|(key, release)| outsider.label(key).is_some_and(|its| its != *release))
    else {
        return false;
    };
    draft.narrow(&[(key.into(), release.into())]);
    true
}

/// Adds a term that every member meets and `outsider` does not, if there is one.
fn by_label(draft: &mut Draft, members: &[&Found], outsider: &Found) -> bool {
    let component_label = draft.spec.component_label.clone();
    let is_its_own = |(key, value): &(&str, &str)| members.iter().all(|member| member.label(key) != Some(value));
    let component = outsider.label(&component_label).map(|value| (&*component_label, value));
    if component.is_none() {
        draft.require(&component_label, "Exists", []);
    } else if component.is_some_and(|it| is_its_own(&it)) && outsider.stable_label(&component_label).is_none() {
        // Its value may change with the next upgrade, so the members' values are listed instead.
        draft.require(&component_label, "In", groups(members, &component_label).into_keys());
    } else if let Some((key, value)) = component.into_iter().chain(outsider.stable_labels()).find(is_its_own) {
        draft.require(key, "NotIn", [value]);
    } else if let Some((key, value)) = shared(members).find(|(key, _)| outsider.label(key).is_none()) {
        draft.select(&[(key.into(), value.into())]);
    } else if outsider.is_job() && !members.iter().any(|member| member.is_job()) {
        draft.require(JOB_NAME, "DoesNotExist", []);
    }
    !draft.selects(outsider)
}
