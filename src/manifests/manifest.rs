//! One object, and where it was written.

use std::fmt;
use std::ops::Range;

use serde_json::Value;

use super::error::{Cause, InputError};
use super::hook::Hook;
use super::locate::locate;
use super::running::{assume_running, is_removed_version, select_all_labels};
use super::source::Source;
use crate::kubernetes::resource::group_version;
use crate::kubernetes::well_known;
use crate::snapshot::Kind;
use crate::text::{is_slip, shortened};
use crate::workload::pointers::container_pointer;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// What runs now.
    Old,
    /// What is about to be sent.
    New,
}

#[derive(Debug)]
pub(crate) struct Manifest<'a> {
    pub(crate) source: &'a Source,
    place: Range<usize>,
    /// `None` for a kind that no rule reads.
    pub(crate) kind: Option<Kind>,
    /// Qualified by its group if no rule reads it, as in `Service.serving.knative.dev`.
    pub(crate) kind_name: String,
    /// Empty for a known cluster-wide kind, and until [`super::assign_namespace`] for an object that
    /// states none.
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Whether it may share its name: a Helm hook, or an object that has only `generateName`.
    pub(super) repeatable: bool,
    pub(crate) hook: Option<Hook>,
    /// The defaulted object. Text, since a value takes ten times the memory; empty for a kind
    /// that no rule reads.
    json: Box<str>,
    /// The object before its defaults. It is kept only for a new Service or Pod, since no other kind's rules ask.
    written: Option<Box<str>>,
}

impl<'a> Manifest<'a> {
    /// `None` for an empty document, and for YAML in a folder that is not meant as an object.
    pub(super) fn new(
        source: &'a Source,
        place: Range<usize>,
        mut object: Value,
        side: Side,
    ) -> Result<Option<Self>, InputError> {
        if let Some(release) = &source.helm_release {
            release.mark(&mut object);
        }
        let missing = |field| source.error_at(place.start, Cause::Missing(field));
        let meant_as_object = object.get("metadata").is_some() && object.get("spec").is_some();
        let (kind_name, api_version) = match (text(&object["kind"]), text(&object["apiVersion"])) {
            (Some(kind), Some(api_version)) => (kind, api_version),
            _ if object.is_null() || object.as_object().is_some_and(|fields| fields.is_empty()) => {
                return Ok(None);
            }
            _ if source.found_in_folder && !meant_as_object => return Ok(None),
            (None, _) => return Err(missing("kind")),
            (_, None) => return Err(missing("apiVersion")),
        };
        let (group, _) = group_version(api_version);
        // Another project's group may use the same kind; built-in groups have no dot.
        let built_in = |kind: &Kind| !group.contains('.') && kind.name().eq_ignore_ascii_case(kind_name);
        let mistyped_order = |kind: &Kind| {
            matches!(kind, Kind::Order(_))
                && is_slip(kind.resource().group_version().0, group)
                && is_slip(kind.name(), kind_name)
        };
        let kind = Kind::identify(api_version, kind_name)
            .or_else(|| Kind::all().find(|it| built_in(it) || mistyped_order(it)));
        let metadata = &object["metadata"];
        let name = text(&metadata["name"]);
        let kind = kind.filter(|kind| name.is_some() || !matches!(kind, Kind::Unwatched(_)));
        let mut manifest = Self {
            source,
            place: place.clone(),
            kind,
            kind_name: if kind.is_some() || group.is_empty() {
                kind_name.into()
            } else {
                format!("{kind_name}.{group}")
            },
            namespace: text(&metadata["namespace"]).unwrap_or_default().into(),
            name: name.or(text(&metadata["generateName"])).unwrap_or_default().into(),
            repeatable: name.is_none() || metadata["annotations"].get(well_known::HELM_HOOK).is_some(),
            // Helm keeps its hooks out of a release's manifest, and updates those of Argo CD like any object.
            hook: Hook::of(&object).filter(|_| source.helm_release.is_none()),
            json: Box::default(),
            written: (matches!(kind, Some(Kind::Service | Kind::Pod)) && side == Side::New)
                .then(|| object.to_string().into()),
        };
        // A mistyped kind must not pass for one that no rule reads.
        let is_well_formed = kind_name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !is_well_formed || kind.is_some_and(|kind| kind.name() != kind_name) {
            return Err(manifest.error("/kind", Cause::Kind(shortened(kind_name, 63).into())));
        }
        let Some(kind) = kind else {
            return Ok(Some(manifest));
        };
        let expected = kind.resource().api_version;
        // The few fields that are read of these kinds are the same in every version.
        let is_any_version =
            matches!(kind, Kind::Autoscaler | Kind::Unwatched(_)) && group == group_version(expected).0;
        let is_cured = side == Side::Old && is_removed_version(kind, api_version);
        if api_version != expected && !is_any_version && !is_cured {
            return Err(manifest.error("/apiVersion", Cause::ApiVersion { kind: kind.name(), expected }));
        }
        let lacks_selectors = is_cured && api_version.ends_with("v1beta1");
        if let Err(wrong) = kind.normalise(&mut object) {
            return Err(manifest.invalid(&wrong.pointer, wrong.to_string()));
        }
        if manifest.name.is_empty() {
            return Err(missing("metadata.name"));
        }
        if let Some(pointer) = unrendered_field(&object) {
            return Err(manifest.error(&pointer, Cause::Template));
        }
        if !manifest.is_namespaced() {
            manifest.namespace.clear();
        }
        if lacks_selectors {
            select_all_labels(&mut object);
        }
        if side == Side::Old {
            assume_running(kind, &mut object);
        }
        manifest.json = object.to_string().into();
        Ok(Some(manifest))
    }

    pub(super) fn is_namespaced(&self) -> bool {
        self.kind.is_none_or(Kind::is_namespaced)
    }

    /// The kind, if `check` reports on it: a rule judges it.
    pub(crate) fn checked_kind(&self) -> Option<Kind> {
        self.kind.filter(|kind| kind.is_judged() || kind.is_only_checked())
    }

    /// Whether it is created for each upgrade, so that no old object is its counterpart.
    pub(crate) fn is_always_new(&self) -> bool {
        self.repeatable || self.hook.is_some()
    }

    /// Whether Helm or Argo CD waits for it before it sends the rest.
    pub(crate) fn runs_first(&self) -> bool {
        self.hook.is_some_and(|hook| hook.runs_first)
    }

    pub(crate) fn json(&self) -> &str {
        &self.json
    }

    pub(crate) fn written(&self) -> Option<&str> {
        self.written.as_deref()
    }

    /// Where in the source the field at `pointer` is, or else the nearest field around it.
    pub(crate) fn locate(&self, pointer: &str) -> Range<usize> {
        locate(&self.source.text, self.place.clone(), pointer)
    }

    pub(crate) fn invalid(&self, pointer: &str, problem: String) -> InputError {
        self.error(pointer, Cause::Invalid { object: self.to_string(), problem })
    }

    /// The error for a field of the wrong type. It leaves out the position in `error`, which refers to the defaulted
    /// JSON that the user never sees.
    pub(crate) fn unreadable(&self, error: &serde_json::Error) -> InputError {
        let text = error.to_string();
        self.invalid("", format!("a field has the wrong type: {}", text.split(" at line ").next().unwrap_or(&text)))
    }

    pub(super) fn error(&self, pointer: &str, cause: Cause) -> InputError {
        self.source.error_at(self.locate(pointer).start, cause)
    }
}

impl fmt::Display for Manifest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind_name, self.name)
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The pointer to a name, namespace, label or image that has `{{`, which no real one does. This catches a template that
/// is valid YAML because its placeholders are quoted.
fn unrendered_field(object: &Value) -> Option<String> {
    fn has_placeholder(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains("{{"),
            Value::Object(entries) => entries.values().any(has_placeholder),
            _ => false,
        }
    }
    let containers = object["spec"]["template"]["spec"]["containers"].as_array();
    let in_metadata =
        ["name", "namespace", "labels"].into_iter().find(|field| has_placeholder(&object["metadata"][field]));
    in_metadata.map(|field| format!("/metadata/{field}")).or_else(|| {
        let index = containers?.iter().position(|container| has_placeholder(&container["image"]))?;
        Some(container_pointer(index, "image"))
    })
}
