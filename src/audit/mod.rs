//! `rollguard audit`: finds the hazards in what a cluster already runs, and the objects that rely on rollguard.
//!
//! An [`Audit`] inspects objects one at a time as their pages arrive, and keeps only the findings for its
//! [`AuditReport`]. It runs each workload through the engine as if it were created now, and adds what only a running
//! cluster shows, such as a [`StuckRollout`] or a stalled upgrade.

mod claims;
mod lease;
mod nodes;
mod orders;
mod reliance;
mod services;

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;

use self::claims::ClaimSizes;
use self::lease::StuckRollout;
pub(crate) use self::nodes::Nodes;
pub(crate) use self::services::PodLabels;
use self::services::Selections;
use crate::api::journal::RemedyJournal;
use crate::api::names;
use crate::engine::{self, Outcome, Request, Ruling};
use crate::kubernetes::meta::AnyObject;
use crate::policy::Policy;
use crate::report::{AuditReport, Finding, Level, Subject};
use crate::rules::reports::{BLOCKED_REMEDY, FAILING_PROBE, STUCK_PARTITION};
use crate::rules::{self, Action, FailingProbeReport, InAudit, Objects, Phase, World};
use crate::snapshot::{Cluster, Kind};
use crate::text::listed;
use crate::workload::{DEPLOYMENT, STATEFUL_SET, Workload, WorkloadKey};

/// The kinds that [`Audit::inspect`] wants to see, in the order in which it needs them.
pub(crate) fn audited_kinds() -> impl Iterator<Item = Kind> {
    // Orders are judged from the snapshot.
    Kind::all().filter(|kind| kind.is_judged() && !matches!(kind, Kind::Order(_)))
}

pub(crate) struct Audit<'a> {
    /// `None` to look only for what relies on rollguard, which takes no snapshot.
    cluster: Option<&'a Cluster>,
    policy: &'a Policy,
    now: Timestamp,
    /// `None` if the nodes could not be listed, or are not needed.
    nodes: Option<Nodes>,
    report: AuditReport,
    stuck_rollouts: Vec<StuckRollout<'a>>,
    skip_annotations: HashMap<Subject, String>,
    selections: Selections,
    claim_sizes: ClaimSizes,
}

impl<'a> Audit<'a> {
    pub fn new(
        cluster: Option<&'a Cluster>,
        pods: &PodLabels,
        nodes: Option<Nodes>,
        policy: &'a Policy,
        now: Timestamp,
    ) -> Self {
        let (report, stuck_rollouts, skip_annotations, claim_sizes) = Default::default();
        let selections = cluster.map(|cluster| Selections::new(cluster, pods)).unwrap_or_default();
        Self { cluster, policy, now, nodes, report, stuck_rollouts, skip_annotations, selections, claim_sizes }
    }

    pub fn inspect(&mut self, kind: Kind, json: &str) -> serde_json::Result<()> {
        let meta = serde_json::from_str::<AnyObject<'_>>(json)?.metadata;
        let subject = Subject::new(kind, &meta.namespace, &meta.name);
        let request = Request::read(kind, &meta.namespace, json, None)?;
        self.report.audited += 1;
        self.report.findings.extend(reliance::findings(&subject, &request));

        let is_judged = !self.policy.exempts_namespace(&meta.namespace) && !meta.deletion_timestamp.is_set();
        let Some(cluster) = self.cluster.filter(|_| is_judged) else { return Ok(()) };
        self.skip_annotations.extend(meta.annotations.get(names::SKIP).map(|skip| (subject.clone(), skip.to_owned())));
        match &request.objects {
            Objects::Workload(kind, workload, _) => {
                self.selections.note(cluster, WorkloadKey::new(*kind, &subject.name), workload);
                self.claim_sizes.note_set(&subject, workload);
                self.inspect_workload(cluster, subject, &request, workload);
            }
            Objects::Service(service, _) => self.report.findings.extend(self.selections.finding(&subject, service)),
            Objects::Other(..) => _ = self.claim_sizes.note_claim(&subject, request.new_json),
            Objects::Order(..) => {}
        }
        Ok(())
    }

    fn inspect_workload(
        &mut self,
        cluster: &'a Cluster,
        subject: Subject,
        request: &Request<'_>,
        workload: &Workload<'_>,
    ) {
        let rulings = engine::decide(Phase::Mutate, request, self.policy, World::of(cluster, self.now)).rulings;
        let hazards = rulings.iter().filter(|ruling| match ruling.rule.in_audit {
            InAudit::Ignored => false,
            InAudit::HintsOnly => ruling.is_hint(),
            InAudit::Hazard | InAudit::HazardWithoutRoom => !ruling.is_silent(),
        });
        let lacks_room = |ruling: &Ruling| {
            // The finding points at the topology key, where there is one.
            let key = request.new_json.value_at(&ruling.finding.pointer);
            let replicas = workload.spec.replicas().unsigned_abs() as usize;
            ruling.rule.in_audit == InAudit::HazardWithoutRoom
                && self.nodes.as_ref().is_some_and(|nodes| nodes.places(key) <= replicas)
        };
        self.report.findings.extend(hazards.map(|ruling| hazard(&subject, ruling, lacks_room(ruling))));
        self.report.findings.extend(failing_probe(cluster, &subject, self.now));
        self.report.findings.extend(stuck_partition(cluster, &subject));
        if subject.kind == STATEFUL_SET.into() {
            self.report.findings.extend(going_nowhere(cluster, &subject, self.now));
        }
        let is_moving = !workload.spec.is_paused() && !workload.metadata.annotations.has(names::HELD);
        if subject.kind == DEPLOYMENT.into() && is_moving {
            self.stuck_rollouts.extend(StuckRollout::find(cluster, subject, workload, self.now));
        }
    }

    pub fn inspect_journals(&mut self, journals: &[RemedyJournal]) {
        let blocked =
            journals.iter().filter(|journal| journal.spec.blocked).filter_map(|RemedyJournal { metadata, spec }| {
                let subject = Subject::new(spec.workload()?.kind, metadata.namespace.as_deref()?, &spec.name);
                let message = format!("its remedy, {}, is blocked: {}", spec.remedies.join(" and "), spec.message);
                let way_out = "remove the cause, and rollguard goes on by itself; or roll the release back";
                Some(Finding::new(&BLOCKED_REMEDY, Level::Hazard, &subject, &message, way_out))
            });
        self.report.findings.extend(blocked);
    }

    /// The namespaces whose Leases [`Self::finish`] needs. A healthy cluster has none.
    pub fn lease_namespaces(&self) -> BTreeSet<String> {
        self.stuck_rollouts.iter().map(|stuck| stuck.subject.namespace.clone()).collect()
    }

    /// `sees_all` says that every namespace was read.
    pub fn finish(mut self, leases: &[Lease], sees_all: bool) -> AuditReport {
        let findings = &mut self.report.findings;
        findings.extend(self.stuck_rollouts.iter().filter_map(|stuck| stuck.deadlock(leases, self.now)));
        findings.extend(self.claim_sizes.findings());
        findings.extend(
            self.cluster.into_iter().flat_map(|cluster| orders::findings(cluster, self.policy, sees_all, self.now)),
        );
        let skip_of = |subject: &Subject| self.skip_annotations.get(subject).map(String::as_str);
        let is_waived = |finding: &Finding<'_>| {
            self.cluster.is_some_and(|cluster| finding.is_waived(self.policy, cluster, skip_of(&finding.subject)))
        };
        findings.retain(|finding| !is_waived(finding));
        findings.sort_by(|a, b| (a.outcome, &a.subject).cmp(&(b.outcome, &b.subject)));
        self.report
    }
}

fn hazard(subject: &Subject, ruling: &Ruling, is_borne_out: bool) -> Finding<'static> {
    let rules::Finding { message, way_out, action, .. } = &ruling.finding;
    let finding = |level, message: &str, way_out| Finding::new(ruling.rule, level, subject, message, way_out);
    let finding = match ruling.outcome {
        // Of the rules that `audit` reports, only `leader-deadlock` makes a repair that is not silent.
        Outcome::Repaired | Outcome::WouldRepair => finding(
            Level::Hazard,
            &format!("its rollouts deadlock; rollguard would have {message}"),
            "do the same in the manifest, or let its standbys pass the readiness probe",
        ),
        _ if *action == Action::Hint && !is_borne_out => finding(Level::Warned, message, way_out),
        _ => finding(Level::Hazard, message, way_out),
    };
    finding.at(&ruling.finding.pointer)
}

fn failing_probe(cluster: &Cluster, subject: &Subject, now: Timestamp) -> Option<Finding<'static>> {
    let report = FailingProbeReport::first(cluster, &subject.namespace, &subject.workload()?)?;
    (report.due <= now).then(|| Finding::new(&FAILING_PROBE, Level::Hazard, subject, &report.message, &report.way_out))
}

/// A StatefulSet whose pods will not reach its template by themselves, in an order or not.
fn going_nowhere(cluster: &Cluster, subject: &Subject, now: Timestamp) -> Option<Finding<'static>> {
    let (namespace, key) = ((&*subject.namespace, cluster.namespace(&subject.namespace)?), subject.workload()?);
    let stuck = rules::stuck_now(namespace, &key, now).map(|finding| (&rules::STUCK_POD, finding));
    let (rule, finding) = stuck.or_else(|| Some((&rules::ON_DELETE, rules::left_behind(namespace, &key)?)))?;
    Some(Finding::new(rule, Level::Hazard, subject, &finding.message, &finding.way_out))
}

/// A StatefulSet that has rolled as far as its partition lets it, in an order or not.
fn stuck_partition(cluster: &Cluster, subject: &Subject) -> Option<Finding<'static>> {
    let (namespace, key) = (cluster.namespace(&subject.namespace)?, subject.workload()?);
    let set = &namespace.workload(&key)?.summary;
    let (partition, updated, desired) = (set.progress.partition, set.progress.updated, set.progress.desired);
    let has_stopped = partition > 0 && updated < desired && updated >= desired.saturating_sub(partition);
    if !has_stopped || !set.progress.observed || set.progress.unfinished.is_none() || set.is_stopped() {
        return None;
    }
    let ordinals = (i64::from(set.progress.first_ordinal)..).take(desired.abs_diff(updated) as usize);
    let left = listed(ordinals.map(|ordinal| format!("{}-{ordinal}", subject.name)));
    let message = format!(
        "its rollout has stopped at partition {partition} with {updated} of {desired} pods updated; left behind: {left}"
    );
    let way_out = "lower spec.updateStrategy.rollingUpdate.partition to 0 to finish it, or roll the template back";
    Some(Finding::new(&STUCK_PARTITION, Level::Hazard, subject, &message, way_out))
}
