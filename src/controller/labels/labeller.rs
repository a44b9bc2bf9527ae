//! Keeps the label right for one election.

use std::{fmt::Display, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod},
};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client,
    api::{PartialObjectMeta, Patch},
    runtime::{
        WatchStreamExt,
        watcher::{self, watch_object},
    },
};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, error::Elapsed, sleep_until, timeout},
};

use super::plan::{Candidates, Election, Plan, plan};
use crate::api::names;
use crate::client::as_rollguard;
use crate::kubernetes::lock::{Holder, Lock, LockKind, UnreadableRecord};

const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Watch(#[from] watcher::Error),
    #[error(transparent)]
    Record(#[from] UnreadableRecord),
    #[error(transparent)]
    Request(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    Silence(#[from] Elapsed),
}

/// Runs until the sender of `candidates` is dropped. Writes nothing before it has read the lock.
pub(super) async fn run(client: Client, election: Election, mut candidates: watch::Receiver<Candidates>) {
    let mut holders = holders(&client, &election).fuse();
    let mut labels = Labels { pods: Api::namespaced(client, &election.namespace), last_labelled: None };
    let mut unreadable = Complaint::new(&election, "cannot watch a leader lock, so its label stays where it is");
    let mut unwritable = Complaint::new(&election, "cannot move the leader label; this needs patch on pods");
    let (mut known, mut retry) = (None, None);
    loop {
        tokio::select! {
            // News of the lock comes first, so that no write follows a holder that has been replaced.
            biased;
            Some(news) = holders.next() => {
                let Some(holder) = unreadable.unless_ok(news) else { continue };
                // Most changes of a lock only renew it, so the term is left out when holders are compared.
                let holder = Some(holder.map(|holder| Holder { term: None, ..holder }));
                if holder == known {
                    continue;
                }
                known = holder;
            }
            changed = candidates.changed() => if changed.is_err() { return },
            () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => retry = None,
        }
        let (Some(holder), None) = (&known, retry) else { continue };
        let plan = plan(&candidates.borrow_and_update(), holder.as_ref(), labels.last_labelled.as_deref());
        if unwritable.unless_ok(labels.carry_out(plan).await).is_none() {
            retry = Some(Instant::now() + RETRY);
        }
    }
}

fn holders(client: &Client, election: &Election) -> BoxStream<'static, Result<Option<Holder>, Error>> {
    let (client, namespace) = (client.clone(), &election.namespace);
    match &election.lock {
        None => stream::iter([Ok(None)]).boxed(),
        Some(Lock { kind: LockKind::Lease, name }) => watch_object(Api::<Lease>::namespaced(client, namespace), name)
            .default_backoff()
            .map_ok(|lease| Holder::of_lease(&lease?))
            .err_into()
            .boxed(),
        Some(Lock { kind: LockKind::ConfigMap, name }) => {
            watch_object(Api::<PartialObjectMeta<ConfigMap>>::namespaced(client, namespace), name)
                .default_backoff()
                .map(|config_map| match config_map? {
                    Some(config_map) => Ok(Holder::of_config_map(&config_map.metadata, Timestamp::now())?),
                    None => Ok(None),
                })
                .boxed()
        }
    }
}

struct Labels {
    pods: Api<Pod>,
    last_labelled: Option<String>,
}

impl Labels {
    /// Stops at the first failure: no pod gets the label while another may still have it.
    async fn carry_out(&mut self, plan: Plan) -> Result<(), Error> {
        for pod in &plan.unlabel {
            self.set(pod, None).await?;
            self.last_labelled.take_if(|last| last == pod);
        }
        if let Some(pod) = plan.label {
            // The pod is noted before the write, because a write that reports a failure may still have been stored.
            let is_new = self.last_labelled.replace(pod.clone()).as_ref() != Some(&pod);
            self.set(&pod, Some("true")).await?;
            if is_new {
                tracing::info!(namespace = self.pods.namespace(), pod, "labelled a leader");
            }
        }
        Ok(())
    }

    async fn set(&self, pod: &str, value: Option<&str>) -> Result<(), Error> {
        let patch = Patch::Merge(json!({"metadata": {"labels": {names::LEADER: value}}}));
        match timeout(WRITE_TIMEOUT, self.pods.patch_metadata(pod, &as_rollguard(), &patch)).await? {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            result => Ok(result.map(drop)?),
        }
    }
}

/// Warns of the first in a run of failures.
struct Complaint<'e> {
    election: &'e Election,
    message: &'static str,
    made: bool,
}

impl<'e> Complaint<'e> {
    fn new(election: &'e Election, message: &'static str) -> Self {
        Self { election, message, made: false }
    }

    fn unless_ok<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        if let Err(error) = &result {
            let Election { namespace, lock } = self.election;
            let lock = lock.as_ref().map(Lock::to_string);
            let (error, message) = (error.to_string(), self.message);
            if self.made {
                tracing::debug!(namespace, lock, error, "{message}");
            } else {
                tracing::warn!(namespace, lock, error, "{message}");
            }
        }
        self.made = result.is_err();
        result.ok()
    }
}
