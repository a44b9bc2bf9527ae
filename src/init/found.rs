//! What a draft needs to know of one workload, and the reasons to leave one out.

use std::collections::BTreeMap;
use std::fmt;

use super::Choice;
use super::labels::is_stable;
use crate::api::images::Images;
use crate::api::names;
use crate::api::order_check::{is_label_key, is_label_value};
use crate::kubernetes::well_known::JOB_NAME;
use crate::kubernetes::well_known::{ARGO_CD_WAVE, HELM_RELEASE, HELM_RELEASE_LABELS};
use crate::manifests::Hook;
use crate::workload::{Workload, WorkloadKey, WorkloadKind};

pub(crate) struct Found {
    pub(super) key: WorkloadKey,
    pub(super) namespace: String,
    /// Its own labels over its pod template's, as an order looks them up.
    labels: BTreeMap<String, String>,
    pub(super) images: Images,
    /// How many of the images are those of ordinary containers. The rest are those of init containers.
    pub(super) containers: usize,
    pub(super) release: Option<String>,
    /// Its Argo CD sync wave, or `None` for a hook that runs before the waves.
    pub(super) wave: Option<i64>,
    /// Its rollout stops until someone deletes its pods, or lifts its partition or its pause.
    pub(super) needs_hand: bool,
    /// A Job that is no hook and has nothing in its name that would change with an upgrade.
    pub(super) may_run_once: bool,
    /// Why no order should have it as a member.
    pub(super) unfit: Option<Reason>,
}

/// Why a workload is no member of the draft.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    Unlisted,
    Unlabelled,
    /// The kind of its owner.
    Owned(String),
    LateHook,
    OtherHook,
    Alike,
    FixedJob,
    Unselected,
    Release,
    Namespace(String),
}

impl Found {
    pub fn read(kind: WorkloadKind, namespace: &str, json: &str) -> serde_json::Result<Self> {
        let workload: Workload<'_> = crate::json::read(json)?;
        let (meta, spec) = (&workload.metadata, &workload.spec);
        let job_name = kind.runs_once().then(|| (JOB_NAME, meta.display_name()));
        let labels = spec.template.metadata.labels.iter().chain(meta.labels.iter()).chain(job_name);
        let hook = Hook::of(&serde_json::from_str(json)?);
        let unfit = match (meta.controller(), hook) {
            (Some(owner), _) => Some(Reason::Owned(owner.kind.to_string())),
            (_, Some(hook)) if hook.runs_last => Some(Reason::LateHook),
            (_, Some(hook)) if !(kind.runs_once() && (hook.runs_first || hook.runs_in_wave)) => Some(Reason::OtherHook),
            _ => None,
        };
        let release = HELM_RELEASE_LABELS.iter().find_map(|key| workload.label(key));
        let wave = meta.annotations.get(ARGO_CD_WAVE).and_then(|wave| wave.parse().ok()).unwrap_or(0);
        Ok(Self {
            key: WorkloadKey::new(kind, meta.display_name()),
            namespace: namespace.into(),
            labels: labels.map(|(key, value)| (key.into(), value.into())).collect(),
            images: Images::of(&spec.template),
            containers: spec.template.spec.containers.len(),
            release: meta.annotations.get(HELM_RELEASE).or(release).map(Into::into),
            wave: hook.is_none_or(|hook| hook.runs_in_wave).then_some(wave),
            needs_hand: !meta.annotations.has(names::HELD)
                && (spec.strategy.is_on_delete() || spec.is_paused() || spec.partition().is_some_and(|at| at > 0)),
            may_run_once: kind.runs_once() && hook.is_none() && meta.name.non_empty().is_some_and(is_fixed_name),
            unfit,
        })
    }

    /// Tells it from every other workload that was read. Its name would not, since hooks may share one.
    pub(super) fn id(&self) -> *const Self {
        self
    }

    pub(super) fn is_job(&self) -> bool {
        self.key.kind.runs_once()
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The label's value, if an order can name it and an upgrade is likely to leave it alone.
    pub(super) fn stable_label(&self, key: &str) -> Option<&str> {
        self.label(key).filter(|value| is_label_key(key) && is_label_value(value) && is_stable(key, value))
    }

    pub(super) fn stable_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.keys().filter_map(|key| Some((&**key, self.stable_label(key)?)))
    }

    /// Whether both are one workload, or belong to one release.
    pub(super) fn is_with(&self, other: &Self) -> bool {
        self.id() == other.id() || (self.release.is_some() && self.release == other.release)
    }

    pub(super) fn is_chosen(&self, choice: &Choice<'_>) -> bool {
        self.unchosen(choice).is_none()
    }

    /// Why `choice` does not include it.
    pub(super) fn unchosen(&self, choice: &Choice<'_>) -> Option<Reason> {
        if choice.namespace.is_some_and(|name| name != self.namespace) {
            Some(Reason::Namespace(self.namespace.clone()))
        } else if choice.release.is_some_and(|name| Some(name) != self.release.as_deref()) {
            Some(Reason::Release)
        } else {
            choice.selector.iter().any(|(key, value)| self.label(key) != Some(value)).then_some(Reason::Unselected)
        }
    }
}

/// A chart that runs a plain Job at each upgrade ends its name with a revision, a version or a hash. A word with a
/// digit in it, such as `s3`, is none of those.
fn is_fixed_name(name: &str) -> bool {
    let end = name.rsplit(['-', '.']).next().unwrap_or(name).trim_start_matches('v');
    let digits = end.chars().filter(char::is_ascii_digit).count();
    !((digits > 0 && digits == end.len()) || (digits > 1 && end.len() > 4))
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unlisted => "The preset has no stage for it",
            Self::Unlabelled => "It lacks the component label",
            Self::Owned(kind) => return write!(f, "Its owner, of the kind {kind}, decides when it changes"),
            Self::LateHook => "It is a hook that runs after the upgrade, so a stage that waited for it would deadlock",
            Self::OtherHook => "It is a hook, but not a Job that runs before each upgrade",
            Self::Alike => "No label tells its component from a workload that must stay out",
            Self::FixedJob => "It is a Job with a fixed name, so later stages might wait for a run that never comes",
            Self::Unselected => "It has other labels than the selector's, as a subchart does",
            Self::Release => "It is not in the release",
            Self::Namespace(name) => return write!(f, "It is in the namespace {name}"),
        })
    }
}
