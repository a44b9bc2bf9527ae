//! Gives each object a namespace, and makes sure that none is defined twice.

use std::collections::{BTreeSet, HashMap};

use super::error::{Cause, InputError};
use super::manifest::Manifest;
use crate::snapshot::Kind;

/// The namespace of the objects that state none, when neither a flag nor a cluster tells.
///
/// `helm template` omits the namespace that an export from the cluster has. Reading that as
/// `default` would turn every update into a create, and admit it.
pub(crate) fn infer_namespace(old: &[Manifest<'_>], new: &[Manifest<'_>]) -> Result<String, InputError> {
    let (old_stated, new_stated) = (stated_namespaces(old), stated_namespaces(new));
    let none = BTreeSet::new();
    let mut agreed: Option<(&Manifest<'_>, BTreeSet<&str>)> = None;
    for (side, own, other) in [(new, &new_stated, &old_stated), (old, &old_stated, &new_stated)] {
        for manifest in side.iter().filter(|manifest| manifest.namespace.is_empty()) {
            let key = (&*manifest.kind_name, &*manifest.name);
            let candidates = other.get(&key).unwrap_or(&none) - own.get(&key).unwrap_or(&none);
            agreed = match agreed {
                _ if candidates.is_empty() => continue,
                None => Some((manifest, candidates)),
                Some((_, so_far)) if so_far.is_disjoint(&candidates) => {
                    return Err(ambiguous(manifest, &(&so_far | &candidates)));
                }
                Some((first, so_far)) => Some((first, &so_far & &candidates)),
            };
        }
    }
    let candidates = match agreed {
        Some((manifest, candidates)) if candidates.len() > 1 => {
            return Err(ambiguous(manifest, &candidates));
        }
        Some((_, candidates)) => candidates,
        // No object has a counterpart that tells, so use the namespace that the new manifests state. An order that
        // states none is meant for the Helm release beside it. What a chart puts in kube-system says nothing of where
        // the rest goes.
        None => {
            // Dashboards and permissions often go into other namespaces too.
            let watched = new.iter().filter(|manifest| !matches!(manifest.kind, None | Some(Kind::Unwatched(_))));
            watched
                .map(|manifest| &*manifest.namespace)
                .filter(|name| !name.is_empty() && !name.starts_with("kube-"))
                .collect()
        }
    };
    Ok(candidates.first().filter(|_| candidates.len() == 1).map_or("default", |only| only).into())
}

fn stated_namespaces<'a>(side: &'a [Manifest<'_>]) -> HashMap<(&'a str, &'a str), BTreeSet<&'a str>> {
    let mut stated = HashMap::<_, BTreeSet<_>>::new();
    for manifest in side.iter().filter(|manifest| manifest.kind.is_some() && !manifest.namespace.is_empty()) {
        stated.entry((&*manifest.kind_name, &*manifest.name)).or_default().insert(&*manifest.namespace);
    }
    stated
}

fn ambiguous(manifest: &Manifest<'_>, candidates: &BTreeSet<&str>) -> InputError {
    let candidates = Vec::from_iter(candidates.iter().copied().take(5)).join(" or ");
    manifest.error("/metadata/name", Cause::AmbiguousNamespace { object: manifest.to_string(), candidates })
}

/// Puts the objects of one side that state no namespace in `namespace`, and refuses duplicates.
pub(crate) fn assign_namespace(side: &mut [Manifest<'_>], namespace: &str) -> Result<(), InputError> {
    for manifest in side.iter_mut().filter(|manifest| manifest.namespace.is_empty() && manifest.is_namespaced()) {
        manifest.namespace = namespace.into();
    }
    let mut seen = HashMap::with_capacity(side.len());
    for manifest in side.iter().filter(|manifest| !manifest.repeatable) {
        if let Some(first) = seen.insert((&manifest.kind_name, &manifest.namespace, &manifest.name), manifest) {
            let (line, _) = first.source.line_at(first.locate("/metadata/name").start);
            let first = format!("{}:{line}", first.source.name);
            return Err(manifest.error("/metadata/name", Cause::Duplicate { object: manifest.to_string(), first }));
        }
    }
    Ok(())
}
