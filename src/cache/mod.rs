//! Keeps the snapshot current. [`Cache`] runs one watch for each kind and reads the API server's version. It writes
//! what it learns to a [`SharedCluster`], which the webhook and the controller read.

mod listing;
mod shared;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::time::Duration;

use futures::future::join_all;
use futures::{Stream, StreamExt};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::{self, Event};
use kube::{Client, ResourceExt};
use prometheus::{IntCounterVec, IntGaugeVec, Registry};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use self::listing::Listing;
pub(crate) use self::shared::SharedCluster;
use crate::client::{self, Raw};
use crate::kubernetes::resource::Need;
use crate::metrics::{counters, gauges};
use crate::snapshot::Kind;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// A watch that resumes sends nothing until something changes, so it counts as healthy after this long with no error.
const QUIET_IS_HEALTHY: Duration = Duration::from_secs(10);
const HOUSEKEEPING: Duration = Duration::from_secs(30);

pub(crate) struct Cache {
    snapshot: SharedCluster,
    /// The resources that have not been listed even once, and [`VERSION`] until the server's version has been read.
    missing: watch::Sender<Vec<&'static str>>,
    synced: IntGaugeVec,
    objects: IntGaugeVec,
    errors: IntCounterVec,
}

const VERSION: &str = "version";

impl Cache {
    pub fn new(snapshot: SharedCluster, registry: &Registry) -> prometheus::Result<Self> {
        let by_resource = &["resource"];
        Ok(Self {
            snapshot,
            missing: watch::Sender::new(Kind::all().map(Kind::plural).chain([VERSION]).collect()),
            synced: gauges(registry, "rollguard_cache_synced", "1 while the watch of a resource works.", by_resource)?,
            objects: gauges(registry, "rollguard_cache_objects", "Summaries in the cache.", by_resource)?,
            errors: counters(registry, "rollguard_cache_errors_total", "Failed lists and watches.", by_resource)?,
        })
    }

    /// What has yet to be read for the first time. The snapshot can be trusted once this list is empty.
    pub fn missing(&self) -> watch::Receiver<Vec<&'static str>> {
        self.missing.subscribe()
    }

    pub async fn run(self, client: Client) {
        let config = watcher::Config::default().page_size(client::PAGE_SIZE);
        let events = |kind| watcher::watcher(client::objects(&client, kind, None), config.clone());
        tokio::join!(join_all(Kind::all().map(|kind| self.follow(kind, events(kind)))), self.housekeeping(&client));
    }

    /// Applies one kind's events to the snapshot. The watcher lists again by itself after an error.
    async fn follow(&self, kind: Kind, events: impl Stream<Item = watcher::Result<Event<Raw>>>) {
        let mut events = pin!(events);
        let (synced, errors) =
            (self.synced.with_label_values(&[kind.plural()]), self.errors.with_label_values(&[kind.plural()]));
        let mut listing: Option<Listing> = Some(Listing::default());
        let mut retry = FIRST_RETRY;
        loop {
            match timeout(QUIET_IS_HEALTHY, events.next()).await {
                Ok(None) => return,
                Ok(Some(Err(error))) => {
                    if retry == FIRST_RETRY {
                        warn!(resource = kind.plural(), %error, "cannot watch; trying again");
                    }
                    if can_do_without(kind, &error) {
                        self.arrived(kind.plural());
                    }
                    errors.inc();
                    synced.set(0);
                    sleep(retry).await;
                    retry = LONGEST_RETRY.min(retry * 2);
                    continue;
                }
                Ok(Some(Ok(event))) => self.apply(kind, event, &mut listing),
                Err(_quiet) => {}
            }
            if listing.is_none() && synced.get() == 0 {
                if retry != FIRST_RETRY {
                    info!(resource = kind.plural(), "watching again");
                }
                synced.set(1);
                retry = FIRST_RETRY;
            }
        }
    }

    fn apply(&self, kind: Kind, event: Event<Raw>, listing: &mut Option<Listing>) {
        let seen_at = self.missing.borrow().is_empty().then(Timestamp::now);
        let store = |object: &Raw| match object.summary(kind) {
            Ok(summary) => self.snapshot.update(|cluster| cluster.apply(summary, seen_at)),
            Err(error) => {
                warn!(resource = kind.plural(), name = object.name_any(), %error, "cannot read an object")
            }
        };
        match event {
            Event::Init => *listing = Some(Listing::default()),
            Event::InitApply(object) => {
                listing.get_or_insert_default().add(&object);
                store(&object);
            }
            Event::InitDone => {
                let listed = listing.take().unwrap_or_default();
                self.snapshot.update(|cluster| {
                    let gone = cluster.names(kind).filter(|name| !listed.has(*name));
                    for (namespace, name) in
                        gone.map(|(namespace, name)| (namespace.to_owned(), name.to_owned())).collect::<Vec<_>>()
                    {
                        cluster.remove(kind, &namespace, &name, seen_at);
                    }
                });
                self.count(kind);
                self.arrived(kind.plural());
            }
            Event::Apply(object) => store(&object),
            Event::Delete(object) => {
                let namespace = object.namespace().unwrap_or_default();
                self.snapshot.update(|cluster| cluster.remove(kind, &namespace, &object.name_any(), seen_at));
            }
        }
    }

    /// Periodically reads the server's version, forgets departed members and updates the object counts.
    async fn housekeeping(&self, client: &Client) {
        loop {
            // The control plane can be upgraded under a running rollguard.
            if let Ok(Ok(version)) = timeout(HOUSEKEEPING, client::server_version(client)).await {
                self.snapshot.update(|cluster| cluster.server_version = version);
                self.arrived(VERSION);
            }
            // Before the first lists are in, every member looks departed.
            if self.missing.borrow().is_empty() {
                self.snapshot.update(|cluster| cluster.forget_departed(Timestamp::now()));
            }
            Kind::all().for_each(|kind| self.count(kind));
            let is_known = !self.missing.borrow().contains(&VERSION);
            sleep(if is_known { HOUSEKEEPING } else { LONGEST_RETRY }).await;
        }
    }

    fn count(&self, kind: Kind) {
        let count = self.snapshot.read().names(kind).count();
        self.objects.with_label_values(&[kind.plural()]).set(count.try_into().unwrap_or(i64::MAX));
    }

    fn arrived(&self, name: &str) {
        self.missing.send_modify(|missing| missing.retain(|other| *other != name));
    }
}

/// Whether the replica may become ready although it could not list this kind. If an order's CRD is not installed there
/// are no such orders, and an optional resource only makes a warning more precise.
fn can_do_without(kind: Kind, error: &watcher::Error) -> bool {
    let watcher::Error::InitialListFailed(error) = error else { return false };
    match kind.resource().need {
        Need::Required => false,
        Need::IfInstalled => client::status_code(error) == Some(404),
        Need::Optional => matches!(client::status_code(error), Some(403 | 404)),
    }
}
