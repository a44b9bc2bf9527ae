//! Making way for clients that delete and re-create an object when the API server refuses to change it.
//!
//! Such a client waits for the API server's 422. It never re-creates on rollguard's 403, and it undoes or repeats a
//! repair for ever. So the rules of the repair pass stand aside where the object shows that it has such a client, and
//! their other denials say how to make them.

use super::request::Request;
use super::verdict::Verdict;
use crate::api::names;
use crate::kubernetes::meta::Meta;
use crate::policy::Relaxed;
use crate::rules::{Action, Finding, Rule, kubectl_object};
use crate::snapshot::Kind;
use crate::text::{printable, shortened};

/// The tools that re-create an object on request, each with its label or annotation and the option that asks for it.
const FORCE_OPTIONS: [(&str, &str, &str); 4] = [
    ("Flux", "kustomize.toolkit.fluxcd.io/force", "enabled"),
    ("Argo CD", "argocd.argoproj.io/sync-options", "Force=true"),
    ("Timoni", "action.timoni.sh/force", "enabled"),
    ("kapp", "kapp.k14s.io/update-strategy", "fallback-on-replace"),
];

/// If another program answers for the object's immutable fields, leaves only the `findings` that do not get in its way:
/// silent restores, advice, and each denial as a hint.
pub(super) fn stand_aside(rule: &Rule, request: &Request<'_>, modes: &Relaxed<'_>, findings: &mut Vec<Finding>) {
    let Some(program) = recreator(request, modes.is_locked(rule)) else { return };
    findings.retain(|finding| !matches!(finding.action, Action::Repair { silent: false, .. }));
    for finding in findings.iter_mut().filter(|finding| matches!(finding.action, Action::Deny | Action::Explain)) {
        (finding.action, finding.cure) = (Action::Hint, None);
        finding.way_out = format!("the API server will refuse this, and re-creating it is left to {program}");
    }
}

/// The program that re-creates the object when an update is refused, if the object shows one.
pub(crate) fn recreator(request: &Request<'_>, only_owner: bool) -> Option<String> {
    // The tools read their option from the live object too.
    let mut both = [Some(request.metadata()), request.old_metadata()].into_iter().flatten();
    let owner =
        both.clone().find_map(Meta::controller).map(|owner| format!("its owner, {}/{}", owner.kind, owner.name));
    let mut tool = || both.find_map(forcing_tool).filter(|_| !only_owner);
    owner.or_else(|| tool().map(|tool| format!("{tool}, as the object asks")))
}

fn forcing_tool(meta: &Meta<'_>) -> Option<&'static str> {
    let asks = |(_, key, option): &(&str, &str, &str)| {
        let values = [&meta.annotations, &meta.labels].into_iter().filter_map(|map| map.get(key));
        values.flat_map(|value| value.split(',')).any(|given| given.trim().eq_ignore_ascii_case(option))
    };
    FORCE_OPTIONS.into_iter().find(asks).map(|(tool, ..)| tool)
}

/// The sentence that a denial for immutable fields, or a renamed selector's repair, adds to its way out. It names
/// all the rules that object, since skipping only some of them would not let the write through.
pub(super) fn bypass(request: &Request<'_>, modes: &Relaxed<'_>, verdict: &Verdict) -> Option<String> {
    let rules = || verdict.rulings.iter().filter(|ruling| ruling.blocks_recreation()).map(|ruling| ruling.rule);
    rules().next()?;
    if let Some(locked) = rules().find(|rule| modes.is_locked(rule)) {
        let text = format!("The policy locks {}, so {} cannot let this through", locked.name, names::SKIP);
        return (!verdict.is_allowed()).then_some(text);
    }
    let skipped = names::rules_in(request.metadata().annotations.get(names::SKIP)).filter_map(Rule::named);
    let mut skip: Vec<_> = rules().chain(skipped).map(|rule| rule.name).collect();
    skip.sort_unstable();
    skip.dedup();
    let deletes_claims =
        request.old_json.at("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == Some("\"Delete\"");
    let text = format!(
        "To let a forced apply delete and re-create it{}, first run `kubectl annotate --overwrite {} {}={}`",
        match request.kind {
            Kind::Claim => ", which loses its data",
            _ if deletes_claims => ", which also deletes its PVCs",
            _ => "",
        },
        kubectl_object(request.kind.name(), &shortened(&verdict.name, 253), &shortened(&request.namespace, 63)),
        names::SKIP,
        skip.join(",")
    );
    Some(printable(&text).into_owned())
}
