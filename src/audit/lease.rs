//! The deadlock that no manifest shows: the old pod holds a Lease, and the new one waits for it.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::leader_probes::is_wrapped;
use crate::api::names;
use crate::kubernetes::lock::Holder;
use crate::kubernetes::template::Container;
use crate::report::{Finding, Level, Subject};
use crate::rules::reports::LEASE_DEADLOCK;
use crate::snapshot::{Cluster, PodSummary};
use crate::workload::Workload;

/// A Deployment whose only Ready pod is old, while a new one runs and does not become Ready.
pub(super) struct StuckRollout<'c> {
    pub subject: Subject,
    old: &'c PodSummary,
    new: &'c PodSummary,
    /// The value of `rollguard.dev/leader-lock`.
    named_lock: Option<String>,
    is_wrapped: bool,
    is_owned: bool,
}

impl<'c> StuckRollout<'c> {
    pub fn find(cluster: &'c Cluster, subject: Subject, workload: &Workload<'_>, now: Timestamp) -> Option<Self> {
        let pods = cluster.namespace(&subject.namespace)?.pods_of(&subject.workload()?);
        // A second Ready pod proves that readiness does not wait for the lock.
        let mut ready = pods.iter().filter(|pod| pod.ready);
        let (Some(old), None) = (ready.next().filter(|pod| !pod.terminating), ready.next()) else { return None };
        let template = &workload.spec.template;
        let time_to_start = template.spec.containers.iter().map(Container::time_to_start).max().unwrap_or(0);
        let new = pods.iter().find(|pod| {
            let is_running = pod.trouble.is_none() && !pod.terminating;
            let is_overdue = |created| now.duration_since(created) > SignedDuration::from_secs(time_to_start);
            is_running
                && pod.revision != old.revision
                && pod.created >= old.created
                && pod.created.is_some_and(|created| is_overdue(created.time()))
        })?;
        let named_lock = template.annotation(names::LEADER_LOCK).map(str::to_owned);
        let (is_wrapped, is_owned) = (is_wrapped(template), workload.metadata.controller().is_some());
        Some(Self { subject, old, new, named_lock, is_wrapped, is_owned })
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
        let way_out = format!("delete {old} to hand the Lease over; {}", self.cure(&format!("lease/{lease}")));
        Some(Finding::new(&LEASE_DEADLOCK, Level::Hazard, &self.subject, &message, &way_out))
    }

    /// What keeps the deadlock from recurring, given what has been tried.
    fn cure(&self, lock: &str) -> String {
        let Subject { namespace, name, .. } = &self.subject;
        if self.is_owned {
            "its owner must let standbys pass the readiness probe".into()
        } else if self.named_lock.as_deref() != Some(lock) {
            format!("the pod annotation {}: {lock} keeps it from recurring", names::LEADER_LOCK)
        } else if self.is_wrapped {
            format!("`kubectl describe pod {} -n {namespace}` shows why it does not pass as a standby", self.new.name)
        } else {
            format!(
                "its probe is not wrapped yet; with leader-probes enforced, `kubectl rollout restart deployment {name} -n {namespace}` does that"
            )
        }
    }
}
