//! Why input could not be checked, and where.

use std::{fmt, io};

use super::source::MAX_BYTES;
use super::yaml::{MAX_ALIAS_GROWTH, MAX_DEPTH, MAX_OBJECT_BYTES};

/// A fault in the input. It displays as `file:line: cause`, and never quotes a value, which may
/// be a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) struct InputError {
    file: String,
    line: Option<usize>,
    cause: Cause,
}

impl InputError {
    pub(super) fn new(file: impl Into<String>, line: Option<usize>, cause: Cause) -> Self {
        Self { file: file.into(), line, cause }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is a terminal; pipe manifests in, or name a file")]
    Terminal,
    #[error("is larger than the limit of {} MiB; split it", MAX_BYTES >> 20)]
    TooLarge,
    #[error("is not UTF-8, or UTF-16 with a byte order mark; save it as UTF-8")]
    Encoding,
    #[error("invalid YAML: {0}")]
    Syntax(String),
    #[error("this is an unrendered template; check the output of `helm template` instead")]
    Template,
    #[error("is not what `helm upgrade --dry-run=server --output json` prints; did that command fail?")]
    NoDryRun,
    #[error("nesting is deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("aliases expand to more than the limit of {MAX_ALIAS_GROWTH} times the document's size")]
    TooManyAliases,
    #[error("anchors hold more than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)]
    TooManyAnchors,
    #[error("one object is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20)]
    ObjectTooLarge,
    #[error("not a Kubernetes object: it has no `{0}`")]
    Missing(&'static str),
    #[error("there is no kind `{0}`; check its spelling and case")]
    Kind(String),
    #[error("{kind} needs `apiVersion: {expected}`")]
    ApiVersion { kind: &'static str, expected: &'static str },
    #[error("{object}: {problem}")]
    Invalid { object: String, problem: String },
    #[error("{object} is already defined at {first}; keep one of them")]
    Duplicate { object: String, first: String },
    #[error("{object} has no namespace, and could be in {candidates}; choose with --namespace")]
    AmbiguousNamespace { object: String, candidates: String },
}
