//! Running the rules pass by pass. A rule sees the object as the earlier passes patched it, and so never has to predict
//! their edits.

use super::patch::{self, PatchError};
use super::recreation;
use super::remedies::{self, Offer};
use super::repaired::repair_record;
use super::request::Request;
use super::verdict::{Outcome, Verdict};
use crate::json::Edit;
use crate::policy::Relaxed;
use crate::rules::{self, Action, Change, Check, Finding, Objects, Pass, Phase, RULES, Rule, World};

/// No pass after the repair pass reads the claim templates. So their repair, which is the most common one, does not
/// cause the object to be patched and read again.
const READ_BY_REPAIRS_ALONE: &str = "/spec/volumeClaimTemplates";

/// One request on its way through the passes, filling in a verdict.
pub(super) struct Run<'r> {
    phase: Phase,
    /// The request before any pass has patched it.
    sent: &'r Request<'r>,
    modes: &'r Relaxed<'r>,
    world: World<'r>,
    verdict: &'r mut Verdict,
    /// How many of the verdict's rulings have their edits in its patch already.
    patched: usize,
    /// The object has a remedy's marks or has just been given them. The passes that look after those run for no other.
    has_remedy: bool,
}

impl<'r> Run<'r> {
    pub fn new(
        phase: Phase,
        sent: &'r Request<'r>,
        modes: &'r Relaxed<'r>,
        world: World<'r>,
        verdict: &'r mut Verdict,
    ) -> Self {
        Self {
            phase,
            sent,
            modes,
            world,
            verdict,
            patched: 0,
            has_remedy: remedies::is_marked(sent) || world.replaced.is_some(),
        }
    }

    /// Runs every pass. If the write is denied, or the patch failed or is empty, the repairs and holds are taken back.
    pub fn finish(mut self) {
        self.run(self.phase.passes(), self.sent);
        if !self.verdict.is_allowed() {
            self.verdict.failure = None;
            self.verdict.drop_patch();
        } else if self.verdict.failure.is_some() || self.verdict.patch.is_empty() {
            self.verdict.drop_patch();
        }
        self.verdict.bypass = recreation::bypass(self.sent, self.modes, self.verdict);
    }

    /// Runs the first of `passes`, then the rest. `current` is the new object as the earlier passes have left it.
    fn run(&mut self, passes: &[Pass], current: &Request<'_>) {
        let Some((&pass, later)) = passes.split_first() else {
            if self.phase == Phase::Mutate && self.verdict.is_allowed() {
                self.extend_patch(current, repair_record(self.sent, self.verdict));
            }
            return;
        };
        if !self.needs(pass) {
            return self.run(later, current);
        }
        for rule in RULES.iter().copied().filter(|rule| rule.runs_in(pass, current.kind)) {
            let mut findings = self.check(rule, current);
            if !findings.is_empty() {
                self.drop_superseded(rule, current, &mut findings);
                if pass == Pass::Repair {
                    recreation::stand_aside(rule, self.sent, self.modes, &mut findings);
                }
                self.verdict.add(rule, self.modes.mode(rule), findings);
            }
        }
        let remedied = self.verdict.rulings[self.patched..]
            .iter()
            .any(|it| it.finding.cure.is_some())
            .then(|| self.remedy(pass, current));
        let Some(text) =
            remedied.flatten().or_else(|| self.edits_matter_to(later).then(|| self.apply_edits(current))?)
        else {
            return self.run(later, current);
        };
        match Request::read(current.kind, &current.namespace, &text, None) {
            Ok(patched) => self.run(later, &patched),
            Err(error) => {
                self.verdict.failure = Some(error.into());
                self.run(later, current);
            }
        }
    }

    fn needs(&self, pass: Pass) -> bool {
        self.has_remedy || !matches!(pass, Pass::Resume | Pass::Brake)
    }

    /// Lets the remedies take the place of the findings of `pass` that they cure. If they change the object, this moves
    /// the pending edits into the patch, and returns the new text.
    fn remedy(&mut self, pass: Pass, current: &Request<'_>) -> Option<String> {
        if pass != Pass::Repair {
            remedies::reword_advice(self.verdict, self.modes);
            return None;
        }
        let offer = Offer::of(self.verdict, self.modes)?;
        // The object to create is the one that was sent, with the repairs that still apply.
        let lasting =
            self.verdict.rulings[self.patched..].iter().filter(|it| it.outcome.is_patch() && !offer.cures(it));
        let repairs =
            patch::build(current.new_json, &Vec::from_iter(lasting.flat_map(|it| it.finding.action.edits()))).ok()?;
        let text = current.new_json.patched(&repairs)?;
        let wanted = Request::read(current.kind, &current.namespace, &text, None).ok()?;
        let (Objects::Workload(kind, sent, old), Objects::Workload(_, new, _)) = (&self.sent.objects, &wanted.objects)
        else {
            return None;
        };
        let findings = rules::remedies::admit(&self.change(*kind, sent, old, new, &wanted), &offer.remedies);
        let first = offer.take(self.verdict, findings)?;
        self.verdict.patch.extend(repairs);
        (self.patched, self.has_remedy) = (first, true);
        self.apply_edits(&wanted).or(Some(text.clone()))
    }

    fn check(&self, rule: &Rule, current: &Request<'_>) -> Vec<Finding> {
        let Some((_, check)) = rule.admission.filter(|(_, check)| check.applies_to(current.kind)) else {
            return Vec::new();
        };
        match (check, &self.sent.objects, &current.objects) {
            (
                Check::Service(check) | Check::ServiceOrWorkload(check, _),
                Objects::Service(sent, old),
                Objects::Service(new, _),
            ) => check(&self.change((), sent, old, new, current)),
            (
                Check::Workload(_, check) | Check::ServiceOrWorkload(_, check),
                Objects::Workload(kind, sent, old),
                Objects::Workload(_, new, _),
            ) => check(&self.change(*kind, sent, old, new, current)),
            (Check::Claim(check), Objects::Other(sent, old), Objects::Other(new, _)) => {
                check(&self.change((), sent, old, new, current))
            }
            (Check::Order(check), Objects::Order(kind, sent, old), Objects::Order(_, new, _)) => {
                check(&self.change(*kind, sent, old, new, current))
            }
            _ => Vec::new(),
        }
    }

    fn change<'c, T, K>(
        &'c self,
        kind: K,
        sent: &'c T,
        old: &'c Option<T>,
        new: &'c T,
        current: &Request<'c>,
    ) -> Change<'c, T, K> {
        let (new_json, old_json) = (current.new_json, self.sent.old_json);
        Change {
            kind,
            namespace: &self.sent.namespace,
            new,
            sent,
            old: old.as_ref(),
            new_json,
            old_json,
            manifest: self.sent.manifest,
            deletes: self.sent.deletes,
            field_manager: &self.sent.sender.field_manager,
            world: self.world,
        }
    }

    /// Runs the rules that supersede this one, whichever webhook they belong to. Where one of them stops the write,
    /// under a mode that is at least as strict, this rule's findings about the same order are dropped.
    ///
    /// An enforced hold does not count. Had the mutating webhook made it, `rule` would have found nothing.
    fn drop_superseded(&self, rule: &Rule, current: &Request<'_>, findings: &mut Vec<Finding>) {
        for other in rule.superseded_by {
            let mode = self.modes.mode(other);
            let stops = |finding: &Finding| {
                let outcome = Outcome::of(&finding.action, mode);
                matches!(outcome, Some(Outcome::Denied | Outcome::WouldDeny | Outcome::WouldHold))
            };
            if mode >= self.modes.mode(rule.governor()) {
                let stopping: Vec<_> = self.check(other, current).into_iter().filter(stops).collect();
                findings.retain(|finding| stopping.iter().all(|stopping| stopping.order != finding.order));
            }
        }
        // A workload has one hold, so the first order that holds it supersedes the others.
        if let Some(Finding { action: Action::Hold { .. }, order, .. }) = findings.first() {
            let order = order.clone();
            findings.retain(|finding| finding.order == order);
        }
    }

    /// The edits of the enforced repairs and holds that are not in the patch yet.
    fn pending_edits(&self) -> impl Iterator<Item = &Edit> {
        let enforced = self.verdict.rulings[self.patched..].iter().filter(|ruling| ruling.outcome.is_patch());
        enforced.flat_map(|ruling| ruling.finding.action.edits())
    }

    /// Whether a rule of the `later` passes could read something that the pending edits change.
    fn edits_matter_to(&self, later: &[Pass]) -> bool {
        let is_read = |edit: &Edit| !edit.pointer().starts_with(READ_BY_REPAIRS_ALONE);
        self.pending_edits().any(is_read)
            && later
                .iter()
                .any(|pass| self.needs(*pass) && RULES.iter().any(|rule| rule.runs_in(*pass, self.sent.kind)))
    }

    /// Moves the pending edits into the patch, and returns the object's new text if they change it.
    fn apply_edits(&mut self, current: &Request<'_>) -> Option<String> {
        let before = self.verdict.patch.len();
        self.extend_patch(current, None);
        let added = Some(&self.verdict.patch[before..]).filter(|added| !added.is_empty())?;
        let text = current.new_json.patched(added);
        if text.is_none() {
            self.verdict.failure = Some(PatchError::Apply(added[0].path().to_string()));
        }
        text
    }

    /// Adds the pending edits, and then `last`, to the verdict's patch. After one failure nothing more is tried,
    /// because a patch that does not apply would fail the user's request, even with `failurePolicy: Ignore`.
    fn extend_patch(&mut self, current: &Request<'_>, last: Option<Edit>) {
        if self.verdict.failure.is_none() {
            match patch::build(current.new_json, &self.pending_edits().chain(&last).collect::<Vec<_>>()) {
                Ok(operations) => self.verdict.patch.extend(operations),
                Err(error) => self.verdict.failure = Some(error),
            }
        }
        self.patched = self.verdict.rulings.len();
    }
}
