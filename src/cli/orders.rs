//! Reading orders and their members straight from the API server, for `status`, `wait` and `suspend`.
//! An order's stored status lags behind a change that was just sent; this does not.

use k8s_openapi::jiff::Timestamp;
use kube::Client;

use crate::api::crd::OrderKind;
use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::InstanceStatus;
use crate::client;
use crate::kubernetes::resource::Need;
use crate::order::InstanceView;
use crate::snapshot::{Cluster, Kind, StoredOrder};
use crate::workload::WorkloadKind;

/// The orders that apply in `namespace`, or in all, and what they order.
pub(super) async fn load(client: &Client, namespace: Option<&str>) -> kube::Result<Cluster> {
    let mut cluster = load_orders(client, namespace).await?;
    if cluster.orders().next().is_some() {
        for kind in WorkloadKind::all() {
            match client::load(client, &mut cluster, kind.into(), namespace).await {
                Err(error) if can_do_without(kind, &error) && !lists_member(&cluster, namespace, kind) => {}
                result => result?,
            }
        }
        // Pods come last, so that none is older than the status of its workload.
        client::load(client, &mut cluster, Kind::Pod, namespace).await?;
    }
    Ok(cluster)
}

/// Whether `error` refuses a kind that the roles which were written for rollguard 0.1.0 do not name.
pub(super) fn can_do_without(kind: WorkloadKind, error: &kube::Error) -> bool {
    kind.resource().need == Need::Optional && client::status_code(error) == Some(403)
}

/// Whether an order's status shows a member of that kind.
fn lists_member(cluster: &Cluster, namespace: Option<&str>, kind: WorkloadKind) -> bool {
    let instances = cluster.orders().flat_map(|(_, stored)| &stored.status.instances);
    let in_scope = instances.filter(|instance| namespace.is_none_or(|name| instance.namespace == name));
    in_scope.flat_map(InstanceStatus::members).any(|member| member.kind == kind)
}

/// The orders alone.
pub(super) async fn load_orders(client: &Client, namespace: Option<&str>) -> kube::Result<Cluster> {
    let mut cluster = Cluster::default();
    client::load(client, &mut cluster, Kind::Order(OrderKind::Namespaced), namespace).await?;
    match load_cluster_orders(client, &mut cluster, namespace).await {
        // Someone confined to a namespace can still follow its own orders.
        Err(error)
            if client::status_code(&error) == Some(403)
                && cluster.orders().any(|(key, _)| key.kind() == OrderKind::Namespaced) => {}
        result => result?,
    }
    Ok(cluster)
}

async fn load_cluster_orders(client: &Client, cluster: &mut Cluster, namespace: Option<&str>) -> kube::Result<()> {
    client::load(client, cluster, Kind::Order(OrderKind::ClusterWide), None).await?;
    if cluster.orders().any(|(key, _)| key.kind() == OrderKind::ClusterWide) {
        match namespace {
            Some(name) => client::get(client, Kind::Namespace, "", name)
                .await?
                .into_iter()
                .for_each(|record| cluster.apply(record, None)),
            None => client::load(client, cluster, Kind::Namespace, None).await?,
        }
    }
    Ok(())
}

/// Whether `wanted`, a `NAME` or a `KIND/NAME`, names this order.
pub(super) fn is_named(key: &OrderKey, wanted: &str) -> bool {
    match wanted.split_once('/') {
        Some((kind, name)) => *key.name == *name && key.kind().resource().is_called(kind),
        None => *key.name == *wanted,
    }
}

pub(super) fn not_found(wanted: &str, namespace: Option<&str>) -> String {
    let place = namespace.map_or_else(|| "any namespace".into(), |namespace| format!("the namespace {namespace}"));
    format!("no order {wanted} in {place}; `rollguard status -A` lists them")
}

/// Works out the status of each instance now. `earlier` gives the status from the caller's last poll, whose soak and
/// stall times may be more current than the stored ones.
pub(super) fn instances<'e>(
    cluster: &Cluster,
    stored: &StoredOrder,
    namespace: Option<&str>,
    earlier: impl Fn(&InstanceKey) -> Option<&'e InstanceStatus>,
) -> Vec<(InstanceKey, InstanceStatus)> {
    let Ok(order) = &stored.order else { return Vec::new() };
    let in_scope = cluster
        .instances_of(&order.key)
        .filter(|(key, instance)| !instance.members.is_empty() && namespace.is_none_or(|name| *key.namespace == *name));
    let planned = in_scope.map(|(key, _)| {
        let mut view = InstanceView::of(cluster, order, key.clone(), Timestamp::now());
        let plan = match earlier(key) {
            Some(earlier) => view.plan(Some(earlier)),
            None => view.plan(stored.status.instance(key)),
        };
        (key.clone(), plan.status)
    });
    planned.collect()
}
