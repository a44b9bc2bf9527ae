//! The remedies' part in `rollguard status` and `rollguard release`.

use std::time::Duration;

use kube::{Client, ResourceExt};
use serde::Serialize;

use crate::api::journal::{Phase, RemedyJournal};
use crate::client;
use crate::client::remedy::{Driver, Setback};
use crate::remedy::{Ending, Intent, Then};
use crate::text::printable;
use crate::workload::WorkloadKey;

const PAUSE: Duration = Duration::from_millis(100);
/// How many pauses one workload may cost in all, so that one which is stuck leaves time for the others.
const MOST_PAUSES: usize = 200;

/// A remedy that is under way, as `status` reports it.
#[derive(Serialize)]
pub(super) struct Report {
    namespace: String,
    kind: String,
    name: String,
    remedies: Vec<String>,
    phase: Phase,
    blocked: bool,
    message: String,
}

impl Report {
    pub fn of(journal: RemedyJournal) -> Self {
        let (namespace, spec) = (journal.namespace().unwrap_or_default(), journal.spec);
        let (kind, name, remedies, message) = (spec.kind, spec.name, spec.remedies, spec.message);
        Self { namespace, kind, name, remedies, phase: spec.phase, blocked: spec.blocked, message }
    }

    pub fn line(&self) -> String {
        let Self { namespace, kind, name, remedies, phase, blocked, message } = self;
        let state = if *blocked { "Blocked".into() } else { format!("{phase:?}") };
        let detail = if message.is_empty() { String::new() } else { format!(": {message}") };
        format!(
            "{}\n",
            printable(&format!("{kind}/{name} in {namespace}, {}: {state}{detail}", remedies.join(" and ")))
        )
    }
}

/// Finishes a workload's remedy without waiting for its turn, or else withdraws it. Says which, to follow the workload's
/// name, or why neither could be done.
pub(super) async fn end(client: &Client, namespace: &str, key: &WorkloadKey) -> Result<String, String> {
    let outcome = drive(client, namespace, key).await?;
    // A workload that was missing has come back with any hold or wait that it had.
    match client::force_release(client, namespace, key).await {
        Err(error) if client::status_code(&error) != Some(404) => Err(client::describe(&error)),
        _ => Ok(outcome),
    }
}

async fn drive(client: &Client, namespace: &str, key: &WorkloadKey) -> Result<String, String> {
    let (driver, mut failure) = (Driver { client, namespace, key }, None);
    let mut pauses = 0..MOST_PAUSES;
    loop {
        let intent = if failure.is_some() { Intent::Withdraw } else { Intent::Leave };
        let report = driver.step(|_, _| intent).await;
        let journal = report.journal.map(|journal| journal.spec);
        let cause = match report.result {
            Ok(Then::Continue) => continue,
            Ok(Then::End(Ending::Completed)) => return Ok("is re-created as requested".into()),
            Ok(Then::End(Ending::Deleted)) => return Ok("has been deleted by someone else".into()),
            Ok(Then::End(Ending::Withdrawn) | Then::Rest) => {
                let why = failure.map(|why| format!(" ({why})")).unwrap_or_default();
                return Ok(format!(
                    "needs no remedy any more, or has had its request withdrawn{why}; compare it with its manifest"
                ));
            }
            Ok(Then::Wait) => match journal {
                Some(it) if it.blocked && it.phase == Phase::Finishing => {
                    return Ok(format!("is re-created, but {}", it.message));
                }
                other => other.map(|it| it.message).unwrap_or_default(),
            },
            Err(Setback::Overtaken) => "it keeps changing".into(),
            Err(Setback::Failed(why)) => failure.insert(why).clone(),
        };
        if pauses.next().is_none() {
            return Err(cause);
        }
        if pauses.len() < MOST_PAUSES / 4 {
            failure.get_or_insert(cause);
        }
        tokio::time::sleep(PAUSE).await;
    }
}
