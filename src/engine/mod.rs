//! The one engine behind the webhook, `check` and `audit`.
//!
//! [`decide`] takes a [`Request`], runs the rules in passes under the modes that the policy gives them, and returns a
//! [`Verdict`]. A verdict holds each finding with its [`Outcome`], and a patch that is known to apply.

mod passes;
mod patch;
mod recreation;
mod remedies;
mod repaired;
mod request;
mod verdict;

pub(crate) use recreation::recreator;
pub(crate) use remedies::{claims_to_read, journal_to_read};
pub(crate) use request::Request;
pub(crate) use verdict::{Outcome, Ruling, Verdict};

use self::passes::Run;
use crate::api::crd::OrderKind;
use crate::api::{names, upgrading};
use crate::kubernetes::well_known::ARGO_CD_MANAGER;
use crate::order::WorkloadWrite;
use crate::policy::Policy;
use crate::rules::{self, Change, Mode, Objects, Phase, World};
use crate::snapshot::Kind;
use crate::workload::WorkloadKey;

/// Judges one write for the mutating or the validating webhook, as `phase` says. An exempt write gets an empty verdict.
pub(crate) fn decide(phase: Phase, request: &Request<'_>, policy: &Policy, world: World<'_>) -> Verdict {
    let meta = request.metadata();
    let mut verdict = Verdict::about(request.kind, meta.display_name());
    if request.kind == Kind::Namespace {
        judge_namespace(request, policy, &mut verdict);
        return verdict;
    }
    if let Some(edit) = remedies::inheritance(request, world).filter(|_| phase == Phase::Mutate) {
        verdict.patch = patch::build(request.new_json, &[&edit]).unwrap_or_default();
    }
    if is_exempt(request, policy) || (request.deletes && phase == Phase::Mutate) {
        return verdict;
    }
    verdict.is_for_argo_cd = request.sender.field_manager == ARGO_CD_MANAGER;
    let namespace_mode = world.freshest().namespace_label(&request.namespace, names::MODE);
    let modes = policy.relaxed_by(&request.namespace, namespace_mode, meta.annotations.get(names::SKIP));
    Run::new(phase, request, &modes, world, &mut verdict).finish();

    if verdict.rulings.iter().any(|ruling| !ruling.is_silent() && !ruling.is_hint()) {
        let (rule, namespace) = (&rules::ANNOTATIONS, &*request.namespace);
        let label = |key: &str| world.freshest().namespace_label(namespace, key);
        let idle = rules::idle_labels("its namespace's", namespace, policy.mode_of(namespace), label);
        verdict.add(rule, modes.mode(rule), idle);
    }
    verdict
}

/// Answers a write of a Namespace, with a warning for each label of rollguard's that it sets to no effect. The mode `off`
/// does not silence that, since it is what such a label tries to raise.
fn judge_namespace(request: &Request<'_>, policy: &Policy, verdict: &mut Verdict) {
    let (new, old) = (request.metadata(), request.old_metadata());
    let changed =
        |key: &str| new.labels.get(key).filter(|value| old.is_none_or(|old| old.labels.get(key) != Some(value)));
    verdict.add(
        &rules::ANNOTATIONS,
        Mode::Warn,
        rules::idle_labels("its", &new.name, policy.mode_of(&new.name), changed),
    );
}

/// Whether to read the workloads of the request's namespace from the API server before [`decide`], for
/// [`World::surroundings`]. The snapshot makes an order look mistaken, but may not yet show a workload that was sent with it.
pub(crate) fn needs_workloads(request: &Request<'_>, policy: &Policy, world: World<'_>) -> bool {
    let is_mismatch = |ruling: &Ruling| ruling.rule.name == rules::ORDER_MISMATCH.name;
    request.kind == Kind::Order(OrderKind::Namespaced)
        && decide(Phase::Validate, request, policy, world).rulings.iter().any(is_mismatch)
}

/// Answers a write of a workload's status. The workload's label alone decides, so that every replica answers alike and
/// an exemption of the workloads' own controllers does not end a wait.
pub(crate) fn hold_status_back(request: &Request<'_>) -> Verdict {
    let mut verdict = Verdict::about(request.kind, request.metadata().display_name());
    let edits = request.old_metadata().map_or_else(Vec::new, |stored| upgrading::hold_back(stored, request.new_json));
    match patch::build(request.new_json, &Vec::from_iter(&edits)) {
        Ok(patch) => verdict.patch = patch,
        Err(error) => verdict.failure = Some(error),
    }
    verdict
}

/// The workloads in the request's namespace to read from the API server before [`decide`], because an order depends on
/// them and the snapshot may lag.
pub(crate) fn peers(phase: Phase, request: &Request<'_>, policy: &Policy, world: World<'_>) -> Vec<WorkloadKey> {
    let Objects::Workload(kind, new, old) = &request.objects else { return Vec::new() };
    if kind.runs_once() {
        return Vec::new();
    }
    let World { cluster, peer_reads, now, .. } = world;
    let write = WorkloadWrite {
        kind: *kind,
        namespace: &request.namespace,
        new,
        new_json: request.new_json,
        old_json: request.old_json,
        sent: new,
        old: old.as_ref(),
        cluster,
        peer_reads,
        now,
    };
    let created = || write.recreation().map(|recreation| recreation.update).or_else(|| Some(write.succession()?.0));
    let update = write.update().or_else(created).filter(|_| !is_exempt(request, policy));
    update.map_or_else(Vec::new, |update| match phase {
        Phase::Mutate => update.peers_to_hold(),
        Phase::Validate => update.peers_to_validate(),
    })
}

/// Whether to read the request's namespace and its Services from the API server before [`decide`], for
/// [`World::surroundings`]. A probe is about to be inferred from them, or a pod label kept for them, and the snapshot
/// may not yet show a Service or a label from a moment ago.
pub(crate) fn needs_surroundings(request: &Request<'_>, policy: &Policy, world: World<'_>) -> bool {
    let Objects::Workload(kind, new, old) = &request.objects else { return false };
    let &Request { new_json, old_json, manifest, deletes, .. } = request;
    let namespace = &request.namespace;
    let change = Change {
        kind: *kind,
        namespace,
        new,
        sent: new,
        old: old.as_ref(),
        new_json,
        old_json,
        manifest,
        deletes,
        field_manager: &request.sender.field_manager,
        world,
    };
    let infers_probe = rules::infers_probe(&change) && !policy.turns_off(&rules::READINESS_PROBE, namespace, None);
    (infers_probe || rules::loses_labels(&change)) && !is_exempt(request, policy)
}

/// A Service's live and requested selector, if their pods are to be read before [`decide`], for
/// [`World::loses_endpoints`]. The snapshot keeps no pod's labels.
pub(crate) fn selectors_to_read(request: &Request<'_>, policy: &Policy) -> Option<[String; 2]> {
    let Objects::Service(new, Some(old)) = &request.objects else { return None };
    let is_wanted =
        || !is_exempt(request, policy) && !policy.turns_off(&rules::SERVICE_ENDPOINTS, &request.namespace, None);
    rules::selectors_to_compare(new, old).filter(|_| is_wanted())
}

/// Whether no rule applies to this write. Besides the policy's exemptions, that is so for an object that is being
/// deleted, so that nothing can block the removal of its finalizers. One that a remedy has deleted is still judged,
/// since it comes back as it was last written.
fn is_exempt(request: &Request<'_>, policy: &Policy) -> bool {
    let is_going = request.old_metadata().is_some_and(|old| old.deletion_timestamp.is_set());
    (is_going && !remedies::is_mid_swap(request))
        || remedies::is_own_create(request)
        || !request.kind.is_judged()
        || policy.exempts(&request.namespace, &request.sender)
}
