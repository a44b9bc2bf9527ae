//! Admitting an update that needs a remedy: the object keeps its live values, and gets a record of the requested ones.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::sender::is_imperative;
use super::{effects, obstacles};
use crate::api::remedy::{MOST_CLAIMS, Remedy, Requested, stand_in};
use crate::json::{Edit, pointer_to_key};
use crate::kubernetes::meta::annotation;
use crate::kubernetes::selector;
use crate::kubernetes::well_known::HELM_RELEASE_NAMESPACE;
use crate::rules::claims::volumes::VolumeChanges;
use crate::rules::{Finding, WorkloadChange};
use crate::workload::Workload;
use crate::workload::pointers::{POD_TEMPLATE, TIME_TO_LIVE, template_label, template_pointer};

/// An update that remedies are to carry out.
pub(super) struct Plan<'p, 'a> {
    /// Its new object is the one to create.
    pub change: &'p WorkloadChange<'a>,
    pub old: &'p Workload<'a>,
    pub requested: Requested,
    /// The selector to create the workload with.
    pub selector: LabelSelector,
    pub volumes: VolumeChanges,
}

/// A finding for each of `remedies`, or the reason why they would not be safe.
pub(crate) fn admit(change: &WorkloadChange<'_>, remedies: &[Remedy]) -> Result<Vec<(Remedy, Finding)>, String> {
    let old = change.old.ok_or("the workload does not exist")?;
    // A patch that is no manifest adds to the request that is pending.
    let mut requested = Requested::on(&change.new.metadata).unwrap_or_default();
    let names = remedies.iter().map(|remedy| remedy.name().into()).chain(requested.remedies);
    requested.remedies = names.collect::<BTreeSet<_>>().into_iter().collect();
    (requested.uid, requested.manager) = (old.metadata.uid.to_string(), change.field_manager.into());
    let pending = requested.spec.get("selector").filter(|_| change.new.spec.selector == old.spec.selector);
    let selector =
        pending.and_then(|it| serde_json::from_value(it.clone()).ok()).unwrap_or_else(|| selector_of(change, old));
    let mut plan = Plan { change, old, requested, selector, volumes: VolumeChanges::of(change) };

    if plan.volumes.gained.len() + plan.volumes.grown.len() > MOST_CLAIMS {
        return Err(format!("it adds or grows more than {MOST_CLAIMS} claims"));
    }
    let mut edits = plan.keep_fields();
    if !change.kind.runs_once() {
        edits.extend(plan.keep_pod_labels());
        edits.extend(plan.add_stand_ins());
    }
    edits.extend(plan.put_aside());
    if let Some(obstacle) = obstacles::find(&plan) {
        return Err(obstacle);
    }
    edits.push(plan.requested.record());
    let finding = |remedy: &Remedy| {
        let (field, message, way_out) = effects::describe(&plan, *remedy);
        (*remedy, Finding::repair(format!("/spec/{field}"), message, way_out, std::mem::take(&mut edits)))
    };
    Ok(remedies.iter().map(finding).collect())
}

/// The requested selector. A patch leaves a kept selector as it is, though the manifest's may have only some of its
/// labels. Those that the pods now have with other values cannot be the manifest's.
fn selector_of(change: &WorkloadChange<'_>, old: &Workload<'_>) -> LabelSelector {
    let (mut sent, of_pods) = (change.new.spec.selector.or_default(), &change.new.spec.template.metadata.labels);
    let is_manifest = !change.field_manager.is_empty() && !is_imperative(change.field_manager);
    if is_manifest && !change.new.metadata.is_sent_whole() {
        let live = old.spec.selector.or_default().match_labels.unwrap_or_default();
        let is_leftover = |key: &String, value: &String| {
            let is_stated = change.new.metadata.states(&pointer_to_key("/spec/selector/matchLabels", key));
            live.get(key) == Some(value) && of_pods.get(key).is_some_and(|has| has != value) && !is_stated
        };
        sent.match_labels.iter_mut().for_each(|labels| labels.retain(|key, value| !is_leftover(key, value)));
    }
    sent
}

impl Plan<'_, '_> {
    pub fn changes(&self, field: &str) -> bool {
        self.requested.spec.contains_key(field)
    }

    fn keep_fields(&mut self) -> Vec<Edit> {
        let (change, mut edits) = (self.change, Vec::new());
        for field in change.kind.fixed_fields() {
            let pointer = format!("/spec/{field}");
            let [live, mut sent] = [change.old_json, change.new_json].map(|json| json.value_at::<Value>(&pointer));
            if *field == "selector" && !change.kind.runs_once() {
                sent = Some(json!(self.selector));
            }
            if live != sent {
                self.requested.spec.insert((*field).into(), sent.unwrap_or_default());
                edits.push(Edit::set_or_remove(pointer, live));
            }
        }
        edits
    }

    /// The API server wants the live selector to match the stored pod template.
    fn keep_pod_labels(&mut self) -> Vec<Edit> {
        let live = self.old.spec.selector.or_default();
        let (before, now) = (&self.old.spec.template.metadata.labels, &self.change.new.spec.template.metadata.labels);
        if selector::matches(&live, |key| now.get(key)) {
            return Vec::new();
        }
        let mut edits = Vec::new();
        for key in selector::keys(&live).filter(|key| before.get(key) != now.get(key)) {
            self.requested.pod_labels.insert(key.into(), now.get(key).map(Into::into));
            edits.push(Edit::set_or_remove(template_label(key), before.get(key)));
        }
        edits
    }

    /// It also wants a volume for each mount.
    fn add_stand_ins(&mut self) -> Vec<Edit> {
        let volumes: Vec<Value> = self.change.new_json.value_at(&template_pointer("spec/volumes")).unwrap_or_default();
        let lacking = self.volumes.gained.iter().filter(|claim| volumes.iter().all(|volume| volume["name"] != **claim));
        self.requested.stand_ins.extend(lacking.clone().cloned());
        if !self.requested.stand_ins.is_empty() {
            let earlier = Requested::on(&self.old.metadata).and_then(|pending| pending.live_template);
            self.requested.live_template = earlier.or_else(|| self.change.old_json.value_at(POD_TEMPLATE));
        }
        lacking.map(|claim| Edit::set(template_pointer("spec/volumes/-"), stand_in(claim))).collect()
    }

    fn put_aside(&mut self) -> Vec<Edit> {
        let (change, meta) = (self.change, &self.change.new.metadata);
        let ttl = change.new_json.value_at(TIME_TO_LIVE);
        // Helm 3 sends claim templates each time.
        let may_send_nothing = !self.old.spec.volume_claim_templates.is_set();
        let is_helm_3 = change.field_manager.contains("helm") && !meta.is_applied_by(change.field_manager);
        let helm_namespace = meta.annotations.get(HELM_RELEASE_NAMESPACE).filter(|_| may_send_nothing && is_helm_3);
        self.requested.ttl = ttl.or(self.requested.ttl);
        self.requested.helm_namespace = helm_namespace.map(Into::into).or(self.requested.helm_namespace.take());
        let removed = [ttl.map(|_| TIME_TO_LIVE.into()), helm_namespace.map(|_| annotation(HELM_RELEASE_NAMESPACE))];
        removed.into_iter().flatten().map(Edit::Remove).collect()
    }
}
