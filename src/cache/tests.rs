//! The cache, fed the news that a watch would give it.

use kube::core::Status;
use kube::runtime::watcher::Event;
use prometheus::Registry;
use serde_json::json;

use super::shared::SharedCluster;
use super::{Cache, VERSION};
use crate::api::crd::OrderKind;
use crate::client::Raw;
use crate::client::watch::{Failure, News};
use crate::snapshot::Kind;
use crate::workload::{DEPLOYMENT, WorkloadKey};

const DEPLOYMENTS: Kind = Kind::Workload(DEPLOYMENT);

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
    [Event::Init].into_iter().chain(objects).chain([Event::InitDone]).map(News::Event).chain([News::Current]).collect()
}

fn refusal(code: u16) -> News {
    News::Failed(Failure::Request(kube::Error::Api(Box::new(Status { code, ..Status::default() }))))
}

impl Cache {
    fn feed(&self, kind: Kind, news: impl IntoIterator<Item = News>) {
        news.into_iter().for_each(self.listener(kind));
    }

    fn deployments(&self) -> Vec<String> {
        let mut names: Vec<_> = self.snapshot.read().names(DEPLOYMENTS).map(|(_, name)| name.to_owned()).collect();
        names.sort();
        names
    }

    fn waits_for(&self, kind: Kind) -> bool {
        self.missing.borrow().contains(&kind.plural())
    }
}

#[test]
fn a_kind_has_arrived_only_when_its_list_is_whole() {
    let cache = cache();
    cache.feed(DEPLOYMENTS, list(&["otter", "seal"]).into_iter().take(3));
    assert!(cache.waits_for(DEPLOYMENTS) && !cache.is_synced(DEPLOYMENTS));

    cache.feed(DEPLOYMENTS, list(&["otter", "seal"]));
    assert!(!cache.waits_for(DEPLOYMENTS) && cache.is_synced(DEPLOYMENTS) && cache.waits_for(Kind::Pod));
    assert_eq!(cache.objects.with_label_values(&["deployments"]).get(), 2);
}

#[test]
fn events_add_and_remove_objects() {
    let cache = cache();
    let events = [Event::Apply(deployment("walrus")), Event::Delete(deployment("otter"))];
    cache.feed(DEPLOYMENTS, list(&["otter", "seal"]).into_iter().chain(events.map(News::Event)));
    assert_eq!(cache.deployments(), ["seal", "walrus"]);
}

#[test]
fn a_relist_removes_what_went_unseen_but_only_once_it_is_whole() {
    let cache = cache();
    let broken_off = || list(&["otter", "seal"]).into_iter().chain(list(&["otter"]).into_iter().take(2));
    cache.feed(DEPLOYMENTS, broken_off());
    assert_eq!(cache.deployments(), ["otter", "seal"]);

    cache.feed(DEPLOYMENTS, broken_off().chain([refusal(500)]).chain(list(&["seal"])));
    assert_eq!(cache.deployments(), ["seal"]);
}

#[test]
fn an_unreadable_object_keeps_its_last_summary_and_stops_no_other() {
    let cache = cache();
    let events = [raw("otter", json!({"replicas": "many"})), deployment("seal")].map(Event::Apply);
    cache.feed(DEPLOYMENTS, list(&["otter"]).into_iter().chain(events.map(News::Event)));
    assert_eq!(cache.deployments(), ["otter", "seal"]);
}

#[test]
fn only_a_missing_crd_or_an_optional_kind_is_done_without() {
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
        cache.feed(kind, [refusal(code)]);
        assert_eq!(cache.waits_for(kind), waits, "{kind} {code}");
    }
}

#[test]
fn daemon_sets_are_done_without_only_until_they_have_been_listed() {
    let cache = cache();
    let daemon_set = crate::workload::WorkloadKind::named("DaemonSet").unwrap();
    let mut hear = cache.listener(daemon_set.into());
    let state = || (cache.snapshot.read().can_order(daemon_set), cache.snapshot.read().stale_kind());
    hear(refusal(403));
    assert_eq!(state(), (false, None));
    list(&[]).into_iter().for_each(&mut hear);
    assert_eq!(state(), (true, None));
    hear(refusal(403));
    assert_eq!(state(), (true, Some(daemon_set.into())));
}

#[test]
fn a_kind_is_stale_from_a_failure_until_it_is_listed_and_watched_again() {
    let cache = cache();
    let mut hear = cache.listener(DEPLOYMENTS);
    let state = || (cache.is_synced(DEPLOYMENTS), cache.snapshot.read().stale_kind());
    list(&["otter"]).into_iter().for_each(&mut hear);
    assert_eq!(state(), (true, None));

    hear(News::Failed(Failure::Silence));
    assert_eq!((state(), cache.deployments()), ((false, Some(DEPLOYMENTS)), vec!["otter".into()]));
    [Event::Init, Event::InitDone].map(News::Event).into_iter().for_each(&mut hear);
    assert_eq!(state(), (false, Some(DEPLOYMENTS)));

    hear(News::Current);
    assert_eq!((state(), cache.errors.with_label_values(&["deployments"]).get()), ((true, None), 1));
}

#[test]
fn a_replica_that_may_list_but_not_watch_starts_stale() {
    let cache = cache();
    cache.feed(DEPLOYMENTS, [News::Event(Event::Init), News::Event(Event::InitDone), refusal(403)]);
    assert!(!cache.waits_for(DEPLOYMENTS));
    assert_eq!(cache.snapshot.read().stale_kind(), Some(DEPLOYMENTS));
}

#[test]
fn a_missing_crd_has_no_objects_and_is_not_stale() {
    let (cache, orders) = (cache(), Kind::Order(OrderKind::Namespaced));
    cache.feed(Kind::Namespace, list(&[]));
    let mut hear = cache.listener(orders);
    let order = raw("shop", json!({"stages": []}));
    [Event::Init, Event::InitApply(order), Event::InitDone].map(News::Event).into_iter().for_each(&mut hear);
    hear(refusal(503));
    assert_eq!(cache.snapshot.read().orders().count(), 1);

    hear(refusal(404));
    assert_eq!(cache.snapshot.read().orders().count(), 0);
    assert_eq!((cache.is_synced(orders), cache.snapshot.read().stale_kind()), (true, None));

    let changes = cache.snapshot.changes();
    hear(refusal(404));
    assert!(!changes.has_changed().unwrap());
}

#[test]
fn a_404_for_every_resource_is_not_a_missing_crd() {
    let (cache, orders) = (cache(), Kind::Order(OrderKind::Namespaced));
    cache.feed(Kind::Namespace, [refusal(404)]);
    let order = News::Event(Event::Apply(raw("shop", json!({"stages": []}))));
    cache.feed(orders, list(&[]).into_iter().chain([order, refusal(404)]));
    assert_eq!((cache.snapshot.read().orders().count(), cache.is_synced(orders)), (1, false));
}

/// A soak is counted from when a workload completed, so a restart of rollguard must not look like the end of a rollout.
#[test]
fn the_first_lists_say_nothing_of_when_a_workload_completed() {
    let cache = cache();
    cache.feed(DEPLOYMENTS, list(&["otter"]));
    Kind::all().map(Kind::plural).chain([VERSION]).for_each(|name| cache.arrived(name));
    cache.feed(DEPLOYMENTS, list(&["otter", "seal"]));

    let cluster = cache.snapshot.read();
    let tracked = |name| cluster.namespace("zoo").unwrap().workload(&WorkloadKey::new(DEPLOYMENT, name)).unwrap();
    assert_eq!(["otter", "seal"].map(|name| tracked(name).completed_at.is_some()), [false, true]);
}
