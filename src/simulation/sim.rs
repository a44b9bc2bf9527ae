//! Just enough of an API server to drive the engine. Every write that it admits is checked: the patch applies, unknown
//! fields survive, and a second pass finds nothing to do.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::controller::Controller;
use crate::api::hold::ReleaseRequest;
use crate::api::names;
use crate::engine::{self, Request, Verdict};
use crate::order::PeerReads;
use crate::policy::Policy;
use crate::rules::{Phase, World};
use crate::snapshot::{Cluster, Content, Kind, ObjectSummary};
use crate::workload::WorkloadKind;

pub const NAMESPACE: &str = "zoo";
const UNKNOWN: &str = "fieldFromTheFuture";

pub struct Sim {
    pub cluster: Cluster,
    pub policy: Policy,
    pub probe_image: Option<&'static str>,
    pub now: Timestamp,
    /// While true, watch events queue up for `deliver`.
    pub lags: bool,
    pub reads_live: bool,
    /// How many peers were read live.
    pub reads: Cell<usize>,
    /// While true, `/mutate` is never called, as when its call times out.
    pub loses_mutate: bool,
    /// What another webhook makes of a pod's tag, with the colon before it.
    pub pod_tag: fn(&str) -> String,
    /// The name that the client gives itself.
    pub field_manager: &'static str,
    /// An object that is stored between the two phases of the next write.
    pub between_phases: Option<Value>,
    /// What a read of the journal gives for a create.
    pub replaced: Option<String>,
    pub objects: BTreeMap<(Kind, String), Value>,
    undelivered: BTreeMap<Kind, VecDeque<ObjectSummary>>,
    pub controller: Controller,
    writes: u64,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    /// What only `check` and `audit` would show.
    pub hints: Vec<String>,
    pub patch: Vec<Value>,
    pub rules: Vec<&'static str>,
}

impl Answer {
    /// The answer without the warnings of `order-mismatch`, for an order that is meant not to fit its workloads.
    pub fn despite_mismatch(mut self) -> Self {
        self.warnings.retain(|warning| !warning.ends_with("[order-mismatch]"));
        self
    }

    #[track_caller]
    pub fn passes(&self) {
        assert_eq!((&self.denial, &self.warnings[..]), (&None, &[][..]));
    }

    #[track_caller]
    pub fn warns(&self, part: &str) {
        assert!(self.denial.is_none() && self.warnings.len() == 1 && self.warnings[0].contains(part), "{self:#?}");
    }

    /// As [`Self::warns`], for a write that gets one warning for each of `parts`.
    #[track_caller]
    pub fn warns_of(&self, parts: &[&str]) {
        let each = self.warnings.iter().zip(parts).all(|(warning, part)| warning.contains(part));
        assert!(self.denial.is_none() && self.warnings.len() == parts.len() && each, "{self:#?}");
    }

    #[track_caller]
    pub fn is_denied(&self, part: &str) {
        assert!(self.denial.as_ref().is_some_and(|denial| denial.contains(part)), "{self:#?}");
    }

    #[track_caller]
    pub fn hints(&self, part: &str) {
        self.passes();
        assert!(self.hints.len() == 1 && self.hints[0].contains(part), "{self:#?}");
    }

    fn add(&mut self, verdict: Verdict) -> Verdict {
        assert!(verdict.failure.is_none(), "{verdict:?}");
        self.rules.extend(verdict.rulings.iter().map(|ruling| ruling.rule.name));
        let hints = verdict.rulings.iter().filter(|ruling| ruling.is_hint());
        self.hints.extend(hints.map(|hint| format!("{}; {} [{}]", hint.message(), hint.way_out(), hint.rule.name)));
        let verdict = verdict.without_hints();
        self.denial = verdict.denial();
        self.warnings.extend(verdict.warnings());
        self.patch.extend(verdict.patch.iter().map(|operation| json!(operation)));
        for text in self.warnings.iter().chain(&self.denial) {
            // Flux deletes an object whose denial has either phrase, and a control character loses a warning.
            assert!(
                !text.contains("is immutable") && !text.contains("immutable field") && !text.contains(char::is_control),
                "{text}"
            );
        }
        verdict
    }
}

pub fn key(object: &Value) -> (Kind, String) {
    let kind = Kind::all().find(|kind| object["kind"] == kind.name()).unwrap();
    (kind, object["metadata"]["name"].as_str().unwrap().to_owned())
}

impl Sim {
    pub fn new() -> Self {
        Self {
            cluster: Cluster::default(),
            policy: Policy::default(),
            probe_image: Some("zoo/rollguard:1"),
            now: "2030-01-01T00:00:00Z".parse().unwrap(),
            lags: false,
            reads_live: true,
            reads: Cell::new(0),
            loses_mutate: false,
            pod_tag: |tag| format!(":{tag}"),
            field_manager: "",
            between_phases: None,
            replaced: None,
            objects: BTreeMap::new(),
            undelivered: BTreeMap::new(),
            controller: Controller::new(),
            writes: 0,
        }
    }

    /// The workload of that name.
    pub fn get(&self, name: &str) -> Value {
        let mut kinds = WorkloadKind::all().map(Kind::Workload);
        kinds.find_map(|kind| self.objects.get(&(kind, name.into()))).unwrap().clone()
    }

    pub fn template(&self, name: &str) -> Value {
        self.get(name)["spec"]["template"].take()
    }

    pub fn is_held(&self, name: &str) -> bool {
        self.get(name)["metadata"]["annotations"][names::HELD].is_string()
    }

    pub fn pass(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.controller.instant += std::time::Duration::from_secs(seconds.unsigned_abs());
    }

    /// A create or a replace.
    pub fn send(&mut self, mut object: Value) -> Answer {
        let mut answer = Answer::default();
        let Some(kind) = Kind::all().find(|kind| object["kind"] == kind.name() && kind.is_judged()) else {
            self.put(object);
            return answer;
        };
        let old = self.objects.get(&key(&object)).cloned();
        default_probes(&mut object);
        if !self.loses_mutate {
            let verdict = answer.add(self.decide(Phase::Mutate, kind, &object, old.as_ref()));
            if verdict.is_allowed() {
                self.patch(kind, &mut object, old.as_ref(), &verdict);
            }
        }
        if let Some(other) = self.between_phases.take() {
            self.put(other);
        }
        if answer.denial.is_none() {
            answer.add(self.decide(Phase::Validate, kind, &object, old.as_ref()));
        }
        if answer.denial.is_none() {
            object["status"] = old.map_or(json!({}), |mut old| old["status"].take());
            self.put(object);
        }
        answer
    }

    /// A write of a workload's status.
    pub fn send_status(&mut self, mut workload: Value) {
        let key = key(&workload);
        let (new, old) = (workload.to_string(), self.objects[&key].to_string());
        let verdict = engine::hold_status_back(&Request::read(key.0, NAMESPACE, &new, Some(&old)).unwrap());
        assert!(verdict.failure.is_none(), "{verdict:?}");
        json_patch::patch(&mut workload, &verdict.patch).unwrap();
        self.put(workload);
    }

    /// Applies the patch of `verdict`, and checks it.
    fn patch(&self, kind: Kind, object: &mut Value, old: Option<&Value>, verdict: &Verdict) {
        let reads = self.reads.get();
        let unknown =
            ["", "/spec", "/spec/template/spec/containers/0", "/spec/ports/0", "/spec/volumeClaimTemplates/0/spec"];
        let marked = |object: &Value| mark_unknown(object.clone(), &unknown);
        let mut from_the_future = marked(object);
        let patch = self.decide(Phase::Mutate, kind, &from_the_future, old.map(marked).as_ref()).patch;
        let count = from_the_future.to_string().matches(UNKNOWN).count();
        json_patch::patch(&mut from_the_future, &patch).unwrap();
        // A remedy's record repeats fields, and its withdrawal brings back a pod template from before they were marked.
        let withdraws =
            old.is_some_and(|old| old["metadata"]["annotations"][names::REMEDY].to_string().contains("liveTemplate"));
        assert!(
            withdraws || from_the_future.to_string().matches(UNKNOWN).count() >= count,
            "an unknown field was lost"
        );

        json_patch::patch(object, &verdict.patch).unwrap();
        default_probes(object);
        // A release answers a request that its own patch takes away, so it cannot be repeated. Nor can a hold of a workload
        // that leaves its own `OnDelete`: a second pass would take the brake for that.
        let was_on_delete = old.is_some_and(|old| old["spec"]["updateStrategy"]["type"] == "OnDelete");
        // It would also take the record of a remedy for one that the sender has made up.
        let is_once = |rule: &str| ["upgrade-release", "remedy-brake", "remedy-request"].contains(&rule);
        if !was_on_delete && !verdict.rulings.iter().any(|ruling| is_once(ruling.rule.name)) {
            let again = self.decide(Phase::Mutate, kind, object, old);
            assert!(again.is_allowed() && again.patch.is_empty(), "a second pass is not empty: {again:#?}");
        }
        self.reads.set(reads);
    }

    /// A patch: the live object, changed.
    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut Value)) -> Answer {
        let mut object = self.get(name);
        change(&mut object);
        self.send(object)
    }

    pub fn merge(&mut self, name: &str, patch: &str) -> Answer {
        self.send(super::with(self.get(name), patch))
    }

    fn decide(&self, phase: Phase, kind: Kind, new: &Value, old: Option<&Value>) -> Verdict {
        let (new, old) = (new.to_string(), old.map(Value::to_string));
        let mut request = Request::read(kind, NAMESPACE, &new, old.as_deref()).unwrap();
        request.sender.field_manager = self.field_manager.into();
        let world = self.world();
        let peers =
            engine::peers(phase, &request, &self.policy, world).into_iter().filter(|_| self.reads_live).map(|peer| {
                self.reads.set(self.reads.get() + 1);
                let kind = Kind::Workload(peer.kind);
                let live = self
                    .objects
                    .get(&(kind, peer.name.to_string()))
                    .map(|object| ObjectSummary::read(kind, &object.to_string()).unwrap());
                match live.and_then(|record| record.content) {
                    Some(Content::Workload(summary)) => (peer, Some(*summary)),
                    _ => (peer, None),
                }
            });
        let peer_reads = &PeerReads::Live(peers.collect());
        let reads = self.reads_live && engine::needs_surroundings(&request, &self.policy, world);
        let surroundings = reads.then(|| self.list([Kind::Namespace, Kind::Service].into_iter()));
        engine::decide(
            phase,
            &request,
            &self.policy,
            World { peer_reads, surroundings: surroundings.as_ref(), ..world },
        )
    }

    /// A snapshot of the stored objects of these `kinds`.
    fn list(&self, kinds: impl Iterator<Item = Kind>) -> Cluster {
        let mut cluster = Cluster::default();
        for ((kind, _), object) in
            kinds.flat_map(|kind| self.objects.iter().filter(move |((other, _), _)| *other == kind))
        {
            cluster.apply(ObjectSummary::read(*kind, &object.to_string()).unwrap(), None);
        }
        cluster
    }

    /// Stores an object without admission, as if rollguard were away.
    pub fn put(&mut self, mut object: Value) {
        let key = key(&object);
        default_probes(&mut object);
        let old = self.objects.get(&key).unwrap_or(&Value::Null);
        self.writes += 1;
        let generation = old["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(old["spec"] != object["spec"]);
        let meta = &mut object["metadata"];
        meta["creationTimestamp"] =
            old["metadata"].get("creationTimestamp").cloned().unwrap_or_else(|| self.now.to_string().into());
        (meta["namespace"], meta["generation"], meta["resourceVersion"]) =
            (NAMESPACE.into(), generation.into(), self.writes.to_string().into());
        self.announce(ObjectSummary::read(key.0, &object.to_string()).unwrap());
        self.objects.insert(key, object);
    }

    pub fn delete(&mut self, object: &Value) {
        let (kind, name) = key(object);
        let record = ObjectSummary::read(kind, &self.objects.remove(&(kind, name)).unwrap().to_string()).unwrap();
        self.announce(ObjectSummary { content: None, ..record });
    }

    /// A delete of an order, which the validating webhook sees.
    pub fn send_delete(&mut self, order: &Value) -> Answer {
        let (key, mut answer) = (key(order), Answer::default());
        let stored = self.objects[&key].to_string();
        let request = Request { deletes: true, ..Request::read(key.0, NAMESPACE, &stored, None).unwrap() };
        answer.add(engine::decide(Phase::Validate, &request, &self.policy, self.world()));
        self.delete(order);
        answer
    }

    fn world(&self) -> World<'_> {
        let Self { ref cluster, now, probe_image, .. } = *self;
        World { probe_image, replaced: self.replaced.as_deref(), ..World::of(cluster, now) }
    }

    fn announce(&mut self, record: ObjectSummary) {
        let kind = record.kind;
        self.undelivered.entry(kind).or_default().push_back(record);
        if !self.lags {
            self.deliver(kind, usize::MAX);
        }
    }

    pub fn deliver(&mut self, kind: Kind, count: usize) {
        let queue = self.undelivered.entry(kind).or_default();
        for record in queue.drain(..count.min(queue.len())) {
            self.cluster.apply(record, Some(self.now));
        }
    }

    /// Simulates a restart of rollguard, which then knows only what the stored objects say.
    pub fn restart(&mut self) {
        self.undelivered.clear();
        (self.cluster, self.controller) = (self.list(Kind::all()), Controller::new());
    }

    /// The same objects and settings at the same time, after a restart.
    pub fn fork(&self) -> Self {
        let Self { now, writes, ref policy, ref objects, .. } = *self;
        let mut fork = Self { now, writes, policy: policy.clone(), objects: objects.clone(), ..Self::new() };
        fork.restart();
        fork
    }

    pub fn request(&mut self, name: &str, request: ReleaseRequest) -> Answer {
        self.edit(name, |object| {
            object["metadata"]["annotations"][names::RELEASE] =
                request.token(object["metadata"]["resourceVersion"].as_str().unwrap()).into();
        })
    }
}

fn mark_unknown(mut object: Value, pointers: &[&str]) -> Value {
    for pointer in pointers {
        if let Some(parent) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
            parent.insert(UNKNOWN.into(), json!({"x": [1]}));
        }
    }
    object
}

/// The defaults that the probe rules must see through, and Go's omission of empty collections.
fn default_probes(object: &mut Value) {
    let containers = object.pointer_mut("/spec/template/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten() {
        for field in ["readinessProbe", "livenessProbe"] {
            if let Some(probe) = container.get_mut(field).and_then(Value::as_object_mut) {
                probe.entry("timeoutSeconds").or_insert(1.into());
            }
        }
    }
    for pointer in ["/spec/template/spec/containers/0", "/spec/template/spec", "/spec/template/metadata", "/metadata"] {
        if let Some(parent) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
            parent.retain(|_, value| *value != json!([]) && *value != json!({}));
        }
    }
}
