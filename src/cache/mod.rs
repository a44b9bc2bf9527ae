//! Keeps the snapshot current. [`Cache`] runs one watch for each kind and reads the API server's version. It writes
//! what it learns to a [`SharedCluster`], which the webhook and the controller read. While a watch does not work,
//! the snapshot keeps what it last knew of that kind and is told that this is stale.

mod listing;
mod shared;
#[cfg(test)]
mod tests;

use std::mem;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use prometheus::{IntCounterVec, IntGaugeVec, Registry};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use self::listing::Listing;
pub(crate) use self::shared::SharedCluster;
use crate::client::watch::{News, Source};
use crate::client::{self, Raw};
use crate::kubernetes::resource::Need;
use crate::metrics::{counters, gauges};
use crate::snapshot::Kind;

const VERSION_RETRY: Duration = Duration::from_secs(2);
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
        tokio::join!(join_all(Kind::all().map(|kind| self.follow(&client, kind))), self.housekeeping(&client));
    }

    async fn follow(&self, client: &Client, kind: Kind) {
        Source::of(client, kind).watch(self.listener(kind)).await;
    }

    /// Applies one kind's news to the snapshot and the metrics.
    fn listener(&self, kind: Kind) -> impl FnMut(News) {
        let (resource, need) = (kind.plural(), kind.resource().need);
        let errors = self.errors.with_label_values(&[resource]);
        let mut listing = Listing::default();
        let (mut was_listed, mut is_failing) = (false, false);
        self.set_synced(kind, false);
        move |news| {
            match news {
                News::Event(event) => {
                    was_listed |= matches!(event, Event::InitDone);
                    return self.apply(kind, event, &mut listing);
                }
                News::Current => {}
                // Without its CRD there are no such objects, and that is a current view of them.
                News::Failed(error) if need == Need::IfInstalled && error.status_code() == Some(404) => {
                    // A gateway that has lost its route answers 404 for every resource, and that must end no hold.
                    if !self.is_synced(Kind::Namespace) {
                        self.set_synced(kind, false);
                        return self.arrived(resource);
                    }
                    // This answer repeats every few seconds, and must not wake the snapshot's readers each time.
                    if self.is_synced(kind) && self.snapshot.read().names(kind).next().is_none() {
                        return;
                    }
                    self.keep_only(kind, &Listing::default());
                }
                News::Failed(error) => {
                    if !mem::replace(&mut is_failing, true) {
                        warn!(resource, %error, "cannot watch; trying again");
                    }
                    errors.inc();
                    self.set_synced(kind, false);
                    if was_listed {
                        self.arrived(resource);
                    } else if need == Need::Optional && matches!(error.status_code(), Some(403 | 404)) {
                        self.snapshot.update(|cluster| cluster.set_refused(kind));
                        self.arrived(resource);
                    }
                    return;
                }
            }
            if mem::take(&mut is_failing) {
                info!(resource, "watching again");
            }
            self.set_synced(kind, true);
            self.arrived(resource);
        }
    }

    fn is_synced(&self, kind: Kind) -> bool {
        self.synced.with_label_values(&[kind.plural()]).get() == 1
    }

    fn set_synced(&self, kind: Kind, works: bool) {
        self.snapshot.update(|cluster| cluster.set_watched(kind, works));
        self.synced.with_label_values(&[kind.plural()]).set(works.into());
    }

    fn apply(&self, kind: Kind, event: Event<Raw>, listing: &mut Listing) {
        let seen_at = self.seen_at();
        let store = |object: &Raw| match object.summary(kind) {
            Ok(summary) => self.snapshot.update(|cluster| cluster.apply(summary, seen_at)),
            Err(error) => {
                warn!(resource = kind.plural(), name = object.name_any(), %error, "cannot read an object")
            }
        };
        match event {
            Event::Init => *listing = Listing::default(),
            Event::InitApply(object) => {
                listing.add(&object);
                store(&object);
            }
            Event::InitDone => self.keep_only(kind, &mem::take(listing)),
            Event::Apply(object) => store(&object),
            Event::Delete(object) => {
                let namespace = object.namespace().unwrap_or_default();
                self.snapshot.update(|cluster| cluster.remove(kind, &namespace, &object.name_any(), seen_at));
            }
        }
    }

    fn keep_only(&self, kind: Kind, listed: &Listing) {
        let seen_at = self.seen_at();
        self.snapshot.update(|cluster| {
            let gone = cluster.names(kind).filter(|name| !listed.has(*name));
            let gone: Vec<_> = gone.map(|(namespace, name)| (namespace.to_owned(), name.to_owned())).collect();
            for (namespace, name) in gone {
                cluster.remove(kind, &namespace, &name, seen_at);
            }
        });
        self.count(kind);
    }

    /// `None` during the first lists, which do not say when anything happened.
    fn seen_at(&self) -> Option<Timestamp> {
        self.missing.borrow().is_empty().then(Timestamp::now)
    }

    /// Periodically asks whether it may label pods, reads the server's version, forgets departed members and updates the
    /// object counts.
    async fn housekeeping(&self, client: &Client) {
        loop {
            if let Ok(Ok(may)) = timeout(VERSION_RETRY, client::may_patch_pods(client)).await {
                self.snapshot.update(|cluster| cluster.set_may_label_pods(may));
            }
            // The control plane can be upgraded under a running rollguard.
            if let Ok(Ok(version)) = timeout(HOUSEKEEPING, client::server_version(client)).await {
                self.snapshot.update(|cluster| cluster.server_version = version);
                self.arrived(VERSION);
            }
            // Before the first lists are in, every member looks departed.
            if self.missing.borrow().is_empty() {
                self.snapshot.update(|cluster| cluster.tidy(Timestamp::now()));
            }
            Kind::all().for_each(|kind| self.count(kind));
            let is_known = !self.missing.borrow().contains(&VERSION);
            sleep(if is_known { HOUSEKEEPING } else { VERSION_RETRY }).await;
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
