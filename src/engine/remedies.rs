//! Whether a remedy takes the place of a denial. The rules say which remedy would cure a finding, and the policy says
//! which are on.

use std::collections::BTreeSet;

use super::request::Request;
use super::verdict::{Outcome, Ruling, Verdict};
use crate::api::names;
use crate::api::remedy::{self, MOST_CLAIMS, Remedy};
use crate::json::{Edit, Json};
use crate::policy::{Policy, Relaxed};
use crate::remedy::{Stored, growing, inherited_managers};
use crate::rules::{Action, Cure, Finding, Mode, Objects, World, remedies};
use crate::snapshot::Cluster;
use crate::text::{printable, shortened};
use crate::workload::WorkloadKey;

/// The remedies that would cure every refusal of one write.
pub(super) struct Offer {
    pub remedies: Vec<Remedy>,
    mode: Mode,
}

impl Offer {
    /// `None` if a refusal is left, or a remedy is off. In the second case the verdict gets a note that names it.
    pub fn of(verdict: &mut Verdict, modes: &Relaxed<'_>) -> Option<Self> {
        let mut wanted = BTreeSet::new();
        for Finding { action, cure, .. } in verdict.rulings.iter().map(|ruling| &ruling.finding) {
            match cure {
                Some(Cure::Needs(remedy)) => _ = wanted.insert(*remedy),
                Some(Cure::Prefers(remedy)) if modes.remedy_mode(*remedy) == Some(Mode::Enforce) => {
                    _ = wanted.insert(*remedy)
                }
                _ if matches!(action, Action::Deny | Action::Explain) => return None,
                _ => {}
            }
        }
        let unlisted = Vec::from_iter(wanted.iter().copied().filter(|remedy| modes.remedy_mode(*remedy).is_none()));
        if !unlisted.is_empty() {
            verdict.no_remedy = Some(how_to_turn_on(&unlisted));
            return None;
        }
        let mode = wanted.iter().filter_map(|remedy| modes.remedy_mode(*remedy)).min()?;
        (mode != Mode::Off).then(|| Self { remedies: wanted.into_iter().collect(), mode })
    }

    pub fn cures(&self, ruling: &Ruling) -> bool {
        match ruling.finding.cure {
            Some(Cure::Needs(remedy) | Cure::Prefers(remedy)) => self.remedies.contains(&remedy),
            Some(Cure::YieldsTo(remedies)) => self.remedies.iter().any(|remedy| remedies.contains(remedy)),
            None => false,
        }
    }

    /// Puts what the remedies' rules have `found` into the verdict. If it is enforced, this returns where it starts.
    pub fn take(&self, verdict: &mut Verdict, found: Result<Vec<(Remedy, Finding)>, String>) -> Option<usize> {
        let findings = match found {
            Ok(findings) => findings,
            Err(obstacle) => {
                let obstacle = printable(&shortened(&obstacle, 400)).into_owned();
                verdict.no_remedy = Some(format!("The {} cannot help, since {obstacle}", named(&self.remedies)));
                return None;
            }
        };
        let is_enforced = self.mode == Mode::Enforce;
        // A remedy in warn mode leaves a denial standing, and replaces only the warning of one.
        verdict.rulings.retain(|it| {
            !(self.cures(it) && (is_enforced || matches!(it.outcome, Outcome::WouldDeny | Outcome::WouldRepair)))
        });
        let first = verdict.rulings.len();
        for (remedy, finding) in findings {
            verdict.add(remedies::rule(remedy), self.mode, vec![finding]);
        }
        is_enforced.then_some(first)
    }
}

fn named(remedies: &[Remedy]) -> String {
    let names = Vec::from_iter(remedies.iter().map(|remedy| remedy.name())).join(" and ");
    format!("{} {names}", if remedies.len() == 1 { "remedy" } else { "remedies" })
}

fn how_to_turn_on(remedies: &[Remedy]) -> String {
    format!("An administrator can have rollguard do this, by adding the {} to its policy", named(remedies))
}

/// Makes the warning of a stuck pod say that the pod will be evicted, or else how to have that done.
pub(super) fn reword_advice(verdict: &mut Verdict, modes: &Relaxed<'_>) {
    let remedy = Remedy::ReplaceStuckPods;
    for ruling in verdict.rulings.iter_mut().filter(|ruling| ruling.finding.cure == Some(Cure::Needs(remedy))) {
        let Finding { way_out, cure, .. } = &mut ruling.finding;
        *cure = None;
        match modes.remedy_mode(remedy) {
            None => *way_out += &format!(". {}", how_to_turn_on(&[remedy])),
            Some(Mode::Enforce) => {
                ruling.rule = remedies::rule(remedy);
                *way_out = "rollguard evicts that pod, and the rollout then goes on".into();
            }
            Some(Mode::Warn) => *way_out += &format!(". In warn mode; {} would have evicted it", remedy.name()),
            Some(Mode::Off) => {}
        }
    }
}

/// Whether the old or the new object has anything that a remedy puts there.
pub(super) fn is_marked(request: &Request<'_>) -> bool {
    let Objects::Workload(_, new, old) = &request.objects else { return false };
    let mut both = [Some(new), old.as_ref()].into_iter().flatten().map(|workload| &workload.metadata);
    both.any(|meta| remedy::is_under_remedy(meta) || meta.annotations.has(names::GROWN))
}

/// Whether a remedy has deleted the object, and this write does not let it go. A replace drops the finalizer unawares.
pub(super) fn is_mid_swap(request: &Request<'_>) -> bool {
    let new = request.metadata();
    request.old_metadata().is_some_and(remedy::has_finalizer) && (remedy::has_finalizer(new) || new.is_sent_whole())
}

/// Whether a remedy creates the object. It has been judged as an update, and a denial now would leave it missing.
pub(super) fn is_own_create(request: &Request<'_>) -> bool {
    request.sender.field_manager == names::FIELD_MANAGER
        && request.old_metadata().is_none()
        && request.metadata().annotations.has(names::RECREATED_FROM)
}

/// The edit that gives a remedy's create the field managers of the workload that it replaces.
pub(super) fn inheritance(request: &Request<'_>, world: World<'_>) -> Option<Edit> {
    let old = Stored::read(request.kind.workload()?, world.replaced.filter(|_| is_own_create(request))?).ok()?;
    let managers = Vec::from_iter(inherited_managers(&old).cloned());
    (!managers.is_empty()).then(|| Edit::set("/metadata/managedFields", managers))
}

/// The workload whose journal is to be read before the verdict, for `World::replaced`. A create can be in mid-remedy
/// only if it is the remedy's own, or meets orphaned pods.
pub(crate) fn journal_to_read(request: &Request<'_>, policy: &Policy, cluster: &Cluster) -> Option<WorkloadKey> {
    let Objects::Workload(kind, new, None) = &request.objects else { return None };
    policy.remedies().first()?;
    let key = WorkloadKey::new(*kind, &new.metadata.name);
    let has_pods = cluster.namespace(&request.namespace).is_some_and(|contents| !contents.pods_of(&key).is_empty());
    (has_pods || is_own_create(request)).then_some(key)
}

/// The claim templates whose PVCs' storage classes are to be read before the verdict, for `World::fixed_claim`.
pub(crate) fn claims_to_read(request: &Request<'_>, policy: &Policy) -> Vec<String> {
    let Objects::Workload(_, new, Some(old)) = &request.objects else { return Vec::new() };
    if !policy.remedies().contains(&Remedy::GrowVolumes)
        || new.spec.volume_claim_templates == old.spec.volume_claim_templates
    {
        return Vec::new();
    }
    let claims = |json: Json<'_>| json.excerpt(["/spec/volumeClaimTemplates"].into_iter()).unwrap_or_default();
    growing(&claims(request.old_json), &claims(request.new_json)).into_iter().take(MOST_CLAIMS).collect()
}
