//! The deadlock that no manifest shows: the old pod holds a Lease, and the new one waits for it.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::api::names;
use crate::json::Json;
use crate::kubernetes::lock::Holder;
use crate::report::{Finding, Level, Subject};
use crate::rules::reports::LEASE_DEADLOCK;
use crate::snapshot::{Cluster, PodSummary};
use crate::workload::pointers::template_pointer;

/// A Deployment whose only Ready pod is old, while a new one runs and does not become Ready.
pub(super) struct StuckRollout<'c> {
    pub subject: Subject,
    old: &'c PodSummary,
    new: &'c PodSummary,
}

impl<'c> StuckRollout<'c> {
    pub fn find(cluster: &'c Cluster, subject: Subject, json: &str, now: Timestamp) -> Option<Self> {
        let pods = cluster.namespace(&subject.namespace)?.pods_of(&subject.workload()?);
        // A second Ready pod proves that readiness does not wait for the lock.
        let mut ready = pods.iter().filter(|pod| pod.ready);
        let (Some(old), None) = (ready.next().filter(|pod| !pod.terminating), ready.next()) else { return None };
        let new = pods.iter().find(|pod| {
            let is_running = pod.trouble.is_none() && !pod.terminating;
            let is_overdue = |created| now.duration_since(created) > time_to_start(json);
            is_running
                && pod.revision != old.revision
                && pod.created >= old.created
                && pod.created.is_some_and(is_overdue)
        })?;
        Some(Self { subject, old, new })
    }

    pub fn deadlock(&self, leases: &[Lease], now: Timestamp) -> Option<Finding<'static>> {
        let lease = leases.iter().find(|lease| {
            lease.metadata.namespace.as_ref() == Some(&self.subject.namespace)
                && Holder::of_lease(lease).is_some_and(|holder| holder.is(&self.old.name) && !holder.is_expired(now))
        })?;
        let (lease, old, new) = (lease.metadata.name.as_deref()?, &self.old.name, &self.new.name);
        let message = format!(
            "its rollout looks deadlocked: the old pod {old} is Ready and holds Lease/{lease}, while the new pod {new} runs unready"
        );
        let way_out = format!(
            "delete {old} to hand the Lease over; the pod annotation {}: lease/{lease} keeps it from recurring",
            names::LEADER_LOCK
        );
        Some(Finding::new(&LEASE_DEADLOCK, Level::Hazard, &self.subject, &message, &way_out))
    }
}

/// How long the Deployment's own probes give a pod. Until then it may simply be starting.
fn time_to_start(deployment: &str) -> SignedDuration {
    let containers = Json::new(deployment).at(&template_pointer("spec/containers")).unwrap_or_default();
    let patience = |probe: &Value| {
        let field = |name| probe[name].as_i64().unwrap_or(0);
        field("periodSeconds").saturating_mul(field("failureThreshold")).saturating_add(field("initialDelaySeconds"))
    };
    let of_container =
        |container: Value| patience(&container["startupProbe"]).saturating_add(patience(&container["readinessProbe"]));
    let containers: Vec<Value> = serde_json::from_str(containers).unwrap_or_default();
    SignedDuration::from_secs(containers.into_iter().map(of_container).max().unwrap_or(0))
}
