//! One request to the API server, as data.

use serde_json::{Value, json};

use crate::json::Json;
use crate::kubernetes::resource::{PODS, Resource};
use crate::workload::pointers::POD_TEMPLATE;

#[derive(Clone)]
pub(crate) struct Call {
    pub verb: Verb,
    pub resource: &'static Resource,
    pub name: String,
    pub body: Value,
    pub is_dry_run: bool,
    /// The call is made only to see whether admission changes the pod template. Its refusal means nothing.
    pub(super) probes_template: bool,
    /// What it is for, to follow "cannot" in a message. Such as "grow the PVC data-db-0".
    pub purpose: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Create,
    Replace,
    /// The body is a JSON merge patch.
    Patch,
    /// The body is the `DeleteOptions`.
    Delete,
    Evict,
    /// Fails with a conflict if the object that has just gone was written after the resourceVersion in the body.
    Confirm,
}

impl Call {
    pub(super) fn new(verb: Verb, resource: &'static Resource, name: &str, body: Value, purpose: String) -> Self {
        Self { verb, resource, name: name.into(), body, is_dry_run: false, probes_template: false, purpose }
    }

    /// A patch that applies only to the version of the object that it was made for.
    pub(super) fn patch(
        resource: &'static Resource,
        [name, version]: [&str; 2],
        mut body: Value,
        purpose: String,
    ) -> Self {
        body["metadata"]["resourceVersion"] = version.into();
        Self::new(Verb::Patch, resource, name, body, purpose)
    }

    /// An eviction, unlike a delete, respects the pod's disruption budget.
    pub(super) fn evict(pod: &str, preconditions: Value) -> Self {
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod},
            "deleteOptions": {"preconditions": preconditions},
        });
        Self::new(Verb::Evict, &PODS, pod, body, format!("evict the pod {pod}"))
    }

    pub(super) fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// Whether a refusal with this code leaves the step on course. The API server looks at a name last, so a dry run of a
    /// create that fails only on that has passed admission and validation.
    pub fn expects(&self, code: u16, reason: &str) -> bool {
        self.probes_template
            || (self.is_dry_run && self.verb == Verb::Create && (code, reason) == (409, "AlreadyExists"))
    }

    /// Why the step must stop although the API server has accepted this call, and returned the object `answer`.
    pub fn objection(&self, answer: &str) -> Option<String> {
        let template: Value = self.probes_template.then(|| Json::new(answer).value_at(POD_TEMPLATE))??;
        (self.body.pointer(POD_TEMPLATE) != Some(&template)).then(|| {
            "another webhook would change its pod template in a create, which would restart its pods; to accept that, run `kubectl rollout restart` on it".into()
        })
    }

    /// Whether a refusal with this code only means that what was read is out of date.
    pub fn is_overtaken(&self, code: u16, reason: &str) -> bool {
        match self.verb {
            Verb::Create => reason == "AlreadyExists",
            _ => matches!(code, 404 | 409),
        }
    }
}
