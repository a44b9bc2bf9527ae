//! `clientsWait`: which writes make their clients wait, and when that ends. `api/upgrading.rs` has the means.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::gate::Turn;
use super::instance::InstanceView;
use super::update::Update;
use crate::api::crd::Trigger;
use crate::api::order::InstanceKey;
use crate::kubernetes::well_known::HELM_RELEASE_LABELS;
use crate::snapshot::{Cluster, Member, WorkloadSummary};
use crate::workload::{WorkloadKey, WorkloadKind};

/// The end of the wait for an instance that has finished. It comes after the order's `settle`, in case the client has
/// more to send.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WaitEnd {
    /// The members whose clients wait, each with the hash of the template that has finished.
    members: BTreeMap<WorkloadKey, u64>,
    pub(super) finished_at: Timestamp,
    pub(super) has_come: bool,
}

impl WaitEnd {
    /// `None` if no client waits. The clock of `before` carries on, unless another change has been admitted since.
    pub(super) fn of(view: &InstanceView<'_>, before: Option<&Self>) -> Option<Self> {
        let labelled = view.members().map(|(_, member)| member.workload).filter(|it| it.labelled_upgrading);
        let members: BTreeMap<_, _> = labelled.map(|workload| (workload.key.clone(), workload.template)).collect();
        let same = before.filter(|before| members.iter().all(|(key, it)| before.members.get(key) == Some(it)));
        let finished_at = same.map_or(view.now, |before| before.finished_at);
        (!members.is_empty()).then_some(Self { members, finished_at, has_come: false })
    }

    /// The members whose clients may go now.
    pub fn members(&self) -> impl Iterator<Item = &WorkloadKey> {
        self.members.keys().filter(|_| self.has_come)
    }

    /// Whether it has come for every order that makes the clients of `workload` wait, or no such order is left. `end_of`
    /// looks an instance's up.
    pub fn is_due<'e>(
        cluster: &Cluster,
        namespace: &str,
        workload: &WorkloadSummary,
        end_of: impl Fn(&InstanceKey) -> Option<&'e Self>,
    ) -> bool {
        let has_come = |end: &Self| end.has_come && end.members.get(&workload.key) == Some(&workload.template);
        let mut waiting = cluster.places(namespace, workload).filter(|(order, _)| order.clients_wait);
        cluster.stale_kind().is_none()
            && cluster.invalid_order_holding(namespace, workload).is_none()
            && waiting.all(|(order, place)| {
                end_of(&InstanceKey::new(&order.key, namespace, place.instance)).is_some_and(has_come)
            })
    }
}

impl Update<'_> {
    /// Whether it sends a change that an order with `clientsWait` looks at. A release sends none.
    pub fn makes_clients_wait(&self) -> bool {
        self.places.iter().map(|place| place.order).filter(|order| order.clients_wait).any(|order| {
            self.leaves(&self.old.images, order) || (order.trigger == Trigger::Template && self.changes_template())
        })
    }

    /// Whether `helm --wait` may return while this update is held, in spite of `clientsWait`.
    ///
    /// Helm passes over a paused Deployment, so another member of its release must keep it waiting. That is one which
    /// is labelled already, or one which must yet be sent the same version and will then not be paused.
    pub fn may_escape_helm(&self) -> bool {
        let is_hidden = |kind: WorkloadKind| kind.brake().is_some_and(|brake| brake.hides_from_helm());
        let mut waiting = self.places.iter().filter(|place| place.order.clients_wait).peekable();
        is_hidden(self.write.kind)
            && waiting.peek().is_some()
            && !waiting.any(|place| {
                let (view, target) = (self.view(place), place.order.template_version(&self.new.images));
                let keeps_waiting = |(stage, other): (usize, &Member<'_>)| {
                    let is_due = other.target.version != target.version && view.in_lockstep(&other.target, &target);
                    let is_seen =
                        || !is_hidden(other.workload.key.kind) || view.turn(stage, other, &target) == Turn::Open;
                    (other.workload.labelled_upgrading && !other.workload.progress.paused) || (is_due && is_seen())
                };
                let shares_release = |other: &Member<'_>| {
                    HELM_RELEASE_LABELS.iter().all(|key| other.workload.labels.get(key) == self.new.labels.get(key))
                };
                view.members().filter(|(_, other)| shares_release(other)).any(keeps_waiting)
            })
    }
}
