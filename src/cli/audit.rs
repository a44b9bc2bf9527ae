//! `rollguard audit`.

use std::fmt::Debug;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::de::DeserializeOwned;

use super::kubectl::{Scope, duration, refused, within};
use super::reader::{ClusterReader, Format, emit, read_sources, refuse_second_stdin};
use super::{Exit, Failure};
use crate::api::names;
use crate::api::order::OrderKey;
use crate::audit::{Audit, Nodes, PodLabels, audited_kinds};
use crate::check::read_orders;
use crate::client::{self, PAGE_SIZE, Raw};
use crate::config::read_policy;
use crate::kubernetes::resource::Need;
use crate::policy::Policy;
use crate::report::{ActivityReport, AuditReport};
use crate::snapshot::{Cluster, Kind, ObjectSummary};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exit code: 0 no hazard, 1 hazards, 2 could not check. With --activity it is 0 or 2. It only reads.

Examples:
  rollguard audit -A
  rollguard audit -n milvus --orders milvus-order.yaml
  rollguard audit -A --activity
  rollguard audit -A --relying --output json")]
pub(super) struct Args {
    /// List only the objects that rely on rollguard
    #[arg(long)]
    relying: bool,

    /// Sum up what the webhook's rules did or would have done, from their Events
    #[arg(long, conflicts_with_all = ["relying", "orders", "config"])]
    activity: bool,

    /// Orders to judge by, besides those in the cluster; repeatable
    #[arg(long, value_name = "PATH", conflicts_with = "relying")]
    orders: Vec<PathBuf>,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// The policy that the webhook runs with [default: every rule is on]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// How long to wait for the cluster
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub async fn run(self) -> Exit {
        refuse_second_stdin(self.orders.iter())?;
        let policy = read_policy(self.config.as_deref())?;
        let client = self.scope.kubectl.connect().await?;
        if self.activity {
            let report = within(self.timeout, self.activity(&client)).await?;
            return emit(|out| match self.output {
                Format::Text => report.write_text(out),
                Format::Json => report.write_json(out),
                Format::Sarif => report.write_sarif(out),
            })
            .map(|()| ExitCode::SUCCESS);
        }
        let orders = read_orders(&read_sources(&self.orders)?, client.default_namespace())?;
        if orders.is_empty() && !self.orders.is_empty() {
            return Err("--orders holds no UpgradeOrder or ClusterUpgradeOrder".into());
        }
        let report = within(self.timeout, self.audit(&client, &policy, orders)).await?;
        emit(|out| match self.output {
            Format::Text => report.write_text(out, self.relying),
            Format::Json => report.write_json(out),
            Format::Sarif => report.write_sarif(out),
        })?;
        Ok(ExitCode::from(u8::from(report.summary().hazards > 0)))
    }

    /// A mistyped namespace lists as an empty one, which must not pass for a healthy one.
    async fn namespace<'c>(&self, client: &'c Client) -> Result<Option<&'c str>, Failure> {
        let namespace = self.scope.namespace(client);
        if let Some(name) = namespace
            && let Ok(None) = client::get(client, Kind::Namespace, "", name).await
        {
            return Err(format!("there is no namespace {name}").into());
        }
        Ok(namespace)
    }

    async fn activity(&self, client: &Client) -> Result<ActivityReport, Failure> {
        let namespace = self.namespace(client).await?;
        let events = namespace.map_or_else(|| Api::all(client.clone()), |name| Api::namespaced(client.clone(), name));
        let mut report = ActivityReport::default();
        let labelled = ListParams::default().labels(names::RULE);
        list_all(events, labelled, |event: Event| _ = report.add(&event)).await.map_err(refused)?;
        Ok(report)
    }

    async fn audit(
        &self,
        client: &Client,
        policy: &Policy,
        orders: Vec<ObjectSummary>,
    ) -> Result<AuditReport, Failure> {
        let (mut reader, namespace) = (ClusterReader::new(client)?, self.namespace(client).await?);
        let (mut cluster, mut nodes, mut pods) = (None, None, PodLabels::default());
        if !self.relying {
            let keep_labels = |kind, raw: &Raw| {
                if kind == Kind::Pod {
                    pods.add(&raw.namespace().unwrap_or_default(), raw.json());
                }
            };
            let snapshot =
                cluster.insert(reader.snapshot(namespace.as_ref().map(std::slice::from_ref), keep_labels).await?);
            add_orders(snapshot, orders)?;
            nodes = list_nodes(client).await;
        }
        // Rules consult the whole snapshot, so the objects are read a second time, not kept.
        let mut audit = Audit::new(cluster.as_ref(), &pods, nodes, policy, Timestamp::now());
        for kind in audited_kinds() {
            let inspect = |raw: &Raw| audit.inspect(kind, raw.json()).map_err(kube::Error::SerdeError);
            // Roles that were written for `--relying` under rollguard 0.1.0 name none of these kinds.
            let is_optional = kind.resource().need == Need::Optional || kind.runs_once();
            reader.list(kind, namespace, inspect).await.or_else(|error| reader.excuse_if(is_optional, kind, error))?;
        }
        if !self.relying {
            audit.inspect_journals(&client::remedy::journals(client, namespace).await.map_err(refused)?);
        }
        let mut leases = Vec::new();
        for namespace in audit.lease_namespaces() {
            let api = Api::<Lease>::namespaced(client.clone(), &namespace);
            list_all(api, ListParams::default(), |lease| leases.push(lease)).await.map_err(refused)?;
        }
        Ok(audit.finish(&leases, namespace.is_none()))
    }
}

/// An order in the wrong namespace judges nothing, which must not pass for a healthy cluster.
fn add_orders(cluster: &mut Cluster, orders: Vec<ObjectSummary>) -> Result<(), Failure> {
    let keys: Vec<_> = orders.iter().map(|order| OrderKey::new(&order.namespace, &order.name)).collect();
    orders.into_iter().for_each(|order| cluster.apply(order, None));
    let is_idle = |key: &OrderKey| {
        cluster.order(key).is_some_and(|stored| stored.order.is_ok()) && cluster.instances_of(key).next().is_none()
    };
    match keys.first().filter(|_| keys.iter().all(is_idle)) {
        Some(key) if key.namespace.is_empty() => Err(format!("{key} matches no workload").into()),
        Some(key) => {
            Err(format!("{key} matches no workload in {}; choose its namespace with -n", key.namespace).into())
        }
        None => Ok(()),
    }
}

/// Lists up to one page of nodes, which is enough to tell whether there is one to spare.
async fn list_nodes(client: &Client) -> Option<Nodes> {
    let nodes = Api::<Node>::all(client.clone()).list_metadata(&ListParams::default().limit(PAGE_SIZE)).await;
    Some(Nodes::new(nodes.ok()?.into_iter().map(|node| node.metadata.labels.unwrap_or_default())))
}

async fn list_all<K: Clone + DeserializeOwned + Debug>(
    api: Api<K>,
    wanted: ListParams,
    mut each: impl FnMut(K),
) -> kube::Result<()> {
    let mut page = wanted.limit(PAGE_SIZE);
    loop {
        let list = api.list(&page).await?;
        list.items.into_iter().for_each(&mut each);
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(());
        }
    }
}
