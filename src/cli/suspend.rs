//! `rollguard suspend` and `rollguard resume`.

use std::process::ExitCode;
use std::time::Duration;

use kube::api::{Api, Patch};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::kubectl::{Kubectl, duration, refused, within};
use super::{Exit, Failure, complain, orders, print};
use crate::api::crd::{OrderKind, WhenEarly};
use crate::api::order::OrderKey;
use crate::client::{self, Raw};
use crate::json::Json;
use crate::snapshot::{Cluster, StoredOrder};

/// How long the controller gets to show that it has seen the change. A new leader takes up to 10 seconds.
const CONFIRMATION: Duration = Duration::from_secs(12);
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// NAME or KIND/NAME of the order
    order: String,

    /// How long to wait for the cluster
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    kubectl: Kubectl,
}

impl Args {
    pub async fn run(self, suspend: bool) -> Exit {
        within(self.timeout, self.set(suspend)).await
    }

    async fn set(&self, suspend: bool) -> Exit {
        let client = self.kubectl.connect().await?;
        let namespace = Some(client.default_namespace());
        let cluster = orders::load_orders(&client, namespace).await.map_err(refused)?;
        let (key, stored) = self.find(&cluster, namespace)?;
        let api = client::objects(&client, key.kind(), namespace);
        // Removing the field also ends rollguard's ownership of it, which a server-side apply would conflict with.
        let patch = Patch::Merge(json!({"spec": {"suspend": suspend.then_some(true)}}));
        let order = api.patch(&key.name, &client::as_rollguard(), &patch).await.map_err(refused)?;
        if suspend && Json::new(order.json()).value_at("/spec/suspend") != Some(true) {
            return Err(
                format!("{key} is not suspended, since its CRD has no such field; upgrade rollguard's CRDs").into()
            );
        }
        let confirmed = timeout(CONFIRMATION, await_controller(&api, key, order.metadata().generation)).await;

        let scope = if key.kind() == OrderKind::ClusterWide { " in all its namespaces" } else { "" };
        print(&match (suspend, stored.is_suspended()) {
            (true, _) => {
                format!("{key} is suspended{scope}; what is rolling goes on, and {} ends this\n", key.resume_command())
            }
            (false, true) => format!("{key} is resumed{scope}\n"),
            (false, false) => format!("{key} was not suspended\n"),
        })?;
        if suspend && stored.order.as_ref().is_ok_and(|order| order.when_early == WhenEarly::Warn) {
            complain("it has whenEarly: Warn, so a new version still starts, with a warning");
        }
        if confirmed.is_err() {
            complain("the order's status does not show this yet; is rollguard running?");
        }
        Ok(ExitCode::SUCCESS)
    }

    fn find<'c>(
        &self,
        cluster: &'c Cluster,
        namespace: Option<&str>,
    ) -> Result<(&'c OrderKey, &'c StoredOrder), Failure> {
        let mut named = cluster.orders().filter(|(key, _)| orders::is_named(key, &self.order));
        match (named.next(), named.next()) {
            (Some(order), None) => Ok(order),
            (Some((one, _)), Some((other, _))) => Err(format!("say which order: {one} or {other}").into()),
            (None, _) => Err(Failure(orders::not_found(&self.order, namespace))),
        }
    }
}

/// Returns when the order's status is for `generation`, so that a change which is sent next meets the new spec.
async fn await_controller(api: &Api<Raw>, key: &OrderKey, generation: Option<i64>) {
    let is_current = |order: Raw| Json::new(order.json()).value_at("/status/observedGeneration") >= generation;
    while !api.get(&key.name).await.is_ok_and(is_current) {
        sleep(POLL).await;
    }
}
