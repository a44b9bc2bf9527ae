//! The cache, fed the events that a watcher would give it.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::core::Status;
use kube::runtime::watcher::{self, Event};
use prometheus::Registry;
use serde_json::json;

use super::shared::SharedCluster;
use super::{Cache, QUIET_IS_HEALTHY, VERSION};
use crate::api::crd::OrderKind;
use crate::client::Raw;
use crate::snapshot::Kind;
use crate::workload::{DEPLOYMENT, WorkloadKey};

const DEPLOYMENTS: Kind = Kind::Workload(DEPLOYMENT);

type News = watcher::Result<Event<Raw>>;

fn cache() -> Cache {
    Cache::new(SharedCluster::default(), &Registry::new()).unwrap()
}

fn raw(name: &str, spec: serde_json::Value) -> Raw {
    let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
    let metadata = json!({"name": name, "namespace": "zoo", "generation": 1});
    serde_json::from_str(&json!({"metadata": metadata, "spec": spec, "status": status}).to_string()).unwrap()
}

fn deployment(name: &str) -> Raw {
    raw(name, json!({}))
}

fn list(names: &[&str]) -> Vec<News> {
    let objects = names.iter().map(|name| Event::InitApply(deployment(name)));
    [Event::Init].into_iter().chain(objects).chain([Event::InitDone]).map(Ok).collect()
}

fn refusal(code: u16) -> News {
    Err(watcher::Error::InitialListFailed(kube::Error::Api(Box::new(Status { code, ..Status::default() }))))
}

impl Cache {
    async fn feed(&self, kind: Kind, news: impl IntoIterator<Item = News>) {
        self.follow(kind, stream::iter(news)).await;
    }

    fn deployments(&self) -> Vec<String> {
        let mut names: Vec<_> = self.snapshot.read().names(DEPLOYMENTS).map(|(_, name)| name.to_owned()).collect();
        names.sort();
        names
    }

    fn waits_for(&self, kind: Kind) -> bool {
        self.missing.borrow().contains(&kind.plural())
    }

    fn is_synced(&self) -> bool {
        self.synced.with_label_values(&["deployments"]).get() == 1
    }
}

#[tokio::test(start_paused = true)]
async fn a_kind_has_arrived_only_when_its_list_is_whole() {
    let cache = cache();
    cache.feed(DEPLOYMENTS, list(&["otter", "seal"]).into_iter().take(3)).await;
    assert!(cache.waits_for(DEPLOYMENTS) && !cache.is_synced());

    cache.feed(DEPLOYMENTS, list(&["otter", "seal"])).await;
    assert!(!cache.waits_for(DEPLOYMENTS) && cache.is_synced() && cache.waits_for(Kind::Pod));
    assert_eq!(cache.objects.with_label_values(&["deployments"]).get(), 2);
}

#[tokio::test(start_paused = true)]
async fn events_add_and_remove_objects() {
    let cache = cache();
    let events = [Event::Apply(deployment("walrus")), Event::Delete(deployment("otter"))];
    cache.feed(DEPLOYMENTS, list(&["otter", "seal"]).into_iter().chain(events.map(Ok))).await;
    assert_eq!(cache.deployments(), ["seal", "walrus"]);
}

#[tokio::test(start_paused = true)]
async fn a_relist_removes_what_went_unseen_but_only_once_it_is_whole() {
    let cache = cache();
    let broken_off = || list(&["otter", "seal"]).into_iter().chain(list(&["otter"]).into_iter().take(2));
    cache.feed(DEPLOYMENTS, broken_off()).await;
    assert_eq!(cache.deployments(), ["otter", "seal"]);

    cache.feed(DEPLOYMENTS, broken_off().chain([refusal(500)]).chain(list(&["seal"]))).await;
    assert_eq!(cache.deployments(), ["seal"]);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_object_keeps_its_last_summary_and_stops_no_other() {
    let cache = cache();
    let events = [raw("otter", json!({"replicas": "many"})), deployment("seal")].map(Event::Apply);
    cache.feed(DEPLOYMENTS, list(&["otter"]).into_iter().chain(events.map(Ok))).await;
    assert_eq!(cache.deployments(), ["otter", "seal"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_missing_crd_or_an_optional_kind_is_done_without() {
    let orders = Kind::Order(OrderKind::Namespaced);
    for (kind, code, waits) in [
        (orders, 404, false),
        (orders, 403, true),
        (Kind::Claim, 403, false),
        (Kind::Autoscaler, 404, false),
        (Kind::Claim, 500, true),
        (Kind::Pod, 403, true),
        (DEPLOYMENTS, 404, true),
    ] {
        let cache = cache();
        cache.feed(kind, [refusal(code)]).await;
        assert_eq!(cache.waits_for(kind), waits, "{kind} {code}");
    }
}

#[tokio::test(start_paused = true)]
async fn errors_back_off_and_a_quiet_watch_counts_as_healthy_again() {
    let (cache, start) = (cache(), tokio::time::Instant::now());
    let outage = || list(&[]).into_iter().chain((0..7).map(|_| refusal(500)));
    cache.feed(DEPLOYMENTS, outage()).await;
    assert_eq!(start.elapsed(), Duration::from_millis(100 + 200 + 400 + 800 + 1600 + 2000 + 2000));
    assert_eq!((cache.is_synced(), cache.errors.with_label_values(&["deployments"]).get()), (false, 7));

    let then_silence = cache.follow(DEPLOYMENTS, stream::iter(outage()).chain(stream::pending()));
    tokio::time::timeout(QUIET_IS_HEALTHY * 2, then_silence).await.unwrap_err();
    assert!(cache.is_synced());
}

/// A soak is counted from when a workload completed, so a restart of rollguard must not look like the end of a rollout.
#[tokio::test(start_paused = true)]
async fn the_first_lists_say_nothing_of_when_a_workload_completed() {
    let cache = cache();
    cache.feed(DEPLOYMENTS, list(&["otter"])).await;
    Kind::all().map(Kind::plural).chain([VERSION]).for_each(|name| cache.arrived(name));
    cache.feed(DEPLOYMENTS, list(&["otter", "seal"])).await;

    let cluster = cache.snapshot.read();
    let tracked = |name| cluster.namespace("zoo").unwrap().workload(&WorkloadKey::new(DEPLOYMENT, name)).unwrap();
    assert_eq!(["otter", "seal"].map(|name| tracked(name).completed_at.is_some()), [false, true]);
}
