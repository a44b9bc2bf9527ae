//! Rules for a StatefulSet's `volumeClaimTemplates`, which the API server does not let an update change. They restore
//! the live value where a difference is incidental, such as a label or the order of the list, and deny the update where
//! it is meant, such as a new size. `pairs::Claims` matches the new templates with the old ones by name, and gives each
//! match as a `pairs::Pair`. `volumes` says what the differences mean for the PVCs that exist.
//!
//! `volume-claim` does the same for a PersistentVolumeClaim of its own.

pub(super) mod claim_metadata;
pub(super) mod claim_order;
pub(super) mod claim_spec;
pub(super) mod pairs;
pub(super) mod volume_claim;
pub(super) mod volumes;
