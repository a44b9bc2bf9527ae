//! A StatefulSet's claim templates, paired by name across an update.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::json::Lazy;
use crate::kubernetes::claim::Claim;
use crate::rules::WorkloadChange;

pub(crate) const POINTER: &str = "/spec/volumeClaimTemplates";

pub(super) struct Claims<'a> {
    pub new: Vec<Claim<'a>>,
    pub old: Vec<Claim<'a>>,
}

/// The new and the old claim template of one name.
pub(super) struct Pair<'c, 'a> {
    pub name: &'c str,
    /// Its place in the new list.
    pub index: usize,
    pub new: &'c Claim<'a>,
    pub old: &'c Claim<'a>,
}

impl<'a> Claims<'a> {
    /// The claim templates of an update that changes them. `None` when they are unchanged or malformed, or when a name
    /// repeats and pairing would be a guess.
    pub fn changed(change: &WorkloadChange<'a>) -> Option<Self> {
        let (new, old) = (&change.new.spec.volume_claim_templates, &change.old?.spec.volume_claim_templates);
        if new == old {
            return None;
        }
        let claims = Self { new: new.unless_malformed()?, old: old.unless_malformed()? };
        let is_unambiguous = [&claims.new, &claims.old].iter().all(|list| by_name(list).len() == list.len());
        is_unambiguous.then_some(claims)
    }

    /// The templates whose name is in both lists, in the old list's order.
    pub fn pairs(&self) -> impl Iterator<Item = Pair<'_, 'a>> {
        let places = by_name(&self.new);
        self.old.iter().filter_map(move |old| {
            let index = *places.get(old.name())?;
            Some(Pair { name: old.name(), index, new: &self.new[index], old })
        })
    }
}

impl Pair<'_, '_> {
    pub fn pointer(&self, field: &str) -> String {
        format!("{POINTER}/{}{field}", self.index)
    }
}

/// The new and the old value of a field, if its text differs.
pub(super) fn differing<'a, T: Deserialize<'a> + Default>(new: &Lazy<'a, T>, old: &Lazy<'a, T>) -> Option<(T, T)> {
    (new != old).then(|| new.unless_malformed().zip(old.unless_malformed()))?
}

pub(super) fn by_name<'c>(claims: &'c [Claim<'_>]) -> BTreeMap<&'c str, usize> {
    claims.iter().enumerate().map(|(index, claim)| (claim.name(), index)).collect()
}
