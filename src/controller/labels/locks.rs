//! Who holds each lock, from one watch of all Leases and one of all ConfigMaps.
//!
//! A watch runs only while a pod names a lock of its kind, and keeps only the holders' names. If it is forbidden, each
//! lock is polled, because rollguard may still be allowed to read some namespaces.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::api::PartialObjectMeta;
use kube::runtime::watcher::Event;
use kube::{Client, Resource, ResourceExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::client::Raw;
use crate::client::watch::{News, Source};
use crate::controller::slots::Slots;
use crate::kubernetes::lock::{Holder, Lock, LockKind};

const POLL: Duration = Duration::from_secs(2);
/// Every node renews a Lease there, and none of those is a pod's lock.
const NOT_OF_NODES: &str = "metadata.namespace!=kube-node-lease";
/// A pod's name has at most 253 characters, and the next one tells whether an identity is that name with a suffix.
const KEPT_OF_IDENTITY: usize = 254;

/// Who holds a lock, if anyone, or why that is not known.
type Reading = Result<Option<Holder>, String>;
/// The locks that are held or unreadable, by namespace and name.
type Readings = BTreeMap<(String, String), Reading>;

/// What the watch of one kind knows.
enum View {
    Starting,
    Current(Readings),
    Forbidden,
    Failed(String),
}

pub(super) struct Locks {
    client: Client,
    views: BTreeMap<LockKind, watch::Receiver<View>>,
}

impl Locks {
    pub(super) fn new(client: Client) -> Self {
        Self { client, views: BTreeMap::new() }
    }

    /// Starts the watch of the lock's kind in `tasks`, unless it already runs.
    pub(super) fn reader(&mut self, namespace: &str, lock: &Lock, tasks: &mut JoinSet<()>) -> LockReader {
        let kind = lock.kind;
        let view = self.views.entry(kind).or_insert_with(|| {
            let (publisher, view) = watch::channel(View::Starting);
            let all = source(&self.client, kind, None, NOT_OF_NODES.into());
            tasks.spawn(async move {
                tokio::select! {
                    () = all.watch(listener(kind, &publisher)) => {}
                    () = publisher.closed() => {}
                }
            });
            view
        });
        let mut view = view.clone();
        view.mark_changed();
        let alone = source(&self.client, kind, Some(namespace), format!("metadata.name={}", lock.name));
        LockReader { kind, key: (namespace.into(), lock.name.clone()), view, alone }
    }

    /// Lets the watches of other kinds end with their last reader.
    pub(super) fn retain(&mut self, is_needed: impl Fn(LockKind) -> bool) {
        self.views.retain(|kind, _| is_needed(*kind));
    }
}

/// Follows one lock.
pub(super) struct LockReader {
    kind: LockKind,
    key: (String, String),
    view: watch::Receiver<View>,
    alone: Source,
}

impl LockReader {
    /// Waits until the lock may have changed, and reads it. `None` if the watch's task has ended.
    pub(super) async fn next(&mut self, slots: &Slots) -> Option<Reading> {
        loop {
            if matches!(*self.view.borrow(), View::Forbidden) {
                timeout(POLL, self.view.changed()).await.unwrap_or(Ok(())).ok()?;
            } else {
                self.view.changed().await.ok()?;
            }
            match &*self.view.borrow_and_update() {
                View::Starting => continue,
                View::Current(readings) => return Some(readings.get(&self.key).cloned().unwrap_or(Ok(None))),
                View::Failed(error) => return Some(Err(error.clone())),
                View::Forbidden => {}
            }
            let _slot = slots.take().await;
            let mut reading = Ok(None);
            let listed = self.alone.list(|object| reading = read(self.kind, &object)).await;
            return Some(listed.map_err(|error| error.to_string()).and(reading));
        }
    }
}

fn source(client: &Client, kind: LockKind, namespace: Option<&str>, fields: String) -> Source {
    match kind {
        LockKind::Lease => Source::at(client, Lease::url_path(&(), namespace)),
        LockKind::ConfigMap => Source::at(client, ConfigMap::url_path(&(), namespace)).metadata_only(),
    }
    .fields(fields)
}

fn listener(kind: LockKind, view: &watch::Sender<View>) -> impl FnMut(News) {
    let mut listed = Readings::new();
    let change = |object: &Raw, reading| {
        view.send_if_modified(|view| match view {
            View::Current(readings) => note(readings, object, reading),
            _ => false,
        });
    };
    move |news| match news {
        News::Event(Event::Init) => listed.clear(),
        News::Event(Event::InitApply(object)) => _ = note(&mut listed, &object, read(kind, &object)),
        News::Event(Event::InitDone) => {}
        News::Current => _ = view.send_replace(View::Current(mem::take(&mut listed))),
        News::Event(Event::Apply(object)) => change(&object, read(kind, &object)),
        News::Event(Event::Delete(object)) => change(&object, Ok(None)),
        // Readers poll at their own pace, so a repeated refusal does not wake them.
        News::Failed(error) if error.status_code() == Some(403) => {
            view.send_if_modified(|view| !matches!(mem::replace(view, View::Forbidden), View::Forbidden));
        }
        News::Failed(error) => _ = view.send_replace(View::Failed(error.to_string())),
    }
}

/// Returns whether the reading is new.
fn note(readings: &mut Readings, object: &Raw, reading: Reading) -> bool {
    let key = (object.namespace().unwrap_or_default(), object.name_any());
    if reading == Ok(None) {
        return readings.remove(&key).is_some();
    }
    readings.insert(key, reading.clone()) != Some(reading)
}

/// Each object is parsed on its own, so that one which cannot be read spoils no list.
fn read(kind: LockKind, object: &Raw) -> Reading {
    let unparsable = |error: serde_json::Error| error.to_string();
    let holder = match kind {
        LockKind::Lease => Holder::of_lease(&serde_json::from_str(object.json()).map_err(unparsable)?),
        LockKind::ConfigMap => {
            let config_map: PartialObjectMeta<ConfigMap> = serde_json::from_str(object.json()).map_err(unparsable)?;
            Holder::of_config_map(&config_map.metadata, Timestamp::now()).map_err(|error| error.to_string())?
        }
    };
    // Most changes of a lock only renew it, so the term is left out. Any tenant can write an identity of a megabyte.
    Ok(holder.map(|holder| Holder { identity: holder.identity.chars().take(KEPT_OF_IDENTITY).collect(), term: None }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_huge_identity_is_cut_short_and_still_names_the_same_pod() {
        let pod = "p".repeat(253);
        for (suffix, is_that_pod) in [("_", true), ("é", false)] {
            let lease = json!({"metadata": {}, "spec": {"holderIdentity": pod.clone() + &suffix.repeat(100_000)}});
            let holder = read(LockKind::Lease, &serde_json::from_str(&lease.to_string()).unwrap()).unwrap().unwrap();
            assert_eq!((holder.is(&pod), holder.identity.chars().count()), (is_that_pod, KEPT_OF_IDENTITY));
        }
    }
}
