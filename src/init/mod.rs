//! `rollguard init`: drafts an UpgradeOrder from an application's workloads. Nothing here reads a file or a cluster.
//!
//! Each workload is read as a [`Found`], and a [`Choice`] narrows them as the command's flags say. The labels of the
//! rest group them into [`Application`]s, of which the largest is drafted. Its spec is that of the preset that fits it,
//! or else a guess. [`exclusion`] then keeps every other workload out of the selector, and a [`Draft`] prints the
//! result with its comments.

mod application;
mod draft;
mod error;
mod exclusion;
mod found;
mod guess;
mod labels;
mod presets;
#[cfg(test)]
mod tests;
mod versions;
mod yaml;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use self::application::Application;
use self::draft::Draft;
pub(crate) use self::error::InitError;
pub(crate) use self::found::Found;
use self::found::Reason;
pub(crate) use self::labels::{Label, parse_label, parse_namespace};
use self::presets::Fit;
pub(crate) use self::presets::preset;
use crate::manifests::{self, Side, Source};
use crate::snapshot::Kind;

/// Which of the workloads the user asks for.
#[derive(Default)]
pub(crate) struct Choice<'a> {
    pub namespace: Option<&'a str>,
    pub release: Option<&'a str>,
    /// The labels that the order is to select by.
    pub selector: &'a [Label],
}

/// The draft for the manifests in `sources`, as YAML.
pub(crate) fn from_manifests(sources: &[Source], choice: &Choice<'_>) -> Result<String, InitError> {
    // The old side also reads the API versions that Kubernetes has removed, which `helm get manifest` may still print.
    let mut manifests = manifests::read(sources, Side::Old)?;
    if manifests.is_empty() {
        return Err(InitError::NoObjects);
    }
    manifests.retain(|manifest| manifest.kind.and_then(Kind::workload).is_some());
    let stated: BTreeSet<_> = manifests.iter().map(|it| it.namespace.clone()).filter(|it| !it.is_empty()).collect();
    // What a chart puts in kube-system says nothing of where the rest goes.
    let inferred = stated.iter().find(|name| !name.starts_with("kube-")).map_or("default", String::as_str);
    manifests::assign_namespace(&mut manifests, choice.namespace.unwrap_or(inferred))?;

    let mut workloads = Vec::new();
    for manifest in &manifests {
        let Some(kind) = manifest.kind.and_then(Kind::workload) else { continue };
        let found = Found::read(kind, &manifest.namespace, manifest.json());
        workloads.push(found.map_err(|error| manifest.unreadable(&error))?);
    }
    let namespaces: BTreeSet<_> = workloads.iter().filter(|it| it.is_chosen(choice)).map(|it| &*it.namespace).collect();
    if namespaces.len() > 1 {
        return Err(InitError::Namespaces(namespaces.into_iter().map(Into::into).collect()));
    }
    // `helm template` writes `default` when it is given no namespace, so that name is not taken at its word.
    let namespace = choice.namespace.or(namespaces.first().copied().filter(|name| *name != "default"));
    let mut draft = draft(&workloads, choice)?;
    draft.namespace = namespace.map(Into::into);
    draft.finish()
}

/// The draft for the `workloads` that a namespace runs, as YAML.
pub(crate) fn from_cluster(workloads: &[Found], choice: &Choice<'_>) -> Result<String, InitError> {
    if choice.release.is_none() && choice.selector.is_empty() {
        let flags = separate_applications(workloads);
        if flags.len() > 1 {
            return Err(InitError::Applications(flags));
        }
    }
    let mut draft = draft(workloads, choice)?;
    draft.namespace = choice.namespace.map(Into::into);
    draft.finish()
}

/// The flag that picks each release in a namespace, and each application that belongs to none.
fn separate_applications(workloads: &[Found]) -> Vec<String> {
    let usable = Vec::from_iter(workloads.iter().filter(|it| it.unfit.is_none() && !it.is_job()));
    let releases: BTreeSet<_> = usable.iter().filter_map(|it| it.release.as_deref()).collect();
    let is_covered = |fit: &Fit<'_>| usable.iter().all(|it| fit.members.iter().any(|member| member.is_with(it)));
    // Some systems install each component as a release of its own, and their presets order the namespace as a whole.
    if presets::fits(&usable).iter().any(|fit| fit.instances == 1 && is_covered(fit)) {
        return Vec::new();
    }
    let loose = Vec::from_iter(usable.iter().copied().filter(|it| it.release.is_none()));
    let loose = application::distinct(application::find(&loose, &[]));
    releases.iter().map(|name| format!("--release {name}")).chain(loose.iter().filter_map(Application::flag)).collect()
}

fn draft(workloads: &[Found], choice: &Choice<'_>) -> Result<Draft, InitError> {
    let chosen = Vec::from_iter(workloads.iter().filter(|it| it.is_chosen(choice)));
    let usable = Vec::from_iter(chosen.iter().copied().filter(|it| it.unfit.is_none()));
    if usable.iter().all(|it| it.is_job()) {
        return Err(InitError::without_members(workloads, &chosen, choice));
    }

    let fits = presets::fits(&usable);
    let mut applications = application::find(&usable, choice.selector);
    // A subchart may be as large as the chart that bundles it. Then the one that a preset knows best goes first.
    applications.sort_by_cached_key(|application| {
        let known = fits.iter().map(|fit| application.components_among(&fit.members)).max();
        Reverse((application.weight(), known))
    });
    let applications = application::distinct(applications);
    let main = applications.first();
    let is_for_main = |fit: &&Fit<'_>| main.is_none_or(|main| main.components_among(&fit.members) > 1);
    let fits = Vec::from_iter(fits.iter().filter(is_for_main));

    let (mut draft, mut members) = match (fits.iter().find(|fit| fit.is_complete), main) {
        (Some(fit), _) => (fit.draft(&fits, choice.selector), fit.members.clone()),
        (None, Some(main)) => (guess::draft(main), main.members.clone()),
        (None, None) => return Err(InitError::without_components(&usable)),
    };
    let namespace = &usable[0].namespace;
    let neighbours = Vec::from_iter(workloads.iter().filter(|it| it.namespace == *namespace));
    let selected: BTreeSet<_> = workloads.iter().filter(|it| draft.is_about(it)).map(Found::id).collect();
    let alike = exclusion::exclude(&mut draft, &mut members, &neighbours)?;
    draft.suit(&members);

    let inside: BTreeSet<_> = members.iter().map(|it| it.id()).collect();
    for found in workloads.iter().filter(|it| !inside.contains(&it.id())) {
        let reason = match (found.unchosen(choice), &found.unfit) {
            _ if found.namespace != *namespace => Reason::Namespace(found.namespace.clone()),
            // The user has asked for something else, so only what the selector had to be narrowed for is news.
            (Some(_), _) if !selected.contains(&found.id()) => continue,
            (Some(reason), _) => reason,
            (_, Some(reason)) => reason.clone(),
            _ if found.may_run_once && selected.contains(&found.id()) => Reason::FixedJob,
            _ if alike.contains(&found.id()) => Reason::Alike,
            _ if !selected.contains(&found.id()) => Reason::Unselected,
            _ if found.label(&draft.spec.component_label).is_none() => Reason::Unlabelled,
            _ => Reason::Unlisted,
        };
        draft.left_out.entry(reason).or_default().push(found.key.to_string());
    }
    let is_apart = |other: &&Application<'_>| other.is_named && other.components_among(&members) == 0;
    draft.others = applications.iter().skip(1).filter(is_apart).filter_map(Application::flag).collect();
    Ok(draft)
}
