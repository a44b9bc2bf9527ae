//! Reads YAML and JSON manifests as kubectl does, into the objects that admission would see.
//!
//! A [`Source`] is the text of one file. [`read`] turns sources into [`Manifest`]s, each an object with the API
//! server's defaults that can find the line of any of its fields. A manifest on the old [`Side`] is also given what it
//! would have in a cluster, such as an address or a finished rollout. A fault in the input is an [`InputError`].

mod documents;
mod error;
mod helm;
mod hook;
mod identity;
mod locate;
mod manifest;
pub(crate) mod parallel;
mod running;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

use std::ops::Range;

use serde_json::Value;

use self::error::Cause;
pub(crate) use self::error::InputError;
pub(crate) use self::helm::DryRun;
pub(crate) use self::hook::Hook;
pub(crate) use self::identity::{assign_namespace, infer_namespace};
pub(crate) use self::manifest::{Manifest, Side};
pub(crate) use self::running::{name_stand_ins, trust_pins};
pub(crate) use self::source::Source;

/// Every object in `sources`, in the order written, or the first fault.
pub(crate) fn read(sources: &[Source], side: Side) -> Result<Vec<Manifest<'_>>, InputError> {
    let documents: Vec<_> = sources
        .iter()
        .flat_map(|source| documents::split(&source.text).into_iter().map(move |range| (source, range)))
        .collect();
    let mut manifests = Vec::with_capacity(documents.len());
    for read in parallel::map(&documents, |(source, range)| read_document(source, range.clone(), side)) {
        manifests.extend(read?);
    }
    Ok(manifests)
}

fn read_document(source: &Source, range: Range<usize>, side: Side) -> Result<Vec<Manifest<'_>>, InputError> {
    let document =
        yaml::parse(&source.text[range.clone()]).map_err(|(at, cause)| source.error_at(range.start + at, cause))?;
    let list_of = document.root["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let Some(item_kind) = list_of.filter(|_| document.root.get("items").is_some()) else {
        let manifest = Manifest::new(source, range.start + document.start..range.end, document.root, side)?;
        return Ok(manifest.map_or_else(Vec::new, |manifest| vec![manifest]));
    };

    let mut manifests = Vec::with_capacity(document.items.len());
    for (place, json) in document.items {
        let place = range.start + place.start..range.start + place.end;
        let mut item: Value = serde_json::from_str(&json)
            .map_err(|error| source.error_at(place.start, Cause::Syntax(error.to_string())))?;
        // The API server leaves the type off the items of a typed list, such as a ServiceList.
        if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields.entry("kind").or_insert(item_kind.into());
            fields.entry("apiVersion").or_insert(document.root["apiVersion"].clone());
        }
        manifests.extend(Manifest::new(source, place, item, side)?);
    }
    Ok(manifests)
}
