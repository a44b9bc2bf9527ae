//! A list and a watch that say whether they are current.
//!
//! A dead connection looks like a resource with no changes. So the API server is asked to end each watch after
//! [`WATCH_SECONDS`], and one that outlasts that in silence has failed. Each new watch is also authorized afresh.
//! kube's watcher cannot serve here: it reports neither a watch that it gave up on nor one that has started.

#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use kube::api::{ListParams, ObjectList, WatchEvent, WatchParams};
use kube::core::Request;
use kube::runtime::watcher::Event;
use kube::{Client, Resource, ResourceExt};
use tokio::time::{Instant, sleep, timeout};

use super::{PAGE_SIZE, Raw, describe, status_code};
use crate::snapshot::Kind;

const WATCH_SECONDS: u32 = 20;
/// The longest wait for a page of a list, or for the next event or the end of a watch.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const START_DEADLINE: Duration = Duration::from_secs(10);
/// A watch that ends sooner than this, with no event, was not really served.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// The resourceVersion that any server can start a watch from.
const ANY_VERSION: &str = "0";

#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and none is stored")]
pub(crate) enum News {
    Event(Event<Raw>),
    /// A list is whole and the watch that follows it has started. This stays true until `Failed`.
    Current,
    /// Changes may be missed from now on. A new list comes before the next `Current`.
    Failed(Failure),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{}", describe(.0))]
    Request(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    Silence,
    #[error("the watch ended as soon as it began")]
    CutShort,
}

impl Failure {
    /// The HTTP status of a refusal by the API server.
    pub fn status_code(&self) -> Option<u16> {
        if let Self::Request(error) = self { status_code(error) } else { None }
    }
}

/// The objects to list or watch.
pub(crate) struct Source {
    client: Client,
    request: Request,
    fields: Option<String>,
    metadata_only: bool,
}

/// What one attempt to follow a source leaves for the next.
struct Attempts {
    /// The last watch was refused, or the server went silent.
    doubts_watch: bool,
    /// The last attempt failed.
    is_recovering: bool,
    retry: Duration,
}

impl Source {
    /// Every object of a kind, in all namespaces.
    pub fn of(client: &Client, kind: Kind) -> Self {
        Self::at(client, Raw::url_path(&kind, None))
    }

    pub fn at(client: &Client, path: String) -> Self {
        Self { client: client.clone(), request: Request::new(path), fields: None, metadata_only: false }
    }

    pub fn fields(self, selector: String) -> Self {
        Self { fields: Some(selector), ..self }
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Gives `each` every object, and returns the resourceVersion of the list.
    pub async fn list(&self, mut each: impl FnMut(Raw)) -> Result<String, Failure> {
        let mut params = ListParams { field_selector: self.fields.clone(), ..ListParams::default().limit(PAGE_SIZE) };
        let build = if self.metadata_only { Request::list_metadata } else { Request::list };
        loop {
            let request = build(&self.request, &params).map_err(kube::Error::BuildRequest)?;
            let page: ObjectList<Raw> = within(LONGEST_SILENCE, self.client.request(request)).await?;
            page.items.into_iter().for_each(&mut each);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Lists and watches for ever.
    pub async fn watch(&self, mut report: impl FnMut(News)) {
        let mut attempts = Attempts { doubts_watch: false, is_recovering: false, retry: FIRST_RETRY };
        loop {
            let Err(failure) = self.follow(&mut attempts, &mut report).await;
            attempts.doubts_watch |= matches!(failure, Failure::Silence);
            attempts.is_recovering = true;
            report(News::Failed(failure));
            sleep(attempts.retry).await;
            attempts.retry = LONGEST_RETRY.min(attempts.retry * 2);
        }
    }

    /// Always begins with a list, because a resumed watch does not say when it has caught up.
    async fn follow(&self, attempts: &mut Attempts, report: &mut impl FnMut(News)) -> Result<Infallible, Failure> {
        // A list is costly, slow to time out, and of no use while no watch can follow it.
        if attempts.doubts_watch {
            drop(self.start(ANY_VERSION, attempts).await?);
        }
        report(News::Event(Event::Init));
        let mut version = self.list(|object| report(News::Event(Event::InitApply(object)))).await?;
        report(News::Event(Event::InitDone));

        let mut events = pin!(self.start(&version, attempts).await?.peekable());
        let began = Instant::now();
        // A server can accept every watch and end it at once. Its answer alone would make the source current each time.
        let fails_at_once = attempts.is_recovering
            && matches!(
                timeout(SHORTEST_WATCH, events.as_mut().peek()).await,
                Ok(None | Some(Err(_) | Ok(WatchEvent::Error(_))))
            );
        if fails_at_once {
            drain(events, began, version, report).await?;
            return Err(Failure::CutShort);
        }
        report(News::Current);
        version = drain(events, began, version, report).await?;
        loop {
            attempts.retry = FIRST_RETRY;
            let events = self.start(&version, attempts).await?;
            version = drain(events, Instant::now(), version, report).await?;
        }
    }

    async fn start(&self, version: &str, attempts: &mut Attempts) -> Result<impl Events + use<>, Failure> {
        let params =
            WatchParams { field_selector: self.fields.clone(), ..WatchParams::default().timeout(WATCH_SECONDS) };
        let build = if self.metadata_only { Request::watch_metadata } else { Request::watch };
        let request = build(&self.request, &params, version).map_err(kube::Error::BuildRequest)?;
        let events = within(START_DEADLINE, self.client.request_events::<Raw>(request)).await;
        attempts.doubts_watch = events.is_err();
        events
    }
}

trait Events: Stream<Item = kube::Result<WatchEvent<Raw>>> {}

impl<S: Stream<Item = kube::Result<WatchEvent<Raw>>>> Events for S {}

/// Reports the events of a watch that began at the resourceVersion `from`, and returns the one that it reached.
async fn drain(
    events: impl Events,
    began: Instant,
    from: String,
    report: &mut impl FnMut(News),
) -> Result<String, Failure> {
    let mut events = pin!(events);
    let mut reached = None;
    while let Some(event) = within(LONGEST_SILENCE, events.try_next()).await? {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                reached = object.resource_version();
                report(News::Event(Event::Apply(object)));
            }
            WatchEvent::Deleted(object) => {
                reached = object.resource_version();
                report(News::Event(Event::Delete(object)));
            }
            WatchEvent::Bookmark(bookmark) => reached = Some(bookmark.metadata.resource_version),
            WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
        }
    }
    if reached.is_none() && began.elapsed() < SHORTEST_WATCH {
        return Err(Failure::CutShort);
    }
    Ok(reached.unwrap_or(from))
}

async fn within<T>(deadline: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    Ok(timeout(deadline, request).await.map_err(|_| Failure::Silence)??)
}
