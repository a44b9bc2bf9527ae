//! Why an instance is not moving, and whether it has left its order.

use super::instance::InstanceView;
use super::path::illegal_move;
use crate::api::order::ImageVersion;
use crate::api::status::Reason;
use crate::snapshot::{Member, PodSummary};
use crate::text::listed;
use crate::workload::{Progress, WorkloadKey};

/// What is wrong with an instance, and the workload that it is about.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Diagnosis {
    pub reason: Reason,
    pub workload: WorkloadKey,
    /// The partition at which the rollout stopped, when that is the reason.
    pub partition: Option<i32>,
    pub message: String,
}

impl Diagnosis {
    pub(super) fn new(reason: Reason, workload: &WorkloadKey, message: String) -> Self {
        Self { reason, workload: workload.clone(), partition: None, message: format!("{workload} {message}") }
    }
}

impl Member<'_> {
    /// The likeliest reason why this incomplete member is not moving. The caller decides whether it has stalled.
    pub fn diagnose(&self) -> Diagnosis {
        let key = &self.workload.key;
        let Progress { desired, updated, paused, partition, on_delete, .. } = self.workload.progress;
        let (progress, version) = (self.situation(), &self.target.version);
        let unready = self.pods.iter().map(|(pod, _)| pod).filter(|pod| !pod.ready && !pod.terminating);
        let failing =
            listed(unready.map(|pod| format!("{} ({})", pod.name, pod.trouble.as_deref().unwrap_or("not Ready"))));
        let left = match self.old_pods.as_slice() {
            [] => format!("{} pods", desired.saturating_sub(updated)),
            pods => listed(pods),
        };
        let behind = updated < desired;

        if paused && behind {
            let cure = format!("`kubectl rollout resume {}` continues it", key.to_string().to_lowercase());
            Diagnosis::new(Reason::Paused, key, format!("{progress}; not on {version} yet: {left}; {cure}"))
        } else if !failing.is_empty() {
            Diagnosis::new(
                Reason::PodFailing,
                key,
                format!("{progress}; failing: {failing}{}", self.abandoned_advice()),
            )
        } else if let Some(failure) = &self.workload.progress.failure {
            Diagnosis::new(Reason::PodFailing, key, format!("{progress}; its pods cannot be created ({failure})"))
        } else if self.workload.under_remedy {
            Diagnosis::new(
                Reason::NoProgress,
                key,
                format!("{progress}; `rollguard status` says what its remedy waits for"),
            )
        } else if behind && partition > 0 && updated >= desired.saturating_sub(partition) {
            let message = format!("{progress}; not on {version} yet: {left}; nothing is lowering the partition");
            Diagnosis { partition: Some(partition), ..Diagnosis::new(Reason::Partition, key, message) }
        } else if behind && on_delete {
            Diagnosis::new(Reason::OnDelete, key, format!("{progress}; under OnDelete these must be deleted: {left}"))
        } else {
            Diagnosis::new(Reason::NoProgress, key, progress)
        }
    }

    /// A pod that is not Ready, and is on neither the template's revision nor the last one that finished rolling out.
    /// A StatefulSet waits for such a pod to become Ready even after its template has been corrected.
    fn abandoned_pod(&self) -> Option<&(&PodSummary, ImageVersion)> {
        let progress @ &Progress { observed, waits_for_broken_pods, .. } = &self.workload.progress;
        let is_abandoned = |pod: &PodSummary| !pod.ready && !pod.terminating && progress.has_abandoned(&pod.revision);
        self.pods.iter().find(|(pod, _)| observed && waits_for_broken_pods && !self.is_held() && is_abandoned(pod))
    }

    /// What to add to a message about this member if it has such a pod.
    pub(super) fn abandoned_advice(&self) -> String {
        self.abandoned_pod().map_or_else(String::new, |(pod, image)| match image.version == self.target.version {
            true => format!("; {} is on an abandoned revision and will not be replaced: delete it", pod.name),
            false => format!("; {} is still on {} and will not be replaced: delete it", pod.name, image.version),
        })
    }

    /// Whether such a pod has failed, and is not merely slow to start. Waiting then cures nothing.
    pub(super) fn is_deadlocked(&self) -> bool {
        self.abandoned_pod().is_some_and(|(pod, _)| pod.has_failed())
    }

    /// Describes the pods that started on the held version in spite of the hold. That can happen after a scale to zero,
    /// when Kubernetes takes the held template for the current one and later scales that up.
    fn escaped_hold(&self) -> Option<String> {
        let (held, started) = (&self.target.version, &self.started.version);
        // Pods on the held version may also be old ones that an unfinished rollout has yet to replace. Those have not
        // escaped.
        let is_new = match self.completed.map(|completed| &completed.version) {
            Some(completed) => completed != held && (completed == started || held.is_above(started)),
            None => held.is_above(started),
        };
        let is_new = is_new && self.is_held();
        let escaped = self.pods.iter().filter(|(pod, image)| is_new && !pod.terminating && image.version == *held);
        let pods = listed(escaped.map(|(pod, _)| &pod.name));
        (!pods.is_empty()).then(|| format!("is held, but these pods started on {held}: {pods}"))
    }
}

impl InstanceView<'_> {
    /// The members that run or have started a version that the order would have refused. A member whose
    /// `rollguard.dev/override` names that version is left out.
    pub fn out_of_order(&self) -> impl Iterator<Item = Diagnosis> {
        self.members().filter(|(_, member)| !member.workload.overrides(&member.started.version)).filter_map(
            |(stage, member)| {
                let problem = self.ahead_of_earlier(stage, member).or_else(|| member.escaped_hold()).or_else(|| {
                    let illegal = illegal_move(self.order, &[&member.completed?.version], &member.started)?;
                    Some(format!("made a move that the order forbids: {}", illegal.problem))
                })?;
                Some(Diagnosis::new(
                    Reason::OutOfOrder,
                    &member.workload.key,
                    format!("(stage {}) {problem}", stage + 1),
                ))
            },
        )
    }

    fn ahead_of_earlier(&self, stage: usize, member: &Member<'_>) -> Option<String> {
        let version = &member.started.version;
        let job_below = || {
            self.stages.iter().enumerate().take(stage).find_map(|(index, earlier)| {
                earlier.jobs.iter().find_map(|jobs| {
                    let image = jobs.image().filter(|image| self.in_lockstep(image, &member.started))?;
                    let name = jobs.key();
                    version.is_above(&image.version).then(|| (index, name, image.version.clone(), false))
                })
            })
        };
        let member_below = || {
            let (index, earlier, below) = self.member_below(stage, &member.started)?;
            Some((index, earlier.workload.key.clone(), below.clone(), !version.is_above(&earlier.target.version)))
        };
        let (index, earlier, below, is_coming) = job_below().or_else(member_below)?;
        let cure = if is_coming { String::new() } else { format!("; bring {earlier} to {version}") };
        Some(format!("is on {version}, ahead of {earlier} (stage {}) on {below}{cure}", index + 1))
    }
}
