//! Putting a captured object back into a cluster.
//!
//! Writes are raw, since kubectl's own would rewrite the annotation that holds the original manifest.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Namespace, eventually_some, repo_path};

/// An object as release 1 stored it, without its identity in the cluster that it came from.
pub(super) struct Golden(pub(super) Value);

impl Golden {
    pub(super) fn read(name: &str) -> Self {
        let text = fs::read_to_string(repo_path(&format!("tests/released/1/{name}.json"))).unwrap();
        let mut object: Value = serde_json::from_str(&text).unwrap();
        for field in ["uid", "resourceVersion", "creationTimestamp", "namespace"] {
            object["metadata"].as_object_mut().unwrap().remove(field);
        }
        Self(object)
    }

    /// Its pods keep their journal in `folder`.
    pub(super) fn sharing(self, folder: &Path) -> Self {
        Self(serde_json::from_str(&self.0.to_string().replace("/tmp/shop", folder.to_str().unwrap())).unwrap())
    }

    /// Its `KIND/NAME`.
    pub(super) fn name(&self) -> String {
        format!("{}/{}", self.text("/kind"), self.text("/metadata/name"))
    }

    /// What its user had sent, before rollguard changed anything.
    pub(super) fn manifest(&self) -> String {
        let applied = self.text("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration");
        let mut manifest: Value = serde_json::from_str(applied).unwrap();
        manifest["metadata"].as_object_mut().unwrap().remove("namespace");
        manifest.to_string()
    }

    #[track_caller]
    pub(super) fn create(&self, ns: &Namespace) -> Value {
        ns.kubectl("create -f - --raw").arg(self.collection(ns)).stdin(&self.0.to_string()).json()
    }

    /// Takes the place of an earlier state of the same workload.
    #[track_caller]
    pub(super) fn overwrite(&self, ns: &Namespace) {
        ns.kubectl("replace -f - --raw").arg(self.path(ns)).stdin(&self.0.to_string()).ok();
    }

    /// Gives the live object the captured status, and returns what the API server kept of it.
    #[track_caller]
    pub(super) fn restore_status(&self, ns: &Namespace) -> Value {
        eventually_some("a write of the status without a conflict", || {
            let mut live = ns.get(&self.name());
            live["status"] = self.0["status"].clone();
            let replace = ns.kubectl("replace -f - --raw").arg(self.path(ns) + "/status");
            let output = replace.stdin(&live.to_string()).run();
            (!output.is_conflict()).then(|| output.ok().json()["status"].take())
        })
    }

    fn collection(&self, ns: &Namespace) -> String {
        let kind = self.text("/kind").to_lowercase();
        let scope = if kind.starts_with("cluster") { String::new() } else { format!("namespaces/{}/", ns.name) };
        format!("/apis/{}/{scope}{kind}s", self.text("/apiVersion"))
    }

    fn path(&self, ns: &Namespace) -> String {
        format!("{}/{}", self.collection(ns), self.text("/metadata/name"))
    }

    fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Value::as_str).unwrap()
    }
}

/// Asserts that a workload has the spec that it had, and every label and annotation of rollguard's. A hold may have
/// gained `places`, which release 1 did not record.
#[track_caller]
pub(super) fn assert_unchanged(live: &Value, before: &Value) {
    let name = &before["metadata"]["name"];
    assert_eq!(live["spec"], before["spec"], "the spec of {name}");
    for map in ["labels", "annotations"] {
        let entries = before["metadata"][map].as_object().into_iter().flatten();
        for (key, value) in entries.filter(|(key, _)| key.starts_with("rollguard.dev/")) {
            let mut stored = live["metadata"][map][key].clone();
            if key == "rollguard.dev/held" {
                let mut hold: Value = serde_json::from_str(stored.as_str().unwrap()).unwrap();
                hold.as_object_mut().unwrap().remove("places");
                stored = hold.to_string().into();
            }
            assert_eq!(&stored, value, "{key} of {name}");
        }
    }
}
