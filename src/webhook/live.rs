//! The reads of the API server that a review may need. The cache may not yet show a write that was admitted a moment
//! ago, by this replica or another.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use kube::api::ListParams;
use tracing::warn;

use crate::client;
use crate::client::remedy::Driver;
use crate::order::PeerReads;
use crate::snapshot::{Cluster, Content, Kind, is_serving};
use crate::workload::{WorkloadKey, WorkloadKind};

/// How long a review's reads may take. The chart's `rollguard.timeout` keeps the API server's timeout above it.
const LIVE_READ_DEADLINE: Duration = Duration::from_secs(2);
const READS_AT_ONCE: usize = 16;
const PODS_TO_READ: u32 = 20;

pub(super) static NOTHING_READ: LiveReads = LiveReads {
    peers: PeerReads::Cached,
    surroundings: None,
    loses_endpoints: false,
    fixed_claim: None,
    replaced: None,
};

pub(super) struct LiveReads {
    /// The other members of an instance, when one of them changes version.
    pub peers: PeerReads,
    /// The namespace and its Services, when a probe is inferred, or its workloads, when an order looks mistaken. `None`
    /// leaves the decision to the cache.
    pub surroundings: Option<Cluster>,
    /// See [`crate::rules::World::loses_endpoints`].
    pub loses_endpoints: bool,
    /// See [`crate::rules::World::fixed_claim`].
    pub fixed_claim: Option<[String; 2]>,
    /// See [`crate::rules::World::replaced`].
    pub replaced: Option<String>,
}

/// What to read for a write of the workload `name`.
pub(super) struct Wanted<'w> {
    pub name: &'w str,
    pub peers: Vec<WorkloadKey>,
    pub surroundings: bool,
    /// Its claim templates that grow.
    pub growing: Vec<String>,
    pub journal: Option<WorkloadKey>,
}

impl Wanted<'_> {
    pub fn is_nothing(&self) -> bool {
        self.peers.is_empty() && !self.surroundings && self.growing.is_empty() && self.journal.is_none()
    }
}

impl LiveReads {
    pub async fn of_service(client: &Client, namespace: &str, [live, requested]: [String; 2]) -> Self {
        let read = async {
            Ok(has_ready_pod(client, namespace, &requested).await? == Some(false)
                && has_ready_pod(client, namespace, &live).await? == Some(true))
        };
        let loses_endpoints = in_time(namespace, "a Service's pods", read).await.unwrap_or_default();
        Self { peers: PeerReads::Cached, surroundings: None, loses_endpoints, fixed_claim: None, replaced: None }
    }

    pub async fn of_order(client: &Client, namespace: &str) -> Self {
        let kinds = WorkloadKind::all().map(Kind::from).collect();
        let surroundings = in_time(namespace, "the workloads", read_surroundings(client, namespace, kinds)).await;
        Self { peers: PeerReads::Cached, surroundings, loses_endpoints: false, fixed_claim: None, replaced: None }
    }

    pub async fn read(client: &Client, namespace: &str, wanted: Wanted<'_>) -> Self {
        let Wanted { peers, surroundings, name, growing, journal } = wanted;
        let peers = async {
            if peers.is_empty() {
                return PeerReads::Cached;
            }
            let read = in_time(namespace, "the other members", read_peers(client, namespace, peers)).await;
            read.unwrap_or(PeerReads::Unconfirmed)
        };
        let surroundings = async {
            if !surroundings {
                return None;
            }
            in_time(
                namespace,
                "the namespace and its Services",
                read_surroundings(client, namespace, vec![Kind::Service]),
            )
            .await
        };
        // If this read fails, the controller's dry run finds such a class before anything is changed.
        let fixed_claim = async {
            growing.first()?;
            in_time(namespace, "the storage classes", client::remedy::fixed_claim(client, namespace, name, &growing))
                .await?
        };
        let replaced = async {
            let driver = Driver { client, namespace, key: journal.as_ref()? };
            in_time(namespace, "a remedy's journal", driver.journal()).await??.spec.replaced()
        };
        let (peers, surroundings, fixed_claim, replaced) = tokio::join!(peers, surroundings, fixed_claim, replaced);
        Self { peers, surroundings, loses_endpoints: false, fixed_claim, replaced }
    }
}

async fn in_time<T>(namespace: &str, what: &str, read: impl Future<Output = kube::Result<T>>) -> Option<T> {
    let error = match tokio::time::timeout(LIVE_READ_DEADLINE, read).await {
        Ok(Ok(found)) => return Some(found),
        Ok(Err(error)) => client::describe(&error),
        Err(_) => "timed out".into(),
    };
    warn!(namespace, error, "cannot read {what} live");
    None
}

async fn read_peers(client: &Client, namespace: &str, peers: Vec<WorkloadKey>) -> kube::Result<PeerReads> {
    let read = |key: WorkloadKey| async move {
        let record = client::get(client, key.kind.into(), namespace, &key.name).await?;
        Ok(match record.and_then(|record| record.content) {
            Some(Content::Workload(summary)) => (key, Some(*summary)),
            _ => (key, None),
        })
    };
    let reads = stream::iter(peers).map(read).buffer_unordered(READS_AT_ONCE);
    reads.try_collect::<HashMap<_, _>>().await.map(PeerReads::Live)
}

/// `None` if the first page has no Ready pod and more follow.
async fn has_ready_pod(client: &Client, namespace: &str, selector: &str) -> kube::Result<Option<bool>> {
    let page = ListParams::default().labels(selector).limit(PODS_TO_READ);
    let pods = client::objects(client, Kind::Pod, Some(namespace)).list(&page).await?;
    let has_one = pods.items.iter().any(|pod| is_serving(pod.json()));
    Ok((has_one || pods.metadata.continue_.is_none_or(|token| token.is_empty())).then_some(has_one))
}

async fn read_surroundings(client: &Client, namespace: &str, kinds: Vec<Kind>) -> kube::Result<Cluster> {
    let mut cluster = Cluster::default();
    let contents = async {
        for kind in kinds {
            client::load(client, &mut cluster, kind, Some(namespace)).await?;
        }
        Ok(())
    };
    let (labelled, ()) = tokio::try_join!(client::get(client, Kind::Namespace, "", namespace), contents)?;
    labelled.into_iter().for_each(|summary| cluster.apply(summary, None));
    Ok(cluster)
}
