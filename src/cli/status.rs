//! `rollguard status`.

use std::time::Duration;

use serde::Serialize;

use super::kubectl::{Scope, duration, refused, within};
use super::{Exit, Failure, Output, orders, print, remedies};
use crate::api::crd::OrderKind;
use crate::api::names;
use crate::api::status::{InstanceStatus, MemberStatus, State};
use crate::client;
use crate::order::Fit;
use crate::rules::ORDER_MISMATCH;
use crate::snapshot::{Cluster, Kind, StoredOrder};
use crate::text::{printable, printable_json, table};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  rollguard status -A\n  rollguard status milvus -n vectors --output json")]
pub(super) struct Args {
    /// NAME or KIND/NAME of one order [default: all that apply in the namespace]
    order: Option<String>,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    /// How long to wait for the cluster
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Report<'r> {
    kind: Kind,
    namespace: Option<&'r str>,
    name: &'r str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    suspended: bool,
    /// What is wrong with an order that cannot be evaluated.
    faults: Vec<String>,
    /// Where it does not fit its workloads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mismatches: Vec<String>,
    instances: Vec<InstanceStatus>,
}

impl Args {
    pub async fn run(self) -> Exit {
        let client = self.scope.kubectl.connect().await?;
        let namespace = self.scope.namespace(&client);
        let cluster = within(self.timeout, async { orders::load(&client, namespace).await.map_err(refused) }).await?;
        let journals = match self.order {
            Some(_) => Vec::new(),
            None => {
                within(self.timeout, async { client::remedy::journals(&client, namespace).await.map_err(refused) })
                    .await?
            }
        };
        let remedies: Vec<_> = journals.into_iter().map(remedies::Report::of).collect();
        let wanted =
            cluster.orders().filter(|(key, _)| self.order.as_ref().is_none_or(|wanted| orders::is_named(key, wanted)));
        let reports: Vec<_> = wanted
            .map(|(key, stored)| Report {
                kind: key.kind().into(),
                namespace: (key.kind() == OrderKind::Namespaced).then_some(&*key.namespace),
                name: &key.name,
                suspended: stored.is_suspended(),
                faults: stored.order.as_ref().err().into_iter().flatten().map(|fault| fault.message()).collect(),
                mismatches: mismatches(&cluster, stored, namespace.is_none()),
                instances: orders::instances(&cluster, stored, namespace, |_| None)
                    .into_iter()
                    .map(|(_, status)| status)
                    .collect(),
            })
            .collect();
        match (&self.order, self.output) {
            (Some(wanted), _) if reports.is_empty() => Err(Failure(orders::not_found(wanted, namespace))),
            (_, Output::Json) => {
                let mut all = serde_json::json!({"version": 1, "orders": reports});
                if !remedies.is_empty() {
                    all["remedies"] = serde_json::json!(remedies);
                }
                print(&printable_json(&format!("{all:#}\n")))
            }
            (_, Output::Text) if reports.is_empty() && remedies.is_empty() => print("No orders found.\n"),
            (_, Output::Text) => {
                let remedies = (!remedies.is_empty()).then(|| remedies.iter().map(remedies::Report::line).collect());
                print(&reports.iter().map(describe_order).chain(remedies).collect::<Vec<_>>().join("\n"))
            }
        }
    }
}

fn mismatches(cluster: &Cluster, stored: &StoredOrder, sees_all: bool) -> Vec<String> {
    if names::rules_in(stored.skip.as_deref()).any(|rule| rule == ORDER_MISMATCH.name) {
        return Vec::new();
    }
    Fit::of_stored(cluster, stored, sees_all).into_iter().map(|it| format!("{}; {}", it.message, it.way_out)).collect()
}

fn describe_order(report: &Report<'_>) -> String {
    let warning = |text: &String| format!("  warning: {} [{}]\n", printable(text), ORDER_MISMATCH.name);
    describe_instances(report) + &report.mismatches.iter().map(warning).collect::<String>()
}

fn describe_instances(report: &Report<'_>) -> String {
    let heading = format!("{}/{}", report.kind, report.name);
    if !report.instances.is_empty() {
        return report
            .instances
            .iter()
            .map(|instance| format!("{heading}, {}", describe_instance(instance)))
            .collect::<Vec<_>>()
            .join("\n");
    }
    let place = report.namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    match report.faults.as_slice() {
        [] if report.suspended => format!("{heading}{place} is suspended, and matches no workload\n"),
        [] => format!("{heading}{place} matches no workload\n"),
        faults => format!("{heading}{place} is invalid: {}\n", printable(&faults.join("; "))),
    }
}

pub(super) fn headline(instance: &InstanceStatus) -> String {
    let InstanceStatus { namespace, name, phase, message, .. } = instance;
    printable(&format!("instance {namespace}/{name}: {phase:?}: {message}")).into_owned()
}

pub(super) fn describe_instance(instance: &InstanceStatus) -> String {
    let mut rows = vec![["STAGE", "MEMBER", "VERSION", "UPDATED", "READY", "STATE"].map(String::from)];
    for (number, stage) in (1..).zip(&instance.stages) {
        let blank = String::new;
        if stage.members.is_empty() {
            rows.push([
                number.to_string(),
                format!("({})", stage.components.join(", ")),
                blank(),
                blank(),
                blank(),
                format!("{:?}", stage.state),
            ]);
        }
        for member @ MemberStatus { kind, name, state, desired, updated, ready, .. } in &stage.members {
            let state = match stage.waiting_for.as_ref().filter(|_| matches!(state, State::Held | State::Behind)) {
                Some(cause) => format!("{state:?}, waiting for: {cause}"),
                None => format!("{state:?}"),
            };
            rows.push([
                number.to_string(),
                format!("{kind}/{name}"),
                versions(member),
                format!("{updated}/{desired}"),
                format!("{ready}/{desired}"),
                state,
            ]);
        }
    }
    format!("{}\n{}", headline(instance), table(&rows))
}

fn versions(member: &MemberStatus) -> String {
    match member.running.as_slice() {
        [] => member.version.to_string(),
        running => format!("{} -> {}", running.join(", "), member.version),
    }
}
