//! Finds the releases that `clientsWait` deadlocks: a held member waits for one that its client has yet to send.

use std::collections::BTreeMap;

use crate::api::crd::WhenEarly;
use crate::api::order::InstanceKey;
use crate::json::Json;
use crate::kubernetes::meta::annotation;
use crate::kubernetes::well_known::{ARGO_CD_HOOK, ARGO_CD_WAVE, HELM_HOOK};
use crate::manifests::Manifest;
use crate::report::{Finding, Level, Subject};
use crate::rules::reports::WAIT_DEADLOCK;
use crate::snapshot::{Cluster, WorkloadSummary};
use crate::workload::WorkloadKey;

/// The release's members in each instance whose clients wait for holds.
#[derive(Default)]
pub(super) struct Waits<'a, 'm>(BTreeMap<InstanceKey, Vec<Sent<'a, 'm>>>);

struct Sent<'a, 'm> {
    manifest: &'m Manifest<'a>,
    key: WorkloadKey,
    stage: usize,
    /// Its Argo CD sync wave.
    wave: i64,
}

impl<'a, 'm> Waits<'a, 'm> {
    pub fn note(&mut self, cluster: &Cluster, manifest: &'m Manifest<'a>, workload: &WorkloadSummary) {
        let orders = cluster.orders_in(&manifest.namespace);
        for order in orders.filter(|order| order.clients_wait && order.when_early == WhenEarly::Hold) {
            let Some(place) = workload.labelled_place(order) else { continue };
            let wave = Json::new(manifest.json()).value_at::<String>(&annotation(ARGO_CD_WAVE));
            let wave = wave.and_then(|wave| wave.parse().ok()).unwrap_or(0);
            let members = self.0.entry(InstanceKey::new(&order.key, &manifest.namespace, place.instance)).or_default();
            members.push(Sent { manifest, key: workload.key.clone(), stage: place.stage, wave });
        }
    }

    pub fn deadlocks(self) -> impl Iterator<Item = (Finding<'a>, &'m Manifest<'a>)> {
        self.0.into_iter().flat_map(|(instance, mut members)| {
            members.sort_by_key(|member| member.stage);
            [late_hook(&instance, &members), waves(&instance, &members)].into_iter().flatten()
        })
    }
}

fn late_hook<'a, 'm>(instance: &InstanceKey, members: &[Sent<'a, 'm>]) -> Option<(Finding<'a>, &'m Manifest<'a>)> {
    let hook = members.iter().find(|member| member.manifest.hook.is_some_and(|hook| hook.runs_last))?;
    let held = members.iter().find(|member| member.stage > hook.stage && !member.key.kind.runs_once())?;
    let message = format!(
        "under {}, {} is held for this hook, which a client that waits runs only when the upgrade is complete",
        instance.order, held.key
    );
    let is_helms = Json::new(hook.manifest.json()).at(&annotation(HELM_HOOK)).is_some();
    let way_out = "make it a pre-upgrade hook or a plain Job, or take its stage out of the order";
    Some(hook.warning(if is_helms { HELM_HOOK } else { ARGO_CD_HOOK }, &message, way_out))
}

fn waves<'a, 'm>(instance: &InstanceKey, members: &[Sent<'a, 'm>]) -> Option<(Finding<'a>, &'m Manifest<'a>)> {
    // Other hooks run in a phase of their own, whatever their wave.
    let members: Vec<_> =
        members.iter().filter(|member| member.manifest.hook.is_none_or(|hook| hook.runs_in_wave)).collect();
    let can_be_held = |member: &&Sent<'_, '_>| !member.key.kind.runs_once();
    let upgrade = || inversion(members.iter().copied());
    // A rollback runs in reverse, and waits for no Job.
    let rollback = || inversion(members.iter().copied().rev().filter(can_be_held));
    let (course, (held, awaited)) =
        upgrade().map(|pair| ("an upgrade", pair)).or_else(|| Some(("a rollback", rollback()?)))?;
    let message = format!(
        "under {}, {course} by Argo CD hangs: it is in sync wave {}, and is held for {} of the later wave {}",
        instance.order, held.wave, awaited.key, awaited.wave
    );
    Some(held.warning(ARGO_CD_WAVE, &message, "put the members in one wave; the order keeps them in turn"))
}

/// The first of `members` that can be held, with a member of a stage before its own in this list that has a later wave.
fn inversion<'s, 'a, 'm>(
    members: impl Iterator<Item = &'s Sent<'a, 'm>>,
) -> Option<(&'s Sent<'a, 'm>, &'s Sent<'a, 'm>)> {
    let mut latest: Option<&Sent<'_, '_>> = None;
    for stage in members.collect::<Vec<_>>().chunk_by(|a, b| a.stage == b.stage) {
        let is_held =
            |member: &&&Sent<'_, '_>| !member.key.kind.runs_once() && latest.is_some_and(|it| it.wave > member.wave);
        if let Some(pair) = stage.iter().find(is_held).copied().zip(latest) {
            return Some(pair);
        }
        latest = stage.iter().copied().chain(latest).max_by_key(|member| member.wave);
    }
    None
}

impl<'a, 'm> Sent<'a, 'm> {
    fn warning(&self, key: &str, message: &str, way_out: &str) -> (Finding<'a>, &'m Manifest<'a>) {
        let subject = Subject::new(self.key.kind, &self.manifest.namespace, &self.key.name);
        (Finding::new(&WAIT_DEADLOCK, Level::Warned, &subject, message, way_out).at(&annotation(key)), self.manifest)
    }
}
