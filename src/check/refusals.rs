//! The updates that the API server refuses and that no webhook of rollguard's sees: those of a bare Pod, of the kinds in
//! `kubernetes::unwatched`, and those in an exempt namespace.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::engine::{self, Outcome, Request, Ruling};
use crate::json::{field_path, lookup};
use crate::kubernetes::difference::{self, Difference, Stated, known_fields, remove_from_containers};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::unwatched::{IMMUTABLE, UnwatchedKind};
use crate::policy::Policy;
use crate::report::{Finding, Level, Subject};
use crate::rules::reports::REFUSED_UPDATE;
use crate::rules::{Action, Pass, Phase, World, cannot_change, kubectl_object};
use crate::snapshot::Kind;
use crate::text::listed;

const REFUSED: &str = "the API server will refuse this";
const POD_COST: &str = "it is down until it has started again; a Deployment would need no such step";

/// The finding for an update of a Pod or of an unwatched kind. `written` is a Pod's manifest without its defaults.
pub(super) fn of_update(subject: &Subject, [new, old]: [&str; 2], written: Option<&str>) -> Option<Finding<'static>> {
    let [requested, live] = [new, old].map(|json| serde_json::from_str::<Value>(json).unwrap_or_default());
    let (pointer, problem, cost) = match subject.kind {
        Kind::Unwatched(kind) => {
            let (pointer, problem) = of_unwatched(kind, &live, &requested)?;
            (pointer, problem, kind.description().cost)
        }
        _ => {
            let changed =
                of_pod(&live, &requested).map(|it| (it.pointer.clone(), format!("a Pod's {}", cannot_change(&it))));
            let (pointer, problem) = changed.or_else(|| nulled_token(&serde_json::from_str(written?).ok()?))?;
            (pointer, problem, POD_COST)
        }
    };
    let request = Request::read(subject.kind, &subject.namespace, new, Some(old)).ok();
    let (level, way_out) = match request.and_then(|request| engine::recreator(&request, false)) {
        Some(program) => (Level::Warned, format!("re-creating it is left to {program}")),
        None => {
            let object = kubectl_object(subject.kind.name(), &subject.name, &subject.namespace);
            (Level::Denied, format!("keep the live value, or run `kubectl delete {object}` and apply again; {cost}"))
        }
    };
    Some(Finding::new(&REFUSED_UPDATE, level, subject, &format!("{REFUSED}: {problem}"), &way_out).at(&pointer))
}

fn of_unwatched(kind: UnwatchedKind, live: &Value, requested: &Value) -> Option<(String, String)> {
    let at = |pointer| [live, requested].map(|object| lookup(object, pointer).unwrap_or_default());
    let changed = kind.immutable_fields().find_map(|pointer| {
        let [live, requested] = at(pointer);
        difference::first(pointer, live, requested, &Stated::All)
    });
    if let Some(difference) = changed {
        return Some((difference.pointer.clone(), cannot_change(&difference)));
    }
    // The values may be secrets, so only their keys are named.
    let problem = match at(IMMUTABLE).map(Value::as_object) {
        [Some(_), None] => "`immutable: true` cannot be taken back".into(),
        [Some(live), Some(requested)] if live != requested => {
            let keys = requested.keys().chain(live.keys().filter(|key| !requested.contains_key(*key)));
            let changed = listed(keys.filter(|key| live.get(*key) != requested.get(*key)));
            format!("it has `immutable: true`, so its data cannot change, but {changed} does")
        }
        _ => return None,
    };
    Some((IMMUTABLE.into(), problem))
}

fn of_pod(live: &Value, requested: &Value) -> Option<Difference> {
    let is_gated = live["spec"].get("schedulingGates").is_some();
    let [was, is] = [live, requested].map(|pod| {
        let mut template = known_fields(&json!({"spec": pod["spec"]}));
        // The pull policy's default follows the image, and a patch leaves it as it was.
        remove_from_containers(&mut template, &["image", "imagePullPolicy"]);
        let mutable = ["activeDeadlineSeconds", "tolerations", "schedulingGates", "ephemeralContainers"];
        let while_gated = ["affinity", "nodeSelector"].into_iter().filter(|_| is_gated);
        let removals: Value = mutable.into_iter().chain(while_gated).map(|field| (field, Value::Null)).collect();
        json_patch::merge(&mut template["spec"], &removals);
        template["spec"].take()
    });
    let sets = crate::json::read::<Meta<'_>>(&live["metadata"].to_string()).ok()?.stored_field_sets();
    let stated = Stated::at(sets.as_deref(), "/spec");
    let lost = || lost_toleration(live, requested).filter(|_| stated.field("tolerations").is_any());
    difference::first("/spec", &was, &is, &stated).or_else(lost)
}

/// Tolerations may be added, and their time changed. Those for a node's conditions come from the cluster.
fn lost_toleration(live: &Value, requested: &Value) -> Option<Difference> {
    let [was, is] = [live, requested].map(|pod| pod["spec"]["tolerations"].as_array().into_iter().flatten());
    let terms = |it: &Value| {
        ["key", "operator", "value", "effect"].map(|field| it[field].as_str().unwrap_or_default().to_owned())
    };
    let kept: HashSet<_> = is.map(terms).collect();
    let is_lost = |it: &[String; 4]| !kept.contains(it) && !it[0].starts_with("node.kubernetes.io/");
    let (index, lost) = was.enumerate().find(|(_, it)| is_lost(&terms(it)))?;
    Some(Difference { pointer: format!("/spec/tolerations/{index}"), live: Some(lost.clone()), requested: None })
}

/// A patch sends a `null` as a delete. Here that would take out the token's volume, which the cluster has added.
fn nulled_token(written: &Value) -> Option<(String, String)> {
    let containers = written["spec"]["containers"].as_array().map_or(0, Vec::len);
    let mounts = (0..containers).map(|index| format!("/spec/containers/{index}/volumeMounts"));
    let mut pointers = ["/spec/volumes".to_owned()].into_iter().chain(mounts);
    let pointer = pointers.find(|pointer| written.pointer(pointer) == Some(&Value::Null))?;
    let problem = format!(
        "{} is null, so Helm 3 and kubectl apply try to take the service account's token out of the Pod",
        field_path(&pointer)
    );
    (written["spec"]["automountServiceAccountToken"] != false).then_some((pointer, problem))
}

/// The findings for an update in an exempt namespace: whatever rollguard would deny or repair elsewhere.
pub(super) fn unguarded(subject: &Subject, request: &Request<'_>, world: World<'_>) -> Vec<Finding<'static>> {
    let verdict = engine::decide(Phase::Mutate, request, &Policy::exempting_nothing(), world);
    let finding = |ruling: &Ruling| {
        let message = match (ruling.outcome, &ruling.finding.action) {
            (_, Action::Explain) => ruling.message(),
            (Outcome::Denied, _) => format!("{REFUSED}: {}", ruling.message()),
            // Some of a Service's repairs only forestall a later refusal.
            (Outcome::Repaired, Action::Repair { silent: false, recurring: true, .. })
                if subject.kind != Kind::Service =>
            {
                format!("{REFUSED}, since the namespace is exempt; elsewhere rollguard would have {}", ruling.message())
            }
            _ => return None,
        };
        Some(Finding::new(ruling.rule, Level::Denied, subject, &message, &ruling.way_out()).at(&ruling.finding.pointer))
    };
    let of_repairs = verdict.rulings.iter().filter(|ruling| ruling.rule.runs_in(Pass::Repair, subject.kind));
    of_repairs.filter_map(finding).collect()
}
