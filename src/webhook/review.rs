//! Reading an AdmissionReview in one pass, into views that borrow from it.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::engine::Request;
use crate::json::{self, Json, Text};
use crate::policy::Sender;
use crate::rules::Objects;
use crate::snapshot::Kind;

const OBJECT: &str = "/request/object";
const OLD_OBJECT: &str = "/request/oldObject";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("the body is not UTF-8")]
    NotText,
    #[error("the body is not an AdmissionReview: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the review has no {0}")]
    Missing(&'static str),
}

/// The fields of a review that its answer must repeat.
pub(crate) struct Head<'a> {
    pub api_version: Text<'a>,
    pub uid: Text<'a>,
}

pub(crate) struct Review<'a> {
    pub head: Head<'a>,
    pub dry_run: bool,
    /// `None` for a kind, subresource or operation that no rule judges.
    pub request: Option<Request<'a>>,
    /// The request is for the `status` subresource of a workload, which only `engine::hold_status_back` answers.
    pub writes_status: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a, T: Deserialize<'de>"))]
struct Envelope<'a, T> {
    #[serde(default)]
    api_version: Text<'a>,
    request: Option<Fields<'a, T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a, T: Deserialize<'de>"))]
struct Fields<'a, T> {
    #[serde(default)]
    uid: Text<'a>,
    kind: Option<GroupVersionKind<'a>>,
    #[serde(default)]
    sub_resource: Text<'a>,
    #[serde(default)]
    namespace: Text<'a>,
    #[serde(default)]
    operation: Text<'a>,
    user_info: Option<Sender<'a>>,
    dry_run: Option<bool>,
    options: Option<Options<'a>>,
    object: Option<T>,
    old_object: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct GroupVersionKind<'a> {
    group: Text<'a>,
    version: Text<'a>,
    kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Options<'a> {
    field_manager: Text<'a>,
}

impl Problem {
    /// The parser's own message may quote a value from the body, which a log must not.
    pub fn for_log(&self) -> String {
        match self {
            Self::Malformed(error) if error.is_data() => {
                format!("the body has a field of the wrong type at line {} column {}", error.line(), error.column())
            }
            other => other.to_string(),
        }
    }
}

impl<T> Fields<'_, T> {
    fn is_judged(&self) -> bool {
        self.sub_resource.is_empty() && matches!(self.operation.as_str(), "CREATE" | "UPDATE")
    }
}

impl<'a> Review<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, Problem> {
        let text = std::str::from_utf8(bytes).map_err(|_| Problem::NotText)?;
        // The API server writes the kind near the start, so this look ahead reads a hundred bytes.
        let kind = Json::new(text)
            .at("/request/kind")
            .and_then(|kind| serde_json::from_str::<GroupVersionKind<'_>>(kind).ok());
        let read = match kind.and_then(|kind| Kind::judged(&kind.group, &kind.version, &kind.kind)) {
            Some(kind @ Kind::Service) => Self::read_as(text, kind, Objects::Service),
            Some(kind @ Kind::Workload(workload)) => {
                Self::read_as(text, kind, |new, old| Objects::Workload(workload, new, old))
            }
            Some(kind @ Kind::Order(order)) => Self::read_as(text, kind, |new, old| Objects::Order(order, new, old)),
            Some(kind @ (Kind::Namespace | Kind::Pod | Kind::Autoscaler | Kind::Claim | Kind::Unwatched(_))) => {
                Self::read_as(text, kind, Objects::Other)
            }
            None => Self::read_unjudged(text),
        };
        // The shape of an object does not matter in a review that no rule would judge.
        read.or_else(|problem| match json::read::<Envelope<'_, IgnoredAny>>(text) {
            Ok(Envelope { request: Some(fields), .. }) if !fields.is_judged() => Self::read_unjudged(text),
            _ => Err(problem),
        })
    }

    fn read_unjudged(text: &'a str) -> Result<Self, Problem> {
        let (head, fields) = open::<IgnoredAny>(text)?;
        Ok(Self { head, dry_run: fields.dry_run.unwrap_or_default(), request: None, writes_status: false })
    }

    fn read_as<T: Deserialize<'a>>(
        text: &'a str,
        kind: Kind,
        wrap: impl FnOnce(T, Option<T>) -> Objects<'a>,
    ) -> Result<Self, Problem> {
        let (head, fields) = open::<T>(text)?;
        let dry_run = fields.dry_run.unwrap_or_default();
        let deletes = matches!(kind, Kind::Order(_)) && fields.operation == "DELETE" && fields.old_object.is_some();
        let writes_status =
            kind.workload().is_some() && fields.sub_resource == "status" && fields.operation == "UPDATE";
        if !fields.is_judged() && !deletes && !writes_status {
            return Ok(Self { head, dry_run, request: None, writes_status });
        }
        let (new, old) = if deletes { (fields.old_object, None) } else { (fields.object, fields.old_object) };
        let new = new.ok_or(Problem::Missing("request.object"))?;
        let old = (fields.operation == "UPDATE").then(|| old.ok_or(Problem::Missing("request.oldObject")));
        let request = Request {
            kind,
            namespace: fields.namespace,
            sender: Sender {
                field_manager: fields.options.unwrap_or_default().field_manager,
                ..fields.user_info.unwrap_or_default()
            },
            objects: wrap(new, old.transpose()?),
            new_json: Json::within(text, if deletes { OLD_OBJECT } else { OBJECT }),
            old_json: Json::within(text, OLD_OBJECT),
            manifest: None,
            deletes,
        };
        Ok(Self { head, dry_run, request: Some(request), writes_status })
    }
}

/// Reads the envelope with its objects as `T`, and checks the fields that every review must have.
fn open<'a, T: Deserialize<'a>>(text: &'a str) -> Result<(Head<'a>, Fields<'a, T>), Problem> {
    let Envelope { api_version, request } = json::read::<Envelope<'a, T>>(text)?;
    let fields = request.ok_or(Problem::Missing("request"))?;
    let required = [
        ("request.uid", !fields.uid.is_empty()),
        ("request.kind", fields.kind.is_some()),
        ("request.operation", !fields.operation.is_empty()),
    ];
    if let Some((name, _)) = required.into_iter().find(|(_, present)| !present) {
        return Err(Problem::Missing(name));
    }
    Ok((Head { api_version, uid: fields.uid.clone() }, fields))
}

impl<'a> Head<'a> {
    /// Recovers the head from a body that is broken or cut short, so that it can still be answered.
    pub fn salvage(bytes: &'a [u8]) -> Option<Self> {
        let json = Json::new(bytes.utf8_chunks().next()?.valid());
        let text = |pointer| json.value_at::<Text<'_>>(pointer).filter(|text| !text.is_empty());
        Some(Self { uid: text("/request/uid")?, api_version: text("/apiVersion").unwrap_or_default() })
    }
}
