//! Where an update differs from a pod template, or another value, that the API server does not let it change.
//!
//! A live object has more than its manifest: what webhooks and controllers have added. A patch leaves those fields
//! alone. So a field that only the live object has is a difference only if its manifest once stated it.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use super::meta::managed_field;
use crate::json::{lookup, pointer_to_key};

/// The fields in or at which Go tells `false`, `0` or `{}` from an absent value. Elsewhere they count as absent.
const KEEPS_ZERO: [&str; 4] = ["securityContext", "affinity", "automountServiceAccountToken", "enableServiceLinks"];

/// What names the items of the lists in a pod and in a Service: most have a name, and the rest are mounts and ports.
const MERGE_KEYS: [&[&str]; 4] = [&["name"], &["mountPath"], &["containerPort", "protocol"], &["port", "protocol"]];

pub(crate) struct Difference {
    pub pointer: String,
    pub live: Option<Value>,
    pub requested: Option<Value>,
}

/// Which of the live fields a manifest has stated.
pub(crate) enum Stated<'m> {
    /// The live object is itself a manifest.
    All,
    /// Those that these parts of managedFields name.
    Owned(Vec<&'m Value>),
}

impl<'m> Stated<'m> {
    /// What is stated below `pointer`. `sets` is `None` for a manifest.
    pub fn at(sets: Option<&'m [Value]>, pointer: &str) -> Self {
        let field = managed_field(pointer);
        sets.map_or(Self::All, |sets| Self::Owned(sets.iter().filter_map(|set| lookup(set, &field)).collect()))
    }

    pub fn is_any(&self) -> bool {
        !matches!(self, Self::Owned(nodes) if nodes.is_empty())
    }

    fn below(&self, keys: &[String]) -> Self {
        let Self::Owned(nodes) = self else { return Self::All };
        Self::Owned(nodes.iter().flat_map(|node| keys.iter().filter_map(|key| node.get(key))).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        self.below(&[format!("f:{name}")])
    }

    /// An item of a list is named by its merge keys, as in `k:{"name":"main"}`.
    pub fn item(&self, item: &Value) -> Self {
        let name = |keys: &[&str]| format!("k:{}", Value::from_iter(keys.iter().map(|key| (*key, item[key].clone()))));
        self.below(&MERGE_KEYS.map(name))
    }
}

/// A pod template without the fields that Kubernetes does not know, which the API server drops.
pub(crate) fn known_fields(template: &Value) -> Value {
    PodTemplateSpec::deserialize(template).map_or_else(|_| template.clone(), |template| json!(template))
}

/// Takes these `fields` out of every container of a pod template.
pub(crate) fn remove_from_containers(template: &mut Value, fields: &[&str]) {
    for list in ["/spec/initContainers", "/spec/containers"] {
        let containers = template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for container in containers.filter_map(Value::as_object_mut) {
            container.retain(|field, _| !fields.contains(&field.as_str()));
        }
    }
}

/// The first difference at or below `pointer`. An absent value is `null`.
pub(crate) fn first(pointer: &str, live: &Value, requested: &Value, stated: &Stated<'_>) -> Option<Difference> {
    let here = || {
        let [live, requested] = [live, requested].map(|value| (!value.is_null()).then(|| value.clone()));
        Some(Difference { pointer: pointer.into(), live, requested })
    };
    match (live, requested) {
        _ if live == requested => None,
        (_, Value::Null) if !stated.is_any() => None,
        (Value::Null, only) | (only, Value::Null) if is_zero(only) => {
            here().filter(|_| pointer.rsplit('/').take(2).any(|field| KEEPS_ZERO.contains(&field)))
        }
        (Value::Object(fields), Value::Object(others)) => {
            let mut names = others.keys().chain(fields.keys().filter(|name| !others.contains_key(*name)));
            names.find_map(|name| {
                first(&pointer_to_key(pointer, name), &live[name], &requested[name], &stated.field(name))
            })
        }
        (Value::Array(items), Value::Array(others)) => {
            let names: std::collections::HashSet<_> = others.iter().filter_map(|item| item["name"].as_str()).collect();
            let was_added = |item: &&Value| {
                item["name"].as_str().is_some_and(|name| !names.contains(name) && !stated.item(item).is_any())
            };
            let items: Vec<_> = items.iter().filter(|item| !was_added(item)).collect();
            if items.len() != others.len() {
                return here();
            }
            let mut pairs = items.into_iter().zip(others).enumerate();
            pairs.find_map(|(index, (item, other))| {
                first(&format!("{pointer}/{index}"), item, other, &stated.item(item))
            })
        }
        _ => here(),
    }
}

fn is_zero(value: &Value) -> bool {
    [json!(false), json!(0), json!(""), json!([]), json!({})].contains(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pointer(live: Value, requested: Value, owned: Option<Value>) -> Option<String> {
        let stated = owned.as_ref().map_or(Stated::All, |owned| Stated::Owned(vec![owned]));
        first("", &live, &requested, &stated).map(|difference| difference.pointer)
    }

    #[test]
    fn what_only_the_live_object_has_counts_if_it_was_stated() {
        let live = || json!({"env": [{"name": "a"}, {"name": "b"}], "nodeName": "n"});
        let requested = || json!({"env": [{"name": "a"}]});
        let owns = |name: &str| json!({"f:env": {format!(r#"k:{{"name":"{name}"}}"#): {}}});
        assert_eq!(pointer(live(), requested(), Some(owns("a"))), None);
        assert_eq!(pointer(live(), requested(), Some(owns("b"))).unwrap(), "/env");
        assert_eq!(pointer(live(), requested(), Some(json!({"f:nodeName": {}}))).unwrap(), "/nodeName");
        assert_eq!(pointer(live(), requested(), None).unwrap(), "/env");
    }

    #[test]
    fn a_zero_value_is_absent_unless_go_keeps_it() {
        assert_eq!(pointer(json!({}), json!({"hostPID": false, "args": []}), None), None);
        assert_eq!(pointer(json!({}), json!({"securityContext": {}}), None).unwrap(), "/securityContext");
        let root = json!({"securityContext": {"runAsUser": 0}});
        assert_eq!(pointer(json!({"securityContext": {}}), root, None).unwrap(), "/securityContext/runAsUser");
    }

    #[test]
    fn a_misplaced_field_is_dropped() {
        let template = json!({"spec": {"containers": [], "imagePullPolicy": "Always"}});
        assert_eq!(known_fields(&template), json!({"spec": {"containers": []}}));
    }
}
