//! Writing the AdmissionReview that goes back.

use std::collections::BTreeMap;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use serde::Serialize;

use super::review::Head;
use crate::engine::Verdict;
use crate::rules::Phase;
use crate::text::{printable, shortened};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Answer<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// The API server prefixes each key with the webhook's name, so a key has no slash.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, &'static str>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

pub(super) fn untouched(head: &Head<'_>) -> Response {
    send(head, Answer { allowed: true, ..Answer::default() })
}

/// A denial is 403, since `kubectl apply --force` answers a 409 or a 422 by deleting the object.
pub(super) fn verdict(head: &Head<'_>, verdict: &Verdict) -> Response {
    let patch = (!verdict.patch.is_empty()).then(|| serde_json::to_vec(&verdict.patch).ok()).flatten();
    let mut audit_annotations = BTreeMap::new();
    for ruling in &verdict.rulings {
        audit_annotations.entry(ruling.rule.name).or_insert(ruling.outcome.as_str());
    }
    let answer = Answer {
        allowed: verdict.is_allowed(),
        status: verdict.denial().map(|message| Status { code: 403, reason: "Forbidden", message }),
        patch_type: patch.is_some().then_some("JSONPatch"),
        patch: patch.map(|patch| base64::engine::general_purpose::STANDARD.encode(patch)),
        warnings: verdict.warnings(),
        audit_annotations,
        ..Answer::default()
    };
    send(head, answer)
}

/// The answer to a request that could not be read. Like the webhooks' failure policies, `/mutate` admits it and
/// `/validate` denies it. The API server hides the body of any answer but a 200, so the status is 200 whenever the uid
/// is known.
pub(super) fn unreadable(phase: Phase, head: Option<&Head<'_>>, problem: &str) -> Response {
    let message = format!("rollguard could not read this request: {}", printable(&shortened(problem, 200)));
    let Some(head) = head else { return (StatusCode::BAD_REQUEST, message + "\n").into_response() };
    let allowed = phase == Phase::Mutate;
    let warnings = allowed.then(|| format!("{message}; it is left as sent")).into_iter().collect();
    send(
        head,
        Answer {
            allowed,
            warnings,
            status: Some(Status { code: 400, reason: "BadRequest", message }),
            ..Answer::default()
        },
    )
}

fn send(head: &Head<'_>, answer: Answer<'_>) -> Response {
    let api_version =
        if head.api_version == "admission.k8s.io/v1beta1" { &head.api_version } else { "admission.k8s.io/v1" };
    let envelope = Envelope { api_version, kind: "AdmissionReview", response: Answer { uid: &head.uid, ..answer } };
    match serde_json::to_vec(&envelope) {
        Ok(body) => ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
