//! What a remedy needs of an API server, on top of [`Sim`]: UIDs, finalizers, preconditions, dependents and a journal.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::journal::JOURNALS;
use crate::policy::Policy;
use crate::remedy::{Call, Verb};
use crate::simulation::sim::{Answer, Sim, key};
use crate::workload::{WorkloadKey, WorkloadKind};

/// The HTTP status and the reason.
pub type Refusal = (u16, &'static str);

const CONFLICT: Refusal = (409, "Conflict");
const NOT_FOUND: Refusal = (404, "NotFound");
const EXISTS: Refusal = (409, "AlreadyExists");

/// A namespace with one workload that a remedy may act on.
pub struct Server {
    pub sim: Sim,
    pub key: Option<WorkloadKey>,
    pub journal: Option<Value>,
    /// The pods, revisions and PVCs, by kind and name.
    pub dependents: BTreeMap<(&'static str, String), Value>,
    pub lost_claims: Vec<String>,
    /// The pods that went other than by a rollout or an eviction.
    pub lost_pods: Vec<String>,
    pub evicted: Vec<String>,
    /// The calls that something else refuses.
    pub refuses: fn(&Call) -> bool,
    /// The collector leaves the dependents their owner, as it does with those that it has yet to see.
    pub collector_is_behind: bool,
    pub jobs_end: bool,
    pub pods_start: bool,
    pub namespace_is_going: bool,
    /// A manifest that is stored just after the last finalizer's removal has been checked, and what it then became.
    pub overtaker: Option<Value>,
    overtaken: Option<Value>,
    serial: u64,
}

impl Server {
    pub fn new(policy: Policy) -> Self {
        let mut sim = Sim::new();
        sim.policy = policy;
        let (key, journal, dependents, lost_claims, lost_pods, evicted) = Default::default();
        let (collector_is_behind, namespace_is_going, jobs_end, pods_start) = (false, false, true, true);
        let refuses = |_: &Call| false;
        Self {
            sim,
            key,
            journal,
            dependents,
            lost_claims,
            lost_pods,
            evicted,
            refuses,
            collector_is_behind,
            jobs_end,
            pods_start,
            namespace_is_going,
            overtaker: None,
            overtaken: None,
            serial: 0,
        }
    }

    pub fn fork(&self) -> Self {
        let (key, journal, dependents) = (self.key.clone(), self.journal.clone(), self.dependents.clone());
        let (lost_claims, lost_pods, evicted) =
            (self.lost_claims.clone(), self.lost_pods.clone(), self.evicted.clone());
        Self {
            sim: self.sim.fork(),
            key,
            journal,
            dependents,
            lost_claims,
            lost_pods,
            evicted,
            overtaker: None,
            overtaken: None,
            ..*self
        }
    }

    pub fn workload(&self) -> Option<Value> {
        let key = self.key.as_ref()?;
        self.sim.objects.get(&(key.kind.into(), key.name.to_string())).cloned()
    }

    pub fn fresh(&mut self) -> Value {
        self.serial += 1;
        self.serial.to_string().into()
    }

    /// Helm's upgrade: the manifest's spec takes the place of the stored one, or is created.
    pub fn apply(&mut self, manifest: &Value) -> Answer {
        let (kind, name) = key(manifest);
        self.key = Some(WorkloadKey::new(kind.workload().unwrap(), &name));
        let mut object = self.workload().unwrap_or_else(|| manifest.clone());
        let brake = object["spec"]["updateStrategy"].take();
        object["spec"] = manifest["spec"].clone();
        if !brake.is_null() && object["spec"].get("updateStrategy").is_none() {
            object["spec"]["updateStrategy"] = brake;
        }
        json_patch::merge(&mut object["metadata"], &manifest["metadata"]);
        self.write("helm", object)
    }

    /// A merge patch in YAML.
    pub fn patch(&mut self, manager: &'static str, patch: &str) -> Answer {
        self.write(manager, crate::simulation::with(self.workload().unwrap(), patch))
    }

    /// A create or an update of the workload, through admission.
    pub fn write(&mut self, manager: &'static str, mut object: Value) -> Answer {
        let old = self.workload();
        if old.is_none() {
            let fields = json!({"f:spec": {"f:selector": {}, "f:template": {}, "f:replicas": {}}});
            object["metadata"]["managedFields"] =
                json!([{"manager": manager, "operation": "Update", "fieldsV1": fields}]);
            object["metadata"]["uid"] = self.fresh();
        }
        self.sim.field_manager = manager;
        self.sim.replaced = self.stored_journal().filter(|_| old.is_none()).and_then(|journal| journal.spec.replaced());
        let answer = self.sim.send(object);
        self.sim.field_manager = "";
        let Some(stored) = self.workload().filter(|_| answer.denial.is_none()) else { return answer };
        if let Some(old) = old {
            let kind: WorkloadKind = self.key.as_ref().unwrap().kind;
            let is_kept = kind.fixed_fields().iter().all(|field| old["spec"][field] == stored["spec"][field]);
            if !is_kept {
                self.sim.put(old);
                return Answer { denial: Some("422 from the API server".into()), ..answer };
            }
        }
        let selector = stored["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        assert!(
            selector.into_iter().all(|(key, value)| stored["spec"]["template"]["metadata"]["labels"][key] == *value),
            "{stored}"
        );
        self.let_go();
        answer
    }

    /// Removes the workload if it is being deleted and has no finalizer left.
    pub fn let_go(&mut self) {
        let is_due = |it: &Value| {
            it["metadata"]["deletionTimestamp"].is_string()
                && it["metadata"]["finalizers"].as_array().is_none_or(Vec::is_empty)
        };
        if let Some(workload) = self.workload().filter(is_due) {
            self.sim.delete(&workload);
        }
    }

    pub fn delete(&mut self, orphans: bool) {
        let Some(mut workload) = self.workload() else { return };
        let meta = &mut workload["metadata"];
        meta["deletionTimestamp"] = self.sim.now.to_string().into();
        let finalizers = meta["finalizers"].as_array().cloned().unwrap_or_default().into_iter();
        meta["finalizers"] = finalizers.filter(|it| it != "orphan").chain(orphans.then(|| "orphan".into())).collect();
        self.sim.put(workload);
        self.let_go();
    }

    pub fn store(&mut self, kind: &'static str, mut object: Value) {
        object["metadata"]["resourceVersion"] = self.fresh();
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = self.fresh();
        }
        match kind == JOURNALS.kind {
            true => self.journal = Some(object),
            false => _ = self.dependents.insert((kind, object["metadata"]["name"].as_str().unwrap().into()), object),
        }
    }

    pub fn late_write(&self, version: &str) -> Option<&Value> {
        self.overtaken.as_ref().filter(|last| last["metadata"]["resourceVersion"] != version)
    }

    pub fn call(&mut self, call: &Call) -> Result<(), Refusal> {
        let (kind, body) = (call.resource.kind, &call.body);
        assert!(call.verb != Verb::Delete || kind == JOURNALS.kind || body["preconditions"]["uid"].is_string());
        assert!(call.verb != Verb::Delete || !["Pod", "PersistentVolumeClaim"].contains(&kind));
        if (self.refuses)(call) || (self.namespace_is_going && call.verb == Verb::Create) {
            return Err((403, "Forbidden"));
        }
        if call.verb == Verb::Confirm {
            return self.late_write(body.as_str().unwrap()).map_or(Ok(()), |_| Err(CONFLICT));
        }
        if let Some(manifest) = self.overtaker.take_if(|_| body["metadata"]["finalizers"] == json!([])) {
            assert_eq!(self.apply(&manifest).denial, None);
            self.overtaken = self.workload();
            self.sim.delete(&manifest);
            return Ok(());
        }
        let is_workload = WorkloadKind::named(kind).is_some();
        let stored = match kind == JOURNALS.kind {
            true => self.journal.clone(),
            false if is_workload => self.workload(),
            false => self.dependents.get(&(kind, call.name.clone())).cloned(),
        };
        let new = match (call.verb, stored) {
            (Verb::Create, Some(_)) => return Err(EXISTS),
            (Verb::Create, None) => Some(body.clone()),
            (_, None) => return Err(NOT_FOUND),
            (verb, Some(mut stored)) => {
                let guards = [&body["preconditions"], &body["deleteOptions"]["preconditions"], &body["metadata"]];
                let holds =
                    |guard: &Value, field: &str| guard[field].is_null() || guard[field] == stored["metadata"][field];
                if !guards.iter().all(|guard| holds(guard, "uid") && holds(guard, "resourceVersion")) {
                    return Err(CONFLICT);
                }
                let before = stored.clone();
                match verb {
                    Verb::Patch => json_patch::merge(&mut stored, body),
                    Verb::Replace => stored = body.clone(),
                    _ => {}
                }
                let removes = matches!(verb, Verb::Delete | Verb::Evict);
                // A write that changes nothing keeps the resourceVersion.
                if !removes && stored == before {
                    return Ok(());
                }
                (!removes).then_some(stored)
            }
        };
        match new {
            _ if call.is_dry_run => {}
            Some(new) if is_workload => {
                self.write("rollguard", new).denial.map_or(Ok(()), |_| Err((403, "Forbidden")))?
            }
            Some(new) => self.store(kind, new),
            None if is_workload => self.delete(body["propagationPolicy"] == "Orphan"),
            None if kind == JOURNALS.kind => self.journal = None,
            None => {
                self.dependents.remove(&(kind, call.name.clone()));
                self.evicted.push(call.name.clone());
            }
        }
        Ok(())
    }
}
