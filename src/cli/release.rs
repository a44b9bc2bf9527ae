//! `rollguard release`.

use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{Api, Client};

use super::kubectl::{Scope, duration, refused, within};
use super::orders::can_do_without;
use super::{Exit, Failure, complain, print};
use crate::api::{names, upgrading};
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

    /// Release every workload that is held or awaited in the namespace, or with -A in the cluster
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
        let targets = match self.all {
            true => held(&client, self.scope.namespace(&client)).await?,
            false => self.workloads.iter().map(|key| (client.default_namespace().to_owned(), key.clone())).collect(),
        };
        if targets.is_empty() {
            return print("Nothing is held.\n");
        }
        // One failure must not leave the others held.
        let mut exit = ExitCode::SUCCESS;
        for (namespace, workload) in targets {
            let outcome = match client::force_release(&client, &namespace, &workload).await {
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
        Ok(exit)
    }
}

async fn is_registered(client: &Client, name: &str) -> Result<bool, Failure> {
    let found = Api::<MutatingWebhookConfiguration>::all(client.clone()).get_metadata_opt(name).await;
    Ok(found.map_err(refused)?.is_some_and(|registration| registration.metadata.deletion_timestamp.is_none()))
}

async fn held(client: &Client, namespace: Option<&str>) -> Result<Vec<(String, WorkloadKey)>, Failure> {
    let mut held = Vec::new();
    for kind in WorkloadKind::rolling() {
        let note = |object: &client::Raw| {
            let meta = object.metadata();
            held.extend(
                (meta.annotations.has(names::HELD) || upgrading::is_labelled(&meta))
                    .then(|| (meta.namespace.to_string(), WorkloadKey::new(kind, &meta.name))),
            );
            Ok(())
        };
        match client::list(client, kind.into(), namespace, note).await {
            Err(error) if can_do_without(kind, &error) => {
                complain(&format!("going on without {}: {}", kind.resource().plural, client::describe(&error)));
            }
            result => result.map_err(refused)?,
        }
    }
    Ok(held)
}
