//! The mistakes that leave a valid order guarding less than its author meant.
//!
//! A [`Fit`] holds an order and the workloads in its namespaces, and lists each [`Mismatch`] between them. `selection.rs`
//! looks at what the order selects, and `members.rs` at the components and images of what it has selected.

mod members;
mod selection;

use crate::api::limits::FAULTS;
use crate::api::order::Order;
use crate::api::unknown_fields::UnknownField;
use crate::json::field_path;
use crate::snapshot::{Cluster, StoredOrder, WorkloadSummary};
use crate::workload::WorkloadKey;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mismatch {
    pub reason: Reason,
    /// The order's field, as a JSON pointer.
    pub pointer: String,
    pub message: String,
    pub way_out: String,
    /// The workload that the mistake probably leaves unguarded, with its namespace.
    pub workload: Option<(String, WorkloadKey)>,
}

/// The reasons of the condition `Mismatch`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    UnknownField,
    NothingSelected,
    UnknownLabel,
    UnknownComponent,
    UnlistedWorkload,
    UnknownImage,
}

/// A workload and its namespace.
type Placed<'c> = (&'c str, &'c WorkloadSummary);

pub(crate) struct Fit<'c> {
    order: &'c Order,
    /// Where the other orders are, and what this one remembers.
    cluster: &'c Cluster,
    workloads: Vec<Placed<'c>>,
}

impl<'c> Fit<'c> {
    pub fn new(order: &'c Order, cluster: &'c Cluster) -> Self {
        Self::among(order, cluster, cluster)
    }

    /// Takes the workloads from `fresher` in place of `cluster`.
    pub fn among(order: &'c Order, cluster: &'c Cluster, fresher: &'c Cluster) -> Self {
        let namespaces: Vec<_> = match &*order.key.namespace {
            "" => fresher.namespaces().collect(),
            own => fresher.namespace(own).map(|contents| (own, contents)).into_iter().collect(),
        };
        let covered = namespaces
            .into_iter()
            .filter(|(name, _)| order.covers_namespace(name, |key| cluster.namespace_label(name, key)));
        let workloads = covered.flat_map(|(name, contents)| contents.workloads().map(move |it| (name, &it.summary)));
        Self { order, cluster, workloads: workloads.collect() }
    }

    /// The mismatches of a stored order, for a reader of the whole cluster or, unless `sees_all`, of some namespaces.
    pub fn of_stored(cluster: &Cluster, stored: &StoredOrder, sees_all: bool) -> Vec<Mismatch> {
        let Ok(order) = &stored.order else { return Vec::new() };
        let mut found = Fit::new(order, cluster).mismatches(&stored.unknown_fields);
        // The controller sees every namespace.
        let in_status = |it: &Mismatch| {
            stored.status.condition("Mismatch").is_some_and(|told| told.message.contains(&field_path(&it.pointer)))
        };
        found.retain(|it| sees_all || !order.key.namespace.is_empty() || it.is_certain() || in_status(it));
        found
    }

    /// How many workloads [`Self::mismatches`] has to look at.
    pub fn size(&self) -> usize {
        self.workloads.len()
    }

    /// The first few mismatches. An order in a namespace with no workloads has none but its `unknown` fields, since it is
    /// usual to apply an order before its application.
    pub fn mismatches(mut self, unknown: &[UnknownField]) -> Vec<Mismatch> {
        // The first workload that fits is the one that a message names, and a status must not change by chance.
        self.workloads.sort_unstable_by_key(|(namespace, workload)| (*namespace, &workload.key));
        let mut found: Vec<_> = unknown.iter().map(Mismatch::of_unknown_field).collect();
        match selection::selected(&self) {
            Ok(selected) => found.extend(members::mismatches(&self, &selected)),
            Err(mismatch) => found.push(*mismatch),
        }
        found.truncate(FAULTS);
        found
    }

    /// Such as `Deployment/web`, with its namespace if the order spans several.
    fn name(&self, (namespace, workload): Placed<'_>) -> String {
        match self.order.key.namespace.is_empty() {
            true => format!("{} in {namespace}", workload.key),
            false => workload.key.to_string(),
        }
    }
}

impl Mismatch {
    /// `problem` follows the name of the field at `pointer`.
    fn new(reason: Reason, pointer: &str, problem: &str, way_out: &str, workload: Option<Placed<'_>>) -> Self {
        Self {
            reason,
            pointer: pointer.into(),
            message: format!("{} {problem}", field_path(pointer)),
            way_out: way_out.into(),
            workload: workload.map(|(namespace, workload)| (namespace.into(), workload.key.clone())),
        }
    }

    pub fn of_unknown_field(UnknownField { pointer, meant }: &UnknownField) -> Self {
        let nearest = meant.as_ref().map(|meant| format!("; the nearest is {meant}")).unwrap_or_default();
        let way_out = "correct it or remove it; `kubectl explain upgradeorder.spec` lists the fields";
        Self::new(Reason::UnknownField, pointer, &format!("is not a field, and has no effect{nearest}"), way_out, None)
    }

    /// Whether it would be one whatever other namespaces hold. A reader of a few can be sure only of these.
    pub fn is_certain(&self) -> bool {
        self.workload.is_some() || self.reason == Reason::UnknownField
    }

    pub fn is_unlisted_workload(&self) -> bool {
        self.reason == Reason::UnlistedWorkload
    }
}
