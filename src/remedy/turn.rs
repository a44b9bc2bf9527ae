//! Whether a member's remedy may go on. A hold keeps most waiting, but nothing holds a Job, nor a restart that does not
//! show in the stored pod template.

use k8s_openapi::jiff::Timestamp;

use super::manifest::as_requested;
use super::observed::Stored;
use super::pods;
use crate::api::crd::WhenEarly;
use crate::api::order::InstanceKey;
use crate::order::{InstanceView, PeerReads, Turn};
use crate::snapshot::{Cluster, WorkloadSummary};

/// What the workload's orders make it wait for, if anything. Its remedy was requested at `since`.
pub(crate) fn wait_for_turn(
    cluster: &Cluster,
    namespace: &str,
    workload: &Stored,
    [since, now]: [Timestamp; 2],
) -> Option<String> {
    let (kind, new) = (workload.kind, as_requested(workload));
    if !(kind.runs_once()
        || new["spec"]["template"] != workload.object["spec"]["template"]
        || pods::differ(&workload.object, &new))
    {
        return None;
    }
    let summary = WorkloadSummary::of(kind, &workload.view());
    let images = WorkloadSummary::of(kind, &Stored::read(kind, &new.to_string()).ok()?.view()).images;
    let mut binding = cluster.places(namespace, &summary).filter(|(order, _)| order.when_early != WhenEarly::Warn);
    binding.find_map(|(order, place)| {
        let instance = InstanceKey::new(&order.key, namespace, place.instance);
        let view = InstanceView::around(cluster, order, instance, &summary.key, &PeerReads::Cached, now);
        match view.turn(place.stage, &view.member(&summary), &order.template_version(&images)) {
            Turn::Wait(blocker) => Some(blocker.situation),
            Turn::OpenAfterSettle if now.duration_since(since) < order.settle => {
                Some("this upgrade may also change another stage".into())
            }
            Turn::Open | Turn::OpenAfterSettle | Turn::Return => None,
        }
    })
}
