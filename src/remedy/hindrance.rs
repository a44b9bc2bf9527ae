//! What keeps a remedy from deleting its workload.

use super::manifest;
use super::observed::{Intent, Observed, Stored};
use crate::api::hold::Hold;
use crate::api::remedy::{self, Remedy, Requested};
use crate::json::Json;

pub(super) enum Hindrance {
    /// It ends by itself.
    Passing(String),
    /// Someone has to act.
    Lasting(String),
}

/// Why the workload must not be deleted now. The webhook has looked for most of this, but things may have changed.
pub(super) fn hindrance(observed: &Observed, workload: &Stored, requested: &Requested) -> Option<Hindrance> {
    let (view, progress) = (workload.view(), workload.progress());
    let passing = |message: &str| Some(Hindrance::Passing(message.into()));
    if let Some(name) = requested.remedies.iter().find(|name| Remedy::named(name).is_none()) {
        return Some(Hindrance::Lasting(format!("this release of rollguard has no remedy {name}")));
    }
    let refusal = if let Intent::Refuse(why) = &observed.intent { Some(why.clone()) } else { None };
    let risk = || remedy::risk_to_claims(&view, Json::new(&workload.text), &view.metadata);
    if let Some(why) = refusal.or_else(|| remedy::other_party(&view.metadata)).or_else(risk) {
        return Some(Hindrance::Lasting(why));
    }
    if Hold::in_force_on(workload.kind, &view).is_some() {
        return passing("it is held until its turn");
    }
    if workload.kind.runs_once() && progress.end.is_none() {
        return passing("the old Job has yet to end; if it never will, delete it and apply again");
    }
    if let Intent::Wait(why) = &observed.intent {
        return passing(&format!("it waits for its turn: {why}"));
    }
    let own = Stored::read(workload.kind, &manifest::as_requested(workload).to_string()).ok()?;
    let partition = own.view().spec.partition().filter(|partition| *partition > 0 && progress.unfinished.is_some())?;
    Some(Hindrance::Lasting(format!(
        "a new StatefulSet could not keep pods below partition {partition} on their revision"
    )))
}
