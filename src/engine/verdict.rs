//! Findings under their modes, and what the sender is told.

use json_patch::PatchOperation;

use super::patch::PatchError;
use crate::rules::{Action, Cure, Finding, Mode, Pass, Rule};
use crate::snapshot::Kind;
use crate::text::{printable, shortened};

/// How many findings a denial or a list of warnings spells out. Past 4,096 characters of warnings in all, the API
/// server cuts each one to 256.
const MOST_MESSAGES: usize = 10;
const LONGEST_PART: usize = 600;

const ARGO_CD_DRIFT: &str = "Argo CD takes this repair for drift, unless the Application has the annotation \
    argocd.argoproj.io/compare-options: ServerSideDiff=true,IncludeMutationWebhook=true";

/// All the outcomes for one request, with the patch.
#[derive(Debug)]
pub(crate) struct Verdict {
    pub kind: Kind,
    pub name: String,
    pub rulings: Vec<Ruling>,
    /// The patch, which is known to apply. It is empty on a denial.
    pub patch: Vec<PatchOperation>,
    /// How to let a deliberate re-creation through, if a ruling blocks one.
    pub bypass: Option<String>,
    /// Why no remedy has cured the refusal, if one could have.
    pub no_remedy: Option<String>,
    /// Argo CD sent the write, and will compare what is stored with its manifest.
    pub is_for_argo_cd: bool,
    /// Why the repairs were given up, leaving the object as sent.
    pub failure: Option<PatchError>,
}

/// One finding, with its rule and the outcome that the rule's mode gives it.
#[derive(Debug)]
pub(crate) struct Ruling {
    pub rule: &'static Rule,
    pub outcome: Outcome,
    pub finding: Finding,
}

/// What becomes of a finding. The `Would` variants are those of a rule in `warn` mode: they are only reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Outcome {
    Repaired,
    Held,
    Denied,
    Warned,
    WouldRepair,
    WouldHold,
    WouldDeny,
}

impl Outcome {
    /// The reason of its Event, which is public too.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Repaired => "Repaired",
            Self::Held => "Held",
            Self::Denied => "Denied",
            Self::Warned => "Warned",
            Self::WouldRepair => "WouldRepair",
            Self::WouldHold => "WouldHold",
            Self::WouldDeny => "WouldDeny",
        }
    }

    /// `None` for a rule that is off.
    pub(super) fn of(action: &Action, mode: Mode) -> Option<Self> {
        Some(match (action, mode) {
            (Action::Cleanup { .. }, _) => Self::Repaired,
            (_, Mode::Off) => return None,
            (Action::Explain | Action::Advise | Action::Hint, _) => Self::Warned,
            (Action::Deny, Mode::Enforce) => Self::Denied,
            (Action::Deny, Mode::Warn) => Self::WouldDeny,
            (Action::Repair { .. }, Mode::Enforce) => Self::Repaired,
            (Action::Repair { .. }, Mode::Warn) => Self::WouldRepair,
            (Action::Hold { .. }, Mode::Enforce) => Self::Held,
            (Action::Hold { .. }, Mode::Warn) => Self::WouldHold,
        })
    }

    /// Whether the finding's edits are in the patch.
    pub fn is_patch(self) -> bool {
        matches!(self, Self::Repaired | Self::Held)
    }

    /// The name in metrics, logs and audit annotations, which is public and must not change. There a hold counts as a
    /// repair.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Repaired | Self::Held => "repaired",
            Self::Denied => "denied",
            Self::Warned => "warned",
            Self::WouldRepair | Self::WouldHold => "would_repair",
            Self::WouldDeny => "would_deny",
        }
    }
}

impl Ruling {
    pub fn is_silent(&self) -> bool {
        self.finding.action.is_silent()
    }

    pub fn is_hint(&self) -> bool {
        self.finding.action == Action::Hint
    }

    /// Whether it keeps a forced apply from the API server's refusal, and so from re-creating the object.
    pub fn blocks_recreation(&self) -> bool {
        match self.outcome {
            Outcome::Denied => self.rule.admission.is_some_and(|(pass, _)| pass == Pass::Repair),
            outcome => outcome == Outcome::Repaired && self.finding.forestalls_recreation,
        }
    }

    /// Whether the write fails, at rollguard or at the API server.
    pub fn is_refusal(&self) -> bool {
        self.outcome == Outcome::Denied || self.finding.action == Action::Explain
    }

    /// The finding's message, safe to print. In `warn` mode it starts by saying that this only would have happened.
    pub fn message(&self) -> String {
        let prefix = match self.outcome {
            Outcome::WouldRepair | Outcome::WouldHold => "in warn mode; would have ",
            Outcome::WouldDeny => "in warn mode; would have denied: ",
            _ => "",
        };
        format!("{prefix}{}", printable(&shortened(&self.finding.message, LONGEST_PART)))
    }

    pub fn way_out(&self) -> String {
        printable(&shortened(&self.finding.way_out, LONGEST_PART)).into_owned()
    }
}

impl Verdict {
    pub(super) fn about(kind: Kind, name: &str) -> Self {
        let (rulings, patch) = Default::default();
        Self {
            kind,
            name: name.to_owned(),
            rulings,
            patch,
            bypass: None,
            no_remedy: None,
            is_for_argo_cd: false,
            failure: None,
        }
    }

    pub(super) fn add(&mut self, rule: &'static Rule, mode: Mode, findings: Vec<Finding>) {
        self.rulings.extend(
            findings
                .into_iter()
                .filter_map(|finding| Some(Ruling { rule, outcome: Outcome::of(&finding.action, mode)?, finding })),
        );
    }

    /// Takes back every repair and hold, for when the object stays as it was sent.
    pub(super) fn drop_patch(&mut self) {
        self.patch.clear();
        self.rulings.retain(|ruling| !ruling.outcome.is_patch());
    }

    /// The verdict for the sender of a write, who is not shown hints.
    pub fn without_hints(mut self) -> Self {
        self.rulings.retain(|ruling| !ruling.is_hint());
        self
    }

    /// The rulings that count as activity: the first of each rule and outcome. Upkeep is left out. A silent repair counts
    /// if the manifest relies on it.
    pub fn activity(&self) -> Vec<&Ruling> {
        let mut counted = Vec::<&Ruling>::new();
        for ruling in &self.rulings {
            let is_told =
                !ruling.is_silent() || matches!(ruling.finding.action, Action::Repair { recurring: true, .. });
            if is_told && counted.iter().all(|it| (it.rule.name, it.outcome) != (ruling.rule.name, ruling.outcome)) {
                counted.push(ruling);
            }
        }
        counted
    }

    pub fn is_allowed(&self) -> bool {
        self.rulings.iter().all(|ruling| ruling.outcome != Outcome::Denied)
    }

    pub fn denial(&self) -> Option<String> {
        (!self.is_allowed()).then(|| self.lines(|ruling| ruling.outcome == Outcome::Denied).join(". "))
    }

    /// The way out of one of these rulings. The first that blocks a re-creation also has the bypass for them all,
    /// and the first that a remedy could cure says why none does.
    pub fn way_out(&self, ruling: &Ruling) -> String {
        let first = self.rulings.iter().find(|ruling| ruling.blocks_recreation());
        let curable = self.rulings.iter().find(|ruling| matches!(ruling.finding.cure, Some(Cure::Needs(_))));
        let is_this = |first: Option<&Ruling>| first.is_some_and(|first| std::ptr::eq(first, ruling));
        let additions =
            [self.no_remedy.as_ref().filter(|_| is_this(curable)), self.bypass.as_ref().filter(|_| is_this(first))];
        additions.into_iter().flatten().fold(ruling.way_out(), |text, addition| format!("{text}. {addition}"))
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.lines(|ruling| ruling.outcome != Outcome::Denied && !ruling.is_silent());
        let drifts = |ruling: &&Ruling| ruling.outcome == Outcome::Repaired && ruling.finding.differs_from_manifest;
        let drift = self.rulings.iter().find(drifts).filter(|_| self.is_for_argo_cd);
        warnings.extend(drift.map(|ruling| self.line(&format!("{ARGO_CD_DRIFT} [{}]", ruling.rule.name))));
        warnings.extend(
            self.failure.iter().map(|error| self.line(&format!("left as sent: {}", printable(&error.to_string())))),
        );
        warnings
    }

    fn lines(&self, wanted: impl Fn(&Ruling) -> bool) -> Vec<String> {
        let mut rulings = self.rulings.iter().filter(|ruling| wanted(ruling));
        let shown = rulings.by_ref().take(MOST_MESSAGES);
        let mut lines: Vec<_> = shown
            .map(|ruling| self.line(&format!("{}; {} [{}]", ruling.message(), self.way_out(ruling), ruling.rule.name)))
            .collect();
        if let more @ 1.. = rulings.count() {
            lines.push(self.line(&format!("and {more} more; `rollguard check` lists them all")));
        }
        lines
    }

    /// Puts the object's kind and name before `text`, because Helm prints warnings without them.
    fn line(&self, text: &str) -> String {
        format!("{}/{}: {text}", self.kind, printable(&shortened(&self.name, 253)))
    }
}
