//! Sends the reconciler's writes to the API server.

use std::time::Duration;

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};
use kube::{Client, Error};
use prometheus::{IntCounter, IntCounterVec, Registry};
use tracing::{info, warn};

use super::effects::{Target, WorkloadJob, Write};
use crate::api::hold::ReleaseRequest;
use crate::client;
use crate::controller::queue::Outcome;
use crate::metrics::{counters, registered};
use crate::snapshot::Kind;

const DEADLINE: Duration = Duration::from_secs(20);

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
            Write::Workload(target, job) => {
                let action = match job {
                    WorkloadJob::Release | WorkloadJob::ReleaseIfEmpty => "release",
                    WorkloadJob::Label(_) | WorkloadJob::EndWait | WorkloadJob::Nudge => "label",
                };
                (action, format!("{}/{}", target.namespace, target.workload))
            }
            Write::Status { order, .. } => ("status", format!("{}/{order}", order.namespace)),
            Write::Event(announcement) => ("event", announcement.reason.to_owned()),
            Write::ProbeEvent(warning) => ("event", format!("{}/{}", warning.namespace, warning.workload)),
            Write::PodLabels(labels) => ("label", format!("{}/Pod/{}", labels.namespace, labels.pod)),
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
        let done = write.done();
        match write {
            Write::Workload(target, job) => {
                let Target { namespace, workload, resource_version } = &target;
                let api = client::objects(&self.client, workload.kind, Some(namespace));
                if job == WorkloadJob::ReleaseIfEmpty && client::has_revision(&self.client, namespace, workload).await?
                {
                    return Ok(WorkloadJob::NOT_EMPTY);
                }
                let stored = client::patch(&api, &workload.name, resource_version, job.merge_patch(&target)).await?;
                if job.was_undone(&stored.metadata()) {
                    return Ok(Outcome::Again);
                }
                let request = match job {
                    WorkloadJob::Release => ReleaseRequest::Turn,
                    WorkloadJob::ReleaseIfEmpty => ReleaseRequest::Force,
                    WorkloadJob::Label(_) | WorkloadJob::EndWait | WorkloadJob::Nudge => return Ok(done),
                };
                client::finish_release(&api, workload, stored, request).await?;
                self.releases.inc();
                match request {
                    ReleaseRequest::Turn => info!(namespace, %workload, "released"),
                    ReleaseRequest::Force => warn!(namespace, %workload, "released out of turn, since it had no pods"),
                }
            }
            Write::Status { order, resource_version, status, .. } => {
                let api = client::objects(&self.client, order.kind(), Some(&order.namespace));
                client::put_status(&api, &order.name, &resource_version, status).await?;
            }
            Write::PodLabels(labels) => {
                let (namespace, name) = (labels.namespace.as_str(), labels.pod.as_str());
                let api = client::objects(&self.client, Kind::Pod, Some(namespace));
                let Some(pod) = api.get_opt(name).await? else { return Ok(done) };
                let meta = pod.metadata();
                if let Some(patch) = labels.merge_patch(&meta) {
                    client::patch(&api, name, &meta.resource_version, patch).await?;
                    info!(namespace, pod = name, "gave a pod the labels of its workload's requested selector");
                }
            }
            Write::Event(announcement) => self.create(announcement.into_event(Timestamp::now())).await?,
            Write::ProbeEvent(warning) => {
                let (namespace, workload) = (&*warning.namespace, &warning.workload);
                // The snapshot keeps no uids, to save memory.
                let api = client::objects(&self.client, workload.kind, Some(namespace));
                let Some(object) = api.get_opt(&workload.name).await? else { return Ok(done) };
                let event = warning.event(&object.metadata().uid, Timestamp::now());
                self.create(event).await?;
                warn!(namespace, %workload, detail = warning.text(), "an injected probe is failing");
            }
        }
        Ok(done)
    }

    async fn create(&self, event: Event) -> Result<(), Error> {
        let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
        Api::<Event>::namespaced(self.client.clone(), namespace).create(&PostParams::default(), &event).await.map(drop)
    }
}
