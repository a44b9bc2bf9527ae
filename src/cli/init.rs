//! `rollguard init`.

use std::path::PathBuf;
use std::time::Duration;

use kube::Client;

use super::kubectl::{Kubectl, duration, within};
use super::reader::{ClusterReader, read_sources, refuse_second_stdin};
use super::{Exit, Failure, print};
use crate::client::Raw;
use crate::init::{self, Choice, Found, Label, parse_label, parse_namespace};
use crate::kubernetes::resource::Need;
use crate::workload::WorkloadKind;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exit code: 0 printed an order, 2 could not draft one. Nothing is changed in the cluster.

Examples:
  helm template shop ./chart | rollguard init - > order.yaml
  rollguard init --live -n prod --release shop > order.yaml
  rollguard init --preset pulsar -n pulsar | kubectl apply -f -")]
pub(super) struct Args {
    /// The application's manifests: files, folders, or - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Read the workloads from the cluster
    #[arg(long, conflicts_with = "paths")]
    live: bool,

    /// Print this preset as it is
    #[arg(long, value_name = "NAME", conflicts_with_all = ["paths", "live", "release", "selector"])]
    preset: Option<String>,

    /// Only the workloads of this Helm release
    #[arg(long, value_name = "NAME")]
    release: Option<String>,

    /// Only the workloads with these labels, which the order then selects by
    #[arg(short = 'l', long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    selector: Vec<Label>,

    /// How long to wait for the cluster
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    kubectl: Kubectl,
}

impl Args {
    pub async fn run(self) -> Exit {
        self.kubectl.refuse_a_cluster_unless(self.live)?;
        let namespace = self.kubectl.namespace.as_deref().map(parse_namespace).transpose()?;
        let choice = Choice { namespace, release: self.release.as_deref(), selector: &self.selector };
        let order = if let Some(name) = &self.preset {
            init::preset(name, namespace)?
        } else if self.live {
            let client = self.kubectl.connect().await?;
            let workloads = within(self.timeout, read_workloads(&client)).await?;
            init::from_cluster(&workloads, &Choice { namespace: Some(client.default_namespace()), ..choice })?
        } else if self.paths.is_empty() {
            return Err("nothing to draft from; give a PATH, - for standard input, --live or --preset NAME".into());
        } else {
            refuse_second_stdin(self.paths.iter())?;
            init::from_manifests(&read_sources(&self.paths)?, &choice)?
        };
        print(&order)
    }
}

/// The workloads in the client's namespace.
async fn read_workloads(client: &Client) -> Result<Vec<Found>, Failure> {
    let namespace = client.default_namespace();
    let mut reader = ClusterReader::new(client)?;
    let mut workloads = Vec::new();
    for kind in WorkloadKind::all() {
        let keep = |raw: &Raw| {
            Found::read(kind, namespace, raw.json()).map(|found| workloads.push(found)).map_err(kube::Error::SerdeError)
        };
        let read = reader.list(kind.into(), Some(namespace), keep).await;
        read.or_else(|error| reader.excuse_if(kind.resource().need != Need::Required, kind.into(), error))?;
    }
    Ok(workloads)
}
