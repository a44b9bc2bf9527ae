//! What a rule is given.

use k8s_openapi::jiff::Timestamp;

use super::finding::Finding;
use crate::api::crd::OrderKind;
use crate::json::Json;
use crate::kubernetes::meta::AnyObject;
use crate::kubernetes::service::Service;
use crate::order::{PeerReads, WorkloadWrite};
use crate::snapshot::{Cluster, Namespace};
use crate::workload::pointers::POD_TEMPLATE;
use crate::workload::{Workload, WorkloadKey, WorkloadKind};

/// Everything outside the request that a decision depends on.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub cluster: &'a Cluster,
    pub peer_reads: &'a PeerReads,
    /// The request's namespace, if it was read from the API server for this request. It has the Services for a workload's
    /// write, and the workloads for an order's.
    pub surroundings: Option<&'a Cluster>,
    /// Pods were read for this request: the Service's live selector matches a Ready one, and the requested one none.
    pub loses_endpoints: bool,
    /// A PVC of the workload that is to grow, and its storage class, if that was read and does not allow expansion.
    pub fixed_claim: Option<&'a [String; 2]>,
    /// For a create, the JSON of the workload of that name that a remedy has deleted, if its journal was read.
    pub replaced: Option<&'a str>,
    pub now: Timestamp,
    /// The image that leader-election probes are copied from.
    pub probe_image: Option<&'a str>,
}

impl<'a> World<'a> {
    /// The snapshot alone, with nothing read live and no image for probes.
    pub fn of(cluster: &'a Cluster, now: Timestamp) -> Self {
        Self {
            cluster,
            peer_reads: &PeerReads::Cached,
            surroundings: None,
            loses_endpoints: false,
            fixed_claim: None,
            replaced: None,
            now,
            probe_image: None,
        }
    }

    /// Where to look up what [`Self::surroundings`] may hold.
    pub fn freshest(&self) -> &'a Cluster {
        self.surroundings.unwrap_or(self.cluster)
    }
}

/// The new object and, on update, the old one.
#[expect(
    clippy::large_enum_variant,
    reason = "one lives on the stack for each request; a box would only add an allocation"
)]
pub(crate) enum Objects<'a> {
    Service(Service<'a>, Option<Service<'a>>),
    Workload(WorkloadKind, Workload<'a>, Option<Workload<'a>>),
    Order(OrderKind, AnyObject<'a>, Option<AnyObject<'a>>),
    /// Any other kind. Rules read only claims.
    Other(AnyObject<'a>, Option<AnyObject<'a>>),
}

/// A create or an update of an object whose view is `T`.
pub(crate) struct Change<'a, T, K = ()> {
    pub kind: K,
    pub namespace: &'a str,
    /// The new object, with the edits of the earlier passes. A finding's pointer and edits refer to this object.
    pub new: &'a T,
    /// The new object as it arrived.
    pub sent: &'a T,
    /// `None` on create.
    pub old: Option<&'a T>,
    pub new_json: Json<'a>,
    pub old_json: Json<'a>,
    /// The new object as its author wrote it, with no defaults, if that is known.
    pub manifest: Option<Json<'a>>,
    /// `new` is being deleted. Only the deletion of an order is ever reviewed.
    pub deletes: bool,
    /// The name that the client gives itself, if any.
    pub field_manager: &'a str,
    pub world: World<'a>,
}

pub(crate) type WorkloadChange<'a> = Change<'a, Workload<'a>, WorkloadKind>;
pub(crate) type ClaimChange<'a> = Change<'a, AnyObject<'a>>;
pub(crate) type OrderChange<'a> = Change<'a, AnyObject<'a>, OrderKind>;

impl<'a, T, K> Change<'a, T, K> {
    pub fn neighbours(&self) -> Option<&'a Namespace> {
        self.world.cluster.namespace(self.namespace)
    }

    pub fn server_is_older_than(&self, minor: u64) -> bool {
        self.world.cluster.server_version.is_some_and(|version| version < (1, minor))
    }

    /// Runs `hazards` on the object as it was sent, and keeps the findings that the old object does not also get, so
    /// that a warning is not repeated on every write.
    pub fn introduced(&self, hazards: impl Fn(&T) -> Vec<Finding>) -> Vec<Finding> {
        newly_found(hazards(self.sent), || self.old.map(&hazards).unwrap_or_default())
    }
}

impl<'a> WorkloadChange<'a> {
    /// This change in the form that the functions of `crate::order` take.
    pub fn write(&self) -> WorkloadWrite<'a> {
        let (&Self { kind, namespace, new, new_json, sent, old, old_json, .. }, World { cluster, peer_reads, now, .. }) =
            (self, self.world);
        WorkloadWrite { kind, namespace, new, new_json, sent, old, old_json, cluster, peer_reads, now }
    }

    pub fn key(&self) -> WorkloadKey {
        WorkloadKey::new(self.kind, &self.new.metadata.name)
    }

    /// Whether Terraform manages the workload. A replace drops the traces, so the live object counts too.
    pub fn is_managed_by_terraform(&self) -> bool {
        [Some(self.new), self.old].into_iter().flatten().any(|workload| workload.metadata.is_managed_by_terraform())
    }

    /// Whether this write creates pods in any case, because it is a create or changes the pod template. This scans both
    /// objects' JSON again, so call it after any cheaper test.
    pub fn rolls_pods(&self) -> bool {
        self.old.is_none() || self.new_json.at(POD_TEMPLATE) != self.old_json.at(POD_TEMPLATE)
    }
}

/// What is `found` and not `known` already. `known` is asked only if anything was found.
pub(super) fn newly_found(mut found: Vec<Finding>, known: impl FnOnce() -> Vec<Finding>) -> Vec<Finding> {
    if !found.is_empty() {
        let known: std::collections::HashSet<_> = known().into_iter().map(|finding| finding.message).collect();
        found.retain(|finding| !known.contains(&finding.message));
    }
    found
}
