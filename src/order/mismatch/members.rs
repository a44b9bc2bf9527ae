//! Whether the workloads that an order selects are the ones that its stages and its `versions.image` name.

use std::collections::{BTreeMap, BTreeSet};

use super::selection::absent_label;
use super::{Fit, Mismatch, Placed, Reason};
use crate::api::crd::default_instance_label;
use crate::api::limits::FAULTS;
use crate::kubernetes::image::ImageRef;
use crate::snapshot::WorkloadSummary;
use crate::text::{is_slip, listed, nearest, printable};

pub(super) fn mismatches(fit: &Fit<'_>, selected: &[Placed<'_>]) -> Vec<Mismatch> {
    if selected.is_empty() {
        return Vec::new();
    }
    let order = fit.order;
    let (members, mut others): (Vec<_>, Vec<_>) =
        selected.iter().partition(|(_, it)| it.labelled_place(order).is_some());
    others.retain(|(namespace, it)| fit.cluster.places(namespace, it).all(|(other, _)| other.key == order.key));
    // Without the default label, a namespace is one instance, and that is often meant.
    let instance_label = Some(&order.instance_label).filter(|key| **key != default_instance_label());
    let instances = instance_label.and_then(|key| absent_label("/spec/instanceLabel", key, selected, |_| false));
    components(fit, &members, &others).into_iter().chain(image(fit, &members)).chain(instances).collect()
}

/// Pairs each listed component that no workload has with the nearest of the `others`, which no stage lists. What is left
/// of either is reported on its own.
fn components(fit: &Fit<'_>, members: &[Placed<'_>], others: &[Placed<'_>]) -> Vec<Mismatch> {
    let (order, label) = (fit.order, &fit.order.component_label);
    // A hook's Job is deleted when it has succeeded.
    let completions = fit.cluster.instances_of(&order.key).flat_map(|(_, instance)| &instance.completions);
    let finished_jobs = completions.filter(|it| it.workload.kind.runs_once()).map(|it| &*it.component);
    let present: BTreeSet<_> = members.iter().filter_map(|(_, it)| it.labels.get(label)).chain(finished_jobs).collect();
    let mut unlisted: BTreeMap<_, _> =
        others.iter().rev().map(|placed| (placed.1.labels.get(label), *placed)).collect();
    let names = |unlisted: &BTreeMap<Option<&'_ str>, _>| listed(unlisted.keys().flatten());

    let listing = order.stages.iter().enumerate().flat_map(|(index, stage)| {
        stage.components.iter().enumerate().map(move |(position, name)| (name.as_str(), stage, (index, position)))
    });
    let absent: Vec<_> = listing.filter(|(name, ..)| !present.contains(name)).collect();
    let mut found = Vec::new();
    for (name, _, (index, position)) in absent.iter().filter(|(_, stage, _)| !stage.may_be_empty).take(FAULTS) {
        let meant =
            nearest(name, unlisted.keys().copied().flatten()).and_then(|it| Some((it, unlisted.remove(&Some(it))?)));
        let hint = match (meant, names(&unlisted)) {
            (Some((meant, placed)), _) => format!("; the nearest is {meant}, on {}", fit.name(placed)),
            (None, _) if let Some(placed) = fit.workloads.iter().find(|(_, it)| it.labels.get(label) == Some(name)) => {
                format!("; {} has it, but spec.selector leaves that out", fit.name(*placed))
            }
            (None, names) if names.is_empty() => names,
            (None, names) => format!("; no stage lists {names}"),
        };
        found.push(Mismatch::new(
            Reason::UnknownComponent,
            &format!("/spec/stages/{index}/components/{position}"),
            &format!("is {name}, and no selected workload has {label}={name}{hint}"),
            "correct it, or give the stage `required: false` if it may be absent",
            meant.map(|(_, placed)| placed),
        ));
    }

    // Jobs come and go, and most of a chart's have no part in an upgrade. One counts only if a stage all but names it.
    let is_misspelt = |value: &str| absent.iter().take(FAULTS).any(|(name, ..)| is_slip(name, value));
    let counts =
        |it: &WorkloadSummary| !it.key.kind.runs_once() || (!it.owned && it.labels.get(label).is_some_and(is_misspelt));
    let lasting = others.iter().filter(|(_, it)| !it.deleting && counts(it));
    let unpaired = lasting.filter(|(_, it)| unlisted.remove(&it.labels.get(label)).is_some());
    found.extend(unpaired.take(FAULTS).map(|placed| {
        let workload = fit.name(*placed);
        let (problem, way_out) = match placed.1.labels.get(label) {
            Some(value) => {
                let meant = nearest(value, absent.iter().map(|(name, ..)| *name));
                let hint = meant.map(|meant| format!("; the nearest that it lists is {meant}")).unwrap_or_default();
                let exclusion = format!("{{key: {label}, operator: NotIn, values: [{value:?}]}}");
                let way_out = format!("add it to a stage, or add {exclusion} to spec.selector.matchExpressions");
                (format!("does not list {value}, so the selected {workload} is not ordered{hint}"), way_out)
            }
            None => (
                format!("cannot list the selected {workload}, which has no label {label}"),
                format!("label it, or add {{key: {label}, operator: Exists}} to spec.selector.matchExpressions"),
            ),
        };
        Mismatch::new(Reason::UnlistedWorkload, "/spec/stages", &problem, &way_out, Some(*placed))
    }));
    found
}

/// The mismatch if `versions.image` leaves every member on a version line of its own.
fn image(fit: &Fit<'_>, members: &[Placed<'_>]) -> Option<Mismatch> {
    let (wanted, first) = (fit.order.image.as_deref()?, *members.first()?);
    if !members.iter().all(|(_, it)| fit.order.template_version(&it.images).foreign) {
        return None;
    }
    let containers = members.iter().flat_map(|(_, it)| &it.images.containers);
    let repositories: BTreeSet<_> = containers.map(|container| ImageRef::parse(&container.image).path()).collect();
    // `versions.image` is the end of a repository, so each end is a candidate.
    let ends =
        repositories.iter().flat_map(|path| path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).chain([*path]));
    let hint = match nearest(ImageRef::parse(wanted).path(), ends) {
        Some(meant) => format!("the nearest is {meant}"),
        None => format!("they run {}", listed(&repositories)),
    };
    let problem = format!("is {wanted}, which no member runs, so no versions are compared; {}", printable(&hint));
    let way_out = "write the end of the members' repository, or remove it to read each pod's first container";
    Some(Mismatch::new(Reason::UnknownImage, "/spec/versions/image", &problem, way_out, Some(first)))
}
