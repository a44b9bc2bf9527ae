//! One object, and where it was written.

use std::fmt;
use std::ops::Range;

use serde_json::Value;

use super::error::{Cause, InputError};
use super::locate::locate;
use super::source::Source;
use crate::offline::api_server::apply_defaults;

/// The kinds that rules judge or consult, with their API version.
const KNOWN_KINDS: [(&str, &str); 10] = [
    ("Service", "v1"),
    ("Deployment", "apps/v1"),
    ("StatefulSet", "apps/v1"),
    ("Job", "batch/v1"),
    ("Pod", "v1"),
    ("Namespace", "v1"),
    ("PersistentVolumeClaim", "v1"),
    ("HorizontalPodAutoscaler", "autoscaling/v2"),
    ("UpgradeOrder", "rollguard.dev/v1alpha1"),
    ("ClusterUpgradeOrder", "rollguard.dev/v1alpha1"),
];

#[derive(Debug)]
pub(crate) struct Manifest<'a> {
    pub(crate) source: &'a Source,
    place: Range<usize>,
    /// Qualified by its group, as in `Service.serving.knative.dev`, unless it is a known kind.
    pub(crate) kind: String,
    /// Empty until it is settled, and for the known kinds that have none.
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// Whether it may share its name: a Helm hook, or an object that has only `generateName`.
    pub(super) repeatable: bool,
    /// The defaulted object. Text, since a value takes ten times the memory; empty for a kind
    /// that no rule reads.
    json: Box<str>,
}

impl<'a> Manifest<'a> {
    /// `None` for an empty document, and for YAML in a folder that is not meant as an object.
    pub(super) fn new(source: &'a Source, place: Range<usize>, mut object: Value) -> Result<Option<Self>, InputError> {
        let missing = |field| source.error_at(place.start, Cause::Missing(field));
        let meant_as_object = object.get("metadata").is_some() && object.get("spec").is_some();
        let (kind, api_version) = match (text(&object["kind"]), text(&object["apiVersion"])) {
            (Some(kind), Some(api_version)) => (kind, api_version),
            _ if object.is_null() || object.as_object().is_some_and(|fields| fields.is_empty()) => {
                return Ok(None);
            }
            _ if source.found_in_folder && !meant_as_object => return Ok(None),
            (None, _) => return Err(missing("kind")),
            (_, None) => return Err(missing("apiVersion")),
        };
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        // Another project's group may use the same kind; built-in groups have no dot.
        let known = KNOWN_KINDS.into_iter().find(|(known, expected)| {
            *known == kind && (!group.contains('.') || expected.split('/').next() == Some(group))
        });
        let metadata = &object["metadata"];
        let name = text(&metadata["name"]);
        let mut manifest = Self {
            source,
            place: place.clone(),
            kind: if known.is_some() || group.is_empty() { kind.into() } else { format!("{kind}.{group}") },
            namespace: text(&metadata["namespace"]).unwrap_or_default().into(),
            name: name.or(text(&metadata["generateName"])).unwrap_or_default().into(),
            repeatable: name.is_none() || metadata["annotations"].get("helm.sh/hook").is_some(),
            json: Box::default(),
        };
        let Some((kind, expected)) = known else {
            return Ok(Some(manifest));
        };
        // Every version of an autoscaler names its target in the same way.
        if api_version != expected && !(group == "autoscaling" && expected.starts_with(group)) {
            return Err(manifest.error("/apiVersion", Cause::ApiVersion { kind, expected }));
        }
        if let Err(wrong) = apply_defaults(kind, &mut object) {
            let problem = format!("{} must be {}", field_path(&wrong.pointer), wrong.expected);
            return Err(manifest.invalid(&wrong.pointer, problem));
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
        manifest.json = object.to_string().into();
        Ok(Some(manifest))
    }

    pub(super) fn is_namespaced(&self) -> bool {
        !matches!(&*self.kind, "Namespace" | "ClusterUpgradeOrder")
    }

    pub(crate) fn is_known(&self) -> bool {
        !self.json.is_empty()
    }

    /// The object with its defaults and its settled namespace.
    pub(crate) fn object(&self) -> Value {
        let mut object: Value = serde_json::from_str(&self.json).unwrap_or_default();
        if self.is_namespaced() {
            object["metadata"]["namespace"] = self.namespace.as_str().into();
        }
        object
    }

    /// Where in the source the field at `pointer` is, or else the nearest field around it.
    pub(crate) fn locate(&self, pointer: &str) -> Range<usize> {
        locate(&self.source.text, self.place.clone(), pointer)
    }

    pub(crate) fn invalid(&self, pointer: &str, problem: String) -> InputError {
        self.error(pointer, Cause::Invalid { object: self.to_string(), problem })
    }

    pub(super) fn error(&self, pointer: &str, cause: Cause) -> InputError {
        self.source.error_at(self.locate(pointer).start, cause)
    }
}

impl fmt::Display for Manifest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// `/spec/ports/0/port` as `spec.ports[0].port`.
fn field_path(pointer: &str) -> String {
    let step = |segment: &str| match segment.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{}", segment.replace("~1", "/").replace("~0", "~")),
    };
    pointer.split('/').skip(1).map(step).collect::<String>().trim_start_matches('.').into()
}

/// A template whose placeholders are quoted is valid YAML, but no name, label or image has `{{`.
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
        Some(format!("/spec/template/spec/containers/{index}/image"))
    })
}
