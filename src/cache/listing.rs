//! The objects that a list has shown so far, so that those which it lacks can be removed.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use kube::ResourceExt;

use crate::client::Raw;

/// The names are kept as hashes, so that a relist costs eight bytes an object.
#[derive(Default)]
pub(super) struct Listing {
    hasher: RandomState,
    names: HashSet<u64>,
}

impl Listing {
    pub fn add(&mut self, object: &Raw) {
        self.names.insert(
            self.hasher.hash_one((object.namespace().unwrap_or_default().as_str(), object.name_any().as_str())),
        );
    }

    pub fn has(&self, namespace_and_name: (&str, &str)) -> bool {
        self.names.contains(&self.hasher.hash_one(namespace_and_name))
    }
}
