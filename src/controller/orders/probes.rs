//! When to warn of a failing injected probe. Each revision of a workload gets one Event at a time.

use std::collections::HashMap;

use ecow::EcoString;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::controller::events::ProbeWarning;
use crate::policy::Policy;
use crate::rules::FailingProbeReport;
use crate::snapshot::Cluster;
use crate::workload::WorkloadKey;

/// Events expire after an hour, so a lasting failure is told again before then.
const REPEAT_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// For each workload, with its namespace, the revision that was last warned of and when to warn of it again.
#[derive(Default)]
pub(super) struct ProbeWarnings(HashMap<(EcoString, WorkloadKey), (EcoString, Timestamp)>);

impl ProbeWarnings {
    /// The warning that is due now, and when to look again.
    pub fn next(
        &mut self,
        cluster: &Cluster,
        policy: &Policy,
        (namespace, workload): (&str, &WorkloadKey),
        now: Timestamp,
    ) -> (Option<ProbeWarning>, Option<Timestamp>) {
        let key = (namespace.into(), workload.clone());
        let told = self.0.remove(&key).filter(|(_, again)| *again > now);
        let report = FailingProbeReport::first(cluster, namespace, workload);
        let report = report.filter(|report| {
            !policy.exempts_namespace(namespace)
                && told.as_ref().is_none_or(|(revision, _)| *revision != report.revision)
        });
        let (warning, told, due) = match report {
            Some(report) if report.due <= now => {
                let told = (report.revision.clone(), now + REPEAT_AFTER);
                (
                    Some(ProbeWarning { namespace: namespace.into(), workload: workload.clone(), report }),
                    Some(told),
                    None,
                )
            }
            waiting => (None, told, waiting.map(|report| report.due)),
        };
        let look_again = due.into_iter().chain(told.as_ref().map(|(_, again)| *again)).min();
        self.0.extend(told.map(|told| (key, told)));
        (warning, look_again)
    }

    /// Forgets a warning that could not be written, so that it is tried again.
    pub fn failed(&mut self, namespace: &str, workload: &WorkloadKey) {
        self.0.remove(&(namespace.into(), workload.clone()));
    }
}
