//! The controller's writes as values, and their performance.

use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use kube::api::{Api, PostParams};
use kube::{Client, Error};
use prometheus::{IntCounter, IntCounterVec, Registry};
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::api::hold::ReleaseRequest;
use crate::api::names;
use crate::api::order::OrderKey;
use crate::client::{self, Raw};
use crate::controller::events::Announcement;
use crate::controller::queue::Outcome;
use crate::metrics::{counters, registered};
use crate::order::hold::release::Reply;
use crate::snapshot::WorkloadSummary;
use crate::workload::WorkloadKey;

const DEADLINE: Duration = Duration::from_secs(20);
/// Long enough for the cache to show a write, so that it is not sent twice.
const REST: Duration = Duration::from_millis(100);

pub(super) enum Write {
    Release(Target),
    Label { target: Target, wanted: bool },
    Status { order: OrderKey, resource_version: String, status: Value, instances: u32 },
    Event(Announcement),
}

pub(super) struct Target {
    namespace: String,
    workload: WorkloadKey,
    resource_version: String,
}

impl Target {
    pub fn of(namespace: &str, workload: &WorkloadSummary) -> Self {
        Self {
            namespace: namespace.into(),
            workload: workload.key.clone(),
            resource_version: workload.resource_version.to_string(),
        }
    }
}

pub(super) struct Writer {
    client: Client,
    releases: IntCounter,
    errors: IntCounterVec,
}

impl Writer {
    pub fn new(client: Client, registry: &Registry) -> prometheus::Result<Self> {
        let releases =
            registered(registry, IntCounter::new("rollguard_releases_total", "Holds that the controller ended.")?)?;
        let errors = counters(
            registry,
            "rollguard_controller_errors_total",
            "Writes of the controller that failed.",
            &["action"],
        )?;
        for action in ["release", "label", "status", "event"] {
            errors.with_label_values(&[action]);
        }
        Ok(Self { client, releases, errors })
    }

    pub async fn perform(&self, write: Write) -> Outcome {
        let (action, subject) = match &write {
            Write::Release(target) => ("release", format!("{}/{}", target.namespace, target.workload)),
            Write::Label { target, .. } => ("label", format!("{}/{}", target.namespace, target.workload)),
            Write::Status { order, .. } => ("status", format!("{}/{order}", order.namespace)),
            Write::Event(announcement) => ("event", announcement.reason.to_owned()),
        };
        let error = match tokio::time::timeout(DEADLINE, self.attempt(write)).await {
            Ok(Ok(outcome)) => return outcome,
            Ok(Err(error)) if matches!(client::status_code(&error), Some(404 | 409)) => return Outcome::Again,
            Ok(Err(error)) => client::describe(&error),
            Err(_) => "timed out".into(),
        };
        self.errors.with_label_values(&[action]).inc();
        warn!(action, subject, error, "a write failed");
        Outcome::Failed
    }

    async fn attempt(&self, write: Write) -> Result<Outcome, Error> {
        match write {
            Write::Release(target) => return self.release(&target).await,
            Write::Label { target, wanted } => {
                let patch = json!({"metadata": {"labels": {names::ORDERED: wanted.then_some("true")}}});
                let object =
                    client::patch(&self.api(&target), &target.workload.name, &target.resource_version, patch).await?;
                // A replica that still knows a deleted order puts the label back.
                if object.metadata().labels.has(names::ORDERED) != wanted {
                    return Ok(Outcome::Again);
                }
            }
            Write::Status { order, resource_version, status, instances } => {
                let api = client::objects(&self.client, order.kind(), Some(&order.namespace));
                client::put_status(&api, &order.name, &resource_version, status).await?;
                // A status costs work for every instance, so a large order's is written less often.
                return Ok(Outcome::Done(REST.max(Duration::from_millis(instances.min(5000).into()))));
            }
            Write::Event(announcement) => {
                let event = announcement.into_event();
                let api = Api::<Event>::namespaced(
                    self.client.clone(),
                    event.metadata.namespace.as_deref().unwrap_or_default(),
                );
                api.create(&PostParams::default(), &event).await?;
            }
        }
        Ok(Outcome::Done(REST))
    }

    /// Only an annotation is written, and the webhook puts the user's value back. Writing `partition`
    /// here would make rollguard its owner, and the user's next server-side apply would conflict.
    async fn release(&self, target: &Target) -> Result<Outcome, Error> {
        let (api, workload) = (self.api(target), &target.workload);
        let object =
            client::request_release(&api, &workload.name, &target.resource_version, ReleaseRequest::Turn).await?;
        match Reply::of(&object.metadata()) {
            Reply::Released => {}
            Reply::StillHeld => return Ok(Outcome::Again),
            Reply::Unanswered => client::finish_release(&api, workload, object, ReleaseRequest::Turn).await?,
        }
        self.releases.inc();
        info!(namespace = target.namespace, workload = %target.workload, "released");
        Ok(Outcome::Done(REST))
    }

    fn api(&self, target: &Target) -> Api<Raw> {
        client::objects(&self.client, target.workload.kind, Some(&target.namespace))
    }
}
