//! `rollguard release`.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{Api, Client, ResourceExt};

use super::kubectl::{Scope, duration, refused, within};
use super::orders::can_do_without;
use super::{Exit, Failure, complain, print, remedies};
use crate::api::{names, remedy, upgrading};
use crate::client::{self, Released};
use crate::text::printable;
use crate::workload::{WorkloadKey, WorkloadKind};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  rollguard release statefulset/milvus-datanode -n vectors\n  rollguard release --all -A"
)]
pub(super) struct Args {
    /// The workloads to release
    #[arg(value_name = "KIND/NAME", value_parser = workload, required_unless_present = "all", conflicts_with_all = ["all", "all_namespaces"])]
    workloads: Vec<WorkloadKey>,

    /// Release every workload that is held or awaited in the namespace, or with -A in the cluster, and finish or
    /// withdraw every remedy
    #[arg(long)]
    all: bool,

    /// Do nothing if this MutatingWebhookConfiguration exists. The uninstall hook uses it, in case it runs too early
    #[arg(long, value_name = "NAME")]
    unless_registered: Option<String>,

    /// How long to wait for the cluster
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    scope: Scope,
}

fn workload(text: &str) -> Result<WorkloadKey, String> {
    let (kind, name) =
        text.split_once('/').filter(|(_, name)| !name.is_empty() && !name.contains('/')).unwrap_or_default();
    let kind = WorkloadKind::rolling().find(|known| known.resource().is_called(kind));
    kind.map(|kind| WorkloadKey::new(kind, name)).ok_or_else(|| {
        let forms: Vec<_> =
            WorkloadKind::rolling().map(|kind| format!("{}/NAME", kind.name().to_lowercase())).collect();
        format!("expected {}", forms.join(" or "))
    })
}

impl Args {
    pub async fn run(self) -> Exit {
        within(self.timeout, self.release()).await
    }

    async fn release(&self) -> Exit {
        let client = self.scope.kubectl.connect().await?;
        if let Some(name) = &self.unless_registered
            && is_registered(&client, name).await?
        {
            return print("rollguard is still registered, so nothing is released.\n");
        }
        let named = self.workloads.iter().map(|key| (client.default_namespace().to_owned(), key.clone()));
        let Marked { held, under_remedy } = match self.all {
            true => Marked::find(&client, self.scope.namespace(&client)).await?,
            false => Marked { held: named.collect(), under_remedy: BTreeSet::new() },
        };
        if held.is_empty() && under_remedy.is_empty() {
            return print("Nothing is held.\n");
        }
        // One failure must not leave the others held.
        let mut exit = ExitCode::SUCCESS;
        for (namespace, workload) in &held {
            let outcome = match client::force_release(&client, namespace, workload).await {
                Ok(Released { target, wait }) => {
                    let hold = target.map_or("is not held".into(), |to| format!("is released to {}", printable(&to)));
                    if wait { format!("{hold}, and its clients no longer wait") } else { hold }
                }
                Err(error) => {
                    complain(&format!("cannot release {workload} in {namespace}: {}", client::describe(&error)));
                    exit = ExitCode::from(2);
                    continue;
                }
            };
            print(&format!("{workload} in {namespace} {outcome}\n"))?;
        }
        for (namespace, workload) in &under_remedy {
            match remedies::end(&client, namespace, workload).await {
                Ok(outcome) => _ = print(&format!("{workload} in {namespace} {}\n", printable(&outcome)))?,
                Err(why) => {
                    complain(&format!("cannot end the remedy of {workload} in {namespace}: {why}"));
                    exit = ExitCode::from(2);
                }
            }
        }
        Ok(exit)
    }
}

async fn is_registered(client: &Client, name: &str) -> Result<bool, Failure> {
    let found = Api::<MutatingWebhookConfiguration>::all(client.clone()).get_metadata_opt(name).await;
    Ok(found.map_err(refused)?.is_some_and(|registration| registration.metadata.deletion_timestamp.is_none()))
}

/// The workloads to act on, each after its namespace.
struct Marked {
    held: Vec<(String, WorkloadKey)>,
    under_remedy: BTreeSet<(String, WorkloadKey)>,
}

impl Marked {
    async fn find(client: &Client, namespace: Option<&str>) -> Result<Self, Failure> {
        // A workload that a remedy has deleted is known only from its journal.
        let journals = client::remedy::journals(client, namespace).await.map_err(refused)?;
        let journalled = journals.iter().filter_map(|journal| Some((journal.namespace()?, journal.spec.workload()?)));
        let mut marked = Self { held: Vec::new(), under_remedy: journalled.collect() };
        for kind in WorkloadKind::all() {
            let note = |object: &client::Raw| {
                let meta = object.metadata();
                let subject = || (meta.namespace.to_string(), WorkloadKey::new(kind, &meta.name));
                let is_held = meta.annotations.has(names::HELD) || upgrading::is_labelled(&meta);
                marked.held.extend((is_held && !kind.runs_once()).then(subject));
                marked.under_remedy.extend(remedy::is_under_remedy(&meta).then(subject));
                Ok(())
            };
            match client::list(client, kind.into(), namespace, note).await {
                // Roles that were written for rollguard 0.1.0 need not name Jobs.
                Err(error) if kind.runs_once() && client::status_code(&error) == Some(403) => {}
                Err(error) if can_do_without(kind, &error) => {
                    complain(&format!("going on without {}: {}", kind.resource().plural, client::describe(&error)));
                }
                result => result.map_err(refused)?,
            }
        }
        Ok(marked)
    }
}
