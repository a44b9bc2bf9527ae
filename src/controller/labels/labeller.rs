//! Keeps the label right for one election.

use std::{fmt::Display, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::Patch};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{error::Elapsed, sleep, timeout},
};

use super::locks::LockReader;
use super::plan::{Candidates, Election, Plan, plan};
use crate::api::names;
use crate::client::as_rollguard;
use crate::controller::slots::Slots;
use crate::kubernetes::lock::{Holder, Lock};

const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Request(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    Silence(#[from] Elapsed),
}

/// Who holds the lock, if anyone. The outer `None` means that the lock cannot be read at present.
type Known = Option<Option<Holder>>;

/// Runs until the sender of `candidates` is dropped. `lock` is `None` for the election that nobody wins.
pub(super) async fn run(
    client: Client,
    election: Election,
    lock: Option<LockReader>,
    candidates: watch::Receiver<Candidates>,
    slots: Slots,
) {
    let (publisher, known) = watch::channel(lock.is_none().then_some(None));
    let read = async {
        let Some(mut lock) = lock else { return std::future::pending().await };
        let mut unreadable = Complaint::new(&election, "cannot watch a leader lock, so its label stays where it is");
        while let Some(reading) = lock.next(&slots).await {
            let now = unreadable.unless_ok(reading);
            publisher.send_if_modified(|known| std::mem::replace(known, now.clone()) != now);
        }
    };
    tokio::select! {
        // News of the lock comes first, so that no write follows a holder that has been replaced.
        biased;
        () = read => {}
        () = write(client, &election, known, candidates, &slots) => {}
    }
}

async fn write(
    client: Client,
    election: &Election,
    mut known: watch::Receiver<Known>,
    mut candidates: watch::Receiver<Candidates>,
    slots: &Slots,
) {
    let mut labels = Labels { pods: Api::namespaced(client, &election.namespace), last_labelled: None };
    let mut unwritable = Complaint::new(election, "cannot move the leader label; this needs patch on pods");
    while candidates.has_changed().is_ok() {
        let mut writes = || {
            let holder = known.borrow_and_update().clone();
            let candidates = candidates.borrow_and_update();
            let plan = plan(&candidates, holder?.as_ref(), labels.last_labelled.as_deref());
            (plan != Plan::default()).then_some(plan)
        };
        if writes().is_some() {
            let slot = slots.take().await;
            // The holder may have changed during the wait for a slot.
            let Some(plan) = writes() else { continue };
            let result = labels.carry_out(plan).await;
            drop(slot);
            if unwritable.unless_ok(result).is_none() {
                sleep(RETRY).await;
                continue;
            }
        }
        tokio::select! {
            Ok(()) = known.changed() => {}
            _ = candidates.changed() => {}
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
