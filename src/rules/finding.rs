//! What a rule has to say about a change.

use crate::api::order::OrderKey;
use crate::api::remedy::Remedy;
use crate::json::Edit;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    /// The field, as a JSON pointer into the new object.
    pub pointer: String,
    /// A repair's message starts with a past participle, so that warn mode can say "would have".
    pub message: String,
    /// What the user can do about it. Empty for a silent finding.
    pub way_out: String,
    pub action: Action,
    /// The order that it speaks for. A finding supersedes only those about the same order.
    pub order: Option<OrderKey>,
    /// It is a repair that a sender may not want, having asked for a re-creation. Its way out then ends as a denial's does.
    pub forestalls_recreation: bool,
    /// It is a repair that overwrites what the manifest states, and will each time that the manifest is sent.
    pub differs_from_manifest: bool,
    pub cure: Option<Cure>,
}

/// What a remedy that is on makes of a finding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cure {
    /// The remedy takes the steps of its way out.
    Needs(Remedy),
    /// It is a repair that cannot last, so the remedy is better.
    Prefers(Remedy),
    /// It is a repair that is not needed if one of these remedies re-creates the workload anyway.
    YieldsTo(&'static [Remedy]),
}

/// What a finding asks for. The rule's mode decides whether that happens.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Deny,
    /// Explains in a warning why the API server will refuse the write. The refusal is left to it, because clients that
    /// re-create the object wait for its 422. `check` counts this as a denial.
    Explain,
    /// Admits the write unchanged, with a warning.
    Advise,
    /// Advice on weak evidence, or that the sender cannot act on. Only `check` and `audit` show it.
    Hint,
    Repair {
        edits: Vec<Edit>,
        /// The user gets no warning, because they would not notice the repair or have been told already.
        silent: bool,
        /// The same manifest will need this repair again, so the rule is listed in `rollguard.dev/repaired`.
        recurring: bool,
    },
    /// Keeps an earlier injection from making the write invalid, or takes it out when the user asks. It happens silently
    /// and in every mode, since relaxing a rule must not break or trap the objects that it has changed.
    Cleanup {
        edits: Vec<Edit>,
    },
    /// Admits a version but keeps it from starting. The manifest is not at fault, so nothing is recorded against it.
    Hold {
        edits: Vec<Edit>,
        silent: bool,
    },
}

impl Action {
    pub fn edits(&self) -> &[Edit] {
        match self {
            Self::Repair { edits, .. } | Self::Cleanup { edits } | Self::Hold { edits, .. } => edits,
            Self::Deny | Self::Explain | Self::Advise | Self::Hint => &[],
        }
    }

    pub fn is_silent(&self) -> bool {
        matches!(self, Self::Repair { silent: true, .. } | Self::Cleanup { .. } | Self::Hold { silent: true, .. })
    }
}

impl Finding {
    fn new(pointer: impl Into<String>, message: impl Into<String>, way_out: impl Into<String>, action: Action) -> Self {
        let (pointer, message, way_out) = (pointer.into(), message.into(), way_out.into());
        Self {
            pointer,
            message,
            way_out,
            action,
            order: None,
            forestalls_recreation: false,
            differs_from_manifest: false,
            cure: None,
        }
    }

    /// The message must avoid "is immutable" and "immutable field": Flux answers those by deleting the object.
    pub fn deny(pointer: impl Into<String>, message: impl Into<String>, way_out: impl Into<String>) -> Self {
        Self::new(pointer, message, way_out, Action::Deny)
    }

    /// The message must avoid the same two phrases as a denial's.
    pub fn explain(pointer: impl Into<String>, message: impl Into<String>, way_out: impl Into<String>) -> Self {
        Self::new(pointer, message, way_out, Action::Explain)
    }

    pub fn advise(pointer: impl Into<String>, message: impl Into<String>, way_out: impl Into<String>) -> Self {
        Self::new(pointer, message, way_out, Action::Advise)
    }

    pub fn hint(pointer: impl Into<String>, message: impl Into<String>, way_out: impl Into<String>) -> Self {
        Self::new(pointer, message, way_out, Action::Hint)
    }

    pub fn repair(
        pointer: impl Into<String>,
        message: impl Into<String>,
        way_out: impl Into<String>,
        edits: Vec<Edit>,
    ) -> Self {
        Self::new(pointer, message, way_out, Action::Repair { edits, silent: false, recurring: false })
    }

    pub fn silent_repair(pointer: impl Into<String>, message: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self::new(pointer, message, "", Action::Repair { edits, silent: true, recurring: false })
    }

    pub fn cleanup(pointer: impl Into<String>, message: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self::new(pointer, message, "", Action::Cleanup { edits })
    }

    pub fn hold(
        pointer: impl Into<String>,
        message: impl Into<String>,
        way_out: impl Into<String>,
        edits: Vec<Edit>,
    ) -> Self {
        Self::new(pointer, message, way_out, Action::Hold { edits, silent: false })
    }

    pub fn silent_hold(pointer: impl Into<String>, message: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self::new(pointer, message, "", Action::Hold { edits, silent: true })
    }

    pub fn under(self, order: &OrderKey) -> Self {
        Self { order: Some(order.clone()), ..self }
    }

    pub fn needing(self, remedy: Remedy) -> Self {
        Self { cure: Some(Cure::Needs(remedy)), ..self }
    }

    pub fn yielding_to(self, remedies: &'static [Remedy]) -> Self {
        Self { cure: Some(Cure::YieldsTo(remedies)), ..self }
    }

    pub fn recurring(self) -> Self {
        self.recurring_if(true)
    }

    pub fn recurring_if(mut self, recurs: bool) -> Self {
        if let Action::Repair { recurring, .. } = &mut self.action {
            (*recurring, self.differs_from_manifest) = (recurs, recurs);
        }
        self
    }
}
