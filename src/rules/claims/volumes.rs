//! What an update's claim templates would mean for the volumes that exist, were the StatefulSet re-created with them.

use serde_json::Value;

use super::pairs::{Claims, Pair, by_name, differing};
use crate::kubernetes::claim::Claim;
use crate::kubernetes::quantity::Quantity;
use crate::kubernetes::well_known::CLASS_ANNOTATION;
use crate::rules::{WorkloadChange, shown};

pub(crate) const SIZE: &str = "/resources/requests/storage";

#[derive(Default)]
pub(crate) struct VolumeChanges {
    /// The names of the templates that only the update has.
    pub gained: Vec<String>,
    /// The names of those that only the live object has.
    pub lost: Vec<String>,
    /// The name and the requested size of each that asks for more storage.
    pub grown: Vec<(String, String)>,
    /// Whether a template changes in a way that an existing PVC cannot follow, such as a smaller size or another class.
    pub spares_existing: bool,
}

impl VolumeChanges {
    pub fn of(change: &WorkloadChange<'_>) -> Self {
        Claims::changed(change).map(|claims| Self::between(&claims)).unwrap_or_default()
    }

    pub(super) fn between(claims: &Claims<'_>) -> Self {
        let (gained, lost) = (only_in(&claims.new, &claims.old), only_in(&claims.old, &claims.new));
        let mut changes = Self { gained, lost, ..Self::default() };
        claims.pairs().for_each(|pair| changes.note(&pair));
        changes
    }

    fn note(&mut self, pair: &Pair<'_, '_>) {
        if let Some((new, old)) = differing(&pair.new.metadata.annotations, &pair.old.metadata.annotations) {
            self.spares_existing |= new.get(CLASS_ANNOTATION) != old.get(CLASS_ANNOTATION);
        }
        let Some((mut new, mut old)) = differing(&pair.new.spec, &pair.old.spec) else { return };
        let [requested, live] = [&mut new, &mut old].map(|spec| spec.pointer_mut(SIZE).map(Value::take));
        let [new_size, old_size] = [&requested, &live].map(|size| size.as_ref().and_then(Quantity::of));
        if new_size > old_size {
            self.grown.push((pair.name.into(), shown(requested.as_ref())));
        }
        self.spares_existing |= new_size < old_size || new != old;
    }
}

fn only_in(list: &[Claim<'_>], other: &[Claim<'_>]) -> Vec<String> {
    let others = by_name(other);
    list.iter().map(Claim::name).filter(|name| !others.contains_key(name)).map(Into::into).collect()
}
